"""Gives an armature to motion that an FBX or .blend file holds on a hierarchy of plain objects."""

from collections.abc import Mapping

import bpy
from bpy.types import Object
from mathutils import Matrix

from ...motion.limits import MOST_JOINTS
from ..rigs import playback
from .loose_joints import FEWEST

_REST = "kinemime_rest"
_DEPTH = 3  # From the hips to a foot. A cloud of markers is flat.
Rest = Mapping[str, tuple[Matrix, Matrix]]  # Each object's own matrix and that in the world, by name.


def skeletons() -> list[list[Object]]:
    """Each hierarchy that moves and could be a body, parents first."""
    return [tree for root in bpy.context.scene.objects if not root.parent for tree in _skeletons(root)]


def _skeletons(root: Object) -> list[list[Object]]:
    levels = [[root]]
    while below := [child for item in levels[-1] for child in item.children if child.type in ("EMPTY", "MESH")]:
        levels.append(below)
    tree = [item for level in levels for item in level]
    if root.type == "ARMATURE" or len(levels) <= _DEPTH or len(tree) < FEWEST or not any(map(playback.layers, tree)):
        return []
    is_group = sum(len(child.children_recursive) >= 2 * FEWEST for child in root.children) > 1
    if is_group and not playback.layers(root):
        return [each for child in root.children for each in _skeletons(child)]
    return [tree] if len(tree) <= MOST_JOINTS else []


def present_pose() -> Rest:
    bpy.context.view_layer.update()
    return {item.name: (item.matrix_basis.copy(), item.matrix_world.copy()) for item in bpy.context.scene.objects}


def add_armature(tree: list[Object], rest: Rest) -> None:
    """Add an armature whose bones follow these objects."""
    name = f"{tree[0].name} skeleton"
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(armature)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    bones = {item: armature.data.edit_bones.new(item.name) for item in tree}
    places = {item: rest[item.name][1].translation for item in tree}
    size = max((place - places[tree[0]]).length for place in places.values()) or 1
    for item, bone in bones.items():
        bone.parent, bone.tail = bones.get(item.parent), (0, 0.03 * size, 0)
        bone.matrix = Matrix.LocRotScale(places[item], rest[item.name][1].to_quaternion(), None)
    names = {item: bone.name for item, bone in bones.items()}
    bpy.ops.object.mode_set(mode="OBJECT")
    for item, name in names.items():
        armature.pose.bones[name].constraints.new("COPY_TRANSFORMS").target = item
        item[_REST] = [list(row) for row in rest[item.name][0]]


def followed(armature: Object) -> list[Object]:
    """The objects that the armature was made for, if it was."""
    return [item for item in playback.leaders(armature) if _REST in item]


def put_at_rest(item: Object) -> None:
    if _REST in item:
        item.matrix_basis = Matrix([row[:] for row in item[_REST]])
