"""Training steps replayed as CUDA graphs. A small model's step takes far longer to launch than to compute."""

from disent.replay.strategy import ReplayStrategy

__all__ = ["ReplayStrategy"]
