"""What a sweep's run and its card's process say to each other. Both are ours, and share a secret key."""

import hashlib
import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data import Dataset
from disent.replay.steps import Outputs
from disent.runs.config import Config

STOP = b"stop"  # asks the card to end with its next step. A run's only other message is a solution.


@dataclass
class Start:
    config: Config
    folder: Path
    draws: bytes  # see `draws_of`
    model: bytes  # since its class can be found only through the config
    optimizer_state: dict[str, Any]
    mixed: bool
    clip: tuple[Any, Any]  # the Trainer's value and algorithm
    benchmark: bool
    deterministic: tuple[bool, bool]  # whether it is, and whether that only warns


@dataclass
class Report:
    """Of a step that is logged, saved or followed by a solve. Step −1 says that the card has given the run up."""

    step: int
    outputs: Outputs | None = None
    weights: dict[str, Any] | None = None
    optimizer_state: dict[str, Any] | None = None
    solve: bool = False
    note: str = ""
    fatal: bool = False  # it must not go on from its checkpoint either


def draws_of(dataset: Dataset) -> bytes:
    """A digest of what training draws, which a config leaves open where a run has kept its own split."""
    return hashlib.sha256(dataset.sample(4096, np.random.default_rng(0)).tobytes()).digest()


def dumps(message: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getvalue()


def loads(message: bytes) -> Any:
    return pickle.loads(message)


class _Pickler(pickle.Pickler):
    """torch pickles a tensor through a file format, which for a small one costs ten times as much."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Tensor or value.requires_grad or not value.numel():
            return NotImplemented
        span = 1 + sum((size - 1) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
        content = value.as_strided((span,), (1,)).view(torch.uint8).numpy()
        return _tensor, (content, value.dtype, tuple(value.shape), value.stride())


def _tensor(content: np.ndarray, dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
    return torch.from_numpy(content).clone().view(dtype).as_strided(shape, strides)
