"""Train disentangled VAEs and score any representation.

Names load on first use, so that `import disent` is instant and scoring never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from disent.errors import DisentError

if TYPE_CHECKING:
    from disent.auditing import audit
    from disent.evaluation.api import evaluate, traverse
    from disent.evaluation.codes import encode
    from disent.evaluation.decoding import decode
    from disent.evaluation.exporting import export
    from disent.metrics import score
    from disent.reports.api import compare
    from disent.runs.checkpoints import load
    from disent.training.aligning import align
    from disent.training.api import train

__version__ = "0.3.0"
__all__ = [
    "DisentError",
    "align",
    "audit",
    "compare",
    "decode",
    "encode",
    "evaluate",
    "export",
    "load",
    "score",
    "train",
    "traverse",
]

_FUNCTIONS = {
    "align": "training.aligning",
    "audit": "auditing",
    "compare": "reports.api",
    "decode": "evaluation.decoding",
    "encode": "evaluation.codes",
    "evaluate": "evaluation.api",
    "export": "evaluation.exporting",
    "load": "runs.checkpoints",
    "score": "metrics",
    "train": "training.api",
    "traverse": "evaluation.api",
}
_MODULES = {"callbacks", "data", "factors", "metrics", "models", "replay", "stress"}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(f"disent.{_FUNCTIONS[name]}"), name)
    if name in _MODULES:
        return import_module(f"disent.{name}")
    raise AttributeError(f"module 'disent' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
