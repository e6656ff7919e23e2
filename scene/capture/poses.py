"""Takes the pose that one armature shows to another, to a key pose, or to the pose library."""

from dataclasses import replace

import bpy
from bpy.types import Action, Object, Scene

from ...motion.clip import Clip, Origin, with_fingers
from ...retarget.solve import solve
from ...retarget.source import SourceMotion
from ..actions import faces, fcurves, original_state, writer
from ..actions.shape_drivers import is_slider
from ..directions import key_poses
from ..rigs import face_keys
from ..rigs.spaces import CharacterSpace
from ..takes import add, take_list


def shown_by(armature: Object, origin: Origin) -> Clip:
    """One frame, over the origin, with whatever the user has changed since the photo."""
    space = CharacterSpace.of(armature)
    clip = space.clip(key_poses.present(armature, space))
    return replace(clip, root_positions=clip.root_positions * [0, 1, 0], origin=origin, face=face_keys.shown(armature))


def put(armature: Object, clip: Clip, *, key: bool) -> list[str]:
    """Pose the character where it is now, as the pose library would. Its action stays. Returns warnings."""
    action, warnings = unassigned_take(armature, _at_character(CharacterSpace.of(armature), armature, clip), "Pose")
    posing = (curve for curve in fcurves.all_curves(action) if not is_slider(curve.data_path))
    curves = {(curve.data_path, curve.array_index): curve.evaluate(1) for curve in posing}
    bpy.data.actions.remove(action)
    if clip.face:
        faces.release(armature)
        faces.show(armature, clip.face, key=key)
    values: dict[str, list[float]] = {}
    for (path, _), value in sorted(curves.items()):
        values.setdefault(path, []).append(value)
    original_state.restore(armature, original_state.OriginalState(armature.name, values=values), set(curves))
    for path in values if key else ():
        bone = next(bone for bone in armature.pose.bones if path.startswith(bone.path_from_id()))
        armature.keyframe_insert(path, group=bone.name)
    return warnings


def add_key_pose(scene: Scene, armature: Object, clip: Clip) -> Object:
    space = CharacterSpace.of(armature)
    solution = solve(SourceMotion(with_fingers(_at_character(space, armature, clip))), space.figure, space.bone_map)
    return key_poses.add(scene, armature, space, solution.pose, scene.frame_current)


def add_to_library(armature: Object, clip: Clip, name: str) -> tuple[Action, list[str]]:
    """A pose asset is an action of one frame for this rig's bones."""
    action, warnings = unassigned_take(armature, clip, name)
    for key in list(action.keys()):  # It is no take.
        del action[key]
    action.asset_mark()
    action.asset_data.description = f"From a photo, by {clip.origin.model}"
    action.asset_data.license = clip.origin.licence
    return action, warnings


def _at_character(space: CharacterSpace, armature: Object, clip: Clip) -> Clip:
    hips = space.figure.bones["hips"]
    travel = (key_poses.present(armature, space).head(hips)[0] - space.figure.heads[hips]) * [1, 0, 1]
    ratio = SourceMotion(clip).figure.leg_length / space.figure.leg_length
    return replace(clip, root_positions=clip.root_positions + ratio * travel)


def unassigned_take(armature: Object, clip: Clip, name: str) -> tuple[Action, list[str]]:
    """Make the take, so that control rigs and their switches are treated as always, and restore what was there."""
    before, had_animation = writer.assigned(armature), bool(armature.animation_data)
    was_kept = before and before.use_fake_user
    shown = original_state.OriginalState(armature.name, values=dict(original_state.pose_values(armature)))
    blending = had_animation and (armature.animation_data.action_blend_type, armature.animation_data.action_influence)
    take = add.add(armature, clip, name=name)
    channels = original_state.played(armature)
    take_list.assign(armature, before)
    if before and not before.library:
        before.use_fake_user = was_kept
    if blending:
        armature.animation_data.action_blend_type, armature.animation_data.action_influence = blending
    else:
        armature.animation_data_clear()
    bpy.context.view_layer.update()  # The action is evaluated anew, which would undo any posing before this.
    original_state.restore(armature, shown, channels)
    return take.action, list(take.report.warnings)
