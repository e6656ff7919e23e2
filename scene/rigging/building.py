"""Makes the armature for some meshes, or moves its bones, and ties the meshes to it."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...bodies.rigging import bones
from ...bodies.rigging.joints.layout import BodyJoints
from ...motion.rotations import Array, unit
from ...retarget.roles.anatomy import SIDES
from ..humans import rigify
from ..rigs import mannequin, selection
from . import choosing, shapes

_LYING = 0.5  # The sine of the angle to the floor.
_RIGIFY_LIMBS = [f"{limb}.{side}" for limb in ("upper_arm", "thigh") for side in "LR"]


def names_of(armature: Object) -> dict[str, str]:
    """The bones' names by role."""
    record = choosing.read(armature)
    return bones.bone_names(record["skeleton"], record.get("prefix", ""))


def floor_under(joints: BodyJoints, vertices: Array) -> Array:
    """The point below the hips that is as low as the soles. Specks far below them do not count."""
    hips = joints.heads["hips"]
    heights, ankle = (
        (vertices - hips) @ joints.up,
        min((joints.heads[f"{side}.foot"] - hips) @ joints.up for side in SIDES),
    )
    return hips + joints.up * heights[heights > 2 * ankle].min(initial=ankle)


def origin(joints: BodyJoints, vertices: Array) -> Array:
    """Between the soles. One that lies will stand up there, so the point is moved to the floor that it is on."""
    point, heights = floor_under(joints, vertices), vertices[:, 2]
    if abs(joints.up[2]) < _LYING:
        square = np.eye(3)[2] - joints.up * joints.up[2]
        level = 0 if heights.min() < 0 < heights.max() else heights.min()
        point = point + square * (level - point[2]) / square[2]
    return point


def placement(joints: BodyJoints, floor: Array) -> Matrix:
    """An object there has the character standing along its Z and facing its -Y, however the mesh lies."""
    matrix = Matrix((joints.axes @ mannequin.TO_BLENDER.T).tolist()).to_4x4()
    matrix.translation = floor
    return matrix


def new_armature(meshes: Sequence[Object], skeleton: str, matrix: Matrix) -> Object:
    main = max(meshes, key=lambda item: len(item.data.vertices))
    if skeleton == "rigify":
        rigify.enable()
    name = f"{main.name} Rig"
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    armature.data.display_type, armature.show_in_front = "STICK", True
    shown = (each for each in main.users_collection if each in bpy.context.scene.collection.children_recursive)
    next((each for each in shown if each.is_editable), bpy.context.scene.collection).objects.link(armature)
    holder = main
    while holder and (holder in meshes or selection.armature_of(holder)):
        holder = holder.parent
    armature.matrix_basis = matrix
    _hang(armature, holder, matrix)  # What moved the mesh goes on moving both.
    # Mirror swaps "Left" and "Right" only at the start of a name.
    is_mirrored = any(each.type == "MIRROR" for item in meshes for each in item.modifiers)
    choosing.write(armature, skeleton=skeleton, prefix=bones.MIXAMO_PREFIX * (skeleton == "mixamo" and not is_mirrored))
    bpy.context.view_layer.update()
    return armature


def set_bones(armature: Object, joints: BodyJoints, floor: Array) -> None:
    skeleton = choosing.read(armature)["skeleton"]
    layout = bones.lay_out(joints, skeleton, names_of(armature), floor)
    is_new_metarig = skeleton == "rigify" and not armature.data.bones
    if is_new_metarig:
        rigify.fill(armature, layout.skeleton.names)
    inward = np.array(armature.matrix_world.inverted_safe())
    heads, tails = (each @ inward[:3, :3].T + inward[:3, 3] for each in (layout.heads, layout.tails))
    mannequin.set_bones(armature, layout.skeleton, heads, tails, layout.z_axes @ inward[:3, :3].T)
    if is_new_metarig:
        for name in _RIGIFY_LIMBS:  # It would guess the hinge from the limb's bend, and a straight one has none.
            armature.pose.bones[name].rigify_parameters.rotation_axis = "x"


def joints_of(armature: Object) -> BodyJoints | None:
    """In the world, as the bones are now. None if some were renamed or deleted."""
    matrix, present = armature.matrix_world, armature.data.bones
    found = {role: present[name] for role, name in names_of(armature).items() if name in present}
    if not all(role in found for role in names_of(armature) if not (role.startswith(SIDES) and role[-1].isdigit())):
        return None
    heads = {role: np.array(matrix @ bone.head_local) for role, bone in found.items()}
    across = heads["left.thigh"] - heads["right.thigh"]
    up = heads["neck.1"] - (heads["left.foot"] + heads["right.foot"]) / 2
    own = unit(np.array(matrix.to_3x3()).T)  # They are the character's axes, unless its rotation was applied.
    left, up = (axis if axis @ unit(seen) > 0.95 else unit(seen) for axis, seen in ((own[0], across), (own[2], up)))
    left = unit(left - up * (left @ up))
    palms = {side: np.array(matrix.to_3x3() @ found[f"{side}.hand"].matrix_local.col[2].xyz) for side in SIDES}
    joints = BodyJoints(np.c_[left, up, np.cross(left, up)], heads, {}, {side: unit(palms[side]) for side in SIDES})
    ends = [role for role in found if role not in joints.parents.values() or role.endswith(".hand")]
    return replace(joints, tips={role: np.array(matrix @ found[role].tail_local) for role in ends})


def tie(item: Object, armature: Object, meshes: Sequence[Object]) -> None:
    """Give it the modifier. Its place in the world stays, and so does a parent that is no armature."""
    skins = [each for each in item.modifiers if each.type == "ARMATURE"]
    if not any(each.object == armature for each in skins):
        for modifier in skins:
            item.modifiers.remove(modifier)
        place = shapes.armature_place(item)
        (modifier := item.modifiers.new("Armature", "ARMATURE")).object = armature
        item.modifiers.move(item.modifiers.find(modifier.name), place)
    is_on_a_rig = item.parent and item.parent not in meshes and selection.armature_of(item.parent)
    if is_on_a_rig and (item.parent != armature or item.parent_type != "OBJECT"):
        _hang(item, armature, item.matrix_world.copy())
    elif not item.parent:
        _hang(item, armature, item.matrix_basis)


def _hang(item: Object, parent: Object | None, world: Matrix) -> None:
    """Its own location, rotation and scale keep their values."""
    if parent:
        offset = Matrix() if world == item.matrix_basis else world @ item.matrix_basis.inverted_safe()
        item.parent, item.parent_type = parent, "OBJECT"
        item.matrix_parent_inverse = parent.matrix_world.inverted_safe() @ offset
