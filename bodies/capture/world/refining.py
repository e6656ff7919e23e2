"""Bends the network's poses towards the landmarks, as far as those can be trusted and without their shaking."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ....motion.clip import Clip
from ....motion.rotations import Array, from_rotation_vectors, inverse, rotate
from ....motion.skeleton import Skeleton, built_in, table
from ....motion.warp import blurred
from ..joint_angles import joint_angle_model
from ..shape_fit import mark_offsets
from .build import Build
from .features import JOINTS, MARKS
from .observations import Filming, Observations
from .reading import Reading

SOMA = built_in("soma30")
THIGHS = [22, 26]
_OF_77 = table("soma30")["to_soma77"]
_TURNED = [JOINTS.index(max(set(SOMA.lineage(joint)) & set(JOINTS))) for joint in range(len(SOMA))]
# How far the network's rotations usually are from the truth, in radians about each joint's own axes.
_FREEDOM = {
    "Hips": (0.04, 0.05, 0.04),
    **dict.fromkeys(("Spine1", "Spine2", "Chest"), (0.025, 0.03, 0.025)),
    **dict.fromkeys(("Neck1", "Neck2", "Head"), (0.06, 0.08, 0.06)),
    "Shoulder": (0, 0.06, 0.06),
    "Arm": (0.15, 0.12, 0.12),
    "ForeArm": (0, 0.2, 0),
    "Hand": (0, 0.08, 0.12),
    "Leg": (0.07, 0.08, 0.06),
    "Shin": (0.08, 0, 0),
    "Foot": (0.08, 0.08, 0),
}
_ANGLES = np.array([_FREEDOM.get(name.removeprefix("Left").removeprefix("Right"), (0, 0, 0)) for name in SOMA.names])
_JOINT, _AXIS = np.nonzero(_ANGLES)
_MOVES = np.array([np.isin(_JOINT, SOMA.lineage(joint)) for joint in range(len(SOMA))])  # [joints, angles]
_HINGES = {12: (1, -1), 18: (1, 1), 23: (0, 1), 27: (0, 1)}  # The axis of each elbow and knee, and the way it bends.
_ACROSS, _ALONG = 0.04, 0.02  # The same for the whole body: in metres across the line of sight, and as a share of it.
_CALM = 0.035  # Seconds over which a correction is smoothed.
_CAUTION = 1.3  # A landmark's error is taken to be this many times what the network expects.
_CLOSE_UP = 0.005  # Metres: the error of a landmark on a face or a hand that fills the picture.
_ROWS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Poses:
    """On SOMA's 30 joints with the person's own proportions."""

    skeleton: Skeleton
    rotations: Array  # [rows, 30, 3, 3], local.
    sight: Array  # [rows, 3], from the camera to the middle of the hips.

    @classmethod
    def of(cls, reading: Reading, person: Skeleton) -> "Poses":
        """`person` has SOMA's 77 joints, or its 30."""
        return cls(_plain(person), SOMA.local_rotations(reading.turns[:, _TURNED]), Build(person).size * reading.sight)

    def clip(self, rate: float) -> Clip:
        """Its positions are from the camera."""
        root = self.sight - self.rotations[:, 0] @ self.skeleton.offsets[THIGHS].mean(0)
        return Clip(self.skeleton, self.rotations, root, np.zeros((len(root), 4), bool), rate)

    def __getitem__(self, rows: slice | Array) -> "Poses":
        return replace(self, rotations=self.rotations[rows], sight=self.sight[rows])

    def placed(self) -> tuple[Array, Array, Array]:
        """The world rotations, and the joints and the landmarks from the camera."""
        world, carriers = self.skeleton.world_rotations(self.rotations), joint_angle_model().carriers
        joints = self.skeleton.positions(world, self.sight)
        joints += (self.sight - joints[:, THIGHS].mean(1))[:, None]
        offsets = mark_offsets(self.skeleton)
        return world, joints, joints[:, carriers] + rotate(world[:, carriers], offsets)

    def changed(self, changes: Array) -> "Poses":
        """By [rows, unknowns]: the angles of `_JOINT` about `_AXIS`, then a shift."""
        vectors = np.zeros(self.rotations.shape[:-1])
        vectors[:, _JOINT, _AXIS] = changes[:, :-3]
        for joint, (axis, way) in _HINGES.items():  # They straighten, and go no further.
            turn, (a, b) = self.rotations[:, joint], ((axis + 1) % 3, (axis + 2) % 3)
            bend = way * np.arctan2(turn[:, b, a] - turn[:, a, b], turn[:, a, a] + turn[:, b, b])
            vectors[:, joint, axis] = way * np.maximum(way * vectors[:, joint, axis], -bend.clip(min=0))
        rotations = self.rotations @ from_rotation_vectors(vectors)
        return replace(self, rotations=rotations, sight=self.sight + changes[:, -3:])


