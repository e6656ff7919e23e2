"""Makes edits to the action that an armature plays, in that action itself."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...edits import blending, parts, stances
from ...edits.pipeline import LAYER_EASE, found_travel
from ...edits.settings import Edits
from ...motion import loops
from ...motion.clip import Clip, with_fingers
from ...motion.retime import resample
from ...motion.rotations import Array
from ...motion.splicing import shifted
from ...motion.travel import restored, trend
from ...retarget import fitting
from ...retarget.pose import Pose
from ...retarget.roles.bone_map import BoneMap
from ...retarget.solve import solve
from ...retarget.source import SourceMotion
from ..actions import fcurves, sampling, travel
from ..actions.keying import Channel
from ..actions.rekeying import rekey
from ..actions.sampling import SampledAction
from ..rigs.spaces import CharacterSpace
from ..takes import add
from . import hands, mirroring, timing

_ROUNDS, _CLOSE = 4, 0.001  # The second is in legs' lengths.


def apply(armature: Object, edits: Edits, bone_map: BoneMap | None = None) -> list[str]:
    """Change the assigned action itself, and return warnings."""
    edits.check(*sampling.extent(armature))
    if edits.range:
        timing.trim(armature, *edits.range)
    if edits.speed != 1:
        timing.retime(armature, edits.speed)
    if not replace(edits, range=None, speed=1.0):
        return []
    scene, warnings = bpy.context.scene, []
    now = scene.frame_current, scene.frame_subframe
    scene.frame_set(sampling.extent(armature)[0])  # The object may move too: it rests where it starts.
    try:
        space = CharacterSpace.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.mirror:
            mirroring.flip(armature, space)
        if edits.layer or edits.stance or edits.travel:
            warnings += _change_body(armature, space, edits)
        if edits.stance:
            _meet_stance(armature, space, edits.stance)
        return warnings + hands.apply(armature, space, edits)
    finally:
        scene.frame_set(now[0], subframe=now[1])


def _change_body(armature: Object, space: CharacterSpace, edits: Edits) -> list[str]:
    action, figure, hips = armature.animation_data.action, space.figure, space.figure.bones["hips"]
    carried = _stop_object(armature, space) if edits.travel else 0
    recording = SampledAction.whole(armature, space)
    pose, fps, removed = recording.pose(space), recording.clip.fps, travel.stored(action)
    is_in_place = edits.travel == "in_place" if edits.travel else removed is not None
    travels = bool(edits.travel or edits.stance or "hips" in parts.expanded(edits.parts))
    way = carried + (removed.at(recording.start + np.arange(pose.frames)) if removed and travels else np.zeros(3))
    warnings: list[str] = []
    if edits.travel and not (is_in_place or removed or np.any(carried)):
        way = found if (found := found_travel(recording.clip, warnings.append)) is not None else way
    pose.heads[hips] = pose.head(hips) + way
    if edits.layer:
        other = playing(space, resample(restored(edits.layer), fps))
        span = recording.rows(edits.layer_range) or (0, pose.frames - 1)
        blending.layer(pose, figure, other, edits.parts, span, LAYER_EASE * fps)
    if edits.stance:
        contacts = SourceMotion(space.clip(pose, fps)).contacts
        stances.settle(pose, figure, _stance(space, edits.stance), contacts, fps, follow=edits.for_rig)
    offsets = trend(pose.head(hips), fps, loops.ends_meet(shifted(recording.clip, way)) and not edits.stance)
    if travels and is_in_place:
        pose.heads[hips] = pose.head(hips) - (offsets - offsets[0])
    rekey(armature, space, recording, pose, root_motion=edits.travel)
    if travels:
        travel.store(action, recording.start, offsets - offsets[0] if is_in_place else None)
    if edits.travel == "root" and not figure.has("root"):
        warnings.append(add.NO_ROOT)
    return warnings


def _stance(space: CharacterSpace, stance: Clip) -> Pose:
    return stances.home(playing(space, stance), space.figure, space.figure.point("hips"))


def _meet_stance(armature: Object, space: CharacterSpace, stance: Clip) -> None:
    """A rig's own IK bends a limb in its own way, so both ends are measured on it and corrected."""
    for _ in range(_ROUNDS * bool(space.figure.rig.links)):
        recording = SampledAction.whole(armature, space)
        pose = recording.pose(space)
        seen = {role: recording.place(space, role)[1] for role in fitting.ends_of(space.figure)}
        if stances.correct(pose, space.figure, _stance(space, stance), seen, recording.clip.fps) < _CLOSE:
            return
        rekey(armature, space, recording, pose)


def _stop_object(armature: Object, space: CharacterSpace) -> Array | int:
    """Take the object's own keyed travel out of the action, and return it [frames, 3] for the bones to carry."""
    channel, (start, end) = Channel(armature, armature, "location"), sampling.extent(armature)
    if armature.parent or not any(channel.curves()):
        return 0
    curves = channel.keyed(start)[:2]
    for curve in curves:
        fcurves.unroll(curve, start, end)
    places = channel.values(np.arange(start, end + 1))
    for curve, value in zip(curves, places[0], strict=False):
        fcurves.splice(curve, start, np.full(len(places), value), before=False, after=False, thinned=True)
    armature.animation_data.action.update_tag()
    return (places - places[0]) * [1, 1, 0] @ space.axes * space.metres


def playing(space: CharacterSpace, clip: Clip) -> Pose:
    """Any humanoid's clip as a pose of this rig. One that was read from the rig itself comes back exactly."""
    own = space.skeleton
    if clip.skeleton.names == own.names and np.allclose(clip.skeleton.offsets, own.offsets, atol=1e-5):
        return space.pose_of(clip)
    return solve(SourceMotion(with_fingers(clip)), space.figure, space.bone_map).pose
