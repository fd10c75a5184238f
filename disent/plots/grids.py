"""Grids and animations of images, with labels. Images arrive as (..., channels, height, width) floats in [0, 1]."""

import io
import json
from collections.abc import Sequence
from colorsys import hsv_to_rgb
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

_GAP, _LINE, _EDGE = 2, 16, 6
_MARGINS = 96, 200  # the least and the most room for a row's label
_LAYOUT = "disent.grid"  # a PNG text chunk, by which the tiles of a picture in TensorBoard's events are found


class Label(NamedTuple):
    lines: Sequence[str]
    faint: bool = False


class Caption(NamedTuple):
    title: str = ""  # above, in bold
    details: str = ""  # below the title
    footnote: str = ""  # below the images


def grid(
    rows: Sequence[np.ndarray], labels: Sequence[Label], caption: Caption, heads: Sequence[str] = ()
) -> Image.Image:
    """Rows of (columns, ...) images, which may differ in length. `labels` go on their left and `heads` above."""
    tiles = _tiles(rows, labels, least=64)
    across, down = tiles[0][0].width + _GAP, tiles[0][0].height + _GAP
    widths = [int(_font().getlength(_one_line(line))) + 2 * _EDGE for label in labels for line in label.lines]
    left = int(np.clip(max(widths), *_MARGINS)) if labels else 0
    width, height, above = across * max(map(len, tiles)), down * len(tiles), _LINE + _GAP if heads else 0
    picture, top = _sheet(left + width + _GAP, above + height + _GAP, caption)
    for column, head in enumerate(heads):
        _write(picture, Label([head]), left + _GAP + column * across, top, across - _GAP, centred=True)
    top += above
    for row, images in enumerate(tiles):
        for column, tile in enumerate(images):
            picture.paste(tile, (left + _GAP + column * across, top + _GAP + row * down))
    for row, label in enumerate(labels):
        _write(picture, label, _EDGE, top + row * down + (down - _LINE * len(label.lines)) // 2, left - _EDGE)
    box, lengths = [left + _GAP, top + _GAP, left + width, top + height], list(map(len, tiles))
    picture.info[_LAYOUT] = json.dumps({"box": box, "labels": [label.lines for label in labels], "lengths": lengths})
    return picture


def beside(panels: Sequence[Image.Image], caption: Caption) -> Image.Image:
    lefts = np.cumsum([0, *(panel.width + _LINE for panel in panels)]).tolist()
    picture, top = _sheet(lefts[-1] - _LINE, max(panel.height for panel in panels), caption)
    for left, panel in zip(lefts, panels, strict=False):
        picture.paste(panel, (left, top))
    return picture


def mosaic(rows: Sequence[np.ndarray]) -> Image.Image:
    """A grid's tiles with no text. The rest of a short row is transparent, for dark pages."""
    tiles = _tiles(rows, [], least=64)
    across, down = tiles[0][0].width + _GAP, tiles[0][0].height + _GAP
    picture = Image.new("RGBA", (across * max(map(len, tiles)) - _GAP, down * len(tiles) - _GAP), "#ffffff00")
    for row, images in enumerate(tiles):
        for column, tile in enumerate(images):
            picture.paste(tile, (column * across, row * down))
    return picture


def cut_tiles(picture: Image.Image) -> tuple[list[np.ndarray], list[list[str]]]:
    """A saved grid's rows and their labels. One that has no layout is a single tile, with no label."""
    pixels = np.asarray(picture.convert("RGB")).transpose(2, 0, 1) / np.float32(255)
    if _LAYOUT not in picture.info:
        return [pixels[None]], []
    layout = json.loads(picture.info[_LAYOUT])
    (left, top, right, bottom), lengths = layout["box"], layout["lengths"]
    across, down = (right - left + _GAP) // max(lengths), (bottom - top + _GAP) // len(lengths)
    rows = [
        np.stack([pixels[:, y : y + down - _GAP, x : x + across - _GAP] for x in range(left, right, across)[:length]])
        for y, length in zip(range(top, bottom, down), lengths, strict=True)
    ]
    return rows, [list(map(str, lines)) for lines in layout["labels"]]


def animation(walks: Sequence[np.ndarray], labels: Sequence[Label], caption: Caption) -> list[Image.Image]:
    """(frames, ...) images for each latent -> frames that play there and back, each latent in a labelled panel."""
    tiles = _tiles(walks, labels, least=128)
    (width, height), moments = tiles[0][0].size, len(tiles[0])
    rows = -(-len(tiles) // 6)
    columns = -(-len(tiles) // rows)
    across, down = width + 2 * _GAP, height + _LINE * max(len(label.lines) for label in labels) + 10
    sheet, top = _sheet(max(columns, 3) * across + _GAP, rows * down + _GAP, caption)
    corners = [(_GAP + index % columns * across, top + _GAP + index // columns * down) for index in range(len(tiles))]
    for (x, y), label in zip(corners, labels, strict=True):
        _write(sheet, label, x + _GAP, y + height + 2 * _GAP, width - _GAP)
    # Greys fit a GIF's palette as they are, which spares the slow search for one.
    frames = [sheet.convert(tiles[0][0].mode) for _ in range(moments)]
    for moment, frame in enumerate(frames):
        slider = moment * (width - 8) // (moments - 1)  # where in its range the latent is
        for (x, y), walk in zip(corners, tiles, strict=True):
            frame.paste(walk[moment], (x, y))
            frame.paste("#5a5a5a", (x + slider, y + height, x + slider + 8, y + height + 3))
    return frames + frames[-2:0:-1]


def to_bytes(picture: Image.Image | list[Image.Image]) -> bytes:
    """A picture as PNG, or frames as a looping GIF."""
    buffer = io.BytesIO()
    if isinstance(picture, list):
        picture[0].save(buffer, "GIF", save_all=True, append_images=picture[1:], duration=90, loop=0, optimize=False)
    else:
        chunks = PngInfo()
        if _LAYOUT in picture.info:
            chunks.add_text(_LAYOUT, picture.info[_LAYOUT])
        picture.save(buffer, "PNG", pnginfo=chunks)
    return buffer.getvalue()


def to_rgb(images: np.ndarray) -> np.ndarray:
    """(..., channels, height, width) -> (..., 3, height, width). Channels get evenly spaced hues, from red.

    >>> to_rgb(np.array([1.0, 0.5]).reshape(2, 1, 1)).ravel().tolist()
    [1.0, 0.5, 0.5]
    """
    channels = images.shape[-3]
    hues = np.array([hsv_to_rgb(channel / channels, channels > 1, 1) for channel in range(channels)])
    return np.einsum("...chw,ck->...khw", images, hues / hues.sum(axis=0))


def _tiles(rows: Sequence[np.ndarray], labels: Sequence[Label], least: int) -> list[list[Image.Image]]:
    """With faint rows faded, and enlarged to `least` pixels a side or more."""
    channels, height, width = rows[0].shape[1:]
    zoom, faint = -(-least // min(height, width)), {row for row, label in enumerate(labels) if label.faint}
    tiles = []
    for row, images in enumerate(rows):
        images = images[:, 0] if channels == 1 else to_rgb(images).transpose(0, 2, 3, 1)
        pixels = (255 * np.nan_to_num(0.7 + 0.3 * images if row in faint else images)).round().astype(np.uint8)
        size = zoom * width, zoom * height
        tiles.append([Image.fromarray(one).resize(size, Image.Resampling.NEAREST) for one in pixels])
    return tiles


def _sheet(width: int, height: int, caption: Caption) -> tuple[Image.Image, int]:
    """A white picture with the caption around an empty area of this size, and where that area begins."""
    room = width - 2 * _EDGE
    title, details, footnote = (_wrap(text, room, bold=part == 0) for part, text in enumerate(caption))
    top, bottom = (_LINE * len(lines) + _EDGE if lines else 0 for lines in (title + details, footnote))
    picture = Image.new("RGB", (width, top + height + bottom), "white")
    _write(picture, Label(title), _EDGE, 4, room, bold=True)
    _write(picture, Label(details), _EDGE, 4 + _LINE * len(title), room)
    _write(picture, Label(footnote, faint=True), _EDGE, top + height + _GAP, room)
    return picture, top


def _wrap(text: str, width: int, bold: bool) -> list[str]:
    lines: list[str] = []
    for word in _one_line(text).split(" ") if text else []:
        if lines and _font(bold).getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _write(
    picture: Image.Image, label: Label, x: int, y: int, width: int, bold: bool = False, centred: bool = False
) -> None:
    draw, font = ImageDraw.Draw(picture), _font(bold)
    for number, line in enumerate(map(_one_line, label.lines)):
        while len(line) > 1 and font.getlength(line) > width:
            line = line[:-2] + "…"
        indent = int(width - font.getlength(line)) // 2 if centred else 0
        draw.text((x + indent, y + number * _LINE), line, "#666666" if label.faint else "black", font)


def _one_line(text: str) -> str:
    return text.replace("\n", " ")[:300]


@cache
def _font(bold: bool = False) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", name), 12)
