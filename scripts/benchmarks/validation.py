"""CPU seconds in a run's validations and audit, replayed on its saved model.

    python scripts/benchmarks/validation.py RUN --against CHECKOUT

The run is copied, and validated as often and as fully as its training was. `--against` takes turns with the code in
another checkout, which must be able to open the run, and gives the ratio of the times and the change in each score.
Each replay has a process and one thread to itself, and pays for what it imports beyond what training does.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def replay(folder: Path) -> dict[str, Any]:
    """The `seconds` of each part, and the last `scores`. A second replay stands for a sweep's next run."""
    import numpy as np
    import torch

    import disent.training.fit_loop  # noqa: F401
    from disent.evaluation.opening import open_run
    from disent.evaluation.recording import record_audit, record_validation
    from disent.utils.hardware import keep_memory

    keep_memory()
    opened = open_run(folder)
    run, model, evaluator = opened.run, opened.model, opened.evaluator()
    assert run is not None
    slow = ["dci_informativeness" in validation.scores for validation in run.read_history()]
    evaluator.images.keep = True
    rng = np.random.default_rng(0)  # training would have loaded the compiled kernels
    model.decode(model.encode(evaluator.dataset.images(evaluator.dataset.sample(64, rng), rng, torch.device("cpu"))))

    def validate() -> tuple[dict[str, float], Any]:
        seconds = {"quick validations": 0.0, "full validations": 0.0}
        for full in slow:
            start = time.process_time()
            recorded = record_validation(run, model, evaluator, "", not full)
            seconds["full validations" if full else "quick validations"] += time.process_time() - start
        start = time.process_time()
        record_audit(run, evaluator, recorded.pool, recorded.report)
        seconds["audit"] = time.process_time() - start
        return seconds | {"all": sum(seconds.values())}, recorded

    seconds, recorded = validate()
    seconds["all, for a worker's next run"] = validate()[0]["all"]
    if hasattr(evaluator, "add_aligned_mig"):
        start = time.process_time()
        evaluator.add_aligned_mig(model, recorded.pool, recorded.report)
        seconds["mig_aligned, besides"] = time.process_time() - start
    return {"seconds": seconds, "scores": recorded.report.scores}


def replay_with(checkout: Path, run: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-P", __file__, shutil.copytree(run, Path(scratch, "run")), "--here"]
        output = subprocess.check_output(command, env=os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout)})
    return dict(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--repeats", type=int, default=3, help="the least time of so many replays is taken")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        print(json.dumps(replay(args.run)))
        return
    turns = [[replay_with(code, args.run) for code in (ROOT, args.against) if code] for _ in range(args.repeats)]
    ours, theirs = [turn[0] for turn in turns], [turn[-1] for turn in turns]
    for part in ours[0]["seconds"]:
        now, before = (min(each["seconds"].get(part, 0) for each in side) for side in (ours, theirs))
        beside = f" against {before:5.2f} s: {now / before:.2f}" if args.against and before else ""
        print(f"{part:30}{now:5.2f} s{beside}")
    for key, value in ours[0]["scores"].items():
        before = theirs[0]["scores"].get(key)
        print(f"{key:30}{value:5.3f}" + (f"   changed by {value - before:.1e}" if args.against and before else ""))


if __name__ == "__main__":
    main()
