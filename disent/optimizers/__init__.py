"""Optimisers that torch lacks. They know nothing of models or configs."""

from disent.optimizers.soap import SOAP

__all__ = ["SOAP"]
