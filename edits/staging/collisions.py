"""Moves the arms out of the trunk, the head and the legs, by as little as will do and smoothly over time.

It is one least-squares problem over all frames. Each round takes the deepest point of each patch of skin as a wall.
"""

from collections.abc import Sequence

import numpy as np

from ...errors import Problem
from ...motion.rotations import Array, to_rotation_vectors
from ...motion.warp import blurred
from ...retarget.curves import cover
from ...retarget.pose import Pose
from ...retarget.source import HUMAN_LEG
from . import volumes
from .shot import StagedShot
from .turned_arm import ANGLES, ELBOW, ArmPlaces, TurnedArm
from .volumes import BodyVolume

# In metres on a body of a person's size:
_SOFT = 0.006  # Skin gives this much, and the volumes are no more exact.
_SOFT_UPPER_ARM = 0.03
_NEAR = 0.04  # A wall further off than this is left out of a round.
_TOUCHING, _APART = 0.02, 0.06  # Between the skins of two hands.
_DEEP = 0.035  # What is left inside beyond this gets a warning.
# What a squared arm's length costs. Moving the hand by that much costs 1.
_WALL, _TOGETHER, _HELD, _KEPT = 600.0, 150.0, 2e4, 1e9
_TURNING = np.array([0.15, 0.15, 0.15, 0.3, 0.5, 0.5, 0.5])  # What a squared radian of each angle costs.
_FADE, _EASE = 0.12, 0.11  # Seconds over which a change fades, and gathers speed.
_LONGEST_STEPS = (0.4, 0.4, 0.3, 0.3, 0.2, 0.15, 0.1, 0.05, 0.03)  # Radians, in each round.
_SETTLED, _WALL_CHOICES = 0.02, 4


def clear(shot: StagedShot) -> None:
    if not shot.asked("collisions") and (shot.asked("no_collisions") or shot.is_exact or not shot.is_new):
        return
    figure, flesh = shot.figure, shot.scenery.flesh
    if not len(flesh) or not (sides := figure.sides_with("upper_arm", "forearm", "hand")):
        return
    size = max(figure.leg_length, np.ptp(flesh.points[:, 1]).clip(max=4 * figure.leg_length) / 2.1) / HUMAN_LEG
    arms = [arm for side in sides if len((arm := TurnedArm(shot.pose, flesh, side)).rest)]
    if arms and (body := volumes.of(flesh, 0.02 * size)):
        _Clearing(shot, arms, body, size).run()


