"""Edits any action, in a copy of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Action, Object

from ..motion import loops
from ..motion.clip import Clip, with_fingers
from ..motion.retime import resample
from ..motion.rotations import Array, inverse
from ..motion.splicing import joined, shifted
from ..motion.travel import restored, trend
from ..retarget import blending, parts, stances
from ..retarget.bone_map import BoneMap
from ..retarget.editing import LAYER_EASE
from ..retarget.edits import Edits
from ..retarget.pose import Pose
from ..retarget.solve import solve
from ..retarget.source import Source
from . import actions, earlier, hands, library, mirroring, recordings, rigs, splicing, timing, travel
from .keying import Channel, rotation_name
from .recordings import Recording
from .rekeying import rekey
from .spaces import Space

SLATE_KEY = "kinemime_shot"
_TRAVELS = {"hips": "travelling", "root": "root motion", "in_place": "in place"}


@dataclass(frozen=True)
class Edited:
    action: Action
    warnings: list[str]


def edit(armature: Object, edits: Edits) -> Edited:
    """Assign an edited copy of the action that she plays. Ranges count the scene's frames.

    With no action, a layer or a hand shape goes onto the pose that she shows. After an error all is as it was.
    """
    rigs.check_editable(armature)
    if actions.assigned(armature) or not (edits.layer or edits.hands):
        edits.check(*recordings.extent(armature))
    with copied(armature, _summary(edits)) as action:
        warnings = apply(armature, edits)
        if edits.range or edits.speed != 1 or edits.mirror or edits.travel:
            action.pop(SLATE_KEY, None)  # Its frames and places no longer hold.
    return Edited(action, warnings)


def retaken(armature: Object, space: Space, source: Action, recording: Recording, clip: Clip) -> Action:
    """Assign a copy of `source` that plays `clip`, which is a stretch of its `recording` with some parts made anew."""
    library.assign(armature, source)
    with copied(armature, " / ".join(filter(None, clip.origin.prompts)) or "retake") as action:
        whole = Recording.whole(armature, space)
        made = joined([whole.clip])
        rows = (recording.start - whole.start + np.arange(clip.frames)).clip(0, made.frames - 1)
        made.rotations[rows] = made.rotations[rows] @ inverse(recording.clip.rotations) @ clip.rotations
        made.root_positions[rows] += clip.root_positions - recording.clip.root_positions
        rekey(armature, space, whole, space.pose_of(made))
        actions.remember(action, clip.origin, actions.report(armature))
    return action


def _summary(edits: Edits) -> str:
    shapes = [each if isinstance(each, str) else "posed hand" for each in edits.hands.values()]
    words = [
        edits.range and "trimmed",
        edits.speed != 1 and f"{edits.speed:g}x",
        edits.mirror and "mirrored",
        *(name.replace("_", " ") for name in edits.parts),
        edits.stance and "stance",
        edits.travel and _TRAVELS[edits.travel],
        *(shape.replace(parts.UNKEYED, "free fingers") for shape in shapes),
        edits.pins and "pinned",
    ]
    return ", ".join(dict.fromkeys(word for word in words if isinstance(word, str))) or "copy"


@contextmanager
def copied(armature: Object, label: str) -> Iterator[Action]:
    """Assign a take that is a copy of her action. An error takes it away again."""
    source, before = actions.assigned(armature), earlier.of(armature)
    action = source.copy() if source else _of_pose(armature)
    try:
        earlier.store(action, before)
        if action.asset_data:
            action.asset_clear()
        # A name holds 63 bytes, and its end tells the copies apart.
        ending = f", {label}".encode()[:36]
        name = (source.name if source else "Pose").encode()[: 59 - len(ending)] + ending
        action.name, action.use_fake_user = name.decode(errors="ignore"), True
        if library.TAKE_KEY not in action:
            actions.remember(action, actions.origin(source), None)
        library.assign(armature, action)
        for curve in splicing.curves_of(armature):
            if len(curve.sampled_points):
                curve.convert_to_keyframes(*map(round, curve.range()))
        yield action
    except BaseException:
        library.assign(armature, source)
        bpy.data.actions.remove(action)
        raise


def _of_pose(armature: Object) -> Action:
    action, frame = actions.Writer(armature, "Pose").action, bpy.context.scene.frame_current
    rig, bone_map = rigs.target(armature)
    for role, name in bone_map.bones.items():
        bone = armature.pose.bones[bone_map.controls.get(role, name)]
        if rig.index[bone.name] not in rig.links or role in bone_map.controls:
            Channel(armature, bone, rotation_name(bone)).keyed(frame)
    return action


def apply(armature: Object, edits: Edits, bone_map: BoneMap | None = None) -> list[str]:
    """Change the assigned action itself, and return warnings."""
    edits.check(*recordings.extent(armature))
    if edits.range:
        timing.trim(armature, *edits.range)
    if edits.speed != 1:
        timing.retime(armature, edits.speed)
    if not replace(edits, range=None, speed=1.0):
        return []
    scene, warnings = bpy.context.scene, []
    now = scene.frame_current, scene.frame_subframe
    scene.frame_set(recordings.extent(armature)[0])  # The object may move too: it rests where it starts.
    try:
        space = Space.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.mirror:
            mirroring.flip(armature, space)
        if edits.layer or edits.stance or edits.travel:
            warnings += _change_body(armature, space, edits)
        return warnings + hands.apply(armature, space, edits)
    finally:
        scene.frame_set(now[0], subframe=now[1])


def _change_body(armature: Object, space: Space, edits: Edits) -> list[str]:
    action, figure, hips = actions.assigned(armature), space.figure, space.figure.bones["hips"]
    carried = _stop_object(armature, space) if edits.travel else 0
    recording = Recording.whole(armature, space)
    pose, fps, removed = recording.pose(space), recording.clip.fps, travel.stored(action)
    is_in_place = edits.travel == "in_place" if edits.travel else removed is not None
    travels = bool(edits.travel or edits.stance or "hips" in parts.expanded(edits.parts))
    way = carried + (removed.at(recording.start + np.arange(pose.frames)) if removed and travels else np.zeros(3))
    pose.heads[hips] = pose.head(hips) + way
    if edits.layer:
        other = playing(space, resample(restored(edits.layer), fps))
        span = recording.rows(edits.layer_range) or (0, pose.frames - 1)
        blending.layer(pose, figure, other, edits.parts, span, LAYER_EASE * fps)
    if edits.stance:
        stance = stances.home(playing(space, edits.stance), figure, figure.point("hips"))
        contacts = Source(space.clip(pose, fps)).contacts
        stances.settle(pose, figure, stance, contacts, fps, follow=edits.for_rig)
    offsets = trend(pose.head(hips), fps, loops.ends_meet(shifted(recording.clip, way)) and not edits.stance)
    if travels and is_in_place:
        pose.heads[hips] = pose.head(hips) - (offsets - offsets[0])
    rekey(armature, space, recording, pose, root_motion=edits.travel)
    if travels:
        travel.store(action, recording.start, offsets - offsets[0] if is_in_place else None)
    if edits.travel == "root" and not figure.has("root"):
        return ["The rig has no root bone, so the hips carry the travel. Add one, or choose it in the bone map."]
    if edits.travel and not is_in_place and not removed and np.ptp(offsets, axis=0).max() < 0.05 * figure.leg_length:
        return ["This take has no travel to put back: Kinemime did not take any out of it."]
    return []


def _stop_object(armature: Object, space: Space) -> Array | int:
    """Take the object's own keyed travel out of the action, and return it [frames, 3] for the bones to carry."""
    channel, (start, end) = Channel(armature, armature, "location"), recordings.extent(armature)
    if armature.parent or not any(channel.curves()):
        return 0
    curves = channel.keyed(start)[:2]
    for curve in curves:
        splicing.unroll(curve, start, end)
    places = channel.values(np.arange(start, end + 1))
    for curve, value in zip(curves, places[0], strict=False):
        splicing.splice(curve, start, np.full(len(places), value), before=False, after=False, thinned=True)
    actions.assigned(armature).update_tag()
    return (places - places[0]) * [1, 1, 0] @ space.axes * space.metres


def playing(space: Space, clip: Clip) -> Pose:
    """Any humanoid's clip as a pose of this rig. One that was read from the rig itself comes back exactly."""
    own = space.skeleton
    if clip.skeleton.names == own.names and np.allclose(clip.skeleton.offsets, own.offsets, atol=1e-5):
        return space.pose_of(clip)
    return solve(Source(with_fingers(clip)), space.figure, space.bone_map).pose
