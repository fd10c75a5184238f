"""The loops for the pose model's fused functions. `disent.models.fusing` says how they are called."""

import numba
import numpy as np
from numpy import float32, ndarray, uint64

from disent.utils.jit import compiled

_ZERO, _ONE = float32(0), float32(1)
_SIDE, _REACH = 32, 7  # of the locator's maps, and of their blur
_STRIDE = _SIDE + _REACH  # zeros between a map's rows let one flat loop blur them all


@numba.njit(inline="always")
def _placing(frame: ndarray, image: ndarray) -> tuple[float32, float32, float32, float32]:
    """x, y, radius and angle -> the column and row of the centre, and the turn's cosine and sine in pixels."""
    column, row = frame[0] + float32((image.shape[1] - 1) / 2), frame[1] + float32((image.shape[0] - 1) / 2)
    return column, row, frame[2] * np.cos(frame[3]), frame[2] * np.sin(frame[3])


@numba.njit(fastmath={"contract"})
def _sample(image: ndarray, frame: ndarray, points: ndarray, result: ndarray) -> None:
    (column, row, cos, sin), (height, width) = _placing(frame, image), image.shape
    for p in range(len(points)):
        x, y = column + cos * points[p, 0] - sin * points[p, 1], row + sin * points[p, 0] + cos * points[p, 1]
        value = _ZERO
        if x >= 0 and y >= 0 and x < float32(width - 1) and y < float32(height - 1):
            j, i = int(x), int(y)
            across, down = x - float32(j), y - float32(i)
            left, right, top, bottom = uint64(j), uint64(j + 1), uint64(i), uint64(i + 1)
            upper = image[top, left] + across * (image[top, right] - image[top, left])
            lower = image[bottom, left] + across * (image[bottom, right] - image[bottom, left])
            value = upper + down * (lower - upper)
        elif x > -1 and y > -1 and x < float32(width) and y < float32(height):  # some of the four pixels are missing
            for i in range(int(y), min(int(y + 2), height)):
                for j in range(int(x), min(int(x + 2), width)):
                    value += (_ONE - abs(y - float32(i))) * (_ONE - abs(x - float32(j))) * image[i, j]
        result[p] = value


@compiled
def warp(images: ndarray, frames: ndarray, points: ndarray, result: ndarray) -> None:
    for i in range(len(images)):
        for channel in range(images.shape[1]):
            _sample(images[i, channel], frames[i], points, result[i, channel])


@compiled
def warp_backward(images: ndarray, frames: ndarray, points: ndarray, outer: ndarray, d_images: ndarray) -> None:
    d_images.fill(0)
    height, width = images.shape[2:]
    for n in range(len(images)):
        column, row, cos, sin = _placing(frames[n], images[n, 0])
        for p in range(len(points)):
            x, y = column + cos * points[p, 0] - sin * points[p, 1], row + sin * points[p, 0] + cos * points[p, 1]
            if x > -1 and y > -1 and x < float32(width) and y < float32(height):
                for i in range(int(y), min(int(y + 2), height)):
                    for j in range(int(x), min(int(x + 2), width)):
                        weight = (_ONE - abs(y - float32(i))) * (_ONE - abs(x - float32(j)))
                        for channel in range(images.shape[1]):
                            d_images[n, channel, uint64(i), uint64(j)] += weight * outer[n, channel, p]


@numba.njit(fastmath={"contract"})
def _blur(values: ndarray, taps: ndarray, stride: int, result: ndarray) -> None:
    result.fill(0)
    for tap in range(0, 2 * _REACH + 1, 3):
        first, a, b, c = tap * stride, taps[tap], taps[tap + 1], taps[tap + 2]
        for j in range(len(result)):
            x, y, z = (
                values[uint64(first + j)],
                values[uint64(first + stride + j)],
                values[uint64(first + 2 * stride + j)],
            )
            result[j] += a * x + b * y + c * z


