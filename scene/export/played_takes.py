"""Plays each take alone on a character, and records what Blender shows. Only `headless` may use it."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Action, Object
from mathutils import Matrix

from ...errors import KinemimeError
from ...motion.limits import check_animation
from ...motion.rotations import Array
from ...retarget.gait import MeasuredGait
from ..actions import original_state, shape_drivers
from ..actions.slots import HAS_SLOTS, make_way
from ..rigs import poses
from ..takes import take_list
from . import character_parts
from .shown_meshes import corners, points, shape_keys

Playing = tuple[Action | None, Any]  # With its slot, where Blender has those.


@dataclass(frozen=True)
class ExportedTake:
    action: Action
    name: str
    gait: MeasuredGait | None = None  # Measured on its clip, which has foot contacts.
    in_place: bool = False  # Whether its travel is yet to be taken out.
    along: dict[ID, Playing] = field(default_factory=dict)  # What shape keys and other objects play with it.
    from_rest: bool = False  # Whether the bones that it does not key rest, as in an imported animation.
    layered: bool = False  # Whether it plays over the armature's NLA tracks, as in the user's scene.


@dataclass(frozen=True)
class PlayedTake:
    """A take as Blender shows it, in the scene's own axes and units."""

    frames: Array
    objects: dict[Object, Array]  # [frames, 4, 4] for each armature and prop.
    bones: dict[Object, Array]  # [frames, bones, 4, 4], in the order of the armature's data.
    shapes: dict[Object, Array]  # [frames, shape keys]


def companions(armature: Object, action: Action) -> dict[ID, Playing]:
    """What else belongs to that animation: the same NLA track in glTF, the same name in FBX, or another slot."""
    own = armature.animation_data.nla_tracks if armature.animation_data else ()
    tracks = {track.name for track in own if any(strip.action == action for strip in track.strips)}
    found: dict[ID, Playing] = {}
    for holder in animated(armature):
        animation = holder.animation_data
        strips = [strip for track in animation.nla_tracks if track.name in tracks for strip in track.strips]
        twin = bpy.data.actions.get(holder.name + action.name.removeprefix(armature.name))
        if strips and not any(name.startswith(("NlaTrack", "[Action Stash]")) for name in tracks):
            found[holder] = strips[0].action, strips[0].action_slot if HAS_SLOTS else None
        elif twin and action.name.startswith(f"{armature.name}|"):
            found[holder] = twin, next(iter(twin.slots), None) if HAS_SLOTS else None
        elif HAS_SLOTS and (slot := action.slots.get(animation.last_slot_identifier)):
            found[holder] = action, slot
    return found


def animated(armature: Object) -> list[ID]:
    """All other objects and shape keys that can play an action."""
    holders = (*bpy.data.objects, *bpy.data.shape_keys)
    return [each for each in holders if each != armature and each.animation_data and not each.library]


class Player:
    """Blender leaves a channel as the last action set it, so each take starts from the character as it was found."""

    def __init__(self, armature: Object) -> None:
        self._armature, self._pose = armature, [bone.matrix_basis.copy() for bone in armature.pose.bones]
        self._place = armature.matrix_basis.copy()
        self._others = {holder: _state(holder) for holder in animated(armature)}
        self._last: ExportedTake | None = None

    def play(self, take: ExportedTake) -> None:
        armature, animation = self._armature, make_way(self._armature)
        if self._last and self._last.from_rest:
            for bone, matrix in zip(armature.pose.bones, self._pose, strict=True):
                bone.matrix_basis = matrix
        left = original_state.played(armature) - original_state.held(armature)
        take_list.assign(armature, take.action)
        original_state.restore(armature, original_state.OriginalState(), left - original_state.played(armature))
        for bone in armature.pose.bones if take.from_rest else ():
            bone.matrix_basis = Matrix()
        for track in animation.nla_tracks:
            track.is_solo = False
        if not take.layered:
            animation.use_nla, animation.action_blend_type, animation.action_influence = False, "REPLACE", 1
        if self._last:
            armature.matrix_basis = self._place
        for holder in {*take.along, *(self._last.along if self._last else ())} & {*self._others}:
            playing, use_nla, values = self._others[holder]
            other = holder.animation_data
            other.use_tweak_mode, other.use_nla = False, use_nla and holder not in take.along
            other.action, slot = take.along.get(holder, playing)
            if slot:
                other.action_slot = slot
            for owner, name, value in values:
                setattr(owner, name, value)
        shape_drivers.catch_up()
        self._last = take
        show(take.action.frame_range[0])


def _state(holder: ID) -> tuple[Playing, bool, list[tuple[Any, str, Any]]]:
    animation = holder.animation_data
    if isinstance(holder, Object):
        owners = [holder, *(holder.pose.bones if holder.pose else ())]
        values = [(owner, "matrix_basis", owner.matrix_basis.copy()) for owner in owners]
    else:
        values = [(key, "value", key.value) for key in holder.key_blocks]
    return (animation.action, animation.action_slot if HAS_SLOTS else None), animation.use_nla, values


def show(frame: float) -> None:
    bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


def frames_of(take: Action, ratio: float = 1) -> Array:
    """From its first frame to its last, with `ratio` steps to a frame of the scene."""
    first, last = take.frame_range
    return np.linspace(first, last, round((last - first) * ratio) + 1)


def record(take: ExportedTake, frames: Array, armatures: list[Object], parts: list[Object]) -> PlayedTake:
    check_animation(armatures[0].name, len(frames), sum(len(item.data.bones) for item in armatures))
    keys = {item: shape_keys(item) for item in parts if shape_keys(item)}
    objects = {item: np.empty((len(frames), 4, 4)) for item in (*armatures, *filter(character_parts.is_loose, parts))}
    bones = {item: np.empty((len(frames), len(item.pose.bones), 4, 4), np.float32) for item in armatures}
    shapes = {item: np.empty((len(frames), len(keys[item]))) for item in keys}
    with nullcontext() if any(map(character_parts.rides_skin, parts)) else poses.without_skin(armatures[0]):
        for number, frame in enumerate(frames.tolist()):
            show(frame)
            for item, matrices in objects.items():
                matrices[number] = item.matrix_world
            for item in armatures:
                item.pose.bones.foreach_get("matrix", bones[item][number].ravel())
            for item in keys:
                shapes[item][number] = [key.value * (not key.mute) for key in keys[item]]
    for item in armatures:
        order = [item.pose.bones.find(bone.name) for bone in item.data.bones]
        bones[item] = objects[item][:, None] @ bones[item][:, order].swapaxes(2, 3)
        if not np.isfinite(bones[item]).all():
            raise KinemimeError(f'"{take.name}" holds NaN or infinity. Remove the broken keys.')
    return PlayedTake(frames, objects, bones, shapes)


def vertices(item: Object) -> Array:
    """Where Blender shows them now, in the world. Those of no face are left out, as nothing is drawn of them."""
    shown = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    found = points(mesh.vertices)[np.unique(corners(mesh))] if (mesh := shown.to_mesh()) else np.empty((0, 3))
    matrix = np.array(shown.matrix_world)
    shown.to_mesh_clear()
    return found @ matrix[:3, :3].T + matrix[:3, 3]
