"""Edits and retakes work in a copy of the action, which becomes a take."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import Action, Object

from ...motion.names import cut
from ..actions import fcurves, original_state, writer
from ..actions.keying import Channel, rotation_name
from ..actions.slots import SOURCE_KEY, TAKE_KEY
from ..rigs import lookup
from . import take_list


@contextmanager
def copied(armature: Object, name: str) -> Iterator[Action]:
    """Assign a copy of the armature's action, or with none of its pose. An error takes the copy away again."""
    source, before = writer.assigned(armature), original_state.of(armature)
    action = source.copy() if source else _of_pose(armature)
    try:
        original_state.store(action, before)
        if action.asset_data:
            action.asset_clear()
        action.name, action.use_fake_user = name, True
        if source:
            action[SOURCE_KEY] = source.name
        if TAKE_KEY not in action:
            writer.remember(action, writer.origin(source), None)
        take_list.assign(armature, action)
        for curve in fcurves.curves_of(armature):
            if len(curve.sampled_points):
                curve.convert_to_keyframes(*map(round, curve.range()))
        yield action
    except BaseException:
        take_list.assign(armature, source)
        bpy.data.actions.remove(action)
        raise


def name_after(source: Action | None, label: str) -> str:
    """A name holds 63 bytes, and its end tells the copies apart."""
    ending = cut(f", {label}", 36)
    return cut(source.name if source else "Pose", 59 - len(ending.encode())) + ending


def _of_pose(armature: Object) -> Action:
    rig, bone_map = lookup.target(armature)
    action, frame = writer.Writer(armature, "Pose").action, bpy.context.scene.frame_current
    for role, name in bone_map.bones.items():
        bone = armature.pose.bones[bone_map.controls.get(role, name)]
        if rig.index[bone.name] not in rig.links or role in bone_map.controls:
            Channel(armature, bone, rotation_name(bone)).keyed(frame)
    return action
