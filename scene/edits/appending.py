"""Joins actions. Their curves are laid end to end, so all that they key stays, and then the seam is mended."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import FCurve, Object
from bpy.utils import unescape_identifier

from ...edits import seams
from ...edits.append import travelling
from ...edits.editable import Warn
from ...edits.settings import Edits
from ...edits.travel import stepped
from ...motion.clip import Clip, noted
from ...motion.rotations import Array
from ...retarget import fitting
from ...retarget.channels import influences
from ...retarget.figure import HumanoidRig
from ...retarget.placing import RootMotion
from ...retarget.roles.bone_map import BoneMap
from ..actions import faces, fcurves, holds, keying, original_state, sampling, travel, writer
from ..actions.sampling import SampledAction
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..takes import add, take_list
from . import timing
from .editable import EditableAction

_ROUNDS, _CLOSE = 3, 0.001  # The second is in legs' lengths.
_UNSEEN = 1e-5
Samples = dict[tuple[str, int], Array]  # [frames], by data path and index.


class PlayedMotion:
    """The assigned action with its travel, even if it plays in place."""

    def __init__(self, armature: Object, space: CharacterSpace) -> None:
        sampled = SampledAction.whole(armature, space)
        self.pose, self.root_motion = sampled.pose(space), sampled.root_motion(space)
        self.frames = sampled.start + np.arange(self.pose.frames)
        removed, hips = travel.stored(writer.assigned(armature)), space.figure.bones["hips"]
        way = removed.at(self.frames) if removed else stepped(sampled.clip)
        self.way = np.zeros((self.pose.frames, 3)) if way is None else way
        self.pose.heads[hips] = self.pose.head(hips) + self.way
        if way is not None:
            self.root_motion = "in_place"


def append(armature: Object, clip: Clip, bone_map: BoneMap | None, warn: Warn) -> None:
    """Play a clip after the assigned action, in that action itself."""
    action, fps = writer.assigned(armature), armatures.frame_rate()
    with armatures.frame_kept():
        armatures.go_to(sampling.extent(armature)[0])
        space = CharacterSpace.of(armature, bone_map)
        first, own = PlayedMotion(armature, space), _channels(armature)
        with _assigned(armature, clip, bone_map, warn):
            second, curves = PlayedMotion(armature, space), _channels(armature)
            samples = _samples(armature, own | curves, second.frames)
            if holds.hands(armature, second.frames):
                warn("The appended take has moved, so it leaves its props where they are. Pick them up again.")
        kept, skipped = seams.cut(first.pose, second.pose, space.figure, fps)
        _lay_after(armature, first.frames[:kept], {channel: values[skipped:] for channel, values in samples.items()})
        modes = {first.root_motion, second.root_motion}
        mode: RootMotion | None = "root" if "root" in modes else None
        if "in_place" in modes:
            travel.store(action, first.frames[0], np.concatenate([first.way[:kept], second.way[skipped:]]))
            mode = "in_place" if first.root_motion == "in_place" else mode or "hips"
        _ease_others(armature, space.figure, first.frames[0] + np.arange(kept + second.pose.frames - skipped), kept)
        armatures.go_to(first.frames[0])
        take = opened(armature, space, mode)
        seams.mend(take.pose, take.figure, fps, kept)
        commit(take)
        holds.refresh(armature)
    origin = writer.origin(action)
    licences = dict.fromkeys(filter(None, (origin.licence, clip.origin.licence)))
    origin = replace(noted(replace(clip, origin=origin), loop=None, stance=None).origin, licence=", ".join(licences))
    writer.remember(action, origin, None)


def opened(armature: Object, space: CharacterSpace, mode: RootMotion | None) -> EditableAction:
    """The assigned action with its travel. `mode` is what will carry that, if it is to be keyed anew."""
    take = EditableAction(armature, space, Edits(travel=mode), lambda _: None)
    take.restore_travel()
    return take


def commit(take: EditableAction) -> None:
    """A rig's own IK may put a foot a little off, so the ankles are measured on it and corrected."""
    figure, hips = take.figure, take.figure.bones["hips"]
    feet = [role for role in fitting.ends_of(figure) if role.endswith("foot")]
    wanted = {role: fitting.tip(take.pose, figure, role) - take.pose.head(hips) for role in feet}
    take.commit()
    for _ in range(_ROUNDS * bool(figure.rig.links and feet)):
        pose = take.pose
        misses = {role: pose.head(hips) + wanted[role] - take.place(role)[1] for role in feet}
        if np.abs(list(misses.values())).max() < _CLOSE * figure.leg_length:
            take.discard()
            break
        fitting.reach_all(pose, figure, {role: fitting.tip(pose, figure, role) + misses[role] for role in feet})
        take.commit()


