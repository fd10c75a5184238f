"""What training leaves behind: a run's folder and its checkpoints."""
