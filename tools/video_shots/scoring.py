"""Compares captured bodies with the truth, after one turn about the vertical and one scale, fitted to the poses."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...bodies.person import Body, Camera
from ...motion.rotations import Array, about, angles_between, unit
from ...motion.splicing import UP
from .filming import joints_of

_LEAST_WAY = 1.0  # Metres. The error of a shorter way is taken as a share of this.
_LEAN, _KNEES = (slice(6, 8), slice(0, 2), None), (slice(0, 2), slice(4, 6), slice(2, 4))  # Pairs of joints.


def _hips(joints: Array) -> Array:
    return joints[:, :2].mean(1)


def _poses(joints: Array) -> Array:
    return joints - _hips(joints)[:, None]


def _fit(true: Array, found: Array) -> tuple[Array, float]:
    """The turn and the scale that bring the found poses nearest to the true ones."""
    true, found = _poses(true), _poses(found)
    turn = about(UP, np.angle(((true[..., 2] + 1j * true[..., 0]) * (found[..., 2] - 1j * found[..., 0])).sum()))
    return turn, float((true * (found @ turn.T)).sum() / (found**2).sum())


def _centimetres(vectors: Array) -> Array:
    return 100 * np.linalg.norm(vectors, axis=-1)


def _bend(joints: Array, ends: tuple[slice, slice, slice | None]) -> float:
    """The mean angle in degrees between two bones, or between one and the vertical."""
    top, middle, low = ends
    upper = joints[:, top] - joints[:, middle]
    lower = joints[:, middle] - joints[:, low] if low else UP
    upper = upper if low else upper.mean(1)
    return float(np.degrees(np.arccos((unit(upper) * unit(lower)).sum(-1).clip(-1, 1))).mean())


def difference(first: Array, second: Array) -> tuple[float, float]:
    """A joint's mean distance in cm between two results: relative to the hips, and in the world."""
    turn, scale = _fit(first, second)
    apart = scale * second @ turn.T - first
    return float(_centimetres(_poses(apart)).mean()), float(_centimetres(apart - apart.mean((0, 1))).mean())


def motion_scores(true: Array, found: Array, planted: Array, fps: float) -> dict[str, float]:
    """Of joints [frames, JOINTS, 3]. `planted` [frames, 2] says which ankles truly stand still."""
    turn, scale = _fit(true, found)
    found = scale * found @ turn.T
    errors, miss = _centimetres(_poses(found - true)), _hips(found - true) - _hips(found - true)[0]
    way = max(np.linalg.norm(np.diff(_hips(true)[:, ::2], axis=0), axis=-1).sum(), _LEAST_WAY)
    slides = _centimetres(np.diff(found[:, 2:4, ::2], axis=0))[planted[1:] & planted[:-1]]
    true_shake, shake = (_centimetres(np.diff(joints, 2, axis=0)).mean() for joints in (true, found))
    return {
        "joints_cm": errors.mean(),
        "worst_frame_cm": errors.mean(1).max(),
        "lean_deg": _bend(found, _LEAN) - _bend(true, _LEAN),
        "knees_deg": _bend(found, _KNEES) - _bend(true, _KNEES),
        "travel_%": _centimetres(miss[-1, ::2]) / way,
        "worst_height_cm": 100 * np.abs(miss[:, 1]).max(),
        "slide_cm_s": fps * slides.mean(),
        "jitter": shake / true_shake,
    }


def camera_scores(camera: Camera, axes: Array, focal: float) -> dict[str, float]:
    """The worst error in the camera's turn since the first frame, that of its tilt then, and that of its lens."""
    found = np.array([camera.at(frame).axes for frame in range(len(axes))])
    return {
        "camera_turn_deg": np.degrees(angles_between(found[0].T @ found, axes[0].T @ axes).max()),
        "camera_tilt_deg": np.degrees(np.arccos(min(found[0, 1] @ axes[0, 1], 1))),
        "lens_%": 100 * (camera.focal / focal - 1),
    }


def scores(truth: Mapping[str, Array], bodies: Sequence[Body]) -> Iterator[dict[str, float]]:
    """Each body is scored against the person whom it covers best in the picture, over the frames that show them."""
    everybody, planted = (truth.get(f"all_{key}", truth[key][None]) for key in ("joints", "planted"))
    for body in bodies:
        first, joints = body.clip.origin.settings.get("first_frame", 0), joints_of(body.clip)
        frames = first + np.arange(len(joints))
        if "boxes" not in truth:  # The truth of a single person may be no more than the joints.
            yield motion_scores(everybody[0, frames], joints, planted[0, frames], body.clip.fps)
            continue
        middles = truth["boxes"][:, frames].reshape(len(everybody), -1, 2, 2).mean(2)
        pixels = np.array([body.camera.at(frame).project(hips) for frame, hips in enumerate(_hips(joints))])
        person = int(np.median(np.linalg.norm(middles - pixels, axis=-1), axis=1).argmin())
        shown = ((middles[person] > 0) & (middles[person] < truth["size"])).all(1)
        true = person, frames[shown]
        yield (
            {"person": person + 1, "frames": shown.sum()}
            | motion_scores(everybody[true], joints[shown], planted[true], body.clip.fps)
            | camera_scores(body.camera, truth["camera_axes"][frames], float(truth["focal"]))
        )
