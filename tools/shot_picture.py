"""Runs examples/shot.py, and draws the README's picture of it with no graphics driver.

python -m kinemime.tools.shot_picture
"""

import os
import runpy
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from PIL import Image

from ..bodies.preview import raster
from ..motion.environment import Surface
from ..motion.rotations import Array, unit
from ..scene.arrays import read_all
from .rigging_pictures import shown

ROOT = Path(__file__).resolve().parents[1]
_EVERY, _SIZE, _FINER = 3, (680, 440), 2
_EYE, _AIM, _ZOOM = (-6.6, 1.4, 2.9), (0.2, -2.05, 1.05), 2.6
_LIGHT, _PAPER = unit(np.array([-0.6, 0.1, 0.8])), 245
_SHADOW, _OVER_FLOOR = (0.7, 0.7, 0.72), 0.003
_SHADES = 128  # Values of the rasteriser for each paint.
_SET = {"Cup": (0.9, 0.2, 0.15), "Chair": (0.72, 0.5, 0.3), "Table": (0.72, 0.5, 0.3), "Floor": (0.86, 0.86, 0.84)}


@dataclass(frozen=True)
class Film:
    """The scene's meshes on some frames, with Z up."""

    points: Array  # [frames, vertices, 3]
    triangles: Array
    paints: Array  # [triangles]: rows of the colours.
    colours: Array
    is_smooth: Array  # [triangles]

    @classmethod
    def of(cls, frames: Iterable[int]) -> "Film":
        items = [item for item in bpy.context.scene.objects if item.type == "MESH"]
        points, triangles, colours, is_smooth, count = [], [], [], [], 0
        for item in items:
            vertices, own = shown(item)
            if is_human := item.find_armature() is not None:
                used = read_all(item.data.loop_triangles, "material_index", dtype=np.int32)
                colours.append(np.array([each.diffuse_color[:3] for each in item.data.materials])[used] ** (1 / 2.2))
            else:
                colours.append(np.tile(_SET[(item.parent or item).name], (len(own), 1)))
            triangles.append(own + count)
            is_smooth += [is_human] * len(own)
            count += len(vertices)
        for frame in frames:
            bpy.context.scene.frame_set(frame)
            points.append(np.concatenate([shown(item)[0] for item in items], dtype=np.float32))
        palette, paints = np.unique(np.concatenate(colours), axis=0, return_inverse=True)
        return cls(np.array(points), np.concatenate(triangles), paints.ravel(), palette, np.array(is_smooth))

    def with_shadows(self) -> "Film":
        """All that is not the floor is drawn once more, flat on the floor under it."""
        is_floor = (self.colours[self.paints] == _SET["Floor"]).all(1)
        floor = Surface("", self.points[0][self.triangles[is_floor]][..., [0, 2, 1]])
        flat, casters = self.points.copy(), self.triangles[~is_floor]
        for points in flat:
            points[:, 2] = np.nan_to_num(floor.heights(points[:, :2])) + _OVER_FLOOR
        return Film(
            np.concatenate([self.points, flat], axis=1),
            np.concatenate([self.triangles, casters + flat.shape[1]]),
            np.pad(self.paints, (0, len(casters)), constant_values=len(self.colours)),
            np.vstack([self.colours, _SHADOW]),
            np.pad(self.is_smooth, (0, len(casters))),
        )

    def drawn(self, row: int, eye: Array, aim: Array, zoom: float, size: tuple[int, int]) -> Image.Image:
        """`zoom` is the focal length, in heights of the picture."""
        corners = self.points[row][self.triangles]
        flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        smooth = np.zeros_like(self.points[row])
        np.add.at(smooth, self.triangles, flat[:, None])
        normals = unit(np.where(self.is_smooth[:, None, None], smooth[self.triangles], flat[:, None]))
        values = _SHADES * (self.paints[:, None] + 0.64 + 0.34 * normals @ _LIGHT)

        ahead = unit(np.subtract(aim, eye))
        right = unit(np.cross(ahead, [0, 0, 1]))
        seen = (corners.reshape(-1, 3) - eye) @ np.transpose([right, np.cross(ahead, right), ahead])
        depths = seen[:, 2:].clip(min=0.1)
        places = np.hstack([seen[:, :2] / depths * zoom * size[1] + np.divide(size, 2), -1 / depths])
        found = raster.draw(places, values.ravel(), np.arange(len(places)).reshape(-1, 3), size).astype(int)
        shaded = (self.colours[:, None] * np.linspace(0, 255, _SHADES)[:, None]).reshape(-1, 3)
        return Image.fromarray(np.vstack([shaded, [_PAPER] * 3]).astype(np.uint8)[found])


def write(film: Film, path: Path, fps: float) -> None:
    size = _FINER * _SIZE[0], _FINER * _SIZE[1]
    eye, aim = np.array(_EYE), np.array(_AIM)
    pictures = [film.drawn(row, eye, aim, _ZOOM, size).reduce(_FINER) for row in range(len(film.points))]
    palette = pictures[-1].quantize(128, Image.Quantize.MAXCOVERAGE)  # One for all, so that nothing flickers.
    first, *others = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    first.save(path, save_all=True, append_images=others, duration=round(1000 / fps), loop=0)


def main() -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = runpy.run_path(str(ROOT / "examples" / "shot.py"))["scene"]
    film = Film.of(range(scene.frame_start, scene.frame_end + 1, _EVERY))
    write(film.with_shadows(), ROOT / "docs" / "images" / "shot.gif", scene.render.fps / _EVERY)


if __name__ == "__main__":
    main()
    os._exit(0)