class _Clearing:
    def __init__(self, shot: StagedShot, arms: Sequence[TurnedArm], body: Sequence[BodyVolume], size: float) -> None:
        self._shot, self._arms, self._body, self._size = shot, arms, body, size
        self._pose = shot.pose.settle([bone for volume in body for bone in volume.bones])
        self._unit = float(np.mean([arm.length for arm in arms]))
        self._change = np.zeros((shot.pose.frames, len(arms), ANGLES))
        self._before = self._placed()
        at_rest = Pose(shot.pose.rest, shot.pose.parents, 1)
        self._allowed = [  # What overlaps at rest was modelled so.
            np.maximum(self._depths(at_rest, arm.rest[None])[0][0], size * np.where(arm.bones, _SOFT, _SOFT_UPPER_ARM))
            for arm in arms
        ]

    def run(self) -> None:
        places = self._before
        excess = self._excess(places)
        give = [np.where(arm.bones, 0, _SOFT_UPPER_ARM * self._size) for arm in self._arms]
        if all((depths <= more).all() for (depths, _), more in zip(excess, give, strict=True)):
            return
        together = self._together()
        for longest in _LONGEST_STEPS:
            step = self._step(places, excess, together)
            lengths = cover(np.abs(step).max((1, 2)).clip(min=longest), _FADE * self._shot.fps)
            self._change += step * (longest / lengths)[:, None, None]
            excess = self._excess(places := self._placed())
            if np.abs(step).max() < _SETTLED:
                break
        for number, arm in enumerate(self._arms):
            arm.apply(self._change[:, number])
            self._warn(arm, excess[number][0])

    def _placed(self) -> list[ArmPlaces]:
        return [arm.placed(self._change[:, number]) for number, arm in enumerate(self._arms)]

    def _depths(self, pose: Pose, points: Array) -> tuple[Array, Array]:
        """For each point, in the volume that it is deepest in. Outside, the depth is negative."""
        margin = _NEAR * self._size
        deepest, ways = np.full(points.shape[:2], -margin), np.zeros_like(points)
        for volume in self._body:
            near, depths, normals = volume.depths(pose, points, margin)
            deeper = depths > deepest[near]
            near = tuple(each[deeper] for each in near)
            deepest[near], ways[near] = depths[deeper], normals[deeper]
        return deepest, ways

    def _excess(self, places: Sequence[ArmPlaces]) -> list[tuple[Array, Array]]:
        found = (self._depths(self._pose, each.points) for each in places)
        return [(depths - allowed, ways) for (depths, ways), allowed in zip(found, self._allowed, strict=True)]

    def _together(self) -> Array:
        """[frames]: 1 where the hands touch, and 0 where they are apart."""
        hands = [each.points[:, arm.bones == 2] for arm, each in zip(self._arms, self._before, strict=True)]
        gaps = np.full(self._pose.frames, np.inf)
        if len(hands) == 2 and all(hand.shape[1] for hand in hands):
            for point in hands[0].swapaxes(0, 1):
                gaps = np.minimum(gaps, np.linalg.norm(hands[1] - point[:, None], axis=-1).min(1))
        return blurred(np.interp(gaps / self._size, [_TOUCHING, _APART], [1, 0])[:, None], 0.05 * self._shot.fps)[:, 0]

    def _step(self, places: Sequence[ArmPlaces], excess: Sequence[tuple[Array, Array]], together: Array) -> Array:
        """Towards the best change, if the arms moved in straight lines and the walls were flat."""
        frames, count = self._change.shape[:2]
        wishes = _System(self._change.reshape(frames, -1), self._shot.fps)
        moves, walls = [], []
        for number, (arm, now, before) in enumerate(zip(self._arms, places, self._before, strict=True)):
            rates, moved = self._hand_moves(arm, now, before)
            moves.append((_among(rates, number, count), moved))
            held, aloft = self._held(arm.side), self._shot.aloft.get(arm.side, 0.0)
            wishes.add(*moves[-1], 1 + _HELD * (held * (1 - aloft) ** 4)[:, None])
            turned = to_rotation_vectors(now.turns[2])
            wishes.add(_among(now.axes.swapaxes(1, 2), number, count), turned, _HELD / 30 * held[:, None])
            rates, depths = self._walls(arm, now, *excess[number], self._change[:, number, ELBOW])
            walls.append((_among(rates, number, count), depths))
        if together.any():
            wishes.add(moves[0][0] - moves[1][0], moves[0][1] - moves[1][1], _TOGETHER * together[:, None] ** 2)
        kept = np.isin(np.arange(frames), [*self._shot.kept, *(frame for frame, *_ in self._shot.goals.poses)])
        wishes.prefer_none(np.tile(_TURNING, count) + _KEPT * kept[:, None])
        rates, depths = (np.concatenate(each, 1) for each in zip(*walls, strict=True))
        pressed = depths > 0
        for _ in range(_WALL_CHOICES):
            step = wishes.solved_with(rates, depths, _WALL * pressed)
            pressed, were = depths + np.einsum("fra,fa->fr", rates, step) > 0, pressed
            if (pressed == were).all():
                break
        return step.reshape(self._change.shape)

    def _hand_moves(self, arm: TurnedArm, now: ArmPlaces, before: ArmPlaces) -> tuple[Array, Array]:
        """How the hand's middle moves with each angle [frames, 3, ANGLES], and how far it has moved."""
        outermost = arm.bones == arm.bones.max()
        middle, was = (each.points[:, outermost].mean(1, keepdims=True) for each in (now, before))
        rates = now.rates(middle, np.full((len(middle), 1), arm.bones.max()))[:, 0].swapaxes(1, 2)
        return rates / self._unit, (middle - was)[:, 0] / self._unit

    def _held(self, side: str) -> Array:
        """[frames]: where the hand has a target or holds something, so that only the elbow may give way."""
        shot = self._shot
        targets = [frame for frame, role, _ in shot.goals.targets if role == f"{side}.hand"]
        return np.maximum(np.isin(np.arange(shot.pose.frames), targets), shot.held.get(side, 0.0) ** 4)

    def _walls(self, arm: TurnedArm, now: ArmPlaces, depths: Array, ways: Array, bent: Array) -> tuple[Array, Array]:
        """How each wall's depth grows with each angle [frames, walls, ANGLES], and the depths [frames, walls]."""
        deepest = np.stack([patch[depths[:, patch].argmax(1)] for patch in arm.patches], 1)
        at = np.arange(len(depths))[:, None], deepest
        rates = -np.einsum("fwai,fwi->fwa", now.rates(now.points[at], arm.bones[deepest]), ways[at]) / self._unit
        straight = np.broadcast_to(-np.eye(ANGLES)[ELBOW], (len(depths), 1, ANGLES))  # An elbow bends only one way.
        beyond = -bent - arm.bend.clip(min=0)
        return np.concatenate([rates, straight], 1), np.column_stack([depths[at] / self._unit, beyond])

    def _warn(self, arm: TurnedArm, depths: Array) -> None:
        deepest = depths[:, arm.bones > 0].max(1, initial=0)
        deepest[[*self._shot.kept, *(frame for frame, *_ in self._shot.goals.poses)]] = 0
        if (rows := deepest > _DEEP * self._size).sum() > 0.1 * self._shot.fps:
            self._shot.warn(
                Problem(
                    "The {} arm stays up to {} cm inside the body at {}. It has no room there, so move it by hand.",
                    arm.side,
                    round(100 * deepest.max()),
                    self._shot.listed(rows),
                )
            )


