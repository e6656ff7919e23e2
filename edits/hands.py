"""Shapes the fingers of any body, and pins its hands."""

from dataclasses import replace
from functools import cache

import numpy as np

from ..errors import KinemimeError
from ..motion.clip import Clip, with_fingers
from ..motion.rotations import Array, blend, from_rotation_vectors, inverse, rotate
from ..motion.skeleton import built_in
from ..motion.splicing import part
from ..retarget import fitting
from ..retarget.figure import HumanoidRig
from ..retarget.pose import Pose
from ..retarget.solve import hand_turns
from ..retarget.source import SourceMotion
from . import blending

SHAPE_EASE, PIN_EASE = 0.2, 0.4  # s, before and after the range.
_STRAIGHTEST = 0.998  # How much of the bend that is left in an elbow a pin may use up.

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


@cache
def shape(name: str) -> Clip:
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


def shaped_like(model: Clip, pose: Pose, figure: HumanoidRig, side: str) -> dict[int, Array]:
    """The turns from their parents that give the fingers the shape of those in the first frame of `model`."""
    bones, source = fingers(figure, side), SourceMotion(with_fingers(part(model, slice(1))))
    fingers(source.figure, side)
    other = Pose(pose.rest, pose.parents, 1)
    other.turns = {figure.bones[role]: turn for role, turn in hand_turns(source, figure, side).items()}
    # What lies between the wrist and the knuckles keeps its motion, since it may be the rig's own.
    return {bone: blending.local(other, bone) for bone in bones}


def wrist(pose: Pose, figure: HumanoidRig, side: str) -> tuple[Array, Array]:
    """A hand's turn [frames, 3, 3] and place [frames, 3]."""
    if not figure.has(f"{side}.hand") or not fitting.can_reach(figure, f"{side}.hand"):
        raise KinemimeError(
            f'"{figure.rig.name}" has no {side} arm with a hand, so that cannot be pinned. Choose its bones in the '
            "bone map."
        )
    return pose.turn(figure.bones[f"{side}.hand"]), fitting.tip(pose, figure, f"{side}.hand")


def carried(hand: tuple[Array, Array], carrier: tuple[Array, Array], frame: int) -> tuple[Array, Array]:
    """A hand's turns and places if it rides on the carrier, just as it lies to it at one frame."""
    change = carrier[0] @ inverse(carrier[0][frame])
    return change @ hand[0][frame], carrier[1] + rotate(change, hand[1][frame] - carrier[1][frame])


def pin(pose: Pose, figure: HumanoidRig, side: str, turns: Array | None, places: Array, shares: Array) -> Array:
    """Bring a wrist a share [frames] of the way to its places. Return by how far each is out of the arm's reach."""
    now_turns, now = wrist(pose, figure, side)
    arm = fitting.PosedLimb(pose, figure, f"{side}.hand")
    beyond = arm.shortfall(places, _STRAIGHTEST)
    arm.reach(now + shares[:, None] * (places - beyond - now), _STRAIGHTEST, shares > 0)
    if turns is not None:
        hand = figure.bones[f"{side}.hand"]
        pose.rotate(hand, blend(now_turns, turns, shares) @ inverse(pose.turn(hand)))
    return np.linalg.norm(beyond, axis=-1)
