"""Shows that a change leaves each recipe's losses the same, to the last bit, over its first few steps.

    same_losses --against ../older           another clone
    same_losses --save before.json           or a record, on the same machine
    same_losses --against before.json pose   only the cases with one of these words

It exits with 1 if any differ.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from command import ROOT, UNSCORED, environment

SHORT = ["steps=6", "val_every=6", "log_every=1", "batch_size=8", "trainer.threads=1", "trainer.accelerator=cpu"]
OBJECTIVES = "vae beta_vae factor_vae beta_tcvae annealed_vae dip_vae_i dip_vae_ii"
MODELS = [*OBJECTIVES.split(), "ada_gvae", "joint_vae", "qlae", "factorized_support"]
CASES = [
    *(f"experiment=fast model={model}" for model in MODELS),
    "experiment=fast model.align=true",
    "experiment=images data=scenes",
    "experiment=images data=scenes model=factor_vae model.align=false",
    "experiment=pose",
    "experiment=pose data=color_dsprites",
    "experiment=paper model=factor_vae",
    "experiment=textbook",
]

Losses = dict[str, list[float]]


def losses_here(cases: list[str]) -> Losses:
    """Of whichever disent this process imports."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from disent.cli import main as disent

    found = {}
    for case in cases:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            if disent(["train", *case.split(), *SHORT, *UNSCORED, f"run_dir={folder}"]):
                raise SystemExit(f"{case} failed")
            found[case] = [event.value for event in EventAccumulator(folder).Reload().Scalars("loss/total")]
    return found


def losses_of(clone: Path, cases: list[str]) -> Losses:
    command = [sys.executable, __file__, "--child", json.dumps(cases)]
    done = subprocess.run(command, env=environment(clone), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--against", type=Path, metavar="CLONE_OR_RECORD")
    parser.add_argument("--save", type=Path, metavar="RECORD")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(losses_here(args.child)))
        return 0
    cases = [case for case in CASES if not args.words or any(word in case for word in args.words)]
    if not cases or not (args.against or args.save):
        parser.error("give --against or --save, and words that some case has")

    ours = losses_of(ROOT, cases)
    if args.save:
        args.save.write_text(json.dumps(ours, indent=2))
    if not args.against:
        return 0
    theirs = losses_of(args.against, cases) if args.against.is_dir() else json.loads(args.against.read_text())
    for case in cases:
        gap = max(abs(now / then - 1) for now, then in zip(ours[case], theirs[case], strict=True))
        print(f"{f'differs by {gap:.0e}' if gap else 'same':18}{case}")
    return int(any(ours[case] != theirs[case] for case in cases))


if __name__ == "__main__":
    sys.exit(main())
