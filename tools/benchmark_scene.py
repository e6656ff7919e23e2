"""What the benchmarks of characters in a scene share: the characters, their meshes as Blender plays them, and jolts.

python -m kinemime.tools.benchmark_scene CHARACTERS CACHE

That makes the eight .blend files in CACHE. CHARACTERS is a folder with the five FBX and GLB files that are named below.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from .. import body
from ..motion.rotations import Array
from ..scene.arrays import read_all
from ..scene.files import importing
from ..scene.humans import rigify
from ..scene.rigs import lookup, selection

FILES = ("biped.fbx", "kaykit_knight.glb", "mixamo_fbx.fbx", "mixamo_glb.glb", "ue4_mannequin.fbx")
HUMANS: dict[str, dict[str, Any]] = {
    "rigify": {"skeleton": "rigify"},
    "heavy": {"height": 1.7, "weight": 125, "sex": "male"},
    "thin": {"height": 1.72, "weight": 48, "sex": "female"},
}
CHARACTERS = (*(Path(name).stem for name in FILES), *HUMANS)
FPS = 30
_JOINTS = ("hips", "head", "upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe")


def build(characters: Path, cache: Path) -> None:
    """Each plays nothing. A file's own actions stay in it."""
    cache.mkdir(parents=True, exist_ok=True)
    for name, file in zip(CHARACTERS, (*FILES, *HUMANS), strict=True):
        if name in HUMANS:
            importing.start_empty(FPS)
            armature = body(**HUMANS[name])
            if name == "rigify":
                rigify.generate(armature)
                bpy.data.objects.remove(armature)
        else:
            armature = importing.open_armature(characters / file)
            armature.animation_data_clear()
            for bone in armature.pose.bones:
                bone.matrix_basis.identity()
        for action in bpy.data.actions:
            action.use_fake_user = True
        importing.set_rate(bpy.context.scene, FPS)
        bpy.ops.wm.save_as_mainfile(filepath=str(cache / f"{name}.blend"))


def load(cache: Path, name: str) -> Object:
    """Open a character's file, and return its armature, which is selected."""
    bpy.ops.wm.open_mainfile(filepath=str(cache / f"{name}.blend"))
    (armature,) = selection.armatures(bpy.context.scene)
    bpy.context.view_layer.objects.active = armature
    return armature


class PlayedSkin:
    """A character as Blender evaluates it, in the scene's own space, with Z up."""

    def __init__(self, armature: Object) -> None:
        self.armature, self.roles = armature, lookup.target(armature)[1].bones
        shown = (item for item in bpy.context.scene.objects if item.type == "MESH" and not item.hide_render)
        self.meshes = [item for item in shown if selection.armature_of(item) == armature]
        self._joints = [name for role, name in self.roles.items() if role.rpartition(".")[2] in _JOINTS]

    def play(self, frames: Iterable[int], rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The vertices [frames, rows, 3] of all its meshes in one row, and the main joints [frames, joints, 3]."""
        vertices, joints = [], []
        for frame in frames:
            bpy.context.scene.frame_set(frame)
            vertices.append(self.vertices()[rows])
            joints.append([self.armature.matrix_world @ self.armature.pose.bones[name].head for name in self._joints])
        return np.array(vertices), np.array(joints)

    def joints(self, frames: Iterable[int]) -> Array:
        """The same joints alone, which is several times quicker."""
        meshes, found = [item for item in self.meshes if not item.hide_viewport], []
        for item in meshes:
            item.hide_viewport = True
        for frame in frames:
            bpy.context.scene.frame_set(frame)
            found.append([self.armature.matrix_world @ self.armature.pose.bones[name].head for name in self._joints])
        for item in meshes:
            item.hide_viewport = False
        return np.array(found)

    def vertices(self) -> Array:
        placed = [(read_all(item.data.vertices, "co", 3), np.array(item.matrix_world)) for item in self._evaluated()]
        return np.concatenate([points @ matrix[:3, :3].T + matrix[:3, 3] for points, matrix in placed])

    def faces(self) -> Array:
        """[triangles, 3]: rows of the vertices."""
        found, count = [], 0
        for item in self._evaluated():
            found.append(count + read_all(item.data.loop_triangles, "vertices", 3, dtype=np.uint32).astype(int))
            count += len(item.data.vertices)
        return np.concatenate(found)

    def parts(self) -> Array:
        """[vertices]: the role that moves each most, such as "left.forearm". A bone with none counts as its parent."""
        roles = {name: role for role, name in self.roles.items() if not role.endswith(("_ik", "_pole"))}
        roles |= {name.replace("ORG-", "DEF-"): role for name, role in roles.items()}
        owners = {
            bone.name: next((roles[each.name] for each in (bone, *bone.parent_recursive) if each.name in roles), "")
            for bone in self.armature.data.bones
        }
        found = []
        for item in self._evaluated():
            groups, rigid = [owners.get(group.name) for group in item.vertex_groups], owners.get(item.parent_bone, "")
            for vertex in item.data.vertices:
                held = [(each.weight, groups[each.group]) for each in vertex.groups if groups[each.group]]
                found.append(max(held, default=(0, rigid))[1])
        return np.array(found)

    def _evaluated(self) -> list[Object]:
        graph = bpy.context.evaluated_depsgraph_get()
        return [item.evaluated_get(graph) for item in self.meshes]


def acceleration_ratio(joints: Array, plain: Array) -> float:
    """The largest acceleration of any joint [frames, joints, 3], over that of the same clip played plainly."""
    ours, theirs = (np.linalg.norm(np.diff(each, 2, 0), axis=-1).max() for each in (joints, plain))
    return float(ours / theirs)


def add_mesh(name: str, vertices: Sequence[Sequence[float]] | Array, faces: Sequence[Sequence[int]] | Array) -> Object:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(np.asarray(vertices).tolist(), [], np.asarray(faces).tolist())
    item = bpy.data.objects.new(name, mesh)
    bpy.context.scene.collection.objects.link(item)
    return item


def add_boxes(name: str, boxes: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Object:
    """One mesh of boxes, each given by its least and its most corner."""
    sides = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    corners = [(x[0], y[1], z[2]) for box in boxes for x in box for y in box for z in box]
    return add_mesh(name, corners, np.concatenate([8 * number + sides for number in range(len(boxes))]))


if __name__ == "__main__":
    build(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
    os._exit(0)  # The bpy module can hang while Python shuts down.
