"""Sharing CUDA GPUs among a sweep's runs. A small model's step is bound by its host, and leaves a GPU mostly idle."""

import os
import subprocess
import sys

import torch

from disent.models import Autoencoder

_OVERHEAD = 2**30  # bytes for a process's CUDA context, its kernels and its workspaces
_COPIES = 20  # of the weights: their gradients and, at most, SOAP's state
_PRINT_FREE = "import torch; print(*(torch.cuda.mem_get_info(i)[0] for i in range(torch.cuda.device_count())))"


def visible_gpus() -> list[str]:
    names = os.environ.get("CUDA_VISIBLE_DEVICES")
    return names.split(",")[: torch.cuda.device_count()] if names else [*map(str, range(torch.cuda.device_count()))]


def memory_needed(model: Autoencoder, batch_size: int) -> int:
    """A generous estimate in bytes, from what a forward pass on the CPU keeps for the backward one."""

    def kept(rows: int) -> int:
        sizes: list[int] = []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.nbytes), lambda _: _):
            model.reconstruct(model.posterior(torch.zeros(rows, *model.network.shape)))
        return sum(sizes)

    weights, each_image = sum(weight.nbytes for weight in model.parameters()), (kept(4) - kept(2)) // 2
    return _OVERHEAD + _COPIES * weights + 3 * each_image * batch_size


def free_memory() -> list[int]:
    """Of each visible GPU, or nothing if one is too full to say. To ask takes a context, so another process asks."""
    answer = subprocess.run([sys.executable, "-P", "-c", _PRINT_FREE], capture_output=True, text=True)
    return [] if answer.returncode else [*map(int, answer.stdout.splitlines()[-1].split())]


def places(need: int, most: int) -> list[str]:
    """A GPU's name for each run at a time: dealt out in turn, up to `most`, while their memory lasts.

    Every GPU gets one run, since the estimate is generous and a lone run has nothing to make way for.
    """
    gpus = visible_gpus()
    room = dict(zip(gpus, free_memory() if most > len(gpus) else [], strict=False))
    turns = [gpu for turn in range(most) for gpu in gpus if turn == 0 or (turn + 1) * need <= room.get(gpu, 0)]
    return turns[: max(most, len(gpus))]
