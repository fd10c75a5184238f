"""One training step: its time in a real run and in a plain loop, its matrix products, and its kernel launches.

    step experiment=fast experiment=pose
    step experiment=fast --against ../older
    step 'experiment=textbook trainer.threads=auto' 'experiment=textbook trainer.threads=2' --busy

Each recipe is one argument. They take turns, each in a new process, and the median of the rounds is printed.
Launches are the calls that would start a kernel on a GPU, as the tests' pretend accelerator counts them.
"""

import argparse
import io
import json
import shlex
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from command import ROOT, UNSCORED, environment
from lightning.pytorch import Callback
from torch.utils.flop_counter import FlopCounterMode

from disent import cli

WARM_UP = 30


def train_here(*overrides: str, callback: type[Callback]) -> None:
    """With no scores, and by the command alone, which every clone has. The callback is a class of the main script."""
    own = f"+callbacks.benchmark._target_=__main__.{callback.__name__}", "val_every=9999999"
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        if status := cli.main(["train", "trainer.accelerator=cpu", *overrides, *UNSCORED, *own, f"run_dir={folder}"]):
            sys.exit(status)


class Timer(Callback):
    """Reads the clock before and after the timed steps, in milliseconds for each, and then stops the run."""

    steps: int
    clock: Callable[[], float]
    latest: "Timer"

    def on_train_start(self, trainer: Any, model: Any) -> None:
        Timer.latest, self.marks = self, []
        self.trainer, self.model, self.device, self.threads = trainer, model, model.device, torch.get_num_threads()

    def on_train_batch_start(self, trainer: Any, model: Any, *_: Any) -> None:
        self.mark(model.step)
        trainer.should_stop = len(self.marks) == 2

    def mark(self, step: int) -> None:
        if step in (WARM_UP, WARM_UP + self.steps):
            getattr(torch, self.device.type).synchronize()
            self.marks.append(1000 * Timer.clock() / self.steps)


def plain_step(trainer: Any, model: Any, device: torch.device) -> Callable[[], None]:
    """Drawing, forward, backward, clipping and the optimiser, outside the Trainer's loop."""
    data, batch_size, rng = trainer.datamodule.dataset, trainer.datamodule.batch_size, np.random.default_rng(0)
    optimizer, parameters = model.to(device).train().configure_optimizers(), list(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model(data.images(data.sample(batch_size, rng), rng, device)).backward()
        if trainer.gradient_clip_val:
            torch.nn.utils.clip_grad_norm_(parameters, trainer.gradient_clip_val)
        optimizer.step()

    return step


def measure(overrides: list[str]) -> dict[str, float]:
    """Milliseconds, and on a CPU the launches too."""
    with suppress(ImportError):  # an older clone has no replay
        from disent.replay import safety

        safety._WATCHERS += (Timer,)
    train_here(*overrides, callback=Timer)
    timer = Timer.latest
    trainer, model, marks = timer.trainer, timer.model, timer.marks
    if len(marks) < 2:
        sys.exit(f"the recipe must have over {WARM_UP + timer.steps} steps")
    found = {"run": marks[1] - marks[0]}
    if trainer.precision != "32-true" or model.uses_pairs or model.uses_labels:
        return found
    torch.set_num_threads(timer.threads)
    step = plain_step(trainer, model, timer.device)
    for number in range(WARM_UP + timer.steps + 1):
        timer.mark(number)
        step()
    found["plain"] = marks[3] - marks[2]
    if timer.device.type == "cpu" and "trainer.compile=true" not in overrides:
        found |= {"products": products(step), "launches": launches(trainer, model)}
    return found


def products(step: Callable[[], None]) -> float:
    """The milliseconds that a step's matrix products would take at the rate of a large one."""
    in_place = {torch.ops.aten.baddbmm_: lambda _, a, b, **__: 2 * a.numel() * b[-1]}  # given their shapes
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        for _ in range(20):
            step()
    matrix = torch.randn(1024, 1024)
    rate = 2 * 1024**3 / median(timeit.repeat(lambda: matrix @ matrix, timer=Timer.clock, repeat=9, number=1))
    return 1000 * counter.get_total_flops() / 20 / rate


def launches(trainer: Any, model: Any) -> int:
    """In a step that does not renew SOAP's bases. This changes torch for good."""
    sys.path.append(str(ROOT / "tests" / "platforms"))
    from pretend_device import DEVICE, RULES, plugged_in

    with plugged_in():
        step = plain_step(trainer, model, DEVICE)
        for _ in range(3):
            RULES.launches = 0
            step()
    return RULES.launches


def describe(rounds: list[dict[str, float]]) -> str:
    found, times = {key: median(each[key] for each in rounds) for key in rounds[0]}, [each["run"] for each in rounds]
    parts = [f"{found['run']:.2f} ms" + (f" ({min(times):.1f} to {max(times):.1f})" if len(rounds) > 1 else "")]
    if "plain" in found:
        parts += [f"{found['plain']:.1f} ms in a plain loop"]
    if "products" in found:
        parts += [f"{found['run'] / found['products']:.1f} times its matrix products ({found['products']:.1f} ms)"]
        parts += [f"{found['launches']:.0f} launches"]
    return ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", nargs="+", metavar="'KEY=VALUE ...'")
    parser.add_argument("--steps", type=int, default=200, help="that are timed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="CLONE")
    parser.add_argument("--busy", action="store_true", help="beside a process that keeps one core busy")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        Timer.steps, Timer.clock = args.steps, time.process_time if args.cpu_time else time.perf_counter
        print(json.dumps(measure(shlex.split(args.recipes[0]))))
        return
    if args.against and not (args.against / "disent").is_dir():
        parser.error(f"{args.against} is not a clone of disent")

    clones = {"": ROOT} | ({" in the other clone": args.against} if args.against else {})
    found: dict[tuple[str, str], list[Any]] = {(recipe, where): [] for recipe in args.recipes for where in clones}
    with ExitStack() as stack:
        if args.busy:
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for recipe, where in list(found) * args.rounds:
            options = ["--here", f"--steps={args.steps}", *["--cpu-time"] * args.cpu_time]
            command = [sys.executable, __file__, recipe, *options]
            done = subprocess.run(command, env=environment(clones[where]), capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(done.stderr)
            found[recipe, where].append(json.loads(done.stdout.splitlines()[-1]))
    for (recipe, where), rounds in found.items():
        print(f"{recipe}{where}: {describe(rounds)}")


if __name__ == "__main__":
    main()
