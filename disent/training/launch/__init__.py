"""The processes around training: DDP's ranks, and telling other processes to stop."""
