"""Counter-based seeding: every draw in training is a function of (stream, seed, batch, rank).

So a checkpoint needs no generator state, and neither validation nor a restart can shift training.
"""

from enum import IntEnum
from functools import lru_cache

import numpy as np
import torch


class Stream(IntEnum):
    BATCHES = 1
    NOISE = 2
    VALIDATION_BATCHES = 3
    VALIDATION_NOISE = 4


def generator(stream: Stream, seed: int, batch: int, rank: int) -> np.random.Generator:
    return np.random.default_rng((int(stream), seed, batch, rank))


@lru_cache(1 << 15)  # a sweep's runs share their seeds
def torch_seed(stream: Stream, seed: int, batch: int, rank: int) -> int:
    return int(np.random.SeedSequence((int(stream), seed, batch, rank)).generate_state(1, np.uint64)[0])


def seed_device(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` for the CPU and this device alone, which is quick enough to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
