"""Shapes the fingers of any body."""

from dataclasses import replace
from functools import cache

import numpy as np

from ..errors import KinemimeError, Problem, concerning
from ..motion.clip import Clip, with_fingers
from ..motion.rotations import Array, from_rotation_vectors
from ..motion.skeleton import built_in
from ..motion.splicing import part
from ..retarget import source
from ..retarget.figure import HumanoidRig
from ..retarget.pose import Pose
from ..retarget.solve import hand_turns
from ..retarget.source import SourceMotion
from . import blending, parts
from .blending import Span
from .editable import Editable, EditableClip, rows
from .settings import Edits, check_span

_EASE = 0.2  # s, before and after the range.

# On SOMA's left hand, which points along +X with its palm down and its thumb to +Z. For each finger, in degrees: its
# spread towards the little finger, and the curl of its three joints. For the thumb: three rotation vectors.
_FINGERS = {
    "fist": {
        "Index": (2, 82, 102, 62),
        "Middle": (0, 86, 102, 62),
        "Ring": (-4, 88, 102, 62),
        "Pinky": (-9, 90, 98, 62),
    },
    "grip": {"Index": (0, 42, 62, 35), "Middle": (0, 48, 66, 38), "Ring": (0, 52, 66, 38), "Pinky": (-3, 54, 60, 38)},
    "flat": {"Index": (2, 0, 0, 0), "Middle": (0, 0, 0, 0), "Ring": (-2, 0, 0, 0), "Pinky": (-5, 0, 0, 0)},
}
_THUMBS = {
    "fist": ((3, 0, -8), (0, 22, -23), (0, 49, 13)),
    "grip": ((30, -4, -24), (0, 6, -26), (0, 26, -14)),
    "flat": ((-7, -5, 12), (0, -9, -16), (0, 4, 3)),
}


def label(edits: Edits) -> str | None:
    names = (each if isinstance(each, str) else "posed hand" for each in edits.hands.values())
    return ", ".join(dict.fromkeys(name.replace(parts.UNKEYED, "free fingers") for name in names)) or None


def check(edits: Edits, frames: Span) -> None:
    check_span("hands_range", edits.hands_range, frames, None if edits.hands else Problem("{--hands}"))
    for side, shape in edits.hands.items():
        if isinstance(shape, Clip):
            source.check(shape)
        elif shape not in (*parts.SHAPES, parts.UNKEYED):
            with concerning(f"{side}_hand", "hands"):
                raise KinemimeError(f'"{shape}" is no hand shape. Choose from {", ".join(parts.SHAPES)}, or none.')
        elif shape == parts.UNKEYED and edits.hands_range:
            raise KinemimeError("Fingers are left unkeyed for the whole take. Leave the range out.")


def apply(take: Editable, edits: Edits) -> None:
    take.commit()
    if isinstance(take, EditableClip):
        take.clip = with_fingers(take.clip)
    shapes = {side: shape for side, shape in edits.hands.items() if shape != parts.UNKEYED}
    for side in edits.hands.keys() - shapes.keys():
        take.free_fingers(side)
    for side, shape in shapes.items():
        pose, figure = take.pose, take.figure
        if isinstance(shape, Clip) and (exact := take.recorded(shape)):  # The rig's own palms can cup too.
            arm, hand = parts.bones_of([f"{side}_arm"], figure.bones, pose.parents), figure.bones[f"{side}.hand"]
            below = {bone for bone in arm if figure.rig.holds[hand, pose.parents[bone]]}
            wanted = blending.locals_of(exact, pose, {*below, *fingers(figure, side)})
        else:
            wanted = _shaped_like(_named(shape) if isinstance(shape, str) else shape, pose, figure, side)
        blending.towards(pose, wanted, blending.weights(pose.frames, rows(take, edits.hands_range), _EASE * take.fps))
    take.commit(always=[bone for side in shapes for bone in fingers(take.figure, side)])


@cache
def _named(name: str) -> Clip:
    """One frame of SOMA with both hands in one of `parts.SHAPES`."""
    body = built_in("soma30")
    standing = Clip(body, np.tile(np.eye(3), (1, len(body), 1, 1)), np.array([[0, 1.0, 0]]), np.ones((1, 4), bool))
    relaxed = with_fingers(standing)
    if name == "relaxed":
        return relaxed
    turns = {f"Thumb{place}": np.radians(vector) for place, vector in enumerate(_THUMBS[name], 1)}
    found = {joint: from_rotation_vectors(vector) for joint, vector in turns.items()}
    for finger, (spread, *curls) in _FINGERS[name].items():
        bends = from_rotation_vectors(np.radians([[0, 0, -curl] for curl in curls]))
        bends[0] = bends[0] @ from_rotation_vectors(np.radians([0, spread, 0]))
        found |= {f"{finger}1": np.eye(3)} | {f"{finger}{place}": bend for place, bend in enumerate(bends, 2)}
    rotations, flip = relaxed.rotations.copy(), np.diag([-1.0, 1, 1])
    for joint, turn in found.items():
        rotations[0, relaxed.skeleton.names.index(f"LeftHand{joint}")] = turn
        rotations[0, relaxed.skeleton.names.index(f"RightHand{joint}")] = flip @ turn @ flip
    return replace(relaxed, rotations=rotations)


def fingers(figure: HumanoidRig, side: str) -> list[int]:
    """The bones of a hand's fingers. A hand that has none is refused."""
    found = [bone for role, bone in figure.bones.items() if role.startswith(side) and role.count(".") == 2]
    if not found or not figure.has(f"{side}.hand"):
        raise KinemimeError(
            f'"{figure.rig.name}" has no fingers on its {side} hand, so that hand cannot take a shape. Use a rig with '
            "fingers, or choose them in its bone map."
        )
    return found


def _shaped_like(model: Clip, pose: Pose, figure: HumanoidRig, side: str) -> dict[int, Array]:
    """The turns from their parents that give the fingers the shape of those in the first frame of `model`."""
    bones, shown = fingers(figure, side), SourceMotion(with_fingers(part(model, slice(1))))
    fingers(shown.figure, side)
    other = Pose(pose.rest, pose.parents, 1)
    other.turns = {figure.bones[role]: turn for role, turn in hand_turns(shown, figure, side).items()}
    # What lies between the wrist and the knuckles keeps its motion, since it may be the rig's own.
    return {bone: other.local(bone) for bone in bones}
