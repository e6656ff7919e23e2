"""Where a prop goes once it is in the hand: before the body, round what is in the way, and down onto something."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ....motion.environment import Surface
from ....motion.rotations import Array, about, blend, inverse, rotate, unit
from ....motion.warp import smoothstep
from ....retarget.curves import cover, smooth
from ....retarget.figure import outwards
from ....retarget.rig import FORWARD, UP
from ....retarget.roles.anatomy import LEG, trunk_roles
from ... import blending
from ..shot import StagedShot
from . import reaching
from .cloud import Cloud
from .grasp import Grip

# Lengths are in arms.
_ELBOW = np.array([0.06, -0.47, 0.14])  # From the shoulder: outward, up and ahead.
_CLEARANCE, _LEVEL = 0.05, 0.015
_INWARD = np.radians(12)
_SWINGS = np.radians([0, 20, 40, 60, 80])
_SPOTS = np.array(list(product(np.linspace(-0.9, 0.9, 19), [0], np.linspace(0.5, 1.8, 17))))
_HOME = 0.8  # How much further a prop is taken to be put back where it was.
_DETOURS = sorted(product((0, 0.35, 0.7, 1.2), (0, 0.3, 0.7), (0.25, 0.45), (0, 0.2, 0.45)), key=sum)


@dataclass(frozen=True, eq=False)
class Load:
    """A prop and the hands on it, where it stands."""

    grips: list[Grip]
    surface: Array  # The prop's points.
    points: Array  # A few of them.
    middle: Array
    bottom: float
    arm: float

    @property
    def bearing(self) -> float:
        """Which way the hands point."""
        along, thumb, _ = np.mean([grip.axes for grip in self.grips], axis=0).T
        x, _, z = along + 0.3 * thumb * (along[1] < -0.5)  # Fingers that point down tell little.
        return float(np.arctan2(x, z))

    def wrists(self, turns: Array, middles: Array) -> dict[str, Array]:
        return {grip.hand.side: middles + rotate(turns, grip.wrist - self.middle) for grip in self.grips}

    def shoulders(self, shot: StagedShot) -> Array:
        return np.mean([reaching.shoulder(shot.pose, shot.figure, grip.hand.side) for grip in self.grips], axis=0)


def carried(shot: StagedShot, load: Load, around: Surface) -> tuple[Array, Array]:
    """The prop's turns and middles on each frame: upright, before the body, and above the furniture.

    Where the clip raises the one hand that has it, as to drink or to throw, it goes with that.
    """
    pose, arm = shot.pose, load.arm
    out, headings = np.mean([outwards(grip.hand.side)[0] for grip in load.grips]), reaching.headings(shot)
    (aside, offset), facing = _before_the_body(shot, load, out), about(UP, headings)
    shoulders = load.shoulders(shot)
    turns, middles = facing @ aside, smooth(shoulders, 0.07 * shot.fps, keep_ends=True) + rotate(facing, offset)
    if len(load.grips) == 1:
        grip = load.grips[0]
        own, raised = pose.head(grip.hand.bone), _raised(shot, grip.hand.side)
        own_turns = pose.turn(grip.hand.bone) @ inverse(grip.turn)
        middles += raised[:, None] * (own + rotate(own_turns, load.middle - grip.wrist) - middles)
        turns = blend(turns, own_turns, raised)
    under = middles[:, None] + _footprint(load) @ inverse(turns)
    tops = np.nan_to_num(around.heights(under[..., ::2], shoulders[:, 1:2]), nan=-np.inf).max(1)
    rise = (tops + 2 * _CLEARANCE * arm - middles[:, 1] + load.middle[1] - load.bottom).clip(0, arm)
    middles[:, 1] += cover(rise, 0.3 * shot.fps)
    return turns, within_reach(shot, load, turns, middles, np.ones(pose.frames))


def _raised(shot: StagedShot, side: str) -> Array:
    """[frames]: 0 where a hand is below the middle of the trunk, and 1 near the shoulder."""
    hips, hand = (shot.pose.head(shot.figure.bones[role]) for role in ("hips", f"{side}.hand"))
    trunk = reaching.shoulder(shot.pose, shot.figure, side) - hips
    return smooth(smoothstep((((hand - hips) * trunk).sum(-1) / (trunk**2).sum(-1) - 0.45) / 0.4), 0.2 * shot.fps)


def carry_on(shot: StagedShot) -> None:
    """In a retake or a continuation, an arm that has a prop at the seam goes on holding it as it did."""
    pose, figure = shot.pose, shot.figure
    for side, holds in shot.scenery.holding(shot.frames, ()).items() if 0 in shot.kept else ():
        if holds[0]:
            arm = [
                bone for role, bone in figure.body.items() if role.startswith(side) and role.split(".")[1] not in LEG
            ]
            shares = smooth(np.cumprod(holds), 0.3 * shot.fps)
            blending.towards(pose, {bone: pose.local(bone)[0] for bone in arm}, shares * (1 - _raised(shot, side)))
            shot.held[side] = shares


def within_reach(shot: StagedShot, load: Load, turns: Array, middles: Array, freedom: Array) -> Array:
    """The middles, drawn in where an arm would straighten. With no `freedom` [frames] they stay."""
    for grip in load.grips * 2:
        span = load.wrists(turns, middles)[grip.hand.side] - reaching.shoulder(shot.pose, shot.figure, grip.hand.side)
        beyond = cover((np.linalg.norm(span, axis=-1) - 0.95 * load.arm).clip(0), 0.15 * shot.fps)
        middles = middles - unit(span) * (beyond * (1 - (1 - freedom) ** 4))[:, None]
    return middles


def _before_the_body(shot: StagedShot, load: Load, out: float) -> tuple[Array, Array]:
    """The prop's turn, and its middle from the shoulders, for a body at rest. A short arm holds it out to the side."""
    aside, wrist = about(UP, -out * _INWARD - load.bearing), np.mean([grip.wrist for grip in load.grips], axis=0)
    forearm = unit(aside @ np.sum([grip.axes[:, 0] for grip in load.grips], axis=0))
    place = load.arm * (_ELBOW * [out, 1, 1] + 0.47 * forearm)
    points = np.concatenate([load.points, *(grip.placed(grip.hand.outline) for grip in load.grips)]) - wrist
    for swing in about(UP, out * _SWINGS):
        turn, found = swing @ aside, swing @ place
        found = found + FORWARD * _in_the_body(shot, load, found + points @ turn.T)
        if np.linalg.norm(found) < 0.9 * load.arm:
            break
    return turn, found + turn @ (load.middle - wrist)


