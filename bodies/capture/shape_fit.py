"""Fits the human's proportions, build and pose together, to the draft's landmarks and to the person's outline.

Each round pairs the body's rim with the nearest edges in the picture, and then solves for pose and shape. How closely
the body can follow the outline shows how tight the clothes are. The looser they are, the less the outline counts, and
the nearer the shape stays to the average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...motion.rotations import Array, rotate
from ...motion.skeleton import Skeleton, built_in, table
from ..human.basis import ShapeBasis, shape_basis
from ..human.data import topology
from ..human.human import Human, make_human
from ..human.physique import AVERAGE_AGE, Physique, physique
from ..person import POINTS
from .draft import keypoints_on
from .fitting import Fit, projected
from .joint_angles import MARKS, SIDES, joint_angle_model
from .landmarks import Sighting
from .least_squares import least_squares
from .outline import Outline, rim

# Where the network puts its landmarks on a human of 1.7 m, from the joints that carry them. The left side's, in the
# order of joint_angles.MARKS. `python -m kinemime.tools.benchmark_shape --calibrate` measures them.
_OFFSETS = (
    (0, 0.012, 0.115),
    (0.016, 0.045, 0.092),
    (0.028, 0.046, 0.086),
    (0.04, 0.046, 0.079),
    (0.055, 0.036, 0.027),
    (0.021, -0.022, 0.099),
    (-0.014, 0.008, 0.006),
    (-0.014, 0, 0.013),
    (0.001, -0.002, 0),
    (0.081, -0.008, -0.008),
    (0.081, -0.015, 0.007),
    (0.055, -0.017, 0.009),
    (-0.012, 0.004, 0.035),
    (-0.009, -0.013, 0.005),
    (0, 0.021, 0.001),
    (-0.007, -0.036, -0.045),
    (-0.021, -0.061, 0.188),
)
_ROUNDS = (
    0.03,
    0.02,
    0.012,
    0.007,
    0.004,
    0.002,
    0.002,
)  # The least error that each expects of the outline, in metres.
_ANCHORED = 4  # The round before which the linear model is set right.
_SHARED = 1.5  # Neighbours on an outline err together, so each counts as if its error were this many times as large.
_TIGHT = 0.003  # An outline that is followed this closely is the body's own.
_LOOSEST = 0.015  # The most that is allowed for clothes.
_DOUBT = 1.6  # How unsure that allowance is, in multiples of itself.
_DIRECTIONS = 0.6  # How much the network's 3D directions count beside an outline. They make bent limbs too short.
_KNOWN_HEIGHT, _FURTHEST = 0.002, 2.5  # Metres, and standard deviations from the average adult.
_EYES = 0.93  # From the toe joints to the eyes, as a share of the height.
_TRUNK = slice(4)  # Of the joints. A shirt hangs from it.
_SOMA30 = table("soma30")["to_soma77"]
# The landmarks that must be seen for the outline of the skin on each joint to count. Otherwise it is the shoulders.
_SHOWN_BY = {"Arm": 13, "ForeArm": 15, "Hand": 15, "Leg": 25, "Shin": 27, "Foot": 27, "ToeBase": 27}


@dataclass(frozen=True, eq=False)
class _Model:
    """A build is a vector of independent causes, each with a standard deviation of 1 among adults."""

    mean: Array  # [values]
    causes: Array  # [build, values]
    vertex_slopes: Array  # [build, vertices, 3]
    joint_slopes: Array  # [build, 30, 3]
    weights: Array  # [vertices, 30]. The fingers move with their hand.
    is_finger: Array  # [vertices]
    padding: Array  # [vertices]: how far hair, clothes and shoes stand off, relative to each other.


@cache
def _basis() -> ShapeBasis:
    return shape_basis(physique())


@cache
def _model() -> _Model:
    basis, average, soma = _basis(), make_human(physique(), "soma"), built_in("soma77")
    mean, covariance = basis.prior
    causes = np.linalg.cholesky(covariance).T
    carriers = [_SOMA30.index(max(set(soma.lineage(joint)) & set(_SOMA30))) for joint in range(len(soma))]
    weights, mesh = average.figure.weights, topology()
    is_knuckle = ["Hand" in name and not name.endswith(("Hand", "1")) for name in soma.names]
    is_scalp = mesh.region("head") & (
        (average.vertices - average.joints[soma.names.index("LeftEye")]) @ (0, 1, -0.7) > 0.03
    )
    return _Model(
        mean,
        causes,
        np.tensordot(causes.astype(np.float32), basis.vertex_slopes, 1),
        np.tensordot(causes, basis.joint_slopes[:, _SOMA30], 1),
        weights @ np.eye(30, dtype=np.float32)[carriers],
        weights @ np.array(is_knuckle) > 0.1,
        mesh.region("suit", "feet") + 1.5 * is_scalp + weights[:, _TRUNK].sum(1),
    )


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Vertices of the rim, each with the line in the picture that it should lie on."""

    rest: Array  # [n, 3]
    slopes: Array  # [build, n * 3]
    skin: Array  # [n, 30]
    normals: Array  # [n, 2], divided by the usual error in pixels.
    levels: Array  # [n]: the line is where a pixel times the normal is this.


