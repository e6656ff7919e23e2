"""A face's motion: ARKit's 52 shapes, each with a weight from 0 to 1 in every frame. Left is the character's own."""

from collections.abc import Mapping, Sequence

import numpy as np

from .rotations import Array, about, angles_of
from .warp import smoothstep

Face = Mapping[str, Array]  # [frames] for some of `ARKIT`. A shape that is left out is at 0.

_PAIRED = (
    "browDown", "browOuterUp", "cheekSquint", "eyeBlink", "eyeLookDown", "eyeLookIn", "eyeLookOut", "eyeLookUp",
    "eyeSquint", "eyeWide", "jaw", "mouth", "mouthDimple", "mouthFrown", "mouthLowerDown", "mouthPress", "mouthSmile",
    "mouthStretch", "mouthUpperUp", "noseSneer",
)  # fmt: skip
_SINGLE = (
    "browInnerUp", "cheekPuff", "jawForward", "jawOpen", "mouthClose", "mouthFunnel", "mouthPucker", "mouthRollLower",
    "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "tongueOut",
)  # fmt: skip
ARKIT = tuple(sorted([*_SINGLE, *(name + side for name in _PAIRED for side in ("Left", "Right"))]))
EASE = 0.25  # s, in which one expression gives way to another.
FULL_LOOK = np.radians(30)  # How far an eye is turned at a weight of 1.


def at(face: Face, times: Array) -> Face:
    """The weights at fractional frames. Lines are straight, since a spline would overshoot in a blink."""
    return {name: np.interp(times, np.arange(len(curve)), curve) for name, curve in face.items()}


def joined(faces: Sequence[Face], frames: Sequence[int]) -> Face:
    names = dict.fromkeys(name for face in faces for name in face)
    pieces = list(zip(faces, frames, strict=True))
    return {name: np.concatenate([face.get(name, np.zeros(count)) for face, count in pieces]) for name in names}


def mixed(face: Face, other: Face, shares: Array) -> Face:
    """Go a share [frames] of the way to the other face."""
    return {name: face.get(name, 0) * (1 - shares) + other.get(name, 0) * shares for name in {**face, **other}}


def twin(name: str) -> str:
    """The same shape on the other side. One in the middle is its own twin."""
    return name.replace("Left", "Right") if name.endswith("Left") else name.replace("Right", "Left")


def mirrored(face: Face) -> Face:
    return {twin(name): curve for name, curve in face.items()}


def closed(face: Face, frames: int, fps: float) -> Face:
    """Ease into the first frame's expression at the end, as a loop needs."""
    shares = smoothstep(1 - np.arange(frames)[::-1] / max(min(EASE * fps, frames - 1), 1))
    return mixed(face, at(face, np.zeros(frames)), shares)


def relaxing(face: Face, frames: int, fps: float) -> Face:
    """The frames that follow a face's last one. Its expression fades, or a blink would be held."""
    left = smoothstep(1 - np.arange(1, frames + 1) / (EASE * fps))
    return {name: curve[-1] * left for name, curve in face.items()}


def gaze(face: Face, side: str) -> Array:
    """How the "left" or "right" eye turns [frames, 3, 3] in a head that faces +Z."""
    zero = np.zeros_like(next(iter(face.values())), float)
    out, inward, down, up = (face.get(f"eyeLook{way}{side.title()}", zero) for way in ("Out", "In", "Down", "Up"))
    leftward = out - inward if side == "left" else inward - out
    return about([0, 1, 0], FULL_LOOK * leftward) @ about([1, 0, 0], FULL_LOOK * (down - up))


def looking(sight: Array, side: str) -> Face:
    """The inverse of `gaze`, from unit directions [frames, 3]."""
    out = angles_of(sight[:, 0], sight[:, 2]) * (1 if side == "left" else -1)
    up = np.arcsin(sight[:, 1].clip(-1, 1))
    angles = {"Out": out, "In": -out, "Up": up, "Down": -up}
    return {f"eyeLook{way}{side.title()}": (angle / FULL_LOOK).clip(0, 1) for way, angle in angles.items()}
