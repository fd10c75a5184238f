"""Grids and animations of images, with labels. Images arrive as (..., channels, height, width) floats in [0, 1]."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageOps
from torch import Tensor
from torch.nn.functional import pad
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

_GAP, _LINE, _MARGIN = 2, 16, 96


class Label(NamedTuple):
    lines: Sequence[str]
    faint: bool = False


def grid(images: Tensor, labels: Sequence[Label] = (), caption: str = "") -> Image.Image:
    """(rows, columns, ...) images, each row with its label on the left."""
    tiles = _tiles(images, labels, least=64)
    body = to_pil_image(make_grid(tiles.flatten(0, 1), tiles.shape[1], _GAP, pad_value=255))
    left, top, pitch = _MARGIN if labels else 0, _LINE + 6 if caption else 0, tiles.shape[-2] + _GAP
    picture = ImageOps.expand(body, (left, top, 0, 0), "white")
    _write(picture, Label([caption]), left + _GAP, 4, body.width)
    for row, label in enumerate(labels):
        _write(picture, label, 6, top + row * pitch + (pitch - _LINE * len(label.lines)) // 2, left - 8)
    return picture


def animation(images: Tensor, labels: Sequence[Label], columns: int = 5) -> list[Image.Image]:
    """(latents, frames, ...) images -> frames that play there and back, each latent in a panel above its label."""
    tiles = _tiles(images, labels, least=128)
    height, width = tiles.shape[-2:]
    panels = pad(tiles, (0, _GAP, 0, _LINE * max(len(label.lines) for label in labels) + 8), value=255)
    for frame, left in enumerate(torch.linspace(0, width - 8, tiles.shape[1]).long()):
        panels[:, frame, :, height : height + 3, left : left + 8] = (
            90  # a slider shows where in its range the latent is
        )
    frames = [to_pil_image(make_grid(moment, columns, _GAP, pad_value=255)) for moment in panels.unbind(1)]
    text = Image.new("RGB", frames[0].size, "white")
    for index, label in enumerate(labels):
        row, column = divmod(index, columns)
        x, y = column * (panels.shape[-1] + _GAP), row * (panels.shape[-2] + _GAP)
        _write(text, label, x + 2 * _GAP, y + height + 3 * _GAP, width - 4)
    # Greys fit a GIF's palette as they are, which spares the slow search for one.
    frames = [ImageChops.darker(frame, text).convert("L" if images.shape[2] == 1 else "RGB") for frame in frames]
    return frames + frames[-2:0:-1]


def to_bytes(picture: Image.Image | list[Image.Image]) -> bytes:
    """A picture as PNG, or frames as a looping GIF."""
    buffer = io.BytesIO()
    if isinstance(picture, list):
        picture[0].save(buffer, "GIF", save_all=True, append_images=picture[1:], duration=90, loop=0, optimize=False)
    else:
        picture.save(buffer, "PNG")
    return buffer.getvalue()


def _tiles(images: Tensor, labels: Sequence[Label], least: int) -> Tensor:
    """(rows, columns, 3, height, width) bytes, with faint rows faded, and enlarged to `least` pixels a side or more."""
    images = images.cpu()[:, :, : 3 if images.shape[2] >= 3 else 1].clone()
    faint = [row for row, label in enumerate(labels) if label.faint]
    images[faint] = 0.7 + 0.3 * images[faint]
    zoom = -(-least // min(images.shape[-2:]))
    pixels = (255 * images).round().byte().repeat_interleave(zoom, -1).repeat_interleave(zoom, -2)
    return pixels.expand(-1, -1, 3, -1, -1)


def _write(picture: Image.Image, label: Label, x: int, y: int, width: int) -> None:
    draw = ImageDraw.Draw(picture)
    for number, line in enumerate(label.lines):
        line = line.replace("\n", " ")[:120]
        while len(line) > 1 and draw.textlength(line, _font()) > width:
            line = line[:-2] + "…"
        draw.text((x, y + number * _LINE), line, "#777777" if label.faint else "black", _font())


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 12)
