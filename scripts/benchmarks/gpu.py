"""What a GPU gains, with no download: its tests, two recipes, steps and a shared sweep.

The steps and the sweep are timed on the CPU too. A part that takes too long is stopped, and the others still run.
`--accelerator cpu` rehearses it.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from command import ROOT
from joblib import cpu_count

HERE = Path(__file__).parent
STEPS = ["experiment=fast", "experiment=pose", "experiment=images data=scenes", "experiment=paper"]
VARIANTS = ["trainer.precision=bf16-mixed", "trainer.compile=true"]


def parts(accelerator: str, steps: int) -> dict[str, list[list[str]]]:
    """Python's arguments for the commands of each part."""
    gpu, cpu = f"trainer.accelerator={accelerator}", "trainer.accelerator=cpu"
    recipes, step = [str(HERE / "recipes.py")], [str(HERE / "step.py"), "--rounds=1", f"--steps={steps}"]
    swept, seeds = f"experiment=fast steps={5 * steps} scoring.audit=false", map(str, range(cpu_count()))
    return {
        "tests": [["-m", "pytest", "--quiet", "tests/platforms/test_gpu.py"]],
        "recipes": [[*recipes, f"experiment=pose {gpu}", f"experiment=fast {gpu}", "--seeds", "5"]],
        "steps": [[*step, f"{recipe} {gpu}", f"{recipe} {cpu}"] for recipe in STEPS],
        "variants": [[*step, f"experiment=fast {gpu} {variant}"] for variant in VARIANTS],
        "sweep": [[*recipes, f"{swept} {gpu}", f"{swept} {cpu}", "--sweep", "--seeds", *seeds]],  # a run for each core
    }


def succeeds(arguments: list[str], accelerator: str, seconds: float) -> bool:
    environment = os.environ | {"DISENT_TEST_DEVICE": accelerator}
    with subprocess.Popen([sys.executable, *arguments], cwd=ROOT, env=environment, start_new_session=True) as process:
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            print("Out of time", flush=True)
            return False
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--accelerator", default="gpu", choices=["gpu", "cuda", "mps", "cpu"])
    parser.add_argument("--only", nargs="+", choices=parts("cpu", 1), default=list(parts("cpu", 1)))
    parser.add_argument("--seconds", type=float, default=300, help="the most for one command")
    parser.add_argument("--steps", type=int, default=200, help="that are timed; a sweep's runs take five times as many")
    args = parser.parse_args()

    import torch

    from disent import DisentError
    from disent.utils.hardware import choose_device

    try:
        accelerator = choose_device(args.accelerator)
    except DisentError as error:
        parser.error(str(error))
    card = torch.cuda.get_device_name() if accelerator == "cuda" else accelerator
    print(f"{card} and {cpu_count()} cores, with torch {torch.__version__}", flush=True)
    commands = [command for name in args.only for command in parts(accelerator, args.steps)[name]]
    sys.exit(not all([succeeds(command, accelerator, args.seconds) for command in commands]))  # noqa: C419 - run them all


if __name__ == "__main__":
    main()
