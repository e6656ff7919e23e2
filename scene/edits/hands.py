"""Shapes and pins the hands in the action that an armature plays."""

import bpy
import numpy as np
from bpy.types import Object

from ...edits import blending, hands, parts, pipeline
from ...edits.pipeline import Track
from ...edits.settings import OTHER, STILL, Edits
from ...errors import KinemimeError
from ...motion.clip import Clip
from ...motion.rotations import Array
from ...retarget.roles.anatomy import SIDES
from ..actions import fcurves, original_state, writer
from ..actions.rekeying import rekey
from ..actions.sampling import SampledAction
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace

_ROUNDS = 3
_CLOSE, _NEAR_ENOUGH = 0.002, 0.01  # m, from a pin.


def check(armature: Object, space: CharacterSpace, edits: Edits) -> None:
    """Refuse what this rig's hands cannot do."""
    for side, shape in edits.hands.items():
        if shape != parts.UNKEYED:
            hands.fingers(space.figure, side)
    for side, target in edits.pins.items():
        for each in SIDES if target == OTHER else (side,):
            hands.wrist(space.pose({}, np.zeros((1, 3))), space.figure, each)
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


def apply(armature: Object, space: CharacterSpace, edits: Edits) -> list[str]:
    shapes = {side: shape for side, shape in edits.hands.items() if shape != parts.UNKEYED}
    for side in edits.hands.keys() - shapes.keys():
        _unkey(armature, space, side)
    if shapes:
        recording, figure = SampledAction.whole(armature, space), space.figure
        pose, span, fps = recording.pose(space), recording.rows(edits.hands_range), recording.clip.fps
        for side, shape in shapes.items():
            if isinstance(shape, Clip) and shape.skeleton.names == space.skeleton.names:  # Her palms can cup too.
                below = parts.bones_of([f"{side}_arm"], figure.bones, pose.parents)
                below = {bone for bone in below if figure.rig.holds[figure.bones[f"{side}.hand"], pose.parents[bone]]}
                wanted = blending.locals_of(space.pose_of(shape), pose, {*below, *hands.fingers(figure, side)})
                blending.towards(pose, wanted, blending.weights(pose.frames, span, hands.SHAPE_EASE * fps))
            else:
                pipeline.shape_hand(pose, figure, side, shape, span, fps)
        rekey(
            armature, space, recording, pose, always=[bone for side in shapes for bone in hands.fingers(figure, side)]
        )
    return [warning for side in pipeline.pinning_order(edits) for warning in _pin(armature, space, side, edits)]


def _unkey(armature: Object, space: CharacterSpace, side: str) -> None:
    """The fingers go back to the pose that she gave them herself."""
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
    original_state.restore(
        armature, original_state.stored(writer.assigned(armature)), held - original_state.played(armature)
    )


def _pin(armature: Object, space: CharacterSpace, side: str, edits: Edits) -> list[str]:
    """A rig may stretch or move its bones in ways of its own, so the wrist is measured on it and corrected."""
    recording, warnings = SampledAction.whole(armature, space), list[str]()
    span, (turns, places) = recording.rows(edits.pin_range), _goal(space, recording, side, edits)
    for _ in range(_ROUNDS):
        pose, fps = recording.pose(space), recording.clip.fps
        slack = recording.place(space, f"{side}.hand")[1] - hands.wrist(pose, space.figure, side)[1]
        warnings.clear()
        goal = turns, places - slack
        reached = pipeline.pin_hand(pose, space.figure, side, goal, span, fps, warnings.append, recording.start)
        rekey(armature, space, recording, pose)
        recording = SampledAction.whole(armature, space)
        miss = np.linalg.norm(recording.place(space, f"{side}.hand")[1] - places, axis=-1)[reached].max(initial=0)
        if miss < _CLOSE:
            break
    if miss > _NEAR_ENOUGH:
        warnings.append(
            f"The {side} hand ends up to {100 * miss:.0f} cm from its pin. If a constraint or a driver holds that arm, "
            "switch it off over the range."
        )
    return warnings


def _goal(space: CharacterSpace, recording: SampledAction, side: str, edits: Edits) -> Track:
    target, frames, hand = edits.pins[side], recording.clip.frames, recording.place(space, f"{side}.hand")
    if not isinstance(target, str):
        return None, np.broadcast_to(space.footing + target, (frames, 3))
    if target == OTHER:
        carrier = recording.place(space, f"{SIDES[side == 'left']}.hand")
    elif target == STILL:
        carrier = np.broadcast_to(np.eye(3), (frames, 3, 3)), np.zeros((frames, 3))
    else:
        carrier = _followed(bpy.context.scene.objects[target], space, recording.start + np.arange(frames))
        if not edits.keep_offset:
            return None, carrier[1]
    return hands.carried(hand, carrier, (recording.rows(edits.pin_range) or (0,))[0])


def _followed(item: Object, space: CharacterSpace, frames: Array) -> tuple[Array, Array]:
    """An object's axes and place on the stage, on each of these frames."""
    with armatures.evaluated(item):
        matrices = np.array([_matrix_at(item, frame) for frame in frames.tolist()])
    if not np.isfinite(matrices).all():
        raise KinemimeError(f'The place of "{item.name}" holds NaN or infinity. Remove its broken keys.')
    return space.axes.T @ armatures.turns_of(matrices[:, :3, :3]), space.to_stage(matrices[:, :3, 3])


def _matrix_at(item: Object, frame: int) -> Array:
    bpy.context.scene.frame_set(frame)
    return np.array(item.matrix_world)
