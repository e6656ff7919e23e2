"""Swaps a body's left and right."""

import re
from dataclasses import replace

import numpy as np

from ..motion import face
from ..motion.clip import Clip, noted
from ..motion.rotations import Array, angles_between, inverse
from ..retarget.figure import HumanoidRig
from ..retarget.roles.anatomy import LIMBS, SIDES
from .blending import Span
from .clip_pose import ClipPose
from .editable import EditableClip
from .settings import Edits

FLIP = np.diag([-1.0, 1, 1])  # On the stage.
_PAIRS = (("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT"), ("L", "R"), ("l", "r"), ("左", "右"))
_OTHER = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_SIDE = re.compile(r"left|right|Left|Right|LEFT|RIGHT|左|右|(?<![A-Za-z])[lr](?![a-z])|(?<![A-Z])[LR](?![a-z])")
_LOPSIDED = np.radians(1.0)


def label(edits: Edits) -> str | None:
    return "mirrored" if edits.mirror else None


def check(edits: Edits, frames: Span) -> None:
    """Any take can be mirrored."""


def apply(take: EditableClip, edits: Edits) -> None:
    take.clip = mirrored(take.clip)
    if waiting := Edits.left_in(take.clip):  # What is left to the rig changes sides too.
        hands = {_OTHER[side]: mirrored(x) if isinstance(x, Clip) else x for side, x in waiting.hands.items()}
        pins = {_OTHER[side]: x if isinstance(x, str) else (-x[0], *x[1:]) for side, x in waiting.pins.items()}
        stance = waiting.stance and mirrored(waiting.stance)
        take.clip = noted(take.clip, on_rig=replace(waiting, hands=hands, pins=pins, stance=stance).entry())


def twins(figure: HumanoidRig) -> list[int]:
    """Each bone's twin on the other side: itself if it lies in the middle, and -1 if it has none."""
    rig, bones, leg = figure.rig, figure.bones, figure.leg_length
    heads = figure.heads - figure.pelvis
    gaps = np.linalg.norm(heads[:, None] @ FLIP - heads, axis=-1) / leg
    found = {bone: bones.get(_swapped(role), -1) for role, bone in bones.items()}
    for bone, name in enumerate(rig.names):
        twin = rig.index.get(_swapped(name), bone)
        if twin != bone and bone not in found and twin not in found:
            found |= {bone: twin, twin: bone}
    for bone, parent in enumerate(rig.parents):  # Parents come first, so theirs are known.
        if bone not in found:
            above = found[parent] if parent >= 0 else -1
            others = [each for each, its in enumerate(rig.parents) if its == above and each not in found]
            twin = min(others, key=lambda each: gaps[bone, each] - 0.01 * (each == bone), default=bone)
            is_near = twin in others and gaps[bone, twin] < 0.06 and (above >= 0 or parent < 0)
            found |= {bone: twin, twin: bone} if is_near else {bone: -1}
    return [found[bone] for bone in range(len(rig))]


def _swapped(name: str) -> str:
    return _SIDE.sub(lambda word: _OTHER[word[0]], name)


def corrections(figure: HumanoidRig) -> Array:
    """[bones, 3, 3]: the turns that lay each bone's rest pose on its twin's mirror image, where a limb's differ."""
    own = {}
    for side, other in (SIDES, SIDES[::-1]):
        for part in LIMBS:
            if len(figure.sides_with(part)) == 2 and figure.segment(f"{side}.{part}").any():
                theirs = FLIP @ figure.limb_axes(f"{other}.{part}") * [1, -1, 1]  # A hinge turns the other way.
                own[figure.bones[f"{side}.{part}"]] = theirs @ figure.limb_axes(f"{side}.{part}").T
        if len(figure.sides_with("hand")) == 2:
            theirs = FLIP @ figure.hand_axes(other) * [1, 1, -1]
            own[figure.bones[f"{side}.hand"]] = theirs @ figure.hand_axes(side).T
        if figure.has(f"{side}.foot"):  # Both soles are flat at rest, however the legs stand.
            own[figure.bones[f"{side}.foot"]] = np.eye(3)
    found = np.tile(np.eye(3), (len(figure.rig), 1, 1))
    for bone, parent in enumerate(figure.rig.parents):
        if bone in own:
            found[bone] = own[bone] if angles_between(own[bone], np.eye(3)) > _LOPSIDED else np.eye(3)
        elif parent >= 0:
            found[bone] = found[parent]
    return found


def mirrored(clip: Clip) -> Clip:
    """The mirror stands through the origin, between the body's left and right at rest. Twice gives the clip again."""
    posed = ClipPose(clip)
    figure, pose = posed.figure, posed.pose
    old, fixes, hips = dict(pose.turns), corrections(figure), figure.bones["hips"]
    for bone, twin in enumerate(twins(figure)):
        if twin >= 0:
            pose.turns[bone] = FLIP @ old[twin] @ FLIP @ fixes[bone]
        elif (parent := figure.rig.parents[bone]) >= 0:
            pose.turns[bone] = pose.turns[parent] @ inverse(old[parent]) @ old[bone]
    pose.heads[hips] = pose.heads[hips] @ FLIP
    return replace(posed.clip(), contacts=clip.contacts[:, [2, 3, 0, 1]], face=face.mirrored(clip.face))
