"""Say from the joints alone whether a clip shows an action."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...motion.rotations import Array, unit
from . import measures as m


@dataclass(frozen=True, eq=False)
class Evidence:
    """The figures that the rules read. Speeds are means over the clip, in the body's own directions."""

    joints: Array  # [frames, 30, 3]

    @cached_property
    def pose(self) -> Array:
        return m.own_pose(self.joints)

    @cached_property
    def speeds(self) -> Array:
        return m.own_velocity(self.joints).mean(0)

    @property
    def forward(self) -> float:
        return float(self.speeds[2])

    @property
    def leftward(self) -> float:
        return float(self.speeds[0])

    @cached_property
    def turn(self) -> float:
        """Degrees to the left, from the start to the end."""
        heading = m.heading(self.joints)
        return math.degrees(heading[-8:].mean() - heading[:8].mean())

    @property
    def travel(self) -> float:
        return float(m.length(self.joints[-1, m.HIPS, ::2] - self.joints[0, m.HIPS, ::2]))

    @property
    def hips(self) -> Array:
        return self.joints[:, m.HIPS, 1]

    @property
    def lean(self) -> Array:
        """Degrees between the trunk and the vertical."""
        return np.degrees(np.arccos(unit(self.joints[:, m.NECK] - self.joints[:, m.HIPS])[:, 1]))

    @property
    def upright(self) -> bool:
        return bool(np.median(self.hips) > 0.8 and np.median(self.lean) < 40)

    @property
    def airborne(self) -> float:
        """The share of frames with both feet off the floor."""
        return float((m.clearance(self.joints) > 0.05).mean())

    @property
    def steps(self) -> bool:
        """Whether the feet take turns, so that a gliding statue does not count as moving."""
        apart = self.pose[:, m.ANKLES[0]] - self.pose[:, m.ANKLES[1]]
        return self.upright and max(m.swings(apart[:, axis], 0.12) for axis in (0, 2)) >= 2

    @property
    def seated(self) -> Array:
        """For each frame: low hips, the trunk up, and the feet in front of the hips rather than under them."""
        return (self.hips < 0.72) & (self.lean < 50) & (self.pose[:, m.ANKLES, 2].mean(1) > 0.2)


def walks(e: Evidence) -> bool:
    return e.steps and 0.5 < e.forward < 2.0 and abs(e.leftward) < e.forward / 2 and e.airborne < 0.1


def runs(e: Evidence) -> bool:
    return e.steps and (e.forward > 2.0 or (e.forward > 1.4 and e.airborne > 0.1))


def sidesteps(e: Evidence, side: int) -> bool:
    return e.steps and side * e.leftward > max(0.25, 1.5 * abs(e.forward))


def turns(e: Evidence, side: int) -> bool:
    return e.upright and side * e.turn > 50 and e.travel < 1.0


def jumps(e: Evidence) -> bool:
    return bool(((m.clearance(e.joints) > 0.12) & (e.hips > 1.08)).any() and e.airborne < 0.6)


def crouches(e: Evidence) -> bool:
    low = (e.hips < 0.65) & ~e.seated & (e.joints[:, m.HEAD, 1] > 0.6) & (m.clearance(e.joints) < 0.06)
    return bool(low.sum() >= 10 and e.travel < 0.8)


def kicks(e: Evidence) -> bool:
    ankles = e.joints[:, m.ANKLES]
    out = (ankles[..., 1] > 0.5) & (m.length((ankles - e.joints[:, :1])[..., ::2]) > 0.5)
    fast = m.length(m.velocity(ankles)).max(0) > 3.0
    standing = ankles[:, ::-1, 1] < 0.2
    return e.upright and bool(((out & standing).any(0) & fast).any()) and abs(e.forward) < 1.2


def punches(e: Evidence) -> bool:
    ahead = (e.pose[:, m.WRISTS] - e.pose[:, m.SHOULDERS])[..., 2] > 0.25
    return e.upright and bool(((m.strikes(e.joints) > 1.0) & ahead).any()) and abs(e.forward) < 0.6


def waves(e: Evidence) -> bool:
    arms = e.pose[:, m.WRISTS] - e.pose[:, m.SHOULDERS]
    raised = [arms[first:end, side] for side in (0, 1) for first, end in m.stretches(arms[:, side, 1] > 0, 15)]
    swinging = any(m.swings(arm[:, axis], 0.06) >= 3 for arm in raised for axis in (0, 2))
    return e.upright and swinging and bool(m.length(m.velocity(e.joints[:, m.ANKLES])).mean() < 0.25)


def crawls(e: Evidence) -> bool:
    down = (e.joints[:, m.HEAD, 1] < 0.85) & (e.lean > 55) & (e.joints[:, m.WRISTS, 1].min(1) < 0.25)
    return bool(down.mean() > 0.5 and e.forward > 0.1 and m.limb_speed(e.joints).mean() > 0.1)


def dances(e: Evidence) -> bool:
    """Lively arms and legs for most of the clip, going nowhere much. Boxing and exercise pass too."""
    lively = m.smoothed(m.limb_speed(e.joints), 6) > 0.4
    feet = m.length(m.velocity(e.joints[:, m.ANKLES])).mean()
    return e.upright and bool(lively.mean() > 0.7 and feet > 0.15) and math.hypot(e.forward, e.leftward) < 0.45


def stands(e: Evidence) -> bool:
    return e.upright and e.travel < 0.2 and bool(m.length(m.velocity(e.joints)).mean() < 0.12)


def bows(e: Evidence) -> bool:
    return bool(e.lean.max() > 35 and e.lean[0] < 20 and e.hips.min() > 0.8 and e.travel < 0.5)


RULES: dict[str, Callable[[Evidence], bool]] = {
    "walk": lambda e: walks(e) and abs(e.turn) < 45,
    "run": runs,
    "backward": lambda e: e.steps and e.forward < -max(0.3, 1.5 * abs(e.leftward)),
    "sideways_left": lambda e: sidesteps(e, 1),
    "sideways_right": lambda e: sidesteps(e, -1),
    "turn_left": lambda e: turns(e, 1),
    "turn_right": lambda e: turns(e, -1),
    "walk_turn_left": lambda e: walks(e) and e.turn > 45,
    "walk_turn_right": lambda e: walks(e) and e.turn < -45,
    "jump": jumps,
    "crouch": crouches,
    "sit": lambda e: bool(e.seated[-10:].all()),
    "kick": kicks,
    "punch": punches,
    "wave": waves,
    "crawl": crawls,
    "dance": dances,
    "stand": stands,
    "bow": bows,
    "lie": lambda e: bool(e.hips[-1] < 0.3 and e.joints[-1, m.HEAD, 1] < 0.45),
}


def shows(action: str, joints: Array) -> bool:
    """Judge joints [frames, 30, 3] by the rule for `action`."""
    return RULES[action](Evidence(joints))