class ShapeFit(Fit):
    def __init__(self, seen: Sighting, outline: Outline | None, height: float | None, known: Physique | None = None):
        """With a `known` physique, only the pose is fitted. `weight` says how much the picture told of the shape."""
        model, self._height, self.weight = _model(), known.height if known else height, 1e-6
        self._pairs: _Pairs | None = None
        self._slack = 0.0  # How far the clothes stand off, in metres.
        self._is_free = known is None and not seen.is_close_up
        self._build = np.zeros(len(model.causes))
        self._build[0] = ((self._height or model.mean[0]) - model.mean[0]) / model.causes[0, 0]
        self._anchor(known)
        self._offsets = np.where(seen.dragged[:, None], _handles(self.human), _seen_at(self.human, seen))
        super().__init__(seen, self.human.skeleton, marks_of(self.human, seen))
        if outline and not seen.is_close_up:
            self._sureness *= _DIRECTIONS
            for number, least in enumerate(_ROUNDS):
                if number == _ANCHORED and self._is_free:
                    self._anchor()
                self._pair(outline, least)
                self._solve()
        if self._is_free:
            self._anchor()

    @property
    def marks(self) -> Array:
        world, joints, _ = self._transforms(self._values[None], self._build[None])
        return _marks(world[0], joints[0], self._offsets * self.human.physique.height)

    def _anchor(self, known: Physique | None = None) -> None:
        """The slopes are those of the average body, and are applied to the true mesh of the latest build."""
        model = _model()
        self.settings = model.mean + self._build @ model.causes
        self.settings[0] = self._height or self.settings[0]
        self.human = make_human(known or _basis().physique(self.settings), "soma")
        self._skeleton, self._anchored = self.human.skeleton, self._build

    def _transforms(self, values: Array, build: Array) -> tuple[Array, Array, Array]:
        """The world rotations, the posed joints and the joints at rest of each trial."""
        rotations, position = self._pose(values)
        rest = self.human.joints[_SOMA30] + np.tensordot(build - self._anchored, _model().joint_slopes, 1)
        skeleton = built_in("soma30")
        world, parents = skeleton.world_rotations(rotations), [0, *skeleton.parents[1:]]
        return world, position[:, None] + _lineages() @ rotate(world[:, parents], rest - rest[:, parents]), rest

    def _pair(self, outline: Outline, least: float) -> None:
        model, camera = _model(), self.seen.camera
        world, joints, rest = self._transforms(self._values[None], self._build[None])
        moves = np.tensordot((self._build - self._anchored).astype(np.float32), model.vertex_slopes, 1)
        vertices = _skinned(model.weights, world, joints, rest, (self.human.vertices + moves)[None])[0]
        zoom = camera.focal / max(-self._values[2], 0.3)
        found, normals = rim(vertices, camera, zoom)
        pixels = camera.project(vertices[found])
        outside, trust = outline.edges(pixels, normals, zoom)
        trust *= ~model.is_finger[found] * (model.weights[found] @ self._joint_trust())
        if (trust > 0.2).sum() < 10:
            self._pairs = None
            return
        spread = 1.48 * np.median(np.abs(outside - self._slack * model.padding[found])[trust > 0.2])
        if least < 0.01:  # Before that, the misses are those of the pose.
            self._slack = min(0.7 * max(spread - _TIGHT, 0), _LOOSEST)
        slack = self._slack * model.padding[found]
        outside -= slack
        # A coat or a bag may lie far outside the body, and something in front may cut far into it.
        error = max(spread, least)
        trust /= 1 + (outside / np.where(outside > 0, 2, 3) / error) ** 2
        weights = np.sqrt(trust) / (_SHARED * (error + _DOUBT * slack))
        self.weight = float(weights @ weights)
        levels = (pixels * normals).sum(1) / zoom + outside
        slopes = model.vertex_slopes[:, found].reshape(len(self._build), -1).astype(float)
        skin = model.weights[found].astype(float)
        self._pairs = _Pairs(
            self.human.vertices[found], slopes, skin, normals * weights[:, None] / zoom, levels * weights
        )

    def _joint_trust(self) -> Array:
        """[30]. Where the user has dragged a joint, the mask may be as wrong as the landmark was."""
        trust = self.seen.trust * ~self.seen.dragged
        shown = np.full(30, self.seen.trust[11:13].max())
        for part, mark in _SHOWN_BY.items():
            for number, side in enumerate(SIDES):
                shown[built_in("soma30").names.index(side + part)] = trust[[mark + number - 2, mark + number]].min()
        return shown

    def _solve(self) -> None:
        if not self._is_free:
            self._values = least_squares(self._misses, self._values, 2)
            return
        count = len(self._values)
        both = np.concatenate([self._values, self._build])
        both = least_squares(lambda trials: self._all_misses(trials[:, :count], trials[:, count:]), both, 2)
        self._values, self._build = both[:count], both[count:]

    def _misses(self, values: Array) -> Array:
        return self._all_misses(values, np.tile(self._build, (len(values), 1)))

    def _all_misses(self, values: Array, build: Array) -> Array:
        model, (world, joints, rest) = _model(), self._transforms(values, build)
        heights = model.mean[0] + build @ model.causes[:, :1]
        marks = _marks(world, joints, self._offsets * heights[..., None])
        misses = [self._pose_misses(values, marks), build, 10 * (build - build.clip(-_FURTHEST, _FURTHEST))[:, 1:]]
        if self._height:
            misses.append((heights - self._height) / _KNOWN_HEIGHT)
        if self._slack:  # A hanging shirt would pass for an old body.
            ages = model.mean[3] + build @ model.causes[:, 3:4]
            misses.append((ages - AVERAGE_AGE) / 10 * min(self._slack / _TIGHT, 1))
        if pairs := self._pairs:
            points = pairs.rest + ((build - self._anchored) @ pairs.slopes).reshape(len(values), -1, 3)
            pixels = projected(self.seen.camera, _skinned(pairs.skin, world, joints, rest, points))
            misses.append(np.einsum("tni,ni->tn", pixels, pairs.normals) - pairs.levels)
        return np.concatenate(misses, 1)


