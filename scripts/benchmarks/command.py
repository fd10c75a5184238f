"""`disent train` in a process of its own, as a user runs it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
UNSCORED = ["metrics=[]", "scoring.train_rows=8", "scoring.test_rows=8"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    start: float  # seconds until the first step was done

    def __str__(self) -> str:
        whole = f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"
        return f"{whole}, first step after {self.start:.1f} s, {self.gigabytes:.2f} GB"


def environment(clone: Path) -> dict[str, str]:
    """In which another clone's code runs with these libraries."""
    return os.environ | {"PYTHONPATH": str(clone.resolve())}


def train(*overrides: str, clone: Path = ROOT) -> Cost:
    """On the CPU, unless the overrides say otherwise. They must give a `run_dir` or a `sweep_dir`."""
    settings = dict(override.partition("=")[::2] for override in overrides)
    folder = Path(settings.get("run_dir") or settings["sweep_dir"])
    command = [sys.executable, "-P", "-m", "disent", "train", "trainer.accelerator=cpu", *overrides]
    with tempfile.TemporaryFile("w+") as printed:
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment(clone), stdout=printed, stderr=printed)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0] and not any(folder.glob("**/.progress")):
            time.sleep(0.05)
        start = time.perf_counter() - began
        _, status, usage = ended if ended[0] else os.wait4(process.pid, 0)
        if status:
            printed.seek(0)
            raise SystemExit(printed.read())
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, memory / 1e9, start)
