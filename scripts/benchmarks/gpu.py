"""All that a GPU should show, in eight minutes and with no download: its tests, two recipes, and a step's time.

A part that does not fit in the time is stopped, and the others still run. `--accelerator cpu` rehearses it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[2]
WARM_UP = 30
STEPS = {"float32": [], "bf16": ["trainer.precision=bf16-mixed"], "compiled": ["trainer.compile=true"]}


def step_times(accelerator: str, overrides: list[str], steps: int) -> str:
    """The step of a real run, and that of a bare loop on the same model and one fixed batch."""
    import torch
    from lightning.pytorch.callbacks import LambdaCallback

    from disent.runs.folder import Run
    from disent.training import composing
    from disent.training.fit_loop import fit
    from disent.training.resolving import resolve
    from disent.training.run_parts import Objects, RunParts

    unscored = ["metrics=[]", "scoring.train_rows=8", "scoring.test_rows=8", f"steps={WARM_UP + steps + 1}"]
    with composing.session(None):
        config = resolve(composing.compose_one([*overrides, *unscored, f"trainer.accelerator={accelerator}"]))
    marks = []

    def mark(step: int) -> None:
        if step in (WARM_UP, WARM_UP + steps):
            getattr(torch, accelerator).synchronize()
            marks.append(time.perf_counter())

    clock = LambdaCallback(on_train_batch_start=lambda trainer, model, *_: mark(model.step))
    job = RunParts(config, objects=Objects(callbacks=[clock], trainer_options={"enable_progress_bar": False}))
    with tempfile.TemporaryDirectory() as folder:
        fit(job, Run(Path(folder)))

    model = RunParts(config).model.to(accelerator)
    if config.trainer.compile:
        model.network.encoder.compile()
        model.network.decoder.compile()
    images, optimizer = job.dataset.render(job.dataset.examples(64)).to(accelerator), model.configure_optimizers()
    for step in range(WARM_UP + steps + 1):
        mark(step)
        optimizer.zero_grad()
        with torch.autocast(accelerator, torch.bfloat16, enabled="bf16" in str(config.trainer.precision)):
            loss = model(images)
        loss.backward()
        optimizer.step()
    ours, plain = (1000 * (end - start) / steps for start, end in (marks[:2], marks[2:]))
    return f"{ours:.2f} ms a step, against {plain:.2f} ms in a plain loop"


def scores(folder: Path) -> str:
    results = json.loads((folder / "results.json").read_text())
    reconstruction, kl = (results["diagnostics"][key] for key in ("reconstruction", "kl"))
    return f"reconstruction {reconstruction:.1f}, KL {kl:.1f}, MIG {results['scores']['mig']:.2f}"


def benchmark(accelerator: str, seconds: float, steps: int, folder: Path) -> bool:
    """Each part has a process of its own. Returns whether all succeeded."""
    deadline, environment = time.monotonic() + seconds, os.environ | {"DISENT_TEST_DEVICE": accelerator}

    def part(title: str, *arguments: str, describe: Callable[[], str] | None = None) -> bool:
        began = time.monotonic()
        options = {"cwd": ROOT, "env": environment, "capture_output": True, "text": True}
        try:
            done = subprocess.run([sys.executable, *arguments], timeout=min(deadline - began, seconds / 3), **options)
        except subprocess.TimeoutExpired:
            print(f"{title}: out of time", flush=True)
            return False
        if done.returncode:
            print(f"{title}: failed\n{done.stdout[-3000:]}{done.stderr[-3000:]}", flush=True)
            return False
        outcome = describe() if describe else done.stdout.splitlines()[-1]
        print(f"{title}: {outcome} ({time.monotonic() - began:.0f} s)", flush=True)
        return True

    passed = [part("tests", "-m", "pytest", "--quiet", "tests/platforms/test_gpu.py")]
    for name in ("pose", "fast"):
        settings = [f"experiment={name}", "seed=5", f"trainer.accelerator={accelerator}", f"run_dir={folder / name}"]
        passed.append(part(name, "-m", "disent", "train", *settings, describe=lambda name=name: scores(folder / name)))
    for title, overrides in STEPS.items():
        for name in ("fast", "paper"):
            options = [f"--accelerator={accelerator}", f"--steps={steps}", "--step-of", f"experiment={name}"]
            passed.append(part(f"a step of {name}, {title}", __file__, *options, *overrides))
    return all(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--accelerator", default="gpu", choices=["gpu", "cuda", "mps", "cpu"])
    parser.add_argument("--seconds", type=float, default=460, help="for everything; no part gets over a third")
    parser.add_argument("--steps", type=int, default=200, help="that are timed")
    parser.add_argument("--step-of", nargs="+", metavar="KEY=VALUE", help="only time a step of this run")
    args = parser.parse_args()

    import torch

    from disent import DisentError
    from disent.utils.hardware import choose_device

    try:
        accelerator = choose_device(args.accelerator)
    except DisentError as error:
        parser.error(str(error))
    if args.step_of:
        print(step_times(accelerator, args.step_of, args.steps))
        return
    print(torch.cuda.get_device_name() if accelerator == "cuda" else accelerator, f"with torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not benchmark(accelerator, args.seconds, args.steps, Path(folder)))


if __name__ == "__main__":
    main()
