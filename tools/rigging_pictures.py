"""Draws rigged meshes with no graphics driver. As a program it makes the manual's picture, from the generated human.

python -m kinemime.tools.rigging_pictures
"""

import os
from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from PIL import Image, ImageDraw

from .. import animate, generate, rig
from ..bodies.human.design import Design
from ..bodies.preview import raster
from ..bodies.rigging.joints.plain import Z_UP
from ..bodies.rigging.surface import WeldedSurface
from ..motion.clip import Clip
from ..motion.rotations import Array, about, unit
from ..scene.arrays import read_all

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "rig.jpg"
_CLAY, _PAPER, _LIGHT = (0.82, 0.72, 0.62), 245, unit(np.array([0.4, -0.8, 0.5]))
_SUIT = 0.25, 0.36, 0.48
_SPAN = 2.05  # Metres from the top of a picture to its bottom.


def add_mesh(vertices: Array, faces: Sequence[Sequence[int]]) -> Object:
    """Alone, in an empty file."""
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes, *bpy.data.armatures, *bpy.data.actions])
    mesh = bpy.data.meshes.new("Mesh")
    mesh.from_pydata(vertices.tolist(), [], faces)
    bpy.context.scene.collection.objects.link(item := bpy.data.objects.new("Mesh", mesh))
    return item


def bare_human() -> Object:
    human = Design.from_options({"sex": "male", "height": 1.82, "weight": 74, "age": 28}).human
    item = add_mesh(human.vertices @ Z_UP.T, human.topology.faces.tolist())
    item.data.attributes.new("Suit", "BOOLEAN", "POINT").data.foreach_set("value", human.topology.region("suit"))
    return item


def shown(item: Object) -> tuple[Array, Array]:
    """Its vertices in the world, and its triangles."""
    mesh, matrix = item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, np.array(item.matrix_world)
    vertices = read_all(mesh.vertices, "co", 3) @ matrix[:3, :3].T + matrix[:3, 3]
    return vertices, read_all(mesh.loop_triangles, "vertices", 3, dtype=np.int32)


def drawn(item: Object, size: tuple[int, int], degrees: float, *, with_bones: bool = False) -> Image.Image:
    """With its bones, it is coloured by its weights."""
    (vertices, triangles), turn = shown(item), about([0, 0, 1.0], np.radians(degrees))
    middle = (vertices.min(0) + vertices.max(0)) / 2 * (1, 1, 0) + (0, 0, 0.46 * _SPAN)

    def projected(points: Array) -> Array:
        seen = (points - middle) @ turn
        return seen[:, [0, 2, 1]] * (1, -1, 1) * size[1] / _SPAN + (size[0] / 2, size[1] / 2, 0)

    colours = np.tile(_CLAY, (len(vertices), 1))
    if suit := item.data.attributes.get("Suit"):
        colours[read_all(suit.data, "value", dtype=bool)] = _SUIT
    if with_bones:
        palette = np.random.default_rng(4).uniform(0.3, 1, (len(item.vertex_groups), 3))
        colours = np.array([sum(each.weight * palette[each.group] for each in v.groups) for v in item.data.vertices])
    lit = 255 * colours * (0.3 + 0.7 * np.abs(WeldedSurface(vertices, triangles).normals @ turn @ _LIGHT))[:, None]
    both_sides = np.concatenate([triangles, triangles[:, ::-1]])
    pixels = np.stack([raster.draw(projected(vertices), each, both_sides, size) for each in lit.T], -1)
    picture = Image.fromarray(np.where(pixels < 0, _PAPER, pixels).astype(np.uint8))
    pen, armature = ImageDraw.Draw(picture), item.find_armature()
    for bone in armature.pose.bones if with_bones else ():
        ends = projected(np.array([armature.matrix_world @ end for end in (bone.head, bone.tail)]))[:, :2]
        width = size[1] / (130 if bone.length > 0.06 else 420)
        pen.line(ends.ravel().tolist(), "black", round(0.7 * width))
        pen.circle(ends[0].tolist(), width, "white", "black", round(0.3 * width))
    return picture


def play(item: Object, clip: Clip, frame: int) -> None:
    animate(item, clip[frame : frame + 2])
    bpy.context.scene.frame_set(1)


def in_rows(pictures: Sequence[Image.Image], across: int) -> Image.Image:
    width, height = pictures[0].size
    sheet = Image.new("RGB", (across * width, -(-len(pictures) // across) * height), (_PAPER,) * 3)
    for number, picture in enumerate(pictures):
        sheet.paste(picture, (number % across * width, number // across * height))
    return sheet


def main() -> None:
    item, size = bare_human(), (620, 1000)
    pictures = [drawn(item, size, 0)]
    rig(item)
    pictures.append(drawn(item, size, 0, with_bones=True))
    animate(item, generate("a person walks forward", seconds=3, seed=2))
    for frame in (40, 49, 58):
        bpy.context.scene.frame_set(frame)
        pictures.append(drawn(item, size, -50))
    in_rows(pictures, len(pictures)).reduce(2).save(PICTURE, quality=88)


if __name__ == "__main__":
    main()
    os._exit(0)
