"""`disent train` on the CPU, in a process of its own, as a user runs it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s ({self.cpu_seconds:.0f} s of CPU), {self.gigabytes:.2f} GB"


def train(*overrides: str, checkout: Path | None = None) -> Cost:
    """`checkout` is another clone, whose code runs in this environment."""
    command = [sys.executable, "-m", "disent", "train", *overrides, "trainer.accelerator=cpu"]
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    printed = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(printed)
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, memory / 1e9)
