"""A patterned floor with blocks on it, drawn by casting rays, as the background of a shot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ...bodies.person import FLIP, Camera
from ...motion.rotations import Array

Block = tuple[tuple[float, float, float], tuple[float, float, float]]  # Its lowest and its highest corner.

_TILE, _METRES = 512, 12.8  # The pattern repeats after this many pixels, which cover this many metres.
_LEVELS = 7  # Each is twice as blurred as the one before.
_SKY = np.array([185, 200, 220], np.float32)
_LIGHT = np.array([0.8, 1.0, 0.65], np.float32)  # On the faces across each axis.


@dataclass(frozen=True)
class FilmSet:
    seed: int
    blocks: tuple[Block, ...]
    contrast: float = 1.0  # Of the pattern. At 0 every surface is blank.

    @classmethod
    def yard(cls, seed: int, reach: float = 16, props: tuple[Block, ...] = (), contrast: float = 1.0) -> "FilmSet":
        """Buildings stand in a ring, `reach` metres from the origin or a little further."""
        random, blocks = np.random.default_rng([seed, 3]), []
        for angle in np.linspace(0, 2 * np.pi, 14, endpoint=False):
            away, half = reach * random.uniform(1.2, 1.7), reach * random.uniform(0.12, 0.22)
            x, z = away * np.cos(angle), away * np.sin(angle)
            blocks.append(((x - half, 0, z - half), (x + half, reach * random.uniform(0.2, 0.7), z + half)))
        return cls(seed, (*blocks, *props), contrast)

    @cached_property
    def _pattern(self) -> Array:
        """[levels, rows, columns]: patches and grain, as a brightness about 1."""
        random, image = np.random.default_rng([self.seed, 4]), Image.new("L", (_TILE, _TILE), 128)
        for x, y, width, height in random.uniform((0, 0, 4, 4), (_TILE, _TILE, 45, 45), (700, 4)):
            ImageDraw.Draw(image).rectangle((x, y, x + width, y + height), int(random.uniform(85, 170)))
        sharp = 1 + self.contrast * (np.asarray(image) / 128 - 1 + random.normal(0, 0.06, (_TILE, _TILE)))
        return np.array([ndimage.gaussian_filter(sharp, 0.4 * 2**n, mode="wrap") for n in range(_LEVELS)], np.float32)

    def draw(self, camera: Camera) -> tuple[Array, Array]:
        """The colours [rows, columns, 3] as floats, and the depth of each pixel in metres."""
        width, height = camera.size
        across, down = np.meshgrid(np.arange(width) + (1 - width) / 2, np.arange(height) + (1 - height) / 2)
        seen = np.stack([across / camera.focal, down / camera.focal, np.ones_like(down)])
        rays, eye = np.tensordot(camera.axes * FLIP, seen, 1).astype("f") + 1e-9, camera.position.astype("f")
        depth = np.where(rays[1] < 0, -eye[1] / rays[1], np.inf)
        facing, surface = np.ones(depth.shape, int), np.zeros(depth.shape, int)
        for number, block in enumerate(self.blocks, 1):
            part = _window(camera, block)
            low, high = ((np.array(corner, "f") - eye)[:, None, None] / rays[:, *part] for corner in block)
            entries = np.minimum(low, high)
            entry = entries.max(0)
            hit = (entry > 0) & (entry < np.maximum(low, high).min(0)) & (entry < depth[part])
            depth[part][hit], facing[part][hit], surface[part][hit] = entry[hit], entries[:, hit].argmax(0), number

        solid = depth < 1e3
        rays, facing, surface, away = rays[:, solid], facing[solid], surface[solid], depth[solid]
        x, y, z = (eye[:, None] + rays * away) * (_TILE / _METRES)
        footprint = away / camera.focal * (_TILE / _METRES) / np.abs(np.choose(facing, rays)) ** 0.75
        rows, columns = np.where(facing == 1, z, y) + 97 * surface, np.where(facing == 0, z, x)
        level = np.log2(1.5 * footprint).clip(0, _LEVELS - 1)
        shade = ndimage.map_coordinates(self._pattern, [level, rows, columns], order=1, mode="grid-wrap")
        random, count = np.random.default_rng([self.seed, 5]), len(self.blocks) + 1
        tints = (random.uniform(130, 185, (count, 1)) + random.normal(0, 12, (count, 3))).astype("f")
        colours = np.tile(_SKY, (height, width, 1))
        colours[solid] = tints[surface] * (shade * _LIGHT[facing])[:, None]
        return ndimage.gaussian_filter(colours, (0.6, 0.6, 0)), depth


def _window(camera: Camera, block: Block) -> tuple[slice, slice]:
    """The rows and columns in which a block may show."""
    corners = np.stack(np.meshgrid(*np.transpose(block)), -1).reshape(-1, 3)
    if ((camera.position - corners) @ camera.axes[:, 2] < 0).all():
        return slice(0), slice(0)
    pixels = camera.project(corners).clip(0, camera.size).astype(int)
    (left, top), (right, bottom) = pixels.min(0), pixels.max(0) + 1
    return slice(top, bottom), slice(left, right)
