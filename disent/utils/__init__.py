"""Plumbing that every stage shares: files, the terminal, devices, signals and `_target_`s."""
