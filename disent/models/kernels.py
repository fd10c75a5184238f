"""The loops for the gated network's fused functions and the cross-entropy. `fusing.py` says how they are called.

The innermost loops run along memory with no branch or call, so that the compiler makes them vector instructions.
An unsigned index spares it the test for one that counts from the end.
"""

import numba
import numpy as np
from numpy import float32, ndarray, uint64

from disent.utils.jit import compiled

_ZERO, _ONE = float32(0), float32(1)
_TAYLOR = tuple(float32(1 / factorial) for factorial in (6, 24, 120, 720))
_MOST = float32(86)  # float32 ends at exp(88)
_FLOOR = float32(30)  # sigmoids stop at exp(−30), since many processors multiply denormal numbers slowly


@numba.njit(fastmath={"reassoc", "contract"})
def _add(total: float32, term: float32) -> float32:
    """For a sum whose order does not matter."""
    return total + term


@numba.njit(fastmath={"contract"})
def _exp(x: float32) -> float32:
    """For |x| < 87, as 2ᵏ exp(r). The library's own is a call for each number."""
    k = np.floor(x * float32(1 / np.log(2)) + float32(0.5))
    r = x - k * float32(0.693359375) - k * float32(np.log(2) - 0.693359375)  # the first product is exact
    a, b, c, d, square = *_TAYLOR, r * r
    series = _ONE + r + square * ((float32(0.5) + a * r) + square * ((b + c * r) + square * d))
    return series * np.int32((np.int32(k) + 127) << 23).view(float32)


@numba.njit
def _decays(values: ndarray, most: float32) -> ndarray:
    """exp(−x) of a matrix, with x held within ± `most`."""
    result = np.empty_like(values)
    for i in range(len(values)):
        for j in range(values.shape[1]):
            result[i, j] = _exp(-min(max(values[i, j], -most), most))
    return result


