"""What hand shapes and pins need from the scene: checks, the fingers' keys, and the objects that hands follow."""

import bpy
import numpy as np
from bpy.types import Object

from ...edits import hands, parts, pins
from ...edits.settings import OTHER, STILL, Edits
from ...errors import KinemimeError
from ...motion.rotations import Array
from ..actions import fcurves, original_state, writer
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace


def check(armature: Object, space: CharacterSpace, edits: Edits) -> None:
    """Refuse what this rig's hands cannot do."""
    for side, shape in edits.hands.items():
        if shape != parts.UNKEYED:
            hands.fingers(space.figure, side)
    pins.check_arms(space.figure, edits)
    for side, target in edits.pins.items():
        if isinstance(target, str) and target not in (OTHER, STILL):
            _check_object(armature, space, side, target)


def _check_object(armature: Object, space: CharacterSpace, side: str, name: str) -> None:
    item, rig = bpy.context.scene.objects.get(name), space.figure.rig
    if item is None:
        raise KinemimeError(f'The scene has no object named "{name}" to pin a hand to. Give an object\'s name.')
    arm = {rig.names[bone] for bone in np.flatnonzero(rig.holds[space.figure.bones[f"{side}.upper_arm"]])}
    while item:
        if item.parent == armature and item.parent_type == "BONE" and item.parent_bone in arm:
            raise KinemimeError(f'"{name}" hangs from the {side} arm, so it follows that hand already. Pin the other.')
        item = item.parent


def unkey(armature: Object, space: CharacterSpace, side: str) -> None:
    """The fingers go back to the pose that the user gave them."""
    figure, controls = space.figure, space.bone_map.controls
    if not figure.has(f"{side}.hand"):
        return
    hand = figure.bones.get(f"{side}.palm", figure.bones[f"{side}.hand"])
    roles = [role for role in figure.bones if parts.part_of(role) == f"{side}_fingers"]
    names = {controls.get(role, space.bone_map.bones[role]) for role in roles}
    names |= {figure.rig.names[bone] for bone in figure.rig.below(hand)}
    paths = {armature.pose.bones[name].path_from_id() for name in names}
    held = original_state.played(armature)
    for curve in fcurves.curves_of(armature):
        if curve.data_path.rpartition(".")[0] in paths:
            fcurves.channels_of(armature).fcurves.remove(curve)
    original = original_state.stored(writer.assigned(armature))
    original_state.restore(armature, original, held - original_state.played(armature))


def followed(name: str, space: CharacterSpace, frames: Array) -> tuple[Array, Array]:
    """An object's axes and place on the stage, on each of these frames."""
    item, matrices = bpy.context.scene.objects[name], np.empty((len(frames), 4, 4))
    with armatures.evaluated(item):
        for row, frame in enumerate(frames.tolist()):
            armatures.go_to(frame)
            matrices[row] = item.matrix_world
    if not np.isfinite(matrices).all():
        raise KinemimeError(f'The place of "{item.name}" holds NaN or infinity. Remove its broken keys.')
    return space.axes.T @ armatures.turns_of(matrices[:, :3, :3]), space.to_stage(matrices[:, :3, 3])
