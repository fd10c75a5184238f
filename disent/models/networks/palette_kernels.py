"""The loops for the palette network's fused functions. `disent.models.fusing` says how they are called."""

import numba
import numpy as np
from numpy import float32, ndarray, uint64

from disent.models.kernels import _FLOOR, _ONE, _ZERO, _add, _exp
from disent.models.networks.palette import CELL
from disent.utils.jit import compiled


@compiled
def patches(images: ndarray, mean: ndarray, gain: ndarray, result: ndarray) -> None:
    (_, channels, height, width), scale = images.shape, gain[()]
    planes = np.empty((channels + 1, height * width), float32)
    edges, centre = planes[channels], mean.reshape(channels, -1)
    inside = (np.arange(height * width) % width != width - 1).astype(float32)  # a row's end has no right neighbour
    source, target, at = planes.reshape(-1).view(np.complex128), result.reshape(-1).view(np.complex128), uint64(0)
    for image in images.reshape(len(images), channels, -1):
        edges[:] = 0
        for channel in range(channels):
            here, right, below = image[channel], image[channel, 1:], image[channel, width:]
            for j in range(len(here)):
                planes[channel, j] = (here[j] - centre[channel, j]) * scale
            for j in range(len(right)):
                edges[j] = max(edges[j], abs(right[j] - here[j]) * inside[j])
            for j in range(len(below)):
                edges[j] = max(edges[j], abs(below[j] - here[j]))
        for j in range(len(edges)):
            edges[j] = min(edges[j] * float32(4) * scale, _ONE)
        for row in range(0, height, CELL):
            for column in range(width // CELL):
                for plane in range(channels + 1):
                    for y in range(CELL):  # a complex number is four pixels
                        target[at] = source[uint64((plane * height + row + y) * (width // CELL) + column)]
                        at += uint64(1)


@numba.njit
def _shares(scores: ndarray, i: int, shares: ndarray) -> None:
    """(colours, pixels of a cell, n, cells) -> the softmax of image `i`, as (colours, pixels of a cell · cells)."""
    colours, pixels, _, cells = scores.shape
    for k in range(colours):
        for pixel in range(pixels):
            source, target = scores[k, pixel, i], shares[k, pixel * cells :]
            for j in range(cells):
                target[j] = source[j]
    most, total = shares[0].copy(), np.zeros(shares.shape[1], float32)
    for k in range(1, colours):
        for j in range(len(most)):
            most[j] = max(most[j], shares[k, j])
    for k in range(colours):
        for j in range(len(most)):
            shares[k, j] = _exp(max(shares[k, j] - most[j], -_FLOOR))
            total[j] += shares[k, j]
    np.reciprocal(total, total)
    for k in range(colours):
        for j in range(len(most)):
            shares[k, j] *= total[j]


@numba.njit
def _by_cell(scores: ndarray) -> tuple[ndarray, ndarray]:
    """The scores as `_shares` takes them, and the place in an image of each pixel that it gives."""
    colours, height, width, n, rows, columns = scores.shape
    places = np.arange(rows * height * columns * width).astype(np.uint32).reshape(rows, height, columns, width)
    return scores.reshape(colours, height * width, n, rows * columns), places.transpose(1, 3, 0, 2).flatten()


@compiled
def mix(scores: ndarray, colours: ndarray, result: ndarray) -> None:
    (cells, places), images = _by_cell(scores), result.reshape(*result.shape[:2], -1)
    shares, plane = np.empty((len(cells), len(places)), float32), np.empty(len(places), float32)
    for i in range(len(images)):
        _shares(cells, i, shares)
        for channel in range(images.shape[1]):
            plane[:] = 0
            for k, colour in enumerate(colours[i, channel]):
                for j in range(len(plane)):
                    plane[j] += colour * shares[k, j]
            target = images[i, channel]
            for j in range(len(plane)):
                target[places[j]] = plane[j]


@compiled
def mix_backward(scores: ndarray, colours: ndarray, outer: ndarray, d_scores: ndarray, d_colours: ndarray) -> None:
    (cells, places), d_images = _by_cell(scores), outer.reshape(*outer.shape[:2], -1)
    shares, plane = np.empty((len(cells), len(places)), float32), np.empty(len(places), float32)
    d_cells, d_shares, count = d_scores.reshape(cells.shape), np.empty_like(shares), cells.shape[3]
    for i in range(len(d_images)):
        _shares(cells, i, shares)
        d_shares[:] = 0
        for channel in range(d_images.shape[1]):
            source = d_images[i, channel]
            for j in range(len(plane)):
                plane[j] = source[places[j]]
            for k, colour in enumerate(colours[i, channel]):
                total = _ZERO
                for j in range(len(plane)):
                    total = _add(total, plane[j] * shares[k, j])
                    d_shares[k, j] += plane[j] * colour
                d_colours[i, channel, k] = total
        plane[:] = 0  # now each pixel's mean of `d_shares`
        for k in range(len(shares)):
            for j in range(len(plane)):
                plane[j] += shares[k, j] * d_shares[k, j]
        for k in range(len(shares)):
            for j in range(len(plane)):
                d_shares[k, j] = shares[k, j] * (d_shares[k, j] - plane[j])
            for pixel in range(cells.shape[1]):
                source, target = d_shares[k, pixel * count :], d_cells[k, pixel, i]
                for j in range(count):
                    target[j] = source[j]
