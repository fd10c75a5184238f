"""Real images, chosen and placed by their codes. They show what a latent means where a blurred decoder does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from disent.data import TorchDataset
from disent.data.conditions import condition_values
from disent.data.files.custom import OwnImages
from disent.data.streams import all_images
from disent.evaluation import encoders
from disent.evaluation.evaluator import Evaluator
from disent.evaluation.pool import Pool
from disent.evaluation.survey import Survey, survey
from disent.evaluation.views import Views
from disent.models import Latent
from disent.plots.grids import Caption, Label, beside, grid

SHOWN = 2000  # of drawn or public data, the images among which those shown are chosen
PERCENTILES = (0, 1, 2, 5, 25, 50, 75, 95, 98, 99, 100)  # several at each end, to see what they have in common
_CELLS = 12  # along a side of the map
_OUTLIERS = 10  # of each kind
_NAME = 26  # characters of a file's name that fit beside it
_BATCH = 128


def along(latent: Latent, codes: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Strips of row numbers, each with a note: from low to high, once round a circle, or one for each class.

    >>> from disent.models import Continuous
    >>> along(Continuous("z0"), -np.arange(101.0))[0][1].tolist()
    [100, 99, 98, 95, 75, 50, 25, 5, 2, 1, 0]
    """
    if latent.kind == "categorical":
        members = {value: np.flatnonzero(codes == value) for value in latent.traverse(codes, len(PERCENTILES))}
        words = dict(enumerate(getattr(latent, "classes", ())))
        return [
            (f"{words.get(value, f'class {value:g}')}, {len(rows) / len(codes):.0%} of all", rows[: len(PERCENTILES)])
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


@dataclass(frozen=True)
class Gallery:
    """The images to choose from: all of a user's own, held-out ones too, or else a sample."""

    found: Survey
    given: np.ndarray  # (images, conditions)
    take: Callable[[np.ndarray], np.ndarray]  # rows -> images
    names: Sequence[str] | None = None  # of the files or rows

    @classmethod
    def of(cls, model: Any, evaluator: Evaluator) -> "Gallery":
        dataset, conditions = evaluator.dataset, encoders.conditions_of(model)
        if not isinstance(dataset, OwnImages | TorchDataset):
            given = condition_values(conditions, dataset, evaluator.items[:SHOWN])
            batches = evaluator.images.batches(model, evaluator.batch_size, SHOWN)
            return cls(survey(model, batches, len(given), given), given, evaluator.images.take)

        def take(rows: np.ndarray) -> np.ndarray:
            return dataset.images(rows, np.random.default_rng(0), torch.device("cpu")).clamp(0, 1).numpy()

        stream, given = all_images(dataset), condition_values(conditions, dataset, np.arange(len(dataset)))
        names = dataset.file_names or [f"row {row}" for row in range(stream.rows)]
        return cls(survey(model, stream.batches(evaluator.batch_size), stream.rows, given), given, take, names)

    def pictures(self, views: Views) -> dict[str, Image.Image]:
        pool, title = views.pool, views.caption.title
        pictures = {"extremes.png": self.extremes(pool, views.columns, views.labels, title)}
        if len(pool.latents) > 1:
            pictures["map.png"] = self.map(pool, title)
        return pictures | {"outliers.png": self.outliers(views)}

    def extremes(self, pool: Pool, columns: list[int], labels: Sequence[Label], title: str) -> Image.Image:
        codes, strips, named = self.found.codes, [], []
        for column, label in zip(columns, labels, strict=True):
            for note, rows in along(pool.latents[column], codes[:, column]):
                strips.append(rows)
                named.append(label._replace(lines=[line for line in [*label.lines, note] if line]))
        tiles = np.split(self.take(np.concatenate(strips)), np.cumsum(list(map(len, strips)))[:-1])
        caption = Caption(
            title,
            f"Real images, from the lowest code to the highest among {len(codes):,}",
            "A class or a circle has no order, so the headings do not apply to its rows."
            * any(pool.latents[column].kind in ("categorical", "periodic") for column in columns),
        )
        return grid(tiles, named, caption, ["lowest", *(f"{share}%" for share in PERCENTILES[1:-1]), "highest"])

    def map(self, pool: Pool, title: str) -> Image.Image:
        """Each cell shows the image that is nearest to its centre, and stays white if none falls in it."""
        columns, centres, cells, distance = leading(pool), [], [], 0.0
        for column in columns:
            codes = self.found.codes[:, column]
            centres.append(np.unique(pool.latents[column].traverse(codes, _CELLS)))
            gaps = np.abs(codes[:, None] - centres[-1]) / (np.ptp(centres[-1]) or 1)
            cells.append(gaps.argmin(axis=1))
            distance = distance + gaps.min(axis=1) ** 2
        order = np.argsort(distance, kind="stable")
        places, first = np.unique(np.stack(cells, axis=1)[order], axis=0, return_index=True)
        tiles = self.take(order[first])
        sheet = np.ones((len(centres[1]), len(centres[0]), *tiles.shape[1:]), np.float32)
        sheet[places[:, 1], places[:, 0]] = tiles
        across, up = (pool.latents[column].name for column in columns)
        labels = [Label([f"{up} {value:z.2f}"]) for value in centres[1][::-1]]
        caption = Caption(title, f"Real images, placed by {across} from left to right and by {up} from bottom to top")
        return grid(list(sheet[::-1]), labels, caption, [f"{value:z.2f}" for value in centres[0]])

    def outliers(self, views: Views) -> Image.Image:
        """The worst reconstructed images beside the least likely, each under its name."""
        measures = {
            "Worst reconstructed": ("error", self.found.errors),
            "Least likely": ("distance", self.found.surprise(views.pool.active)),
        }
        panels = []
        for heading, (measure, values) in measures.items():
            rows = np.argsort(-values, kind="stable")[:_OUTLIERS]
            images = encoders.with_channels(torch.from_numpy(self.take(rows)), views.shape[0]).numpy()
            pairs = np.stack([images, views.decode(self.found.codes[rows], self.given[rows])], axis=1)
            labels = [Label([*self._name(row), f"{measure} {values[row]:.3g}"]) for row in rows]
            panels.append(grid(list(pairs), labels, Caption(heading), ["image", "decoded"]))
        footnote = "The least likely lie furthest from the others in their codes, their error and their contrast."
        return beside(panels, Caption(views.caption.title, f"Among {len(self.given):,} images", footnote))

    def _name(self, row: int) -> list[str]:
        """Its end, which tells files apart."""
        return [] if self.names is None else [f"…{name[-_NAME:]}" if len(name := self.names[row]) > _NAME else name]