@contextmanager
def _assigned(armature: Object, clip: Clip, bone_map: BoneMap | None, warn: Warn) -> Iterator[None]:
    """Meanwhile the armature plays the action that the clip was read from, or else the clip as a take."""
    action, other = writer.assigned(armature), bpy.data.actions.get(str(clip.origin.settings.get("action", "")))
    is_own = other in take_list.listed(armature) and clip.skeleton.names == CharacterSpace.of(armature).skeleton.names
    was_kept, made = other and other.use_fake_user, None
    try:
        if is_own:
            take_list.assign(armature, other)
        else:
            made = add.add(armature, travelling(clip), bone_map=bone_map, cues=())
            for warning in made.report.warnings:
                warn(warning)
        yield
    finally:
        take_list.assign(armature, action)
        if made:
            bpy.data.actions.remove(made.action)
        if is_own and not other.library:
            other.use_fake_user = was_kept


def _channels(armature: Object) -> set[tuple[str, int]]:
    """Those of the assigned action. A prop stays as the first take leaves it."""
    return {
        (each.data_path, each.array_index) for each in fcurves.curves_of(armature) if holds.KEY not in each.data_path
    }


def _samples(armature: Object, channels: set[tuple[str, int]], frames: Array) -> Samples:
    """As the assigned action plays them. One that it has no keys for holds the value that the rig shows."""
    shown, curves = (
        original_state.shown(armature, {path for path, _ in channels}),
        fcurves.channels_of(armature).fcurves,
    )
    found = {}
    for path, index in sorted(channels):
        if (curve := curves.find(path, index=index)) and not (curve.mute or curve.is_empty):
            found[path, index] = np.array([curve.evaluate(frame) for frame in frames.tolist()])
        elif index < len(shown.get(path, ())):
            found[path, index] = np.full(len(frames), float(shown[path][index]))
    return found


def _lay_after(armature: Object, kept: Array, samples: Samples) -> None:
    """Key the samples after the `kept` frames of the assigned action, in place of all that it has there."""
    action, channels = armature.animation_data.action, fcurves.channels_of(armature)
    start, last = kept[[0, -1]].tolist()
    ends = _samples(armature, set(samples), kept[-1:])
    timing.trim(armature, start, last)
    action.use_cyclic, agreement = False, dict[str, float]()
    for (path, index), end in ends.items():
        agreement[path] = agreement.get(path, 0) + end[0] * samples[path, index][0]
    for (path, index), end in ends.items():
        values = samples[path, index] * (-1 if path.endswith("quaternion") and agreement[path] < 0 else 1)
        curve = channels.fcurves.find(path, index=index) or channels.fcurves.new(path, index=index)
        if not curve.group and (bone := _bone_of(path)):
            curve.group = channels.groups.get(bone) or channels.groups.new(bone)
        if not len(curve.keyframe_points):
            curve.keyframe_points.insert(start, end[0]).interpolation = "LINEAR"
        fcurves.unroll(curve, start, last)
        fcurves.splice(curve, last + 1, values, before=True, after=False, thinned=True)
    if action.use_frame_range:
        action.frame_end = last + len(values)
    action.update_tag()


def _bone_of(path: str) -> str | None:
    return unescape_identifier(path.partition('"]')[0].partition('["')[2]) if path.startswith("pose.bones[") else None


def _ease_others(armature: Object, figure: HumanoidRig, frames: Array, seam: int) -> None:
    """Blend what is no part of the pose: the face, and bones that slide or change their size."""
    carriers = {figure.rig.names[bone] for bone in influences(figure.rig, [figure.bones["hips"]])}
    carriers |= {figure.rig.names[bone] for role, bone in figure.bones.items() if role.endswith(("_ik", "_pole"))}
    face = list(faces.curves(armature).values())
    for curve in fcurves.curves_of(armature):
        slides = curve.data_path.endswith((".location", ".scale")) and _bone_of(curve.data_path) not in carriers
        if (slides or curve in face) and abs(curve.evaluate(frames[seam]) - curve.evaluate(frames[seam - 1])) > _UNSEEN:
            old = keying.evaluated(curve, frames.tolist())
            rekey_eased(curve, frames, old, seams.eased(old, seam, armatures.frame_rate()))


def rekey_eased(curve: FCurve, frames: Array, old: Array, new: Array) -> None:
    """Key the frames on which the values differ."""
    if len(rows := np.flatnonzero(np.abs(new - old) > _UNSEEN)):
        fcurves.splice(curve, int(frames[rows[0]]), new[rows[0] : rows[-1] + 1], before=bool(rows[0]), after=True)
