"""Training and scoring speed on the CPU, as ratios of things run in turn, each beside its target.

    peer        a published-size β-VAE: us, nmichlo's disent 0.8.0, a plain loop, and the matrix-multiply limit
    overhead    the share of a small-network step outside the model and the optimiser, and a validation's cost in steps
    scoring     FactorVAE score, MIG, DCI and SAP at the published sizes, encoding included: us and the peer

The peer is installed from PyPI into a scratch folder, beside 3 GB of images.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import cpu_count
from lightning.pytorch.callbacks import LambdaCallback
from torch.utils.flop_counter import FlopCounterMode

from disent.data import DSprites
from disent.evaluation.evaluator import Evaluator
from disent.models import BetaVAE, Locatello
from disent.runs.folder import Run
from disent.training import composing
from disent.training.fit_loop import fit
from disent.training.resolving import resolve
from disent.training.run_parts import Objects, RunParts
from disent.utils.hardware import keep_memory

WARM_UP = 10
CORES = min(cpu_count(), 2)


def spread(values: Sequence[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def apart(function: Callable[..., Any], *args: Any) -> Any:
    """In a new process, so that one side's allocator settings and threads do not reach the other."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def train(overrides: list[str], prepare: Callable[[RunParts], Any] = lambda job: None) -> list[float]:
    """The time at the end of each step of a real run, with its logging and progress."""
    with composing.session(None):
        config = resolve(composing.compose_one(["trainer.accelerator=cpu", "scoring.audit=false", *overrides]))
    times = []
    clock = LambdaCallback(on_train_batch_start=lambda *_: times.append(time.perf_counter()))
    job = RunParts(config, objects=Objects(callbacks=[clock]))
    prepare(job)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        fit(job, Run(Path(folder)))
    return times


def our_step(steps: int) -> float:
    brief = ["metrics=[]", "scoring.train_rows=8", "scoring.test_rows=8"]
    times = train(["experiment=paper", f"steps={WARM_UP + steps + 1}", f"trainer.threads={CORES}", *brief])
    return (times[-1] - times[WARM_UP]) / steps


def plain_step(steps: int) -> tuple[float, float]:
    """Seconds a step of a bare loop on our network and one fixed batch, and at this machine's matrix-multiply rate."""
    torch.set_num_threads(CORES)
    keep_memory()
    data = DSprites()
    model = BetaVAE(network=Locatello(data.shape), lr=1e-4)
    images, optimizer = data.render(data.examples(64)), model.configure_optimizers()

    def step() -> None:
        optimizer.zero_grad()
        model(images).backward()
        optimizer.step()

    def mean_time(function: Callable[[], Any], repeats: int) -> float:
        for _ in range(3):
            function()
        began = time.perf_counter()
        for _ in range(repeats):
            function()
        return (time.perf_counter() - began) / repeats

    with FlopCounterMode(display=False) as counter:
        model(images).backward()
    matrix = torch.randn(2048, 2048)
    rate = 2 * 2048**3 / mean_time(lambda: matrix @ matrix, 5)
    return mean_time(step, steps), counter.get_total_flops() / rate


def install_peer(folder: Path) -> None:
    if (folder / "images.npy").exists():
        return
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
    subprocess.run([*pip, "--no-deps", "disent==0.8.0"], check=True, capture_output=True)
    subprocess.run([*pip, "requests"], check=True, capture_output=True)
    data = DSprites()
    images = np.empty((data.space.count, 64, 64, 1), np.uint8)
    for rows in np.arange(data.space.count).reshape(-1, 512):
        images[rows] = 255 * data.render(data.space.classes(rows)).permute(0, 2, 3, 1).byte().numpy()
    np.save(folder / "images.npy", images)


