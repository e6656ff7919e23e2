"""Paints the texture: the photo where it shows the surface, and colours from what is seen everywhere else."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from ....motion.rotations import Array
from ...human.data import MATERIALS, topology
from ...obj_file import TEXTURED
from ...person import Body
from ..outline import sampled
from ..picture import Picture
from .fill import filled
from .view import PhotoView, pixels_per_metre

_SMALL, _LARGE = 512, 1024  # Texels along a side.
_SHARP = 300  # Pixels to a metre, from which a photo has more detail than the small texture holds.
_FINEST = 1400  # Pixels to a metre that the large one holds, on the face.
_MARGIN = 4  # Texels round each island, so that filtering shows no seam.


def bake(body: Body, picture: Picture, view: PhotoView) -> bytes:
    """A JPEG for a human that is posed as in the picture."""
    zoom, mesh = pixels_per_metre(body), topology()
    image = picture.reduced(zoom / _FINEST)
    pixels = view.pixels * len(image) / picture.size[1] - 0.5
    fill = filled(body, sampled(image, pixels), view.trust)
    mirrored = view.trust[mesh.mirror] * mesh.region("head")  # Not the clothes, whose print would show twice.
    layers = [
        np.column_stack([pixels[mesh.mirror], mirrored * (1 - view.trust)]),
        np.column_stack([pixels, view.trust]),
    ]

    size = _LARGE if zoom > _SHARP else _SMALL
    texels, corners, shares = _texels(size)
    colours = _blended(fill, corners, shares)
    for layer in layers:
        shown = np.flatnonzero((layer[:, 2] > 0)[corners].any(0))
        values = _blended(layer, corners[:, shown], shares[:, shown])
        colours[shown] += values[:, 2:] * (sampled(image, values[:, :2]) - colours[shown])
    texture = np.tile(fill.mean(0).astype(np.uint8), (size * size, 1))
    texture[texels] = np.rint(colours).clip(0, 255)
    Image.fromarray(texture.reshape(size, size, 3)).save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return file.getvalue()


def _blended(values: Array, corners: Array, shares: Array) -> Array:
    values = values.astype(np.float32)
    return np.asarray(
        sum(values.take(corner, 0) * share[:, None] for corner, share in zip(corners, shares, strict=True))
    )


@cache
def _texels(size: int) -> tuple[Array, Array, Array]:
    """The numbers of the texels in use, and the three vertices [3, texels] round each, with their weights."""
    mesh, halves = topology(), [(0, 1, 2), (0, 2, 3)]
    is_textured = np.isin(mesh.materials, [list(MATERIALS).index(name) for name in TEXTURED])
    triangles = mesh.faces[is_textured][:, halves].reshape(-1, 3)
    flat = ((mesh.uvs[is_textured][:, halves] * (1, -1) + (0, 1)) * size - 0.5).reshape(-1, 3, 2).astype(np.float32)
    pen = ImageDraw.Draw(canvas := Image.new("I", (size, size), -1))
    for number, outline in enumerate((flat + 0.5).reshape(-1, 6).tolist()):
        pen.polygon(outline, number)
    owners = np.array(canvas)
    for _ in range(_MARGIN):
        for shift, axis in ((1, 0), (-1, 0), (1, 1), (-1, 1)):
            np.copyto(owners, np.roll(owners, shift, axis), where=owners < 0)

    texels = np.flatnonzero(owners >= 0)
    owners, (rows, columns) = owners.ravel()[texels], np.array(np.divmod(texels, size), np.float32)
    x, y = flat[..., 0].T.take(owners, 1) - columns, flat[..., 1].T.take(owners, 1) - rows
    areas = np.stack([x[a] * y[b] - x[b] * y[a] for a, b in ((1, 2), (2, 0), (0, 1))])
    shares = (areas * np.sign(areas.sum(0))).clip(1e-9)
    return texels, triangles.T.astype(np.int32).take(owners, 1), shares / shares.sum(0)
