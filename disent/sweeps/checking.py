"""Every setting of a sweep is built once before any run starts, to find its mistakes and what it needs."""

import copy
import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from joblib import cpu_count

from disent.errors import DisentError
from disent.runs.config import Config
from disent.sweeps import processes
from disent.training.launch.stopping import KeepAlive
from disent.utils.components import find_own_modules

if TYPE_CHECKING:
    from disent.models import Autoencoder

_CONTEXT = 2**30  # bytes for a process's CUDA context, its kernels and its workspaces
_COPIES = 40  # of the weights: at most, SOAP's state and each graph's gradients


@dataclass(frozen=True)
class Needs:
    gpus: tuple[str, ...] = ()  # the CUDA GPUs that it may use; Apple's needs no sharing out
    memory: int = 0  # bytes on one of them
    why_alone: str | None = None  # why it cannot train side by side with others


def check(context: Any, configs: Sequence[Config], names: Sequence[str], here: bool) -> list[tuple[Config, Needs]]:
    """The configs come back with what building fills in. Unless `here`, they are for a cluster's other nodes."""
    keys = [repr(replace(config, seed=0)) for config in configs]
    firsts = {key: keys.index(key) for key in keys}
    data = [config.data for config in configs]
    aloud = {data.index(one) for one in data}  # what there is to say of some data is said once
    workers, found = min(len(firsts), cpu_count()), {}
    with KeepAlive() as lock:
        pool = ProcessPoolExecutor(workers, context, processes.begin, (processes.environment(), lock.path))
        try:
            futures = {key: pool.submit(_check, configs[first], here, first in aloud) for key, first in firsts.items()}
            for key, future in futures.items():
                try:
                    found[key] = future.result()
                except (DisentError, BrokenExecutor) as error:
                    raise DisentError(f"{names[firsts[key]]}: {error}") from error
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return [
        (replace(copy.deepcopy(found[key][0]), seed=config.seed), found[key][1])
        for key, config in zip(keys, configs, strict=True)
    ]


def _check(config: Config, here: bool, aloud: bool) -> tuple[Config, Needs]:
    import torch

    from disent.training.launch.ranks import check_trainer
    from disent.training.run_parts import RunParts
    from disent.training.side_by_side import why_alone

    find_own_modules(config.config_dir)
    trainer = config.trainer
    check_trainer(trainer)
    if not here:  # a login node has no GPU
        config.trainer = replace(trainer, accelerator="cpu", devices=1, num_nodes=1, precision="32-true")
    with redirect_stderr(sys.stderr if aloud else io.StringIO()):
        parts = RunParts(config)
    config.trainer = trainer
    if parts.ranks.accelerator != "cuda":
        return config, Needs()
    count, names = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = names.split(",")[:count] if names else map(str, range(count))
    reason = why_alone(parts)
    memory = memory_needed(parts.model, max(config.batch_size, config.scoring.batch_size))
    return config, Needs(tuple(gpus), memory + (_CONTEXT if reason else _CONTEXT // 4), reason)


def memory_needed(model: "Autoencoder", batch_size: int) -> int:
    """A generous estimate in bytes, from what a forward pass on the CPU keeps for the backward one."""
    import torch

    def kept(rows: int) -> int:
        sizes: list[int] = []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.nbytes), lambda _: _):
            model.reconstruct(model.posterior(torch.zeros(rows, *model.network.shape)))
        return sum(sizes)

    weights, each_image = sum(weight.nbytes for weight in model.parameters()), (kept(4) - kept(2)) // 2
    return _COPIES * weights + 5 * each_image * batch_size
