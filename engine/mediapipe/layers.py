"""The steps that MediaPipe's networks are made of. Values are float32 [rows, columns, channels].

numpy is quick only over long runs of memory, and many layers have few channels. So what belongs to a channel is
repeated along a whole row, and the work is done row by row.
"""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ...motion.rotations import Array

Shape = tuple[int, ...]
_LONG_RUN = 600  # With this many channels, repeating the weights along a row gains nothing.


def _rows(x: Array) -> Array:
    return x.reshape(len(x), -1)


@cache
def _filled(value: float, size: int) -> Array:
    """numpy compares with an array several times faster than with a number."""
    return np.full(size, value, np.float32)


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


def relu6(x: Array) -> None:
    """In place."""
    rows = _rows(x)
    np.maximum(rows, _filled(0, rows.shape[1]), out=rows)
    np.minimum(rows, _filled(6, rows.shape[1]), out=rows)


def relu(x: Array) -> Array:
    return np.maximum(_rows(x), _filled(0, x[0].size)).reshape(x.shape)


def prelu(slopes: Array, x: Array) -> Array:
    """`slopes` covers a row, and each is 1 less than the true one."""
    rows = _rows(x)
    y = np.minimum(rows, _filled(0, len(slopes)))
    y *= slopes
    y += rows
    return y.reshape(x.shape)


def pad(shape: Shape, before: list[int], x: Array) -> Array:
    padded = np.zeros(shape, np.float32)
    padded[tuple(slice(start, start + size) for start, size in zip(before, x.shape, strict=True))] = x
    return padded


def _surrounded(x: Array, size: int, stride: int, shape: Shape) -> Array:
    """x with the zeros that a result of this shape needs around it."""
    lacking = [max((wanted - 1) * stride + size - had, 0) for wanted, had in zip(shape[:2], x.shape[:2], strict=True)]
    if not any(lacking):
        return x
    return pad((x.shape[0] + lacking[0], x.shape[1] + lacking[1], x.shape[2]), [lacking[0] // 2, lacking[1] // 2, 0], x)


def _windows(x: Array, size: int, stride: int, shape: Shape) -> Array:
    """View x as [rows, size, size, columns, channels]."""
    x = _surrounded(x, size, stride, shape)
    down, across, channel = x.strides
    strides = (stride * down, down, across, stride * across, channel)
    return as_strided(x, (shape[0], size, size, shape[1], x.shape[2]), strides, writeable=False)


def convolve(shape: Shape, weight: Array, biases: Array, stride: int, x: Array) -> Array:
    """The weight is [size, size, inputs, outputs], and `biases` covers a row."""
    size = len(weight)
    if shape[2] == stride == 1:  # One plane for each place in the kernel is less to write than the patches.
        x = _surrounded(x, size, 1, shape)
        planes = (weight.reshape(size * size, -1) @ x.reshape(-1, x.shape[2]).T).reshape(size, size, *x.shape[:2])
        y = sum(planes[i, j, i : i + shape[0], j : j + shape[1]] for i, j in np.ndindex(size, size))
    else:
        patches = x if size == stride == 1 else _windows(x, size, stride, shape).transpose(0, 3, 1, 2, 4)
        y = (patches.reshape(shape[0] * shape[1], -1) @ weight.reshape(-1, shape[2])).reshape(shape[0], -1)
    y += biases
    return y.reshape(shape)


def convolve_each(shape: Shape, weight: Array, biases: Array, stride: int, x: Array) -> Array:
    """Each channel by itself. The weight is [size, size, channels]."""
    windows = _windows(x, len(weight), stride, shape)
    if stride == 1 and shape[2] < _LONG_RUN:
        y = np.einsum("rijx,ijx->rx", windows.reshape(*windows.shape[:3], -1), np.tile(weight, shape[1]))
    else:
        y = _rows(np.einsum("rijsc,ijc->rsc", windows, weight))
    y += biases
    return y.reshape(shape)


def dense(weight: Array, bias: Array, x: Array) -> Array:
    return np.einsum("oi,i", weight, x) + bias  # BLAS would wake its threads, which then spin.


def doubled(shape: Shape, x: Array) -> Array:
    """Twice the rows and columns: bilinear, between pixel centres."""
    edged = _rows(_halves(x.shape[1]) @ x)[np.r_[0, : len(x), -1]]
    threes = sliding_window_view(edged, 3, 0).swapaxes(1, 2)
    return (_halves(3)[2:4] @ threes).reshape(shape)


@cache
def _halves(count: int) -> Array:
    """The matrix that doubles a row of this many values."""
    places = np.clip(np.arange(2 * count) / 2 - 0.25, 0, count - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(count)), 0).astype(np.float32)


def depth_to_space(shape: Shape, x: Array) -> Array:
    return x.reshape(*x.shape[:2], 2, 2, -1).swapaxes(1, 2).reshape(shape)


def max_pool(shape: Shape, x: Array) -> Array:
    tall = np.maximum(x[::2], x[1::2])
    return np.maximum(tall[:, ::2], tall[:, 1::2]).reshape(shape)


def reshape(shape: Shape, x: Array) -> Array:
    return x.reshape(shape)


def first_channels(shape: Shape, x: Array) -> Array:
    return x[..., : shape[2]]


def mean(x: Array) -> Array:
    return x.mean((0, 1))


def concatenate(*parts: Array) -> Array:
    return np.concatenate(parts)


def scaled(factors: Array, x: Array) -> Array:
    return (x.ravel() * factors).reshape(x.shape)


def crop_matrix(points: list[int], across: list[int], margin: float, cells: int, landmarks: Array) -> Array:
    """The matrix from the cells of a crop to its source. The crop holds `points`, with its rows along `across`."""
    right, down = landmarks[across[1], :2] - landmarks[across[0], :2]
    angle = math.atan2(down, right)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    upright = landmarks[points, :2] @ turn
    sides, matrix = margin * np.ptp(upright, axis=0), np.eye(4, dtype=np.float32)
    matrix[:2, :2], matrix[:2, 3] = turn * sides / cells, turn @ (upright.min(0) + upright.max(0) - sides) / 2
    return matrix


def from_crop(points: Array, matrix: Array) -> Array:
    return points @ matrix[:2, :2].T + matrix[:2, 3]


def crop(shape: Shape, x: Array, matrix: Array) -> Array:
    """Bilinear, with zeros outside x."""
    rows, columns, channels = x.shape
    cells = np.indices(shape[:2])[::-1].reshape(2, -1) + 0.5
    places, last = matrix[:2, :2] @ cells + matrix[:2, 3:] - 0.5, np.array([[columns - 1], [rows - 1]])
    corners = np.minimum(np.maximum(places, 0), last - 1).astype(int)
    shares = np.array([1 - (places - corners), places - corners], np.float32) * ((places >= 0) & (places <= last))
    near = x.reshape(-1, channels)[(corners[1] * columns + corners[0])[:, None] + (0, 1, columns, columns + 1)]
    return ((shares[:, 1, None] * shares[:, 0]).reshape(4, -1).T[:, None] @ near).reshape(shape)