@lru_cache(16)
def _plain(person: Skeleton) -> Skeleton:
    rest = person.rest_positions if len(person) == len(SOMA) else person.rest_positions[_OF_77]
    return replace(SOMA, offsets=rest - rest[np.maximum(SOMA.parents, 0)])


def refined(poses: Poses, reading: Reading, seen: Observations, filming: Filming, rounds: int = 2) -> Poses:
    """All are in the frame of the filming's `turns`."""
    slopes = _slopes(seen.pixels, filming)
    is_inside = (np.abs(slopes) < np.divide(filming.size, 2 * filming.focal)).all(-1)
    counts = (is_inside & (seen.visibility > 0) & seen.seen[:, None])[:, MARKS]
    errors = np.where(counts, np.where(seen.is_close_up[:, None], _CLOSE_UP, _CAUTION * reading.misses), np.inf)
    shown = blurred(seen.seen[:, None].astype(float), _CALM * filming.rate)
    changes = np.zeros((len(seen), len(_JOINT) + 3))
    for _ in range(rounds):
        wanted = _changes(poses.changed(changes), changes, slopes[:, MARKS], errors, filming.turns)
        changes = blurred(wanted, _CALM * filming.rate) / (shown + 0.05 * (1 - shown))
    return poses.changed(changes)


def _slopes(pixels: Array, filming: Filming) -> Array:
    """Right and up, for each metre ahead."""
    return (pixels - np.divide(filming.size, 2)) * (1, -1) / filming.focal


def _projected(points: Array) -> Array:
    return points[..., :2] / np.maximum(-points[..., 2:], 0.1)


def _changes(poses: Poses, so_far: Array, goals: Array, errors: Array, turns: Array) -> Array:
    """One step of Gauss and Newton, for each row by itself."""
    carriers, changes = joint_angle_model().carriers[MARKS], np.zeros_like(so_far)
    moves = _MOVES[carriers, None]
    posed = poses.placed()
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(goals), _ROWS_AT_ONCE)):
        (world, joints, points), camera = (each[rows] for each in posed), turns[rows]
        points, pivots = points[:, MARKS] @ camera, joints[:, _JOINT] @ camera
        axes = inverse(world)[:, _JOINT, _AXIS] @ camera
        now, depths = _projected(points), np.maximum(-points[..., 2:], 0.1)
        # A mark's move across the picture is its move along these two directions.
        across = np.concatenate([np.broadcast_to(np.eye(2), (*now.shape, 2)), now[..., None]], -1)
        lines = np.concatenate([np.cross(points[:, :, None], across), across], -1).reshape(len(now), -1, 6)
        turning = lines @ inverse(np.concatenate([axes, np.cross(pivots, axes)], -1))
        turning = (turning.reshape(*now.shape, -1) * moves).reshape(turning.shape)
        shifting = lines[..., 3:] @ inverse(camera)

        sight, misses = poses.sight[rows], (goals[rows] - now) * depths
        loose = _ACROSS**2 * np.eye(3) + _ALONG**2 * sight[:, :, None] * sight[:, None]
        gains = np.concatenate([turning * _ANGLES[_JOINT, _AXIS] ** 2, shifting @ loose], -1)
        slopes = np.concatenate([turning, shifting], -1)
        variances = errors[rows] ** 2 + (misses**2).sum(-1) / 4  # One that is far off counts less.
        noise = np.repeat(variances.clip(max=1e6), 2, 1)[..., None] * np.eye(slopes.shape[1])
        load = misses.reshape(len(now), -1, 1) + slopes @ so_far[rows, :, None]
        changes[rows] = (inverse(gains) @ np.linalg.solve(gains @ inverse(slopes) + noise, load))[..., 0]
    return changes
