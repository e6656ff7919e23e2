"""A face's motion: ARKit's 52 shapes, each with a weight from 0 to 1 in every frame. Left is the character's own."""

from collections.abc import Mapping, Sequence

import numpy as np

from .rotations import Array
from .warp import smoothstep

Face = Mapping[str, Array]  # [frames] for some of `ARKIT`. A shape that is left out is at 0.

_PAIRED = [
    "browDown",
    "browOuterUp",
    "cheekSquint",
    "eyeBlink",
    "eyeLookDown",
    "eyeLookIn",
    "eyeLookOut",
    "eyeLookUp",
    "eyeSquint",
    "eyeWide",
    "jaw",
    "mouth",
    "mouthDimple",
    "mouthFrown",
    "mouthLowerDown",
    "mouthPress",
    "mouthSmile",
    "mouthStretch",
    "mouthUpperUp",
    "noseSneer",
]
_SINGLE = [
    "browInnerUp",
    "cheekPuff",
    "jawForward",
    "jawOpen",
    "mouthClose",
    "mouthFunnel",
    "mouthPucker",
    "mouthRollLower",
    "mouthRollUpper",
    "mouthShrugLower",
    "mouthShrugUpper",
    "tongueOut",
]
ARKIT = tuple(sorted([*_SINGLE, *(name + side for name in _PAIRED for side in ("Left", "Right"))]))
EASE = 0.25  # s, in which one expression gives way to another.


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
