"""From the faces seen in a photo or a video to the head's direction and ARKit's weights."""

from dataclasses import replace

import numpy as np

from ...motion import face
from ...motion.clip import Clip
from ...motion.face import ARKIT, Face
from ...motion.rotations import Array, from_rotation_vectors, inverse, rotate, swing, to_rotation_vectors
from ...motion.warp import smoothstep
from ..person import Body
from .face_model import GAZE, face_model

_SHARP = 100  # Pixels from the forehead to the chin. A smaller face's landmarks are trusted less.
_FAINT = 0.02  # A lower weight is 0.
_LEARNING = 0.8  # Seconds of a face that are enough to learn how it rests.
# A weight that is held throughout is the person's own face up to this, and is meant from twice this. Brows differ most.
_HELD = np.where(np.char.startswith(ARKIT, "brow"), 0.4, 0.2)
_BRIDGED = 0.3  # Seconds. A face that is lost for no longer is filled in.
_CALM, _QUICK = 0.07, 0.15  # Seconds of smoothing, and the change of weight that is too large to be smoothed.
_MOST_TURN, _MOST_LEAN = np.radians(90), np.radians(12)  # Of the head on the chest, and of the neck to place the nose.
_NOSE = np.array([0, 0.022, 0.118])  # From the head's joint.


def expressions(moves: Array, sizes: Array, found: Array, frames: int, fps: float) -> Face:
    """From the landmarks' moves and the face's sizes in the frames `found`."""
    model, noise = face_model(), noise_of(sizes)
    weights = model.weights(moves, noise)
    if len(found) >= max(_LEARNING * fps, 3):
        resting, rest = resting_face(moves, weights, noise)
        weights = model.weights(moves - resting, noise, rest)
    weights = filled(_calmed(weights, found / fps), found, frames, fps)
    weights[weights < _FAINT] = 0
    return {name: curve for name, curve in zip(ARKIT, weights.T, strict=True) if curve.any()}


def noise_of(sizes: Array) -> Array:
    return np.maximum(_SHARP / sizes, 1)


def resting_face(moves: Array, weights: Array, noise: Array) -> tuple[Array, Array]:
    """The moves [1, 478, 2] of a person's calmest faces, and the weights [52] that are meant in them."""
    effort = weights[:, ~GAZE].sum(1)
    resting = np.median(moves[effort <= np.quantile(effort, 0.4)], axis=0, keepdims=True)
    rest = face_model().weights(resting, np.median(noise, keepdims=True))[0]
    return resting, rest * np.where(GAZE, 1, smoothstep(rest / _HELD - 1))


def _calmed(weights: Array, times: Array) -> Array:
    """Average each weight with those that are near in time and in value. That removes shaking, and leaves a blink."""
    sums, totals, frames = np.zeros_like(weights), np.zeros_like(weights), np.arange(len(times))
    for step in range(-6, 7):
        other = (frames + step).clip(0, frames[-1])
        apart = ((times[other] - times)[:, None] / _CALM) ** 2 + ((weights[other] - weights) / _QUICK) ** 2
        shares = np.exp(-apart / 2) * (other == frames + step)[:, None]
        sums, totals = sums + shares * weights[other], totals + shares
    return sums / totals


def filled(values: Array, found: Array, frames: int, fps: float, step: int = 1) -> Array:
    """Spread values [found, n] over all frames. Short gaps are bridged, and in long ones the values ease to zero."""
    every = np.arange(frames)
    after = np.searchsorted(found, every).clip(max=len(found) - 1)
    before = (np.searchsorted(found, every, "right") - 1).clip(0)
    gap, since, until = found[after] - found[before], np.abs(every - found[before]), np.abs(found[after] - every)
    is_bridged = (gap > 0) & (gap <= step + _BRIDGED * fps)
    across = since / np.maximum(gap, 1)
    leaving, coming = (smoothstep(1 - far / (face.EASE * fps)) for far in (since, until))
    leaving, coming = np.where(is_bridged, (1 - across, across), (leaving, coming * (gap > 0)))
    return values[before] * leaving[:, None] + values[after] * coming[:, None]


def over_all_frames(curves: Face, found: Array, frames: int, fps: float, step: int) -> Face:
    """From the weights in those frames of a video in which the person was found."""
    return {name: filled(curve[:, None], found, frames, fps, step)[:, 0] for name, curve in curves.items()}


def nose(body: Body, clip: Clip) -> Array:
    """[frames, 3]"""
    head, offset = nose_on_head(body)
    return clip.positions[:, head] + rotate(clip.world_rotations[:, head], offset)


def nose_on_head(body: Body) -> tuple[int, Array]:
    """The head's joint, and the way from it to the nose at rest."""
    return _neck(body)[-1], _NOSE * body.height / 1.75


def with_head(body: Body, turns: Array, found: Array) -> Clip:
    """Give the head these world rotations in the frames `found`. The neck takes its share of each change."""
    clip, neck = body.clip, _neck(body)
    skeleton, head = clip.skeleton, neck[-1]
    chest, old = clip.world_rotations[:, skeleton.parents[neck[0]]], clip.world_rotations[:, neck]
    turns = chest[found] @ _limited(inverse(chest[found]) @ turns, _MOST_TURN)
    changes = filled(to_rotation_vectors(turns @ inverse(old[found, -1])), found, clip.frames, clip.fps)

    def posed(world: Array) -> Clip:
        rotations = clip.rotations.copy()
        rotations[:, neck] = inverse(np.concatenate([chest[:, None], world[:, :-1]], 1)) @ world
        return replace(clip, rotations=rotations)

    shares = np.append(np.linspace(0, 0.5, len(neck))[1:], 1)
    world = from_rotation_vectors(changes[:, None] * shares[:, None]) @ old
    # The body was fitted with its nose in the right place, so the neck leans to keep it there.
    turned = posed(world)
    shift = (nose(body, clip) - nose(body, turned)) @ body.camera.axes * (1, 1, 0) @ body.camera.axes.T
    upwards = turned.positions[:, head] - turned.positions[:, neck[0]]
    world[:, :-1] = _limited(swing(upwards, upwards + shift), _MOST_LEAN)[:, None] @ world[:, :-1]
    return posed(world)


def has_neck(body: Body) -> bool:
    """MHR's joints take their names from the model's file."""
    return len(_neck(body)) > 1


def _neck(body: Body) -> list[int]:
    """From its base to the head."""
    names, known = ("Neck1", "Neck2", "Head") if body.is_draft else ("c_neck", "c_head"), body.clip.skeleton.names
    return [known.index(name) for name in names if name in known]


def _limited(turns: Array, most: float) -> Array:
    vectors = to_rotation_vectors(turns)
    return from_rotation_vectors(vectors * most / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(most))
