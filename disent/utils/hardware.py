"""Choosing a device, and setting up the process for speed."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

import psutil
import torch

from disent.errors import DisentError, unknown

ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")


def choose_device(asked: str) -> str:
    """cpu, cuda or mps."""
    if asked not in ACCELERATORS:
        raise unknown("accelerator", asked, ACCELERATORS)
    if asked == "cpu":
        return asked
    gpus = [kind for kind in ("cuda", "mps") if getattr(torch, kind).is_available() and asked in (kind, "auto", "gpu")]
    if not gpus and asked != "auto":
        raise DisentError(f"the accelerator {asked!r} was asked for, but torch finds no such GPU here; use cpu or auto")
    return "cpu" if not gpus or (asked == "auto" and not can_train(gpus[0])) else gpus[0]


def can_train(device: str) -> bool:
    """Before macOS 15, MPS gives a ReLU wrong gradients in channels-last memory (pytorch/pytorch#107214)."""
    return device != "mps" or torch.backends.mps.is_macos_or_newer(15, 0)


def keep_memory() -> None:
    """glibc returns large buffers to the system after each step and page-faults them back in the next. Stop that."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)


def free_cores() -> int:
    """How many of this process's cores other programs leave idle, over a quarter of a second."""
    busy = psutil.cpu_percent(0.25, percpu=True)
    ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    return round(sum(1 - percent / 100 for core, percent in enumerate(busy) if core in ours))


@contextmanager
def full_precision(device: torch.device | None = None) -> Iterator[None]:
    """float32 products and convolutions round nothing to TF32 or bfloat16, on `device` or else on all of them."""
    backends: Any = torch.backends
    operations = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as restore:
        if device is None or device.type != "cpu":
            operations += [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
            _allow_cudnn_flags(restore)
        # Products have an older switch too, and torch raises on reading it once the two disagree. So it goes first.
        with suppress(RuntimeError):
            if (products := torch.get_float32_matmul_precision()) != "highest":
                restore.callback(setattr, operations[0], "fp32_precision", operations[0].fp32_precision)
                restore.callback(torch.set_float32_matmul_precision, products)
                torch.set_float32_matmul_precision("highest")
        # A switch follows the more general ones until it is set, and that cannot be undone. So those are tried first.
        for switch in (backends, backends.cudnn, *operations):
            if switch.fp32_precision != "ieee" and {each.fp32_precision for each in operations} - {"none", "ieee"}:
                restore.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                switch.fp32_precision = "ieee"
        yield


def _allow_cudnn_flags(restore: ExitStack) -> None:
    """`cudnn.flags` reads an older switch, which raises once the newer ones disagree with it.

    To set that switch would pin TF32 on afterwards. So it only reads as off, and what `flags` sets is put back.
    """
    with suppress(RuntimeError):  # they disagree already
        cudnn: Any = torch.backends.cudnn
        before = {"fp32_precision": cudnn.fp32_precision, "allow_tf32": cudnn.allow_tf32}

        def read() -> bool:
            for name, value in before.items():
                restore.callback(setattr, cudnn, name, value)
            return False

        restore.enter_context(patch.object(torch._C, "_get_cudnn_allow_tf32", read))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
