"""The processes around training: sweeps, their workers and DDP's ranks."""
