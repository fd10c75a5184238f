"""A sweep against the same runs one after another."""

import argparse
import tempfile

from command import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--threads", default="auto", help="for each of the runs in turn; a sweep's runs have 1")
    args = parser.parse_args()
    shared, seeds = [f"steps={args.steps}", "val_every=2000"], [str(seed) for seed in range(args.runs)]
    with tempfile.TemporaryDirectory() as folder:
        alone = [*shared, f"trainer.threads={args.threads}"]
        in_turn = sum(train(*alone, f"seed={seed}", f"run_dir={folder}/{seed}").seconds for seed in seeds)
        swept = train("-m", *shared, f"seed={','.join(seeds)}", f"sweep_dir={folder}/sweep").seconds
    print(f"{args.runs} runs of {args.steps} steps: {in_turn:.0f} s in turn, {swept:.0f} s as a sweep with its report")
    print(f"The sweep ends {in_turn / swept:.2f}× sooner (target ≥ 1.5 on two cores)")


if __name__ == "__main__":
    main()