def peer(folder: Path, *arguments: Any) -> dict[str, float]:
    install_peer(folder)
    command = [sys.executable, "-P", Path(__file__).with_name("peer.py"), folder, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(folder)})
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def against_peer(args: argparse.Namespace) -> None:
    layouts = [(CORES, 0), (CORES, 1)]
    threads, workers = min(layouts, key=lambda layout: peer(args.scratch, "train", 20, *layout)["step"])
    rounds = np.array(
        [
            (peer(args.scratch, "train", 50, threads, workers)["step"], apart(our_step, 100), *apart(plain_step, 50))
            for _ in range(args.rounds)
        ]
    )
    print(f"Published-size β-VAE on {CORES} threads; the peer is quickest with {workers} loader workers")
    for name, seconds in zip(["peer", "ours", "plain loop", "matrix-multiply limit"], rounds.T, strict=True):
        print(f"  {name}: {spread(1000 * seconds, 0)} ms a step, {spread(64 / seconds, 0)} images a second")
    print(f"  ours over the peer: {spread(rounds[:, 0] / rounds[:, 1])}× (target ≥ 2)")
    print(f"  ours over the plain loop: {spread(rounds[:, 2] / rounds[:, 1])}×")


def overhead(args: argparse.Namespace) -> None:
    """Within one run: the time inside the model's forward, its backward and Adam, against the time between steps."""
    steps, inside, stack = 400, [], []

    def enter(*_: Any) -> None:
        stack.append(time.perf_counter())

    def leave(*_: Any) -> None:
        inside.append((stack[-1], time.perf_counter() - stack.pop()))

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *a, **k: (enter(), function(*a, **k), leave())[1]

    def instrument(job: RunParts) -> None:
        model, make = job.model, job.model.configure_optimizers
        model.forward, model.backward = timed(model.forward), timed(model.backward)
        model.on_before_optimizer_step = enter  # called once the closure's forward and backward are done

        def configure() -> torch.optim.Optimizer:
            optimizer = make()
            optimizer.zero_grad = timed(optimizer.zero_grad)
            optimizer.register_step_post_hook(leave)
            return optimizer

        model.configure_optimizers = configure

    # The first stretch and its validation pay for imports and compilation, and are left out.
    times = np.array(train([f"steps={steps * (args.rounds + 1) + 1}", f"val_every={steps}"], instrument))
    starts, lengths = np.array(inside).T
    step, share, validation = [], [], []
    for first in range(steps, len(times) - 1, steps):
        began, ended = times[first], times[first + steps - 1]
        step.append((ended - began) / (steps - 1))
        share.append(1 - lengths[(starts >= began) & (starts < ended)].sum() / (ended - began))
        validation.append(times[first + steps] - ended - step[-1])
    print(f"Small network on {torch.get_num_threads()} threads: {spread(1000 * np.array(step), 1)} ms a step")
    print(f"  outside the model and the optimiser: {spread(100 * np.array(share), 1)}% (target ≤ 10)")
    print(f"  a validation, with seven metrics, pictures and a checkpoint: {spread(validation, 1)} s")
    print(f"  that is {spread(np.array(validation) / step, 0)} steps (target ≤ 400)")


def our_scoring(rounds: int) -> list[float]:
    keep_memory()
    data, times = DSprites(), []
    model = BetaVAE(network=Locatello(data.shape))
    with torch.no_grad():
        model.network.encoder[-1].weight.mul_(100)  # untrained codes are so small that the vote would skip them all
    for _ in range(rounds + 1):
        began = time.perf_counter()
        evaluator = Evaluator(data, ["factor_vae", "mig", "dci", "sap"])
        evaluator.score(evaluator.encode(model))
        times.append(time.perf_counter() - began)
    return times[1:]  # the first pays for imports and compilation


def scoring(args: argparse.Namespace) -> None:
    share = 1.0 if args.full else 0.05
    theirs, ours = peer(args.scratch, "score", share), np.array(apart(our_scoring, args.rounds))
    how = "" if args.full else f", with {share:.0%} of its votes and boosting stages run and scaled up"
    print(f"Four metrics through the published encoder{how}")
    print(f"  peer: {sum(theirs.values()):.0f} s ({', '.join(f'{name} {s:.0f}' for name, s in theirs.items())})")
    print(f"  ours: {spread(ours, 1)} s")
    print(f"  ours over the peer: {spread(sum(theirs.values()) / ours, 0)}× (target ≥ 50)")


def main() -> None:
    parts = {"peer": against_peer, "overhead": overhead, "scoring": scoring}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--full", action="store_true", help="run the peer's metrics whole: a quarter of an hour")
    parser.add_argument("--scratch", type=Path, help="keep the peer and its images here between runs")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # the targets are stated for two cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = args.scratch or Path(scratch)
        for name in args.only:
            parts[name](args)


if __name__ == "__main__":
    main()
