"""A model that was trained on drawn sprites, scored on frames of the official dSprites and on their drawn twins.

    python scripts/benchmarks/official_frames.py RUN FRAMES.npz

FRAMES.npz holds `imgs`, and `classes` for shape, scale, orientation, x and y, in random order.
"""

import argparse

import numpy as np
import torch

import disent
from disent.data import DSprites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("frames")
    args = parser.parse_args()
    frames, sprites, model = np.load(args.frames), DSprites(), disent.load(args.run)
    classes = frames["classes"].astype(np.int64)
    sources = {
        "official": (batch[:, None].float() for batch in torch.from_numpy(frames["imgs"]).split(250)),
        "drawn": map(sprites.render, torch.from_numpy(classes).split(250)),
    }
    for name, batches in sources.items():
        codes, error = [], 0.0
        for images in batches:
            codes.append(model.encode(images))
            error += torch.nn.functional.binary_cross_entropy(model.decode(codes[-1]), images, reduction="sum").item()
        report = disent.score(codes=torch.cat(codes), factors=classes, metrics=["mig", "dci"], kinds=sprites.kinds)
        scores = "  ".join(f"{key} {value:.4f}" for key, value in report.scores.items())
        print(f"{name:9} reconstruction {error / len(classes):.2f}  {scores}")


if __name__ == "__main__":
    main()
