"""The joints as empties that the user drags. They hang from one more empty, which knows what they are for."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Vector

from ...bodies.rigging import bones
from ...bodies.rigging.joints.layout import BodyJoints
from ...errors import KinemimeError
from ...motion.names import listed
from ...motion.rotations import Array, unit
from ..rigs.mannequin import TO_BLENDER
from . import building, choosing
from .choosing import MARKER_KEY

_TIP = " tip"
_MESHES, _START = "kinemime_meshes", "kinemime_start"
_OTHER = {"left": "right", "right": "left"}


def show(scene: Scene, joints: BodyJoints, meshes: Sequence[Object], skeleton: str, armature: Object | None) -> Object:
    """The armature shows its rest position for as long as they are there."""
    holder, matrix = bpy.data.objects.new("Joints", None), building.placement(joints, joints.heads["hips"])
    scene.collection.objects.link(holder)
    height = float(np.linalg.norm(joints.tips["head"] - joints.heads["left.foot"]))
    bpy.context.view_layer.update()
    holder.hide_set(True)  # Or Blender draws a line from it to each marker.
    holder.parent = armature
    holder.matrix_basis = armature.matrix_world.inverted_safe() @ matrix if armature else matrix
    holder[_MESHES] = {str(number): item for number, item in enumerate(meshes)}
    places = joints.heads | {role + _TIP: at for role, at in joints.tips.items()}
    choosing.write(
        holder,
        skeleton=skeleton,
        joints=list(places),
        palms={side: (palm @ joints.axes).tolist() for side, palm in joints.palms.items()},
        position=armature.data.pose_position if armature else "",
    )
    if armature:
        armature.data.pose_position = "REST"
    for key, place in places.items():
        marker = bpy.data.objects.new(_label(key).title(), None)
        is_small = key.endswith(_TIP) or key.count(".") == 2
        marker.empty_display_type, marker.empty_display_size = "SPHERE", height * (0.004 if is_small else 0.014)
        marker.parent, marker.location = holder, TO_BLENDER @ ((place - joints.heads["hips"]) @ joints.axes)
        marker.show_in_front = marker.hide_render = True
        marker[MARKER_KEY], marker[_START] = key, marker.location
        scene.collection.objects.link(marker)
    bpy.context.view_layer.update()
    return holder


def meshes(holder: Object) -> list[Object]:
    found = [item for item in holder.get(_MESHES, {}).values() if item and item.users_scene]
    if not found:
        raise KinemimeError("The mesh of these markers was deleted. Remove the markers.")
    return found


def joints(holder: Object) -> BodyJoints:
    """In the world, where the markers are now."""
    bpy.context.view_layer.update()
    record, found = choosing.read(holder), _by_joint(holder)
    if missing := [_label(key) for key in record["joints"] if key not in found]:
        raise KinemimeError(f"The marker of {listed(missing)} was deleted. Undo that, or remove the markers.")
    places: dict[str, Array] = {key: np.array(found[key].matrix_world.translation) for key in record["joints"]}
    heads = {key: at for key, at in places.items() if not key.endswith(_TIP)}
    tips = {key.removesuffix(_TIP): at for key, at in places.items() if key.endswith(_TIP)}
    axes = _axes(np.array(holder.matrix_world.to_3x3().normalized()) @ TO_BLENDER, heads)
    return BodyJoints(axes, heads, tips, {side: axes @ palm for side, palm in record["palms"].items()})


def mirror(holder: Object) -> int:
    """Copy the selected markers to the other side, or else those that were moved. Return how many."""
    found = _by_joint(holder)
    pairs = {key: other for key in found if (other := _opposite(key)) in found and other != key}
    moved = {key: (found[key].location - Vector(found[key][_START])).length for key in pairs}
    chosen = [key for key in pairs if found[key].select_get()] or [key for key in pairs if moved[key] > 0]
    chosen = [key for key in chosen if pairs[key] not in chosen or (moved[key], key) > (moved[pairs[key]], pairs[key])]
    middle = np.median([(found[key].location.x + found[other].location.x) / 2 for key, other in pairs.items()])
    for key in chosen:
        (x, y, z), other = found[key].location, found[pairs[key]]
        other.location = 2 * middle - x, y, z
        other[_START], found[key][_START] = other.location, found[key].location
    return len(chosen)


def remove(holder: Object) -> None:
    if holder.parent and (position := choosing.read(holder).get("position")):
        holder.parent.data.pose_position = position
    bpy.data.batch_remove([holder, *(item for item in holder.children if MARKER_KEY in item)])


def _axes(start: Array, heads: dict[str, Array]) -> Array:
    """Those that the markers began with, unless the user has laid the body out another way."""
    up = unit(heads["neck.1"] - (heads["left.foot"] + heads["right.foot"]) / 2)
    left = sum(heads[f"left.{part}"] - heads[f"right.{part}"] for part in ("upper_arm", "thigh"))
    left = unit(left - up * (left @ up))
    is_alike = min(up @ start[:, 1], left @ start[:, 0]) > 0.9
    return start if is_alike or not left.any() or not up.any() else np.c_[left, up, np.cross(left, up)]


def _by_joint(holder: Object) -> dict[str, Object]:
    return {item[MARKER_KEY]: item for item in holder.children if MARKER_KEY in item and item.users_scene}


def _opposite(key: str) -> str:
    side, dot, part = key.partition(".")
    return _OTHER.get(side, side) + dot + part


def _label(key: str) -> str:
    role = key.removesuffix(_TIP)
    return bones.label(role) if role == key else role.removesuffix(".3").replace(".", " ") + _TIP
