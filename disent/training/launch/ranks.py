"""Which processes train one model: the `trainer` settings, checked, and DDP's processes started."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from joblib import cpu_count
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from disent.errors import DisentError, check_integer, unknown
from disent.runs.config import TrainerConfig
from disent.training.launch.stopping import KeepAlive, stop_with
from disent.utils.hardware import ACCELERATORS, can_train, choose_device, free_cores
from disent.utils.signals import StopSignal
from disent.utils.terminal import say

PRECISIONS = ("32-true", "bf16-mixed", "bf16-true", "16-mixed", "64-true")
_SHORT_FORMS = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed", "64": "64-true"}
_MOST_THREADS = 4  # these networks are too small to gain from more


@dataclass(frozen=True)
class Ranks:
    accelerator: str
    devices: int
    num_nodes: int
    precision: str
    threads: int
    indexes: list[int] | None = None  # of the GPUs, where they were listed

    @classmethod
    def of(cls, trainer: TrainerConfig) -> "Ranks":
        """Refuse at once what cannot work on this machine."""
        check_trainer(trainer)
        accelerator, devices, nodes = choose_device(trainer.accelerator), trainer.devices, trainer.num_nodes
        if not can_train(accelerator):
            raise DisentError("before macOS 15, torch gets these networks' gradients wrong on MPS: use cpu or auto")
        present = {"cuda": torch.cuda.device_count, "mps": lambda: 1}.get(accelerator, lambda: 0)()
        indexes = devices if isinstance(devices, list) else None
        if indexes and max(indexes) >= present:
            raise DisentError(f"trainer.devices lists GPU {max(indexes)}, but {present} are in use here")
        devices = len(indexes) if indexes else max(present, 1) if devices in ("auto", -1) else devices
        if 0 < present < devices:
            raise DisentError(f"trainer.devices is {devices}, but this machine has {present} such GPU")
        precision = _SHORT_FORMS.get(str(trainer.precision), trainer.precision)
        if precision == "16-mixed" and accelerator != "cuda":
            raise DisentError("trainer.precision=16-mixed needs a CUDA GPU; use bf16-mixed")

        launched = _launched()
        if launched == 1 and nodes > 1:
            raise DisentError(f"trainer.num_nodes={nodes} needs torchrun or srun to start the command on every node")
        if launched > 1 and launched != devices * nodes:
            raise DisentError(
                f"the launcher started {launched} processes, but trainer.devices × num_nodes is {devices * nodes}"
            )
        if launched > 1 and "LOCAL_RANK" not in os.environ:
            spread = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")  # as in 4(x2), or 3,1
            if spread not in ("", f"{devices}(x{nodes})" if nodes > 1 else str(devices)):
                raise DisentError(
                    f"srun spread its tasks over the nodes as {spread}, which is not trainer.devices on each of "
                    f"num_nodes: give it --nodes={nodes} --ntasks-per-node={devices}"
                )
        threads = trainer.threads
        if threads == "auto":
            threads = max(1, min(torch.get_num_threads(), cpu_count() // devices, _MOST_THREADS))
            # A thread that waits for a core holds up the others at every operation.
            if threads > 1 and accelerator == "cpu" and devices * nodes == 1 and (free := free_cores()) < threads:
                usual, threads = threads, max(free, 1)
                say(f"Other programs are busy, so this run takes trainer.threads={threads} rather than {usual}.")
        return cls(accelerator, devices, nodes, precision, check_integer("trainer.threads", threads), indexes)

    @property
    def count(self) -> int:
        return self.devices * self.num_nodes

    @property
    def launched(self) -> bool:
        """Whether every rank's process is already running."""
        return _launched() == self.count

    def environment(self) -> ClusterEnvironment:
        """Named outright: Lightning's own guess would take a sweep's Slurm job for a cluster, or rerun the command."""
        if self.count == 1:
            return LightningEnvironment()
        return TorchElasticEnvironment() if "LOCAL_RANK" in os.environ else _SlurmStep()


class _SlurmStep(SLURMEnvironment):
    """The tasks of one srun. Lightning's class reads the whole job's variables, and refuses a plain `srun -n 2`."""

    def __init__(self) -> None:
        self.auto_requeue, self.requeue_signal = False, signal.SIGUSR1  # unused, but Lightning insists on one
        if nodes := os.environ.get("SLURM_STEP_NODELIST"):
            os.environ.setdefault("MASTER_ADDR", self.resolve_root_node_address(nodes))

    def world_size(self) -> int:
        return _launched()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`Ranks.of` has done so."""


def rank() -> int:
    return int(os.environ.get("RANK") or os.environ["SLURM_PROCID"]) if _launched() > 1 else 0


def check_trainer(trainer: TrainerConfig) -> None:
    """The mistakes that show on any machine."""
    if isinstance(trainer.devices, list) and trainer.devices:
        for index in trainer.devices:
            check_integer("a GPU in trainer.devices", index, 0)
    elif trainer.devices not in ("auto", -1):
        check_integer("trainer.devices", trainer.devices)
    if trainer.accelerator not in ACCELERATORS:
        raise unknown("trainer.accelerator", trainer.accelerator, ACCELERATORS)
    if str(trainer.precision) not in (*_SHORT_FORMS, *PRECISIONS):
        raise unknown("trainer.precision", trainer.precision, PRECISIONS)


def spawn(function: Callable[..., None], count: int, *args: Any) -> int:
    """Call `function(*args)` in a process for each rank, with torchrun's environment, and pass signals on.

    Returns the signal that arrived, or 0.
    """
    port = LightningEnvironment().main_port
    with KeepAlive() as lock, StopSignal(lock.release) as stop:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited, so that Ctrl-C cannot break into the ranks' imports
        context = torch.multiprocessing.spawn(_as_rank, (count, port, lock.path, function, args), count, join=False)
        stop.listen()
        try:
            while context and not context.join():
                pass
        except torch.multiprocessing.ProcessExitedException:
            if not stop.number:  # otherwise a rank was stopped before it had anything to save
                raise
    return stop.number


def _as_rank(rank: int, count: int, port: int, lock: str, function: Callable[..., None], args: Any) -> None:
    stop_with(lock)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count), GROUP_RANK="0")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    function(*args)


def _launched() -> int:
    """How many processes torchrun, srun or `spawn` started. Inside a Slurm allocation, only a job step counts."""
    if "LOCAL_RANK" in os.environ:
        return int(os.environ.get("WORLD_SIZE", 1))
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
