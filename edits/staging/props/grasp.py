"""Chooses how a hand takes a prop: from the side or from above, clear of what it stands on, with an easy wrist."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ....motion.rotations import Array, about, rotate, unit
from ....retarget.rig import FORWARD, LEFT, UP
from . import closing
from .cloud import Cloud, thinned
from .hand_skin import OUT, HandSkin

# A hand's pitch downward and its roll to palm down, and its yaws outward from the line to the prop.
_POSES = np.radians([(0, 0), (18, 0), (40, 0), (70, 0), (10, 45), (0, 90), (20, 90), (40, 90)])
_YAWS = np.radians([-45, -30, -15, 0, 15, 30, 45])
# Lengths are in hands.
_AIMS = list(product((-0.08, 0.04), (0, 0.1, 0.22)))  # From the palm's middle: back from the prop, and to the thumb.
_SKIN, _CLEARANCE, _NEAR = 0.008, 0.035, 0.15
_TRIES = 4
_ARC = np.radians([(0, 0, 0), (15, 15, 0), (30, 25, 0), (40, 40, 0), (55, 50, 0), (70, 65, 0)])


@dataclass(frozen=True, eq=False)
class Grip:
    """On the prop where it stands."""

    hand: HandSkin
    axes: Array  # The hand's own, on the stage.
    wrist: Array
    shape: list[Array]  # The fingers' angles.
    lifted: list[Array]  # The same once the table is out of their way.

    @property
    def turn(self) -> Array:
        return self.axes @ self.hand.axes.T

    @property
    def bulk(self) -> Array:
        """A few points of the hand in its own space, flat, open and closed."""
        hand = self.hand
        shapes = zip(hand.fingers * 2, [*self.shape, *closing.opened(hand, self.shape)], strict=True)
        return thinned(np.concatenate([hand.flat, *(each.posed(angles) for each, angles in shapes)]), 0.15 * hand.size)

    def placed(self, points: Array) -> Array:
        return self.wrist + points @ self.axes.T


def grips(hands: list[HandSkin], prop: Cloud, around: Cloud, elbow: Array, heading: float, is_far: bool) -> list[Grip]:
    """One hand, or two that face each other. `elbow` is where it hangs, or the point between the two.

    A prop that `is_far` is taken by its near end.
    """
    middle = _handle(prop.points, elbow)
    if is_far:
        nearer = unit(elbow - middle)
        middle = middle + nearer * max(((prop.points - middle) @ nearer).max() - 0.6 * hands[0].size, 0)
    x, y, z = middle - elbow
    bearing = np.arctan2(x, z) if np.hypot(x, z) > hands[0].size else heading
    poses = _POSES if len(hands) == 1 else _POSES[_POSES[:, 1] == 0]
    pitch, roll, yaw, back, up = np.array([(*a, b, *c) for a, b, c in product(poses, _YAWS, _AIMS)]).T
    forearm = about(UP, bearing) @ about(LEFT, 0.6 * np.arctan2(-y, np.hypot(x, z))) @ FORWARD
    few, costs, tried = thinned(prop.points, 0.06 * hands[0].size), 0.12 * roll + 0.3 * up, []
    for hand in hands:
        out = 1 if hand.side == "left" else -1
        ahead = np.column_stack([FORWARD, UP, -out * LEFT])
        axes = about(UP, bearing + yaw) @ about(LEFT, pitch) @ about(FORWARD, out * roll) @ ahead
        aims = hand.middle + hand.size * np.column_stack([-back, -up, 0 * up])
        wrists, hollow = _laid_on(hand, few, middle, axes, aims)
        strain = np.arccos((axes[..., 0] @ forearm).clip(-1, 1)) ** 2
        costs = costs + 0.6 * strain + 25 * hollow.clip(max=1) + _misfit(hand, prop, around, axes, wrists)
        costs += 4 * is_far * np.linalg.norm(wrists - elbow, axis=-1) / hand.size
        tried.append((axes, aims))
    found, order = [], np.argsort(costs)
    order = order[np.sort(np.unique(order // len(_AIMS), return_index=True)[1])]  # The best of each direction.
    for row in order[:_TRIES]:
        taken = [
            _taken(hand, prop, around, middle, axes[row], aims[row])
            for hand, (axes, aims) in zip(hands, tried, strict=True)
        ]
        found.append((costs[row] + (missed := sum(miss for _, miss in taken)), [grip for grip, _ in taken]))
        if missed == 0:
            break
    return min(found, key=lambda each: each[0])[1]


def _handle(points: Array, elbow: Array) -> Array:
    """The middle of the prop, or of a tall one the middle of the part that is nearest to the elbow's height."""
    low, high = points[:, 1].min(), points[:, 1].max()
    width = np.ptp(points[:, ::2], axis=0).max()
    spare = (high - low - 2.5 * width).clip(0) / 3
    height = np.clip(elbow[1], (low + high) / 2 - spare, (low + high) / 2 + spare)
    away = np.abs(points[:, 1] - height)
    middle = points[away <= max((high - low) / 4, away.min())].mean(0)
    return middle + UP * (height - middle[1])