def _among(rates: Array, number: int, count: int) -> Array:
    """One arm's rates [frames, n, ANGLES], among the angles of all arms."""
    return np.pad(rates, ((0, 0), (0, 0), (number * ANGLES, (count - 1 - number) * ANGLES)))


class _System:
    """The normal equations for a step from `change` [frames, n]. Smoothness ties near frames, so they are banded."""

    def __init__(self, change: Array, fps: float) -> None:
        frames, width = change.shape
        self._change, self._blocks, self._load = change, np.zeros((frames, width, width)), np.zeros_like(change)
        self._bands = np.zeros((2 * width + 1, frames, width))
        for stencil, weight in (((-1, 1), (_FADE * fps) ** 2), ((1, -2, 1), (_EASE * fps) ** 4)):
            if (count := frames - len(stencil) + 1) > 0:
                differences = np.diff(change, len(stencil) - 1, 0)
                for first, share in enumerate(stencil):
                    self._load[first : first + count] -= weight * share * differences
                    for gap, other in enumerate(stencil[first:]):
                        self._bands[gap * width, first : first + count] += weight * share * other

    def add(self, rates: Array, values: Array, weights: Array) -> None:
        """Wish that values [frames, rows] were nothing. `rates` is [frames, rows, n]."""
        self._blocks, self._load = self._with(rates, values, weights)

    def prefer_none(self, weights: Array) -> None:
        self._bands[0] += weights
        self._load -= weights * self._change

    def solved_with(self, rates: Array, values: Array, weights: Array) -> Array:
        from scipy.linalg import solveh_banded

        (blocks, load), bands = self._with(rates, values, weights), self._bands.copy()
        for gap in range(width := load.shape[1]):
            bands[gap, :, : width - gap] += np.diagonal(blocks, -gap, 1, 2)
        return solveh_banded(bands.reshape(len(bands), -1), load.ravel(), lower=True).reshape(load.shape)

    def _with(self, rates: Array, values: Array, weights: Array) -> tuple[Array, Array]:
        weighted = (rates * weights[..., None]).swapaxes(1, 2)
        return self._blocks + weighted @ rates, self._load - (weighted @ values[..., None])[..., 0]
