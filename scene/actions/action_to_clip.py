"""Reads any action of the file, or the pose that a character shows, as a clip. No character is changed by that."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Action, Object

from ...errors import KinemimeError
from ...motion.clip import Clip
from ...motion.travel import remembering
from ...retarget import fitting
from ..directions import key_poses
from ..rigs import armatures, face_keys
from ..rigs.spaces import CharacterSpace
from . import fcurves, original_state, travel, writer


def named(name: str) -> Action:
    if name not in bpy.data.actions:
        raise KinemimeError(f'The file has no action named "{name}". Give an action\'s name, or a clip file.')
    return bpy.data.actions[name]


def shown(armature: Object) -> Clip:
    """The armature's pose as it is now, keyed or not."""
    space = CharacterSpace.of(armature)
    return space.clip(key_poses.present(armature, space))


def read(action: Action, armature: Object | None, frame: int | None = None) -> Clip:
    """One frame of the scene, or all that the action has. It is played by the `armature` if it fits that."""
    first, last = math.floor(action.frame_range[0] + 1e-3), math.ceil(action.frame_range[1] - 1e-3)
    if frame is not None and not first <= frame <= last:
        raise KinemimeError(f'"{action.name}" has frames {first} to {last}, not {frame}. Choose one of those.')
    player, frames = _player(action, armature), np.arange(first, last + 1) if frame is None else np.array([frame])
    try:
        space = CharacterSpace.seen(player)
    except KinemimeError as error:
        raise KinemimeError(
            f'No pose can be read from "{action.name}", which moves "{player.name}". {error}'
        ) from error
    with _playing_copy(player, action) as copy:
        # Shape keys have actions of their own, which belong to this one only while it is assigned.
        recorder = face_keys.FaceRecorder(copy, face_keys.of(player) if writer.assigned(player) == action else [])
        turns, heads = armatures.sample(
            copy, space.figure.rig, frames.tolist(), with_object=False, also=recorder.record
        )
    pose, figure = space.staged(turns, heads), space.figure
    # IK squashes and stretches limbs, which a clip cannot. Its wrists and ankles go to where the rig's are.
    ends = {role: heads[:, figure.bones[role]] @ figure.to_world for role in fitting.ends_of(figure)}
    fitting.reach_all(pose, figure, ends)
    clip = replace(space.clip(pose, armatures.frame_rate()), origin=writer.origin(action), face=recorder.face())
    removed = travel.stored(action)
    return remembering(clip, removed.at(frames)) if removed and frame is None else clip


def _player(action: Action, armature: Object | None) -> Object:
    """The armature that has most of the action's bones. Of equals, the one that plays it comes first."""
    paths = {curve.data_path.rpartition('"]')[0] + '"]' for curve in fcurves.all_curves(action)}

    def fit(item: Object) -> tuple[int, bool, bool]:
        count = sum(bone.path_from_id() in paths for bone in item.pose.bones)
        return count, writer.assigned(item) == action, item == armature

    best = max((item for item in bpy.context.scene.objects if item.pose), key=fit, default=None)
    if best is None or not fit(best)[0]:
        raise KinemimeError(f'"{action.name}" moves no bone of an armature in this scene. Choose another action.')
    return best


@contextmanager
def _playing_copy(armature: Object, action: Action) -> Iterator[Object]:
    """A copy that plays the action alone, with nothing left on it of the one that the armature plays."""
    copy = armature.copy()
    try:
        bpy.context.scene.collection.objects.link(copy)
        own = original_state.of(armature) if original_state.held(armature) else original_state.OriginalState()
        animation = copy.animation_data or copy.animation_data_create()
        animation.use_tweak_mode = animation.use_nla = False
        if animation.action != action:
            original_state.restore(copy, own, original_state.played(armature))
            animation.action = action
        animation.action_blend_type, animation.action_influence = "REPLACE", 1.0
        writer.bind_slot(animation)
        yield copy
    finally:
        bpy.data.objects.remove(copy)