def _laid_on(hand: HandSkin, points: Array, middle: Array, axes: Array, aims: Array) -> tuple[Array, Array]:
    """The wrists [n, 3] at which the flat hand meets the points, and by how many hands its palm stays off them."""
    rooms = [hand.room((points - middle) @ each + aim) for each, aim in zip(axes, aims, strict=True)]
    room, palm = np.transpose(rooms)
    is_met = np.isfinite(room)
    room = np.where(is_met, room, 0)
    wrists = middle + rotate(axes, (room - _SKIN * hand.size)[:, None] * OUT - aims)
    return wrists, np.where(is_met, (palm - room) / hand.size, np.inf)


def _misfit(hand: HandSkin, prop: Cloud, around: Cloud, axes: Array, wrists: Array) -> Array:
    """[n]: the cost of a hand in the table, of fingers that would close on nothing, and of a palm that is askew."""

    def gaps(cloud: Cloud, points: Array, most: float) -> Array:
        placed = wrists[:, None] + points @ np.swapaxes(axes, 1, 2)
        return cloud.gaps(placed, most * hand.size) / (most * hand.size)

    forearm = np.outer([-0.3, -0.6, -0.9], [hand.size, 0, 0])
    clash = (1 - gaps(around, hand.outline, 2 * _CLEARANCE)).sum(1) + 3 * (1 - gaps(around, forearm, 0.2)).sum(1)
    cost = 0.7 * clash + gaps(prop, hand.outline[hand.outline[:, 2] > hand.middle[2]], 2 * _NEAR).mean(1)
    for finger in (each for each in hand.fingers if not each.is_thumb):
        cost += 0.6 * gaps(prop, finger.posed(_ARC)[:, -1], _NEAR).min(1)
    return cost


def _taken(hand: HandSkin, prop: Cloud, around: Cloud, middle: Array, axes: Array, aim: Array) -> tuple[Grip, float]:
    """With the cost of the fingertips that miss."""
    wrist = _laid_on(hand, prop.points, middle, axes[None], aim[None])[0][0]

    def seen(cloud: Cloud) -> closing.Gaps:
        return lambda points, most: cloud.gaps(wrist + points @ axes.T, most)

    shape, gaps = closing.closed(hand, seen(prop), seen(around))
    misses = (gaps / hand.size - 3 * closing.TOUCH).clip(min=0)
    lifted = closing.closed(hand, seen(prop))[0] if misses.any() else shape
    return Grip(hand, axes, wrist, shape, lifted), float(20 * misses.sum())


def is_for_both(hand: HandSkin, points: Array) -> bool:
    """Whether no side of it is narrow enough for one hand."""
    ways = unit(about(UP, np.linspace(0, np.pi, 12, endpoint=False)) @ FORWARD)
    return bool(np.ptp(points @ ways.T, axis=0).min() > 0.9 * hand.size)
