"""Grids and animations of images, with labels. Images arrive as (..., channels, height, width) floats in [0, 1]."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

_GAP, _LINE, _MARGIN = 2, 16, 96


class Label(NamedTuple):
    lines: Sequence[str]
    faint: bool = False


def grid(images: np.ndarray, labels: Sequence[Label] = (), caption: str = "") -> Image.Image:
    """(rows, columns, ...) images, each row with its label on the left."""
    tiles = [[_tile(image) for image in row] for row in images]
    width, height = (side + _GAP for side in tiles[0][0].size)
    left, top = _MARGIN if labels else _GAP, _LINE + 8 if caption else _GAP
    picture = Image.new("RGB", (left + len(tiles[0]) * width, top + len(tiles) * height), "white")
    _write(picture, Label([caption]), left, 4, picture.width - left)
    for row, row_tiles in enumerate(tiles):
        label = labels[row] if labels else Label([])
        _write(picture, label, 6, top + row * height + (height - _LINE * len(label.lines)) // 2, left - 8)
        for column, tile in enumerate(row_tiles):
            picture.paste(_fade(tile, label), (left + column * width, top + row * height))
    return picture


def animation(images: np.ndarray, labels: Sequence[Label], columns: int = 5) -> list[Image.Image]:
    """(latents, frames, ...) images -> frames that play there and back, each latent in a panel above its label."""
    width, height = (side + 2 * _GAP for side in _tile(images[0, 0], least=128).size)
    pitch = height + _LINE * max(len(label.lines) for label in labels) + 6
    corners = [(_GAP + i % columns * width, _GAP + i // columns * pitch) for i in range(len(images))]
    background = Image.new("RGB", (min(columns, len(images)) * width, corners[-1][1] + pitch), "white")
    for (x, y), label in zip(corners, labels, strict=True):
        _write(background, label, x + 2, y + height, width - 8)
    frames = []
    for moment in images.swapaxes(0, 1):
        frames.append(background.copy())
        for corner, image, label in zip(corners, moment, labels, strict=True):
            frames[-1].paste(_fade(_tile(image, least=128), label), corner)
    if images.shape[2] == 1:  # greys fit a GIF's palette as they are, which spares the slow search for one
        frames = [frame.convert("L") for frame in frames]
    return frames + frames[-2:0:-1]


def encode(picture: Image.Image | list[Image.Image]) -> bytes:
    """A picture as PNG, or frames as a looping GIF."""
    buffer = io.BytesIO()
    if isinstance(picture, list):
        picture[0].save(buffer, "GIF", save_all=True, append_images=picture[1:], duration=90, loop=0, optimize=False)
    else:
        picture.save(buffer, "PNG")
    return buffer.getvalue()


def _tile(image: np.ndarray, least: int = 64) -> Image.Image:
    pixels = np.rint(255 * image.clip(0, 1)).astype(np.uint8).transpose(1, 2, 0)
    tile = Image.fromarray(pixels[..., :3] if len(image) >= 3 else pixels[..., 0]).convert("RGB")
    zoom = -(-least // min(tile.size))
    return tile.resize((tile.width * zoom, tile.height * zoom), Image.Resampling.NEAREST)


def _fade(tile: Image.Image, label: Label) -> Image.Image:
    return Image.blend(tile, Image.new("RGB", tile.size, "white"), 0.7) if label.faint else tile


def _write(picture: Image.Image, label: Label, x: int, y: int, width: int) -> None:
    draw = ImageDraw.Draw(picture)
    for number, line in enumerate(label.lines):
        line = " ".join(line.split())[:120]
        while len(line) > 1 and draw.textlength(line, _font()) > width:
            line = line[:-2] + "…"
        draw.text((x, y + number * _LINE), line, "#777777" if label.faint else "black", _font())


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 12)
