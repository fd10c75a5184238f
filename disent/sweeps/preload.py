"""Loaded by the fork server, so that no run has to import what every run needs."""

import os
from importlib import import_module

from disent.utils.importing import import_training

if "DISENT_FORK_SERVER" in os.environ:
    os.setsid()  # out of reach of the terminal's Ctrl-C: a run hears of that through its lock
    import_training()
    for name in ("disent.sweeps.card", "disent.training.resuming", "disent.training.start_run"):
        import_module(name)
    import_module("disent.data").Sprites(32)[0]  # Numba sets itself up at its first call
