"""Quicker steps for `fast`, on GPUs where a whole group can hold a matrix (shaders/group.glsl)."""

import math

from .adapters import Adapter, Matrices
from .products import Packed, Product
from .steps import Form, Place, ShaderStep, groups_of

# Threads, rows, columns and the depth of a slice; the largest first. Measured on an H200.
TILES = [(128, 128, 128, 64), (128, 64, 64, 128), (128, 64, 64, 64)]
_ENOUGH_TILES = 80
_ATTENDING = 128, 64  # Threads, and the queries that they take.


def _can_take(adapter: Adapter, rows: Packed) -> bool:
    return adapter.matrices is Matrices.GROUP and rows.form is Form.ROUNDED


def product(adapter: Adapter, wanted: Product, result: Place) -> ShaderStep | None:
    """None unless it is of one whole, aligned matrix, no smaller than a tile."""
    a, b, extras = wanted.a, wanted.b, (wanted.bias, wanted.gain, wanted.addend)
    (batch, heads, m, depth), n = a.shape, b.shape[2]
    aligned = n % 8 == 0 and wanted.strides[2] == n and not (wanted.addend and wanted.addend[1] % 16)
    fitting = [tile for tile in TILES if tile[1] <= m and tile[2] <= n and a.padded % tile[3] == 0]
    if not (_can_take(adapter, a) and batch * heads == 1 and aligned and fitting):
        return None
    tile = next(each for each in fitting if m * n >= _ENOUGH_TILES * each[1] * each[2] or each[1:3] == fitting[-1][1:3])
    given = sum(bool(each) << bit for bit, each in enumerate(extras))
    return ShaderStep(
        "product_group",
        (*tile, math.gcd(a.padded // tile[3], 4), given),
        (groups_of(tile[1], m), groups_of(tile[2], n), 1),
        (result, *a.places, *b.places, *extras),
        (m, n, a.padded),
        flop=2 * m * n * depth,
    )


def can_attend(adapter: Adapter, queries: Packed) -> bool:
    return _can_take(adapter, queries) and queries.shape[2] >= _ATTENDING[1] and queries.shape[3] in (64, 128)


def attention(queries: Packed, keys: Packed, values: Packed, result: Place) -> ShaderStep:
    (batch, heads, tokens, size), (_, key_heads, count, _) = queries.shape, keys.shape
    return ShaderStep(
        "attention_group",
        (*_ATTENDING, size),
        (groups_of(_ATTENDING[1], tokens), 1, batch * heads),
        (result, *queries.places, *keys.places, *values.places),
        (tokens, count, heads, heads // key_heads, size**-0.5 / math.log(2)),
        flop=4 * batch * heads * tokens * count * size,
    )
