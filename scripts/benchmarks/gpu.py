"""What a GPU gains, with no download: its tests, a step, a whole run, a sweep of 15 runs, and a study of 360.

    gpu                                         all but the study
    gpu --only step run sweep --against ../older
    gpu --only study --keep runs/study

With no other clone to go against, the step, the run and the sweep are timed on the CPU too.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from command import ROOT, train
from joblib import cpu_count

COMMANDS = {
    "run": ["experiment=fast", "model.align=true"],
    "sweep": ["-m", "experiment=fast", "model.beta=1,4,16", "seed=0,1,2,3,4"],
    "study": ["experiment=study", "seed=range(10)"],
}
WARM_UP = ["experiment=fast", "steps=2", "val_every=2", "scoring.train_rows=200", "scoring.test_rows=100"]
GPU, CPU = "trainer.accelerator=gpu", "trainer.accelerator=cpu"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=["tests", "step", *COMMANDS])
    parser.add_argument("--against", type=Path, metavar="CLONE")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    parser.add_argument("--warm", action="store_true", help="the clones have compiled their kernels already")
    args = parser.parse_args()
    parts = args.only or ["tests", "step", "run", "sweep"]
    other = ("the other clone", args.against, GPU) if args.against else ("the CPU", ROOT, CPU)
    sides = [("the GPU", ROOT, GPU), other]
    print(f"{cpu_count()} cores", flush=True)

    if "tests" in parts:
        subprocess.run([sys.executable, "-m", "pytest", "--quiet", "tests/platforms/test_gpu.py"], cwd=ROOT, check=True)
    if "step" in parts:
        against = [f"--against={args.against}"] if args.against else [f"experiment=paper {CPU}"]
        step = [sys.executable, str(Path(__file__).with_name("step.py")), "--rounds=1", "--steps=400"]
        subprocess.run([*step, f"experiment=paper {GPU}", *against], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = [part for part in parts if part in COMMANDS]
        for number, clone in enumerate({clone for _, clone, _ in sides} if chosen and not args.warm else ()):
            train(*WARM_UP, f"run_dir={scratch}/warm-{number}", clone=clone)
        for part in chosen:
            for number, (name, clone, device) in enumerate(sides[: 1 if part == "study" else 2]):
                folder = f"{'run' if part == 'run' else 'sweep'}_dir={args.keep or scratch}/{part}-{number}"
                cost = train(*COMMANDS[part], device, folder, clone=clone)
                print(f"{part}, {name}: {cost.seconds:.1f} s, first step after {cost.start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
