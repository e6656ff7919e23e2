"""Moves a joint of a video's body to where the user sees it in one frame, and carries that into the frames around.

The pose is solved in that frame, with the other joints held as firmly as they were seen. The change then fades, quickly
where the joint was seen well and slowly where it was hidden, so that one drag mends a whole gap.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...motion.rotations import Array, from_rotation_vectors, rotate, to_rotation_vectors, unit
from ...motion.warp import Warp, runs
from ..person import POINTS, Body, Camera, Pixel
from . import expression
from .landmarks import ramp
from .least_squares import least_squares
from .world.observations import Observations

Pins = Mapping[int, Mapping[str, Pixel]]  # Where the user has put some of POINTS, by the clip's frame.
TRUST = "point_trust"  # The key, in a body's estimate, of [frames, POINTS] from 0 to 1.
_NAMES = list(POINTS)
_LIMBS = ("elbow", "wrist"), ("knee", "ankle", "toe")
_LEFT, _AHEAD = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
# How far things may move from where they were. Metres: a pin, a seen and an unseen joint, and the whole body.
_PINNED, _SEEN, _UNSEEN, _BODY = 0.002, 0.015, 0.5, 0.03
_TRUNK, _NECK, _LIMB, _LIMIT = 0.06, 0.25, 0.6, 0.01  # Radians, the last beyond a straight elbow or knee.
_BRIEF, _LONG, _EASE = 0.16, 0.7, 0.12  # Seconds in which a change fades, where seen and where not, and gathers speed.
_FAINT = 0.02  # Of a change. Less is none, so that frames further off stay as they are.


def evidence(seen: Observations, camera: Camera, step: int) -> dict[str, Array]:
    """For a body's estimate. The frames between two that were looked at count as the nearer one."""
    marks = [mark for _, mark in POINTS.values()]
    pixels, nearest = seen.pixels[:, marks], (np.arange(len(seen)) + step // 2) // step * step
    inside = ((pixels >= 0) & (pixels <= camera.size)).all(-1) & seen.seen[:, None]
    return {TRUST: (inside * ramp(seen.visibility[:, marks], 0.15, 0.6))[nearest].astype(np.float32)}


def points(body: Body, frame: int) -> dict[str, Pixel]:
    """Where each of POINTS is in a frame of the video."""
    clip = body.clip[frame : frame + 1]
    pixels = body.camera.at(frame).project(_Puppet(body).places(clip.rotations, clip.root_positions)[0])
    return {name: (x, y) for name, (x, y) in zip(_NAMES, pixels.tolist(), strict=True)}


def corrected(body: Body, pins: Pins, frame: int, name: str) -> Body:
    """`pins` has the joint that was dragged last, and those that the body meets already and must go on meeting."""
    puppet, clip, trust = _Puppet(body), body.clip, body.estimate[TRUST]
    turns, shift = puppet.solved(frame, pins[frame], name, trust[frame])
    before = puppet.places(clip.rotations, clip.root_positions)
    after = puppet.places(clip.rotations @ from_rotation_vectors(turns), clip.root_positions + shift)
    moves = np.linalg.norm(after - before, axis=-1)
    held = [row for row, met in pins.items() if row != frame and moves[row, _numbers(met)].max() > _SEEN]
    point = _NAMES.index(name)
    from_root = (before - clip.root_positions[:, None])[:, point]
    shares = _shares(from_root, (after - before)[frame, point], trust[:, point], frame, held, clip.fps)

    rows, rotations, contacts = np.flatnonzero(shares), clip.rotations.copy(), clip.contacts.astype(bool)
    rotations[rows] = rotations[rows] @ from_rotation_vectors(shares[rows, None, None] * turns)
    feet = moves[:, _numbers(f"{side}_{part}" for side in ("left", "right") for part in ("ankle", "toe"))]
    contacts &= shares[:, None] * feet < _SEEN  # Or locking the feet would take the change back.
    root = clip.root_positions + shares[:, None] * shift
    return replace(body, clip=replace(clip, rotations=rotations, root_positions=root, contacts=contacts))


def _numbers(names: Iterable[str]) -> list[int]:
    return [_NAMES.index(name) for name in names]


def _shares(places: Array, move: Array, trust: Array, frame: int, held: list[int], fps: float) -> Array:
    """How much of the change each frame gets. One in which the joint has come that way already needs less."""
    arrived = ramp((places - places[frame]) @ move / max(move @ move, _SEEN**2), 0.3, 1)
    firmness = trust * (1 + 3 * arrived) / (_BRIEF * fps) ** 2 + 1 / (_LONG * fps) ** 2
    warp = Warp(len(places), 1, fps, _LONG, _EASE).pull(np.arange(len(places)), 0.0, firmness)
    shares = warp.pin(np.array(held, int)).pin(np.array([frame]), 1.0).solve()[:, 0]
    shares = ramp(shares, _FAINT, 1)
    around = next(run for run in runs(shares > 0) if run.start <= frame < run.stop)
    return np.pad(shares[around], (around.start, len(shares) - around.stop))


class _Puppet:
    """The joints of a body that place POINTS, on any of the skeletons that a video gives."""

    def __init__(self, body: Body) -> None:
        self._body, skeleton = body, body.clip.skeleton
        sides, (head, nose) = dict(zip(("left", "right"), body.sides, strict=True)), expression.nose_on_head(body)
        parts = [name.partition("_") for name in _NAMES]
        self._carriers = [getattr(sides[side], part) if part else head for side, _, part in parts]
        self._offsets = np.array([(0, 0, 0) if part else nose for *_, part in parts])
        self._hinges = {side.knee: _LEFT for side in body.sides}
        for side in body.sides:
            forearm = skeleton.rest_positions[side.wrist] - skeleton.rest_positions[side.elbow]
            self._hinges[side.elbow] = unit(np.cross(forearm, _AHEAD))
        chest = set(skeleton.lineage(head)) & set(skeleton.lineage(body.sides[0].shoulder))
        freedom = dict.fromkeys(skeleton.lineage(head), _NECK) | dict.fromkeys(chest, _TRUNK)
        for side in body.sides:
            freedom |= {skeleton.parents[side.shoulder]: _NECK} | dict.fromkeys((side.shoulder, side.hip), _LIMB)
            freedom[side.ankle] = _NECK
        axes = [(joint, free * axis) for joint, free in freedom.items() for axis in np.eye(3)]
        axes += [(joint, _LIMB * axis) for joint, axis in self._hinges.items()]
        self._turning = np.zeros((len(axes), len(skeleton), 3))  # For one usual step of each unknown.
        for unknown, (joint, axis) in enumerate(axes):
            self._turning[unknown, joint] = axis

    def places(self, rotations: Array, roots: Array) -> Array:
        """[poses, POINTS, 3]"""
        skeleton = self._body.clip.skeleton
        world = skeleton.world_rotations(rotations)
        joints = skeleton.positions(world, roots)[:, self._carriers]
        return joints + rotate(world[:, self._carriers], self._offsets)

    def solved(self, frame: int, pins: Mapping[str, Pixel], dragged: str, trust: Array) -> tuple[Array, Array]:
        """The rotation vector to add to each joint, and the root's shift."""
        clip, camera, pinned = self._body.clip, self._body.camera.at(frame), _numbers(pins)
        rotations, root = clip.rotations[frame], clip.root_positions[frame]
        was, hinges = self.places(rotations[None], root[None])[0], list(self._hinges)
        zoom, slack = camera.focal / np.linalg.norm(root - camera.position), self._slack(dragged, trust)
        bends = (to_rotation_vectors(rotations[hinges]) * [*self._hinges.values()]).sum(-1).clip(min=0)
        slack[pinned] = _UNSEEN

        def misses(values: Array) -> Array:
            turns = np.tensordot(values[:, 3:], self._turning, 1)
            places = self.places(rotations @ from_rotation_vectors(turns), root + _BODY * values[:, :3])
            off = (camera.project(places[:, pinned]) - [*pins.values()]) / (zoom * _PINNED)
            beyond = (bends + _LIMB * values[:, -len(hinges) :]).clip(max=0) / _LIMIT
            return np.hstack([each.reshape(len(values), -1) for each in (values, off, (places - was) / slack, beyond)])

        values = least_squares(misses, np.zeros(3 + len(self._turning)))
        return np.tensordot(values[3:], self._turning, 1), _BODY * values[:3]

    def _slack(self, dragged: str, trust: Array) -> Array:
        """[POINTS, 1]. The joints of the dragged one's limb go with it, as the user expects."""
        side, _, part = dragged.partition("_")
        limb = next((each for each in _LIMBS if part in each), ())
        follows = np.isin(_NAMES, [f"{side}_{each}" for each in limb])
        return 1 / (np.where(follows, 0, trust) / _SEEN + 1 / _UNSEEN)[:, None]