def _skinned(weights: Array, world: Array, joints: Array, rest: Array, points: Array) -> Array:
    transforms = np.concatenate([world, (joints - rotate(world, rest))[..., None]], -1).astype(weights.dtype)
    blended = (weights @ transforms.reshape(len(world), -1, 12)).reshape(len(world), -1, 3, 4)
    return blended[..., 3] + sum(blended[..., axis] * points[..., axis, None] for axis in range(3))


@cache
def _lineages() -> Array:
    """[30, 30]: which joints lead to each."""
    return np.array([np.eye(30)[built_in("soma30").lineage(joint)].sum(0) for joint in range(30)])


@cache
def _offsets() -> Array:
    """[33, 3], in shares of the height."""
    offsets = np.zeros((33, 3))
    for (left, right, *_), offset in zip(MARKS, _OFFSETS, strict=True):
        offsets[left], offsets[right] = offset, np.multiply(offset, (-1, 1, 1))
    return offsets / 1.7


def mark_offsets(skeleton: Skeleton) -> Array:
    """[33, 3], from the joints that carry them, on SOMA's 30 joints with any proportions."""
    return _offsets() * np.ptp(skeleton.rest_positions[:, 1]) / _EYES


def _handles(human: Human) -> Array:
    """The same for the points that the user drags, which are the joints themselves but for the nose and the toes."""
    offsets, carriers = _offsets().copy(), np.take(_SOMA30, joint_angle_model().carriers)
    (joints, beside), (keypoints, marks) = keypoints_on(human.figure), np.array(list(POINTS.values())).T
    offsets[marks] = (
        (human.joints[joints] + beside)[keypoints] - human.joints[carriers[marks]]
    ) / human.physique.height
    return offsets


def _seen_at(human: Human, seen: Sighting | None) -> Array:
    """The body's network puts a hand's landmarks close together, but a close-up's are the knuckles themselves."""
    offsets = _offsets().copy()
    for number, side in enumerate(SIDES if seen and seen.is_close_up else ()):
        joints = human.joints[[human.names.index(f"{side}Hand{part}") for part in ("", "Pinky2", "Index2", "Thumb2")]]
        offsets[15 + number : 23 : 2] = (joints - joints[0]) / human.physique.height
    return offsets


def _marks(world: Array, joints: Array, offsets: Array) -> Array:
    carriers = joint_angle_model().carriers
    return joints[..., carriers, :] + rotate(world[..., carriers, :, :], offsets)


def marks_of(human: Human, seen: Sighting | None = None) -> Array:
    """[33, 3]: the landmarks at rest, from the root."""
    offsets = _seen_at(human, seen) * human.physique.height
    return _marks(np.tile(np.eye(3), (30, 1, 1)), human.skeleton.rest_positions[_SOMA30], offsets)


def agreed(fits: Sequence[ShapeFit]) -> Physique:
    """One physique from several pictures of a person. The clearest count most."""
    values = np.average([fit.settings for fit in fits], 0, [fit.weight for fit in fits])
    return _basis().physique(values)
