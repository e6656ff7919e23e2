"""Compares a body's outline with a person's in a picture."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...motion.rotations import Array, unit
from ..human.data import topology
from ..person import Camera
from ..preview import raster

_SPACING, _CLEAR = 0.025, 0.018  # In metres: between the points of an outline, and free beside each of them.
_STEP, _REACH, _SNAP = 0.003, 0.12, 0.014  # Between samples, how far an edge is sought, and the mask's usual error.
_FAINT = 4.0  # A change of colour from one sample to the next that is as likely to be noise as an edge.
_DRAWN = 256  # Pixels along a body.


@dataclass(frozen=True, eq=False)
class Outline:
    """A person's mask is coarse, so it only says roughly where to look for an edge in the picture."""

    pixels: Array  # [rows, columns, 3]: the picture.
    mask: Array  # [rows, columns], above 0 on the person.
    to_mask: Array  # [3, 2]: from the picture's (x, y, 1) to the mask's column and row.

    def edges(self, points: Array, normals: Array, zoom: float) -> tuple[Array, Array]:
        """How many metres the edge lies outside each of these pixels [n, 2], and how clear it is, from 0 to 1."""
        along, step = np.arange(-_REACH, _REACH, _STEP), _STEP * zoom
        lines = points[:, None] + zoom * along[:, None] * normals[:, None]
        inside = sampled(self.mask[..., None], lines @ self.to_mask[:2] + self.to_mask[2])[..., 0] > 0
        away = np.where(inside[:, :-1] & ~inside[:, 1:], np.abs(along[:-1]), np.inf)
        rough = along[away.argmin(1)] + _STEP / 2

        near = rough[:, None] + _STEP * np.arange(-12, 13)
        lines, across = points[:, None] + zoom * near[..., None] * normals[:, None], normals[:, None, ::-1] * (1, -1)
        colours = np.mean([sampled(self.pixels, lines + side * step * across - 0.5) for side in (-1, 0, 1)], 0)
        changes, near = np.linalg.norm(colours[:, 2:] - colours[:, :-2], axis=-1) / 2, near[:, 1:-1]
        best = (changes * np.exp(-0.5 * ((near - rough[:, None]) / _SNAP) ** 2)).argmax(1)[:, None]
        shares = changes**2 * (np.abs(np.arange(changes.shape[1]) - best) <= 2) + 1e-9
        sharp, strength = (shares * near).sum(1) / shares.sum(1), shares.max(1)
        clear = strength / (strength + _FAINT**2)
        ends = lines[:, [0, -1]]
        is_found = np.isfinite(away.min(1)) & ((ends > 0) & (ends < self.pixels.shape[1::-1])).all((1, 2))
        return clear * sharp + (1 - clear) * rough, is_found * (0.3 + 0.7 * clear)


def sampled(image: Array, places: Array) -> Array:
    """Interpolate [rows, columns, channels] at columns and rows [..., 2]."""
    places = places.clip(0, np.subtract(image.shape[1::-1], 1.001))
    whole = places.astype(int)
    (x, y), (right, down) = np.moveaxis(whole, -1, 0), np.moveaxis(places - whole, -1, 0)[..., None]
    upper, lower = (image[row, x] * (1 - right) + image[row, x + 1] * right for row in (y, y + 1))
    return upper * (1 - down) + lower * down


@cache
def _surfaces() -> tuple[Array, Array]:
    """The quads [4, quads] of the human's outer surface, and coarse triangles on the same vertices."""
    full, low = topology(), topology("low")
    is_outer = full.region("suit", "head", "hands", "feet")
    coarse = low.in_full[low.faces]
    return full.faces[is_outer[full.faces].all(1)].T.copy(), coarse[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3)


def rim(vertices: Array, camera: Camera, zoom: float) -> tuple[Array, Array]:
    """Evenly spaced vertices of a posed human that lie against the background, and the outward direction there [n, 2].

    The camera is at the origin. `zoom` is the pixels to a metre at the body.
    """
    (quads, triangles), pixels = _surfaces(), camera.project(vertices)
    (x0, x1, x2, x3), (y0, y1, y2, y3) = (each.take(quads) for each in pixels.T.copy())
    is_facing = (x2 - x0) * (y3 - y1) < (x3 - x1) * (y2 - y0)
    front, back = (np.bincount(quads[:, side].ravel(), minlength=len(pixels)) > 0 for side in (is_facing, ~is_facing))
    is_rim = front & back & (vertices[:, 2] < -0.1)
    near = quads[:, is_rim[quads].any(0)]
    a, b, c, d = vertices[near]
    normals = np.zeros_like(vertices)
    np.add.at(normals, near, np.cross(c - a, d - b))
    found = np.flatnonzero(is_rim)
    outward = unit(camera.project(vertices[found] + 1e-3 * unit(normals[found])) - pixels[found])

    corner, far = pixels.min(0).clip(0, camera.size), pixels.max(0).clip(0, camera.size)
    scale = _DRAWN / max((far - corner).max(), 1)
    flat = np.column_stack([(pixels - corner) * scale, vertices[:, 2]])
    covered = np.pad(raster.draw(flat, np.zeros(len(flat)), triangles, (_DRAWN, _DRAWN)) >= 0, 1)
    columns, rows = ((pixels[found] + _CLEAR * zoom * outward - corner) * scale + 1).clip(0, _DRAWN + 1).astype(int).T
    found, outward = found[~covered[rows, columns]], outward[~covered[rows, columns]]

    # Of the vertices in each cell of a grid, the outermost.
    cells = pixels[found] / (_SPACING * zoom)
    order = np.argsort(-((cells % 1 - 0.5) * outward).sum(1))
    kept = order[np.unique(np.floor(cells[order]) @ (1, 1e5), return_index=True)[1]]
    return found[kept], outward[kept]
