"""Train disentangled VAEs and score any representation.

Names load on first use, so that `import disent` is instant and scoring never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from disent.errors import DisentError

if TYPE_CHECKING:
    from disent.auditing import audit
    from disent.metrics import score
    from disent.runs.checkpoints import load

__version__ = "0.1.0"
__all__ = ["DisentError", "audit", "load", "score"]

_FUNCTIONS = {"audit": "auditing", "load": "runs.checkpoints", "score": "metrics"}
_MODULES = {"callbacks", "data", "factors", "metrics", "models", "stress"}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(f"disent.{_FUNCTIONS[name]}"), name)
    if name in _MODULES:
        return import_module(f"disent.{name}")
    raise AttributeError(f"module 'disent' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
