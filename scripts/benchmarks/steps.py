"""A step's time in whole commands run in turn, read from the times in their TensorBoard files.

threads    the default thread count against one thread and all, idle and beside a busy process
against    this clone against another, such as the last release
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from command import train
from joblib import cpu_count
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def step_ms(args: argparse.Namespace, *overrides: str, checkout: Path | None = None) -> float:
    unscored = ["metrics=[]", "scoring.train_rows=8", "scoring.test_rows=8", f"val_every={args.steps}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = [*args.set, *overrides, *unscored, f"steps={args.steps}", f"run_dir={folder}"]
        train(*settings, checkout=checkout)
        first, *_, last = EventAccumulator(folder).Reload().Scalars("loss/reconstruction")
    return 1000 * (last.wall_time - first.wall_time) / (last.step - first.step)


def report(names: list[str], rounds: list[list[float]]) -> None:
    """The first is measured against the best of the others, round by round."""
    times = np.array(rounds)
    ratios = times[:, 0] / times[:, 1:].min(1)
    medians = ", ".join(f"{name} {ms:.1f} ms" for name, ms in zip(names, np.median(times, 0), strict=True))
    print(f"  {medians}: {np.median(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})", flush=True)


def threads(args: argparse.Namespace) -> None:
    choices = {"default": [], "one": ["trainer.threads=1"], "all": [f"trainer.threads={cpu_count()}"]}

    def compare(title: str) -> None:
        print(f"{title} (target ≤ 1.3×)")
        report(list(choices), [[step_ms(args, *choice) for choice in choices.values()] for _ in range(args.rounds)])

    compare("Idle")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            compare("Beside a busy process")
        finally:
            busy.kill()


def against(args: argparse.Namespace) -> None:
    clones = {"this": Path(__file__).parents[2], "other": args.clone}
    report(list(clones), [[step_ms(args, checkout=clone) for clone in clones.values()] for _ in range(args.rounds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--set", nargs="+", default=["experiment=quickstart"], metavar="KEY=VALUE")
    shared.add_argument("--steps", type=int, default=500)
    shared.add_argument("--rounds", type=int, default=3)
    sections = parser.add_subparsers(required=True)
    sections.add_parser("threads", parents=[shared]).set_defaults(run=threads)
    other = sections.add_parser("against", parents=[shared])
    other.add_argument("clone", type=Path)
    other.set_defaults(run=against)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
