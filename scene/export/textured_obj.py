"""Writes a textured body as OBJ, with its MTL file and its texture. Blender's exporter leaves a packed image out."""

from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ...bodies import obj_file
from ...bodies.obj_file import ObjMesh
from ...motion.clip import Origin
from ..arrays import read_all
from ..humans import looks
from ..rigs.mannequin import TO_BLENDER
from . import character_parts


def write(armature: Object, path: Path, origin: Origin) -> None:
    """All its meshes, as they show now."""
    parts = character_parts.gather(armature)[1]
    obj_file.write([_shown(item) for item in parts if item.type == "MESH"], path, origin)


def _shown(item: Object) -> ObjMesh:
    mesh = item.evaluated_get(bpy.context.evaluated_depsgraph_get()).to_mesh()
    faces = [face for face in mesh.polygons if face.loop_total == 4]
    corners = [list(face.loop_indices) for face in faces]
    for triangle in (each for each in mesh.loop_triangles if mesh.polygons[each.polygon_index].loop_total != 4):
        faces.append(triangle)
        corners.append([*triangle.loops, triangle.loops[2]])
    loops, world = np.array(corners, int).reshape(-1, 4), np.array(item.matrix_world)
    vertices = read_all(mesh.vertices, "co", 3) @ world[:3, :3].T + world[:3, 3]
    materials = [each or bpy.data.materials.new("None") for each in item.data.materials]
    named = {f"{bpy.path.clean_name(each.name)}_{slot}": each for slot, each in enumerate(materials)}
    image = looks.packed_image(item)
    return ObjMesh(
        bpy.path.clean_name(item.name),
        vertices @ TO_BLENDER * bpy.context.scene.unit_settings.scale_length,
        read_all(mesh.loops, "vertex_index", dtype=np.int32)[loops],
        read_all(mesh.uv_layers.active.uv, "vector", 2)[loops] if mesh.uv_layers else None,
        np.minimum([face.material_index for face in faces], len(named) - 1),
        {name: (each.diffuse_color[:3], each.roughness) for name, each in named.items()},
        image and image.packed_file.data,
        [name for name, each in named.items() if looks.image_of(each) == image],
    )