@numba.njit
def _neighbours(centre: float32, radius: float32, pixels: int) -> tuple[ndarray, ndarray]:
    """(cells, 2) pixels on either side of a map's cells along one axis, and their weights."""
    places, weights = np.zeros((_SIDE, 2), uint64), np.zeros((_SIDE, 2), float32)
    for cell in range(_SIDE):
        position = centre + radius * ((2 * cell + 1) / _SIDE - 1) + (pixels - 1) / 2
        for side in range(2):
            pixel = np.floor(position) + side
            if 0 <= pixel < pixels:
                places[cell, side], weights[cell, side] = pixel, 1 - abs(position - pixel)
    return places, weights


@numba.njit(fastmath={"contract"})
def _contrast(image: ndarray, frame: ndarray, taps: ndarray) -> ndarray:
    """The frame is upright, so rows and columns are sampled in turn."""
    xs, across = _neighbours(frame[0], frame[2], image.shape[2])
    ys, down = _neighbours(frame[1], frame[2], image.shape[1])
    crop, squares = np.zeros(_SIDE * _STRIDE + 2 * _REACH, float32), np.zeros(_SIDE * _SIDE, float32)
    rows, blurred = np.zeros((_SIDE + 2 * _REACH) * _STRIDE, float32), np.zeros(_SIDE * _STRIDE, float32)
    line = np.zeros(image.shape[2], float32)
    for channel in range(len(image)):
        for i in range(_SIDE):
            (top, bottom), (upper, lower) = (ys[i, 0], ys[i, 1]), (down[i, 0], down[i, 1])
            for j in range(len(line)):
                line[j] = upper * image[channel, top, j] + lower * image[channel, bottom, j]
            for j in range(_SIDE):
                crop[uint64(_REACH + i * _STRIDE + j)] = across[j, 0] * line[xs[j, 0]] + across[j, 1] * line[xs[j, 1]]
        _blur(crop, taps, 1, rows[_REACH * _STRIDE : -_REACH * _STRIDE])
        _blur(rows, taps, _STRIDE, blurred)
        for i in range(_SIDE):
            for j in range(_SIDE):
                value = blurred[uint64(i * _STRIDE + j)]
                squares[uint64(i * _SIDE + j)] += value * value
    for p in range(len(squares)):
        squares[p] = np.sqrt(squares[p])
    return squares


@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _floor(contrast: ndarray) -> float32:
    squares = cubes = edge = _ZERO
    for p in range(len(contrast)):
        value = contrast[p]
        squares, cubes = squares + value * value, cubes + value * value * value
    for i in range(_SIDE):
        edge += contrast[i] + contrast[-1 - i] + contrast[i * _SIDE] + contrast[-1 - i * _SIDE]
    typical = cubes / (squares + 1e-12)
    return 0.25 * typical + 1.5 * min(edge / (4 * _SIDE), typical / 4)


@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _move_to_moments(frame: ndarray, contrast: ndarray, floor: float32, points: ndarray) -> None:
    mass = x = y = square = _ZERO
    for p in range(len(contrast)):
        weight, u, v = max(contrast[p] - float32(floor + 1e-4), _ZERO), points[2 * p], points[2 * p + 1]
        mass, x, y, square = mass + weight, x + weight * u, y + weight * v, square + weight * (u * u + v * v)
    mass += float32(1e-12)
    x, y, square = x / mass, y / mass, square / mass
    frame[0] += frame[2] * x
    frame[1] += frame[2] * y
    frame[2] = max(frame[2] * np.sqrt(max(square - x * x - y * y, _ZERO)), _ONE)


@compiled
def locate(images: ndarray, coarse: ndarray, points: ndarray, blur: ndarray, result: ndarray) -> None:
    side, taps = max(images.shape[2], images.shape[3]), blur[_REACH]
    result.fill(0)
    for i in range(len(images)):
        frame = result[i]
        frame[2] = side / 2 / -(-side // (2 * _SIDE))
        contrast = _contrast(coarse[i], frame, taps)
        frame[2], greatest = side / 2, _ZERO
        for value in contrast:
            greatest = max(greatest, value)
        _move_to_moments(frame, contrast, 0.5 * greatest, points.ravel())
        for _ in range(2):
            frame[2] *= 3
            contrast = _contrast(images[i], frame, taps)
            _move_to_moments(frame, contrast, _floor(contrast), points.ravel())