def _in_the_body(shot: StagedShot, load: Load, points: Array) -> float:
    """How far forward these points, which count from the shoulders at rest, must go to clear the trunk and thighs."""
    figure, flesh = shot.figure, shot.scenery.flesh
    body = flesh.points[flesh.shares([*trunk_roles(figure.bones), "left.thigh", "right.thigh"]) > 0.5]
    body = body - np.mean([figure.point(f"{grip.hand.side}.upper_arm") for grip in load.grips], axis=0)
    room = _CLEARANCE * load.arm
    behind = ((body[:, :2] > points[:, :2].min(0) - room) & (body[:, :2] < points[:, :2].max(0) + room)).all(1)
    return float(max(body[behind, 2].max(initial=-np.inf) + room - points[:, 2].min(), 0))


def _footprint(load: Load) -> Array:
    """[9, 3] from its middle, with a margin."""
    ways = about(UP, np.arange(8) * np.pi / 4) @ FORWARD
    reach = ((load.points - load.middle) @ ways.T).max(0) + _CLEARANCE * load.arm / 2
    return np.array([[0, 0, 0], *(ways * reach[:, None])])


def spots(shot: StagedShot, load: Load, around: Surface, taken: int, row: int) -> list[tuple[Array, Array]]:
    """Turns and middles at which to put the prop down on that row, the handiest first. It was `taken` on another.

    Each has a level surface under all of it. A prop that stood on nothing keeps its height.
    """
    shoulders, arm, base = load.shoulders(shot), load.arm, load.middle[1] - load.bottom
    facing = about(UP, reaching.headings(shot)[row])
    places = np.array([load.middle, *(shoulders[row] + arm * _SPOTS @ facing.T)])
    (x, _, z), (x0, _, z0) = (places - shoulders[row]).T, load.middle - shoulders[taken]
    turns = about(UP, np.arctan2(x, z) - np.arctan2(x0, z0))
    under = places[:, None] + _footprint(load) @ inverse(turns)
    tops = around.heights(under[..., ::2], max(shoulders[row, 1], load.bottom + _LEVEL * arm))
    was = around.heights((load.middle + _footprint(load) / 2)[:, ::2], load.bottom + _CLEARANCE * arm)
    if not (was > load.bottom - _CLEARANCE * arm).any():
        tops[:] = load.bottom
    tops[0] = load.bottom
    places[:, 1] = tops.max(1) + base
    handy = shoulders[row] + arm * facing @ [0, -0.6, 0.7]
    costs = np.linalg.norm(places - handy, axis=-1) / arm - _HOME * (np.arange(len(places)) == 0)
    level = np.flatnonzero(np.ptp(tops, axis=1) < _LEVEL * arm)
    return [(turns[each], places[each]) for each in level[np.argsort(costs[level])]]


def along(shares: Array) -> Array:
    """How much of a way is behind at these shares. It ends slowly, and the body keeps pace with the hand."""
    return shares + shares**2 - shares**3


def led(ends: tuple[Array, Array], shares: Array, away: Array, body: Array, clouds: list[Cloud], arm: float) -> Array:
    """[frames, 3]: a way from the first of the `ends` to the second, by the `shares`, on which nothing is touched.

    `body` [frames, points, 3] goes along. It arrives from the direction `away`, and swings no wider than it must.
    """
    (start, end), share = ends, shares[:, None]
    rows = np.flatnonzero((shares > 0.005) & (shares < 0.995))
    early, late = 3 * share * (1 - share) ** 2, 3 * share**2 * (1 - share)
    direct = start + (end - start) * along(share)
    back, most, found = unit((start - end) * [1, 0, 1]), 1.4 * _CLEARANCE * arm, []
    # What is near at either end, such as the table under a hand that holds a cup, may stay as near.
    margins = [
        np.minimum(*(cloud.gaps(each[rows, None] + body[rows], most) for each in ends)) * 0.8 for cloud in clouds
    ]
    for up, wide, far, over in _DETOURS:
        way = direct + arm * (early * (up * UP + wide * back) + late * (far * away + over * UP))
        gaps = (cloud.gaps(way[rows, None] + body[rows], most) for cloud in clouds)
        clash = sum(((margin - gap).clip(0) ** 2).sum() for margin, gap in zip(margins, gaps, strict=True)) / most**2
        found.append((clash + up + wide + far + over, way))
        if clash < 0.05:
            break
    return min(found, key=lambda each: each[0])[1]
