"""A quicker start for the commands that need torch."""

import gc
import sys
from importlib import import_module


def import_lightning() -> None:
    """It and torch make objects that never die, and the garbage collector would spend seconds going over them."""
    if "lightning" not in sys.modules and gc.isenabled():
        gc.disable()
        try:
            import_module("lightning")
        finally:
            gc.freeze()
            gc.enable()
