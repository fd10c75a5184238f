"""What drawing scenes costs, how close they are to real frames, and whether a model trained on them reads those.

    python scripts/benchmarks/scenes.py [--frames shapes3d_frames.npz] [--picture PNG] [RUN ...]

For each RUN, extra trees learn every factor's class from the codes of 10,000 drawings. They are then asked about the
25 labelled frames, and about our drawings of the same 25.
"""

import argparse
import time

import numpy as np
import torch
from PIL import Image
from sklearn.ensemble import ExtraTreesClassifier

import disent
from disent.data import Scenes
from disent.utils.hardware import keep_memory

CPU = torch.device("cpu")


def speed(scenes: Scenes) -> None:
    rng = np.random.default_rng(0)

    def seconds(batch: int) -> float:
        start = time.process_time()
        scenes.images(scenes.sample(batch, rng), rng, CPU)
        return time.process_time() - start

    print(f"The first batch: {seconds(64):.1f} s")
    for batch in (32, 64):
        print(f"A batch of {batch}: {1000 * np.median([seconds(batch) for _ in range(300)]):.2f} ms")


def reading(run: str, scenes: Scenes, classes: np.ndarray, real: torch.Tensor) -> None:
    model, known = disent.load(run), scenes.sample(10_000, np.random.default_rng(0))
    with torch.no_grad():
        codes = torch.cat([model.encode(scenes.render(part)) for part in torch.from_numpy(known).split(250)])
        asked = torch.cat([model.encode(real), model.encode(scenes.render(torch.from_numpy(classes)))])
    print(f"\n{run}, of {len(classes)}:\n{'':12}{'real':>6}{'drawn':>7}")
    for column, name in enumerate(scenes.space.names):
        probe = ExtraTreesClassifier(50, max_features=0.5, random_state=0).fit(codes, known[:, column])
        right = (probe.predict(asked).reshape(2, -1) == classes[:, column]).sum(axis=1)
        print(f"{name:12}{right[0]:>6}{right[1]:>7}")


def picture(path: str, real: torch.Tensor, drawn: torch.Tensor) -> None:
    rows = torch.stack([real, drawn, 0.5 + 2 * (drawn - real)]).clamp(0, 1)  # (3, frames, channels, height, width)
    rows = torch.nn.functional.pad(rows, (1, 1, 1, 1), value=1)
    sheet = Image.fromarray(rows.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1).mul(255).round().byte().numpy())
    sheet.resize((2 * sheet.width, 2 * sheet.height), Image.Resampling.NEAREST).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*", metavar="RUN", help="trained on data=scenes; needs --frames")
    parser.add_argument("--frames", help="an npz of published frames, with images, factors and source")
    parser.add_argument("--picture", help="save real frames above their drawings and the difference; needs --frames")
    args = parser.parse_args()
    if (args.runs or args.picture) and not args.frames:
        parser.error("RUN and --picture need --frames")
    torch.set_num_threads(1)
    keep_memory()  # as training does
    speed(scenes := Scenes())
    if not args.frames:
        return
    frames = np.load(args.frames)
    labelled = frames["source"] == "labelled"
    classes = frames["factors"][labelled]
    inside = torch.from_numpy(frames["images"][labelled]).permute(0, 3, 1, 2)[..., 1:-1, 1:-1] / 255
    drawn = scenes.render(torch.from_numpy(classes))
    errors = (drawn[..., 1:-1, 1:-1] - inside).square().mean((1, 2, 3))
    pooled, lowest = (-10 * error.log10() for error in (errors.mean(), errors.max()))
    print(f"The {len(errors)} labelled frames: {pooled:.1f} dB, and {lowest:.1f} dB for the furthest")
    real = torch.nn.functional.pad(inside, (1, 1, 1, 1), "replicate")  # a plot's frame spoilt the outermost pixels
    if args.picture:
        picture(args.picture, real[[0, 4, 10, 14, 19, 20, 23]], drawn[[0, 4, 10, 14, 19, 20, 23]])
    for run in args.runs:
        reading(run, scenes, classes, real)


if __name__ == "__main__":
    main()
