"""Fit the room of `data=scenes` to published frames of 3D Shapes, and print its constants.

    python scripts/fit_scenes.py shapes3d_frames.npz [ROUNDS]

It starts from the present constants, and uses only the frames whose `source` is "plot". Their hues are known, and
their other factors are those of the nearest drawing. The "labelled" frames are kept for testing.
"""

import sys

import numpy as np

from disent.data.scenes.dataset import ANGLES, HUES, SCALES, Scenes
from disent.data.scenes.ray_casting import SHAPES, Room, View, layer_weights

INSIDE = np.s_[..., 1:-1, 1:-1]  # the plots' frames overlap the outermost pixels
# Edges move in steps of one ray, so a derivative needs a step of about that size.
STEPS = dict.fromkeys(Room._fields, 0.008) | {"half_view": 0.003, "camera_distance": 0.03, "gloss_edge": 0.03}
STEPS |= dict.fromkeys(["back_wall", "side_walls", "wall_height"], 0.04)
STEPS |= dict.fromkeys(["spot_x", "spot_y", "spot_z", "aim_x", "aim_z", "focus"], 0.08)


def nearest_classes(images: np.ndarray, hues: np.ndarray) -> np.ndarray:
    scenes, found = Scenes(), []
    for image, known in zip(images, hues, strict=True):
        classes = scenes.space.classes(np.arange(len(SCALES) * len(SHAPES) * len(ANGLES)))
        classes[:, :3] = known
        found.append(classes[np.square(scenes.render(classes).numpy() - image)[INSIDE].sum(axis=(1, 2, 3)).argmin()])
    return np.array(found)


def errors(constants: np.ndarray, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    views = {k: View(Room(*constants.tolist()), ANGLES[k]) for k in set(classes[:, 5])}
    layers = np.array([views[k].layers(SHAPES[shape], SCALES[scale]) for scale, shape, k in classes[:, 3:]])
    drawn = layer_weights(HUES[classes[:, :3]]) @ layers.reshape(*layers.shape[:2], -1)
    return (drawn.reshape(images.shape).clip(0, 1) - images)[INSIDE].ravel()


def improve(constants: np.ndarray, steps: np.ndarray, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """One Gauss–Newton step, with the best of a few lengths. Derivatives come from a third of the frames."""
    some = images[::3], classes[::3]
    start = errors(constants, *some)
    slopes = np.array([errors(constants + step, *some) - start for step in np.diag(steps)])
    curvature = (slopes @ slopes.T).astype(float)
    move = -np.linalg.solve(curvature + 1e-3 * np.diag(curvature.diagonal()), slopes @ start) * steps
    tries = [constants + length * move for length in (0, 1, 2.5)]
    return min(tries, key=lambda tried: np.square(errors(tried, images, classes)).mean())


def main(path: str, rounds: str = "6") -> None:
    frames = np.load(path)
    chosen = frames["source"] == "plot"
    images = frames["images"][chosen].transpose(0, 3, 1, 2) / np.float32(255)
    classes = nearest_classes(images, frames["factors"][chosen, :3])
    constants, steps = np.array(Room()), np.array([STEPS[name] for name in Room._fields])
    for turn in range(int(rounds)):
        order = np.roll(np.arange(len(images)), turn)
        constants = improve(constants, steps * (-1) ** turn, images[order], classes[order])
        print(f"{-10 * np.log10(np.square(errors(constants, images, classes)).mean()):.2f} dB", flush=True)
    print(Room(*constants.round(3).tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
