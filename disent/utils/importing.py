"""A quicker start for the commands that need torch."""

import gc
import sys
from importlib import import_module

# What every run imports sooner or later. torch's optimisers load its compiler.
_TRAINING = ("lightning", "torch._dynamo", "disent.training.fit_loop")


def import_lightning() -> None:
    _import_for_good("lightning")


def import_training() -> None:
    _import_for_good(*_TRAINING)


def _import_for_good(*names: str) -> None:
    """These make objects that never die, and the garbage collector would spend seconds going over them."""
    if not sys.modules.keys() >= set(names) and gc.isenabled():
        gc.disable()
        try:
            for name in names:
                import_module(name)
        finally:
            gc.freeze()
            gc.enable()
