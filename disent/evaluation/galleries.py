"""Real images, chosen and placed by their codes. They show what a latent means where a blurred decoder does not."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from disent.evaluation.images import Images
from disent.evaluation.pool import Pool
from disent.models import Latent
from disent.plots.grids import Caption, Label, grid

SHOWN = 2000  # the first rows of a pool, among which the images are chosen
PERCENTILES = (0, 1, 2, 5, 25, 50, 75, 95, 98, 99, 100)  # several at each end, to see what they have in common
_CELLS = 12  # along a side of the map


def along(latent: Latent, codes: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Strips of row numbers, each with a note: from low to high, once round a circle, or one for each class.

    >>> from disent.models import Continuous
    >>> along(Continuous("z0"), -np.arange(101.0))[0][1].tolist()
    [100, 99, 98, 95, 75, 50, 25, 5, 2, 1, 0]
    """
    if latent.kind == "categorical":
        members = {value: np.flatnonzero(codes == value) for value in latent.traverse(codes, len(PERCENTILES))}
        return [
            (f"class {value:g}, {len(rows) / len(codes):.0%} of all", rows[: len(PERCENTILES)])
            for value, rows in members.items()
        ]
    order = np.argsort(codes, kind="stable")
    if latent.kind == "periodic":
        return [("once round", order[np.arange(len(PERCENTILES)) * len(order) // len(PERCENTILES)])]
    return [("", order[np.round(np.array(PERCENTILES) / 100 * (len(order) - 1)).astype(int)])]


def leading(pool: Pool) -> list[int]:
    """The columns of the two latents with the most KL, or else variance. Classes make a poor axis and come last."""
    classes = np.array([latent.kind == "categorical" for latent in pool.latents])
    order = np.lexsort([-pool.codes.var(axis=0), -np.nan_to_num(pool.kl), classes, ~pool.active])
    return sorted(np.resize(order, 2).tolist())


def draw_extremes(images: Images, pool: Pool, columns: list[int], labels: Sequence[Label], title: str) -> Image.Image:
    codes, strips, named = pool.codes[:SHOWN], [], []
    for column, label in zip(columns, labels, strict=True):
        for note, rows in along(pool.latents[column], codes[:, column]):
            strips.append(rows)
            named.append(label._replace(lines=[line for line in [*label.lines, note] if line]))
    tiles = np.split(images.take(np.concatenate(strips)), np.cumsum(list(map(len, strips)))[:-1])
    caption = Caption(
        title,
        f"Real images, from the lowest code to the highest among {len(codes):,}",
        "A class or a circle has no order, so the headings do not apply to its rows."
        * any(pool.latents[column].kind in ("categorical", "periodic") for column in columns),
    )
    return grid(tiles, named, caption, ["lowest", *(f"{share}%" for share in PERCENTILES[1:-1]), "highest"])


def draw_map(images: Images, pool: Pool, title: str) -> Image.Image:
    """Each cell shows the image that is nearest to its centre, and stays white if none falls in it."""
    columns, centres, cells, distance = leading(pool), [], [], 0.0
    for column in columns:
        codes = pool.codes[:SHOWN, column]
        centres.append(np.unique(pool.latents[column].traverse(codes, _CELLS)))
        gaps = np.abs(codes[:, None] - centres[-1]) / (np.ptp(centres[-1]) or 1)
        cells.append(gaps.argmin(axis=1))
        distance = distance + gaps.min(axis=1) ** 2
    order = np.argsort(distance, kind="stable")
    places, first = np.unique(np.stack(cells, axis=1)[order], axis=0, return_index=True)
    tiles = images.take(order[first])
    sheet = np.ones((len(centres[1]), len(centres[0]), *tiles.shape[1:]), np.float32)
    sheet[places[:, 1], places[:, 0]] = tiles
    across, up = (pool.latents[column].name for column in columns)
    labels = [Label([f"{up} {value:z.2f}"]) for value in centres[1][::-1]]
    caption = Caption(title, f"Real images, placed by {across} from left to right and by {up} from bottom to top")
    return grid(list(sheet[::-1]), labels, caption, [f"{value:z.2f}" for value in centres[0]])
