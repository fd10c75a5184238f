"""dSprites and its variants, drawn rather than downloaded."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disent.data.base import GridDataset, check_renderer_version, send
from disent.data.sprites.outlines import SHAPES, draw
from disent.errors import DisentError, check_integer, unknown
from disent.factors import Factor, FactorSpace

_DSPRITES = FactorSpace(
    Factor("shape", 3, "categorical"),
    Factor("scale", 6),
    Factor("orientation", 40, "periodic"),
    Factor("x", 32),
    Factor("y", 32),
)
_COUNTS, _NONE_FIXED = dict(zip(_DSPRITES.names, _DSPRITES.sizes, strict=True)), dict.fromkeys(_DSPRITES.names)
_RANGES = {"scale": (0.5, 1.0), "orientation": (0.0, 2 * math.pi), "x": (16.0, 48.0), "y": (16.0, 48.0)}
_LONE_VALUES = {"scale": 1.0, "orientation": 0.0, "x": 32.0, "y": 32.0}
_STYLES = ("plain", "color", "noisy")
_RENDERER_VERSION = 1  # raise it, here and in configs/data, when any pixel changes. Runs without one had 1.


class Sprites(GridDataset):
    """A white square, ellipse or heart on black. With the defaults this is dSprites.

    `counts` gives factors other numbers of classes over the same ranges, and `fixed` holds a factor at one class.
    The style `color` tints the sprite and `noisy` fills the background; both are nuisances, not factors.
    """

    def __init__(
        self,
        size: int = 64,
        counts: Mapping[str, int] | None = _COUNTS,
        fixed: Mapping[str, int | None] | None = _NONE_FIXED,
        style: str = "plain",
        *,
        renderer_version: int = _RENDERER_VERSION,
        **options: Any,
    ) -> None:
        check_renderer_version("sprites", renderer_version, _RENDERER_VERSION)
        if check_integer("size", size) not in (32, 64, 128):
            raise DisentError(f"sprites are drawn at a size of 32, 64 or 128 pixels, not {size}")
        if style not in _STYLES:
            raise unknown("style", style, _STYLES)
        counts, fixed = _by_factor("counts", counts), _by_factor("fixed", fixed)
        values = [_values(f.name, counts.get(f.name, f.size), fixed.get(f.name)) for f in _DSPRITES]
        self.space = FactorSpace(*(Factor(f.name, len(v), f.kind) for f, v in zip(_DSPRITES, values, strict=True)))
        self.shape, self.style = (1 if style == "plain" else 3, size, size), style
        table = np.stack([np.resize(v, max(self.space.sizes)) for v in values], axis=1)  # (classes, factors)
        self._tables = {torch.device("cpu"): torch.from_numpy(table).float()}
        super().__init__(**options)
        self.class_names = {
            "shape": [SHAPES[int(number)] for number in values[0]],
            "orientation": [f"{math.degrees(angle):.0f}°" for angle in values[2]],
        }

    @property
    def images_use_rng(self) -> bool:  # type: ignore[override]
        return self.style != "plain"

    def render(self, classes: Tensor) -> Tensor:
        """(n, 5) classes -> the bare sprites, without tint or noise."""
        classes = self.check(classes)
        if classes.device not in self._tables:
            self._tables[classes.device] = self._tables[torch.device("cpu")].to(classes.device)
        values = self._tables[classes.device].gather(0, classes)
        sprites = draw(values[:, 0], values[:, 1], values[:, 2], values[:, 3:], self.shape[-1])
        return sprites.expand(-1, *self.shape)

    def images(self, items: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
        sprites = super().images(items, rng, device)
        if self.style == "color":
            return sprites * send(rng.uniform(0.5, 1, (len(items), 3, 1, 1)).astype(np.float32), device)
        if self.style == "noisy":
            generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
            return torch.rand(sprites.shape, generator=generator, device=device).maximum(sprites)
        return sprites

    def first_example(self) -> np.ndarray:
        classes = super().first_example()
        classes[[0, 2]] = self.space.sizes[0] - 1, 0  # a heart shows its turning best
        return classes


class DSprites(Sprites):
    """The 737,280 images of dSprites: shape 3 × scale 6 × orientation 40 × x 32 × y 32, at 64 × 64.

    >>> DSprites().render(torch.tensor([[0, 5, 0, 0, 0]])).shape
    torch.Size([1, 1, 64, 64])
    """

    def __init__(self, style: str = "plain", *, renderer_version: int = _RENDERER_VERSION, **options: Any) -> None:
        super().__init__(64, None, None, style, renderer_version=renderer_version, **options)


def _by_factor(option: str, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise DisentError(f"{option} must map factors to whole numbers, such as {{shape: 1}}, not {given!r}")
    for name in given or {}:
        _DSPRITES.column(name)
    return given or {}


def _values(name: str, count: int, fixed: int | None) -> np.ndarray:
    """What each class of a factor means, in the units of `draw`."""
    check_integer(f"counts.{name}", count)
    if name == "shape":
        if count > len(SHAPES):
            raise DisentError(f"counts.shape is {count}, but the shapes are {', '.join(SHAPES)}")
        values = np.arange(count, dtype=float)
    elif count == 1:
        values = np.array([_LONE_VALUES[name]])
    else:
        # In dSprites the last of the 40 orientations repeats the first. Other counts have no reason to.
        values = np.linspace(*_RANGES[name], count, endpoint=name != "orientation" or count == 40)
    if fixed is None:
        return values
    if check_integer(f"fixed.{name}", fixed, 0) >= count:
        raise DisentError(f"fixed.{name} is {fixed}, but {name} has classes 0 to {count - 1}")
    return values[fixed : fixed + 1]