@compiled
def cross_entropy(logits: ndarray, images: ndarray, result: ndarray) -> None:
    total, logits, images = 0.0, logits.ravel(), images.ravel()
    products = np.ones(len(logits) // 64 + 1, float32)  # one logarithm serves 64 factors, each at most 2
    for start in range(0, len(logits), len(products)):
        part, xs, targets = _ZERO, logits[start : start + len(products)], images[start:]
        for j in range(len(xs)):
            part = _add(part, (xs[j] if xs[j] > 0 else _ZERO) - xs[j] * targets[j])
            products[j] *= _ONE + _exp(-min(abs(xs[j]), _FLOOR))
        total += float(part)
    for product in products:
        total += np.log(product)
    result[()] = total


@compiled
def cross_entropy_backward(logits: ndarray, images: ndarray, outer: ndarray, d_logits: ndarray) -> None:
    scale, logits, images, d_logits = outer[()], logits.ravel(), images.ravel(), d_logits.ravel()
    for j in range(len(logits)):
        d_logits[j] = scale * (_ONE / (_ONE + _exp(-min(max(logits[j], -_FLOOR), _FLOOR))) - images[j])


@compiled
def silu_of_sums(codes: ndarray, places: ndarray, result: ndarray) -> None:
    """exp(−code − place) is a product, which leaves few exponentials."""
    a, b = _decays(codes, _MOST), _decays(places, _MOST)
    for i in range(len(codes)):
        for p in range(len(places)):
            for j in range(codes.shape[1]):
                result[i, p, j] = (codes[i, j] + places[p, j]) / (_ONE + a[i, j] * b[p, j])


@compiled
def silu_of_sums_backward(codes: ndarray, places: ndarray, outer: ndarray, d_codes: ndarray, d_places: ndarray) -> None:
    a, b = _decays(codes, _MOST), _decays(places, _MOST)
    for i in range(len(codes)):
        for p in range(len(places)):
            for j in range(codes.shape[1]):
                sigmoid = _ONE / (_ONE + min(a[i, j] * b[p, j], float32(1e9)))
                gradient = outer[i, p, j] * sigmoid * (_ONE + (codes[i, j] + places[p, j]) * (_ONE - sigmoid))
                d_codes[i, j] += gradient
                d_places[p, j] += gradient


@compiled
def gated_relu(units: ndarray, bias: ndarray, gain: ndarray, result: ndarray) -> None:
    for i in range(len(units)):
        for p in range(units.shape[1]):
            for j in range(len(bias)):
                x = units[i, p, j] + bias[j]
                result[i, p, j] = (_ZERO if x < 0 else x) * (_ONE + gain[i, j])


@compiled
def gated_relu_backward(
    units: ndarray, bias: ndarray, gain: ndarray, outer: ndarray, d_units: ndarray, d_bias: ndarray, d_gain: ndarray
) -> None:
    for i in range(len(units)):
        for p in range(units.shape[1]):
            for j in range(len(bias)):
                x = units[i, p, j] + bias[j]
                passed = outer[i, p, j] * float32(x > 0)
                gradient = passed * (_ONE + gain[i, j])
                d_units[i, p, j] = gradient
                d_bias[j] += gradient
                d_gain[i, j] += passed * x


@compiled
def cut(images: ndarray, result: ndarray) -> None:
    source, target = images.view(np.complex128), result.view(np.complex128)  # to move four numbers at a time
    for i, row, column, channel in np.ndindex(result.shape[:4]):
        for y in range(8):
            for x in range(2):
                target[i, row, column, channel, y, x] = source[i, channel, uint64(8 * row + y), uint64(2 * column + x)]


@compiled
def assemble(patches: ndarray, bias: ndarray, result: ndarray) -> None:
    patch = np.empty_like(bias)
    source, target = patch.view(np.complex128), result.view(np.complex128)
    for i, row, column in np.ndindex(patches.shape[:3]):
        for j in range(len(bias)):
            patch[j] = patches[i, row, column, j] + bias[j]
        for channel in range(result.shape[1]):
            for y in range(8):
                for x in range(2):
                    value = source[uint64(16 * channel + 2 * y + x)]
                    target[i, channel, uint64(8 * row + y), uint64(2 * column + x)] = value


@compiled
def assemble_backward(patches: ndarray, bias: ndarray, outer: ndarray, d_patches: ndarray, d_bias: ndarray) -> None:
    _, rows, columns, _ = patches.shape
    for i in range(len(patches)):
        cut(outer[i : i + 1], d_patches[i].reshape(1, rows, columns, -1, 8, 8))
        for row, column in np.ndindex(rows, columns):
            for j in range(len(bias)):
                d_bias[j] += d_patches[i, row, column, j]


@numba.njit
def _triangles(centre: float32, samples: int, pixels: int) -> tuple[ndarray, ndarray, ndarray]:
    """Each filter's first pixel, and from there its (samples, taps) weights and their slopes in `centre`."""
    reach = max(1 / samples, 2 / pixels)
    area, taps = reach**2 * pixels / 2, int(reach * pixels) + 1
    first, weights = np.empty(samples, uint64), np.zeros((2, samples, taps), float32)
    for s in range(samples):
        middle = centre + (s + 0.5) / samples - 0.5
        start = first[s] = min(max(int(np.ceil((middle - reach + 1) * pixels / 2 - 0.5)), 0), pixels - taps)
        for tap in range(taps):
            offset = middle - ((2 * (start + tap) + 1) / pixels - 1)
            if not abs(offset) >= reach:
                weights[0, s, tap], weights[1, s, tap] = (reach - abs(offset)) / area, -np.sign(offset) / area
    return first, weights[0], weights[1]


@numba.njit(fastmath={"contract"})
def _filter(image: ndarray, top: ndarray, down: ndarray, left: ndarray, across: ndarray, result: ndarray) -> None:
    line = np.empty(image.shape[1], float32)
    for s in range(len(top)):
        line[:] = 0
        for tap in range(down.shape[1]):
            weight, row = down[s, tap], top[s] + uint64(tap)
            for j in range(len(line)):
                line[j] += weight * image[row, j]
        for t in range(len(left)):
            total = _ZERO
            for tap in range(across.shape[1]):
                total += across[t, tap] * line[left[t] + uint64(tap)]
            result[s, t] = total


@compiled
def glimpse(centre: ndarray, images: ndarray, filters: ndarray, result: ndarray) -> None:
    """The table of `filters` is nearly all zeros once it is moved and cut off, so this computes the few others."""
    for i in range(len(images)):
        top, down, _ = _triangles(centre[i, 0], result.shape[2], images.shape[2])
        left, across, _ = _triangles(centre[i, 1], result.shape[3], images.shape[3])
        for channel in range(images.shape[1]):
            _filter(images[i, channel], top, down, left, across, result[i, channel])


@compiled
def glimpse_backward(centre: ndarray, images: ndarray, filters: ndarray, outer: ndarray, d_centre: ndarray) -> None:
    change = np.empty_like(outer[0, 0])
    for i in range(len(images)):
        top, down, d_down = _triangles(centre[i, 0], outer.shape[2], images.shape[2])
        left, across, d_across = _triangles(centre[i, 1], outer.shape[3], images.shape[3])
        for channel in range(images.shape[1]):
            for axis, (rows, columns) in enumerate(((d_down, across), (down, d_across))):
                _filter(images[i, channel], top, rows, left, columns, change)
                total = _ZERO
                for s, t in np.ndindex(change.shape):
                    total = _add(total, change[s, t] * outer[i, channel, s, t])
                d_centre[i, axis] += total
