"""Lines a take up with what the NLA plays before it, in a copy. Strips and their actions stay as they are."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import Action, NlaStrip, Object

from ...edits import seams
from ...edits.travel import stepped
from ...errors import KinemimeError
from ...retarget.channels import influences
from ...retarget.fitting import part
from ...retarget.pose import Pose
from ..actions import faces, holds, original_state, sampling, travel, writer
from ..actions.keying import Channel, evaluated
from ..actions.slots import SETTINGS_KEY, playing
from ..edits import appending, timing
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from . import take_list
from .copying import copied, name_after

_SEEN = 2.0  # s of the earlier motion.


def lined_up(armature: Object, frame: int) -> Action:
    """A copy of the assigned action that carries on from the strips, if it is put at this frame.

    It is the action itself if no strip plays before, or if it is a layer: one for a part of the body, or that blends.
    """
    action, animation = writer.assigned(armature), armature.animation_data
    ends = [strip.frame_end for strip in _strips(armature) if strip.frame_start < frame]
    if not ends or animation.action_blend_type != "REPLACE" or animation.action_influence < 1:
        return action
    take_list.assign(armature, action)  # That leaves Tweak Mode.
    if not _moves_body(armature):
        return action
    with armatures.frame_kept(), copied(armature, name_after(action, "lined up")) as copy:
        _hide_strips(armature)
        (start, end), fps = sampling.extent(armature), armatures.frame_rate()
        armatures.go_to(frame)
        with _alone(armature):
            armatures.go_to(start)
            space = CharacterSpace.of(armature)
        before, shown = _before(armature, space, frame, math.floor(max(ends)))
        with _alone(armature):
            armatures.go_to(start)
            own = appending.PlayedMotion(armature, space)
            skipped = seams.cut(before, own.pose, space.figure, fps, keeps_before=True)[1]
            if own.root_motion == "in_place":
                travel.store(copy, start, own.way)
            timing.trim(armature, start + skipped, end)
            take = appending.opened(armature, space, None if own.root_motion == "hips" else own.root_motion)
            whole = seams.joined(before, take.pose, space.figure)
            seams.mend(whole, space.figure, fps, before.frames, keeps_before=True)
            take.pose = part(whole, np.arange(before.frames, whole.frames))
            appending.commit(take)
            _ease_face(armature, shown)
            holds.refresh(armature)
        copy.pop(SETTINGS_KEY, None)  # Its frames and places no longer hold.
    return copy


def _strips(armature: Object) -> list[NlaStrip]:
    animation = armature.animation_data
    tracks = list(animation.nla_tracks) if animation.use_nla else []
    tracks = [track for track in tracks if track.is_solo] or [track for track in tracks if not track.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def _moves_body(armature: Object) -> bool:
    """Whether the character is a humanoid, and the action has keys for its hips and for a leg."""
    try:
        figure = CharacterSpace.of(armature).figure
    except KinemimeError:
        return False
    paths = {path.rpartition(".")[0] for path, _ in original_state.played(armature)}
    keyed = {figure.rig.index.get(bone.name) for bone in armature.pose.bones if bone.path_from_id() in paths}
    hips = influences(figure.rig, [figure.bones["hips"]])
    legs = influences(figure.rig, [figure.bones[f"{side}.shin"] for side in figure.sides_with("shin")])
    return bool(keyed & hips and keyed & (legs - hips))


def _hide_strips(armature: Object) -> None:
    """Key at rest the bones of the body that only the strips move, or their last pose would show through."""
    figure = CharacterSpace.of(armature).figure
    body = influences(figure.rig, [bone for role, bone in figure.bones.items() if role.count(".") < 2])
    lower, own = {path for path, _ in original_state.channels(playing(armature))}, original_state.played(armature)
    for bone in (armature.pose.bones[figure.rig.names[number]] for number in sorted(body)):
        for name, rest in original_state.REST.items():
            if bone.path_from_id(name) in lower:
                for index, curve in enumerate(Channel(armature, bone, name).keyed(sampling.extent(armature)[0])):
                    if (curve.data_path, index) not in own:
                        curve.keyframe_points[0].co_ui.y = rest[index]


@contextmanager
def _alone(armature: Object) -> Iterator[None]:
    armature.animation_data.use_nla = False
    try:
        yield
    finally:
        armature.animation_data.use_nla = True


def _before(
    armature: Object, space: CharacterSpace, frame: int, last: int
) -> tuple[Pose, dict[str, tuple[float, ...]]]:
    """What the strips play up to this frame, and their face there. After their `last`, the character stands still."""
    sliders = [curve.data_path for curve in faces.curves(armature).values()]
    action, fps, hips = writer.assigned(armature), armatures.frame_rate(), space.figure.bones["hips"]
    first = max(frame - round(_SEEN * fps), math.ceil(min(strip.frame_start for strip in _strips(armature))))
    frames = np.arange(min(first, frame - 1), frame).clip(max=last).tolist()
    take_list.assign(armature, None)
    try:
        armatures.go_to(frames[-1])
        origin = space.to_stage(np.array(armature.matrix_world.translation))
        pose = space.staged(*armatures.sample(armature, space.figure.rig, frames, with_object=True))
        shown = original_state.shown(armature, sliders)
    finally:
        take_list.assign(armature, action)
    pose.heads[hips] = pose.head(hips) + origin
    if (way := stepped(space.clip(pose, fps))) is not None:  # In place, it is on its spot on the next frame.
        pose.heads[hips] = pose.head(hips) + way - (2 * way[-1] - way[-2])
    return pose, shown


def _ease_face(armature: Object, shown: dict[str, tuple[float, ...]]) -> None:
    start, end = sampling.extent(armature)
    frames = np.arange(start, end + 1)
    for curve in (each for each in faces.curves(armature).values() if each.data_path in shown):
        old = evaluated(curve, frames.tolist())
        new = seams.eased(np.r_[shown[curve.data_path], old], 1, armatures.frame_rate(), keeps_before=True)[1:]
        appending.rekey_eased(curve, frames, old, new.clip(0, 1))
