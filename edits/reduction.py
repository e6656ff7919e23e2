"""Plans the few keys of a take: which channels make a limb, what each moves, and how far that may stray."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array, inverse
from ..retarget import gait
from ..retarget.channels import influences
from ..retarget.figure import HumanoidRig
from ..retarget.gait import MeasuredGait
from ..retarget.rig import Rig
from ..retarget.roles.anatomy import ARM, LEG, POLES, SIDES
from ..retarget.roles.bone_map import BoneMap
from ..retarget.source import HUMAN_LEG
from .beziers import BezierKeys, LimbChannels

_PLANTED, _PLANTED_AT_MOST = 0.1, 0.001  # The share of the error that a planted foot may have, and its most in m.
# Limbs are fitted from the hips outwards. Each may use this share of the error, and leaves the rest to those below.
_SHARES = {"hips": 0.75, "spine": 0.9}
_REACH = 0.1  # m. A bone may turn no further than would move a point this far away by the whole error.
_TRUST = 0.95  # Levers are only a first approximation.
_POLE = 4.0  # A pole lies far from its limb, and moves it by a small part of its own error.


@dataclass(frozen=True, eq=False)
class ReducedChannel:
    bone: int
    values: Array  # [frames]
    # [frames, 3, 4]: how the world moves about the bone's head, for each unit of the value. It acts on (offset, 1).
    motion: Array
    is_location: bool


class ReductionPlan:
    """Points are the heads of all bones, and then their tails, in the rig's world."""

    def __init__(
        self,
        rig: Rig,
        bone_map: BoneMap | None,
        matrices: Array,
        metres: float,
        channels: Sequence[ReducedChannel],
        error: float,
    ) -> None:
        """`matrices` [frames, bones, 4, 4] are the take's. One of the rig's units is `metres`, and `error` is in m."""
        self.rig, self.channels, self._error = rig, channels, error
        self.figure = HumanoidRig(rig, bone_map.bones) if bone_map else None
        self._size = self.figure.leg_length if self.figure else float(np.ptp(rig.heads, axis=0).max()) / 2 or 1.0
        # An importer may have given a bone any length.
        self._tails = np.linalg.norm(rig.tails - rig.heads, axis=-1).clip(max=0.3 * self._size) / metres
        self.points = self.points_of(matrices)
        self.limbs = _limbs(rig, bone_map, channels)
        self.pins = {limb: np.zeros(len(matrices), bool) for limb in self.limbs}
        self.limits = np.tile(error * self._slack(bone_map), (len(matrices), 1))
        self.joints = np.flatnonzero(self.limits[0, : len(rig)] == error)
        self._trust = np.full(self.limits.shape, _TRUST)  # Less where Blender found a point too far off.
        self._levers: dict[str, tuple[Array, Array]] = {}
        self._keys: dict[str, BezierKeys] = {}
        self._planted = np.zeros(self.limits.shape, bool)
        self._moves = np.tile(_moves(rig), 2)

    def points_of(self, matrices: Array) -> Array:
        heads = matrices[..., :3, 3]
        return np.concatenate([heads, heads + matrices[..., :3, 1] * self._tails[:, None]], axis=1)

    def pin(self, frames: Collection[int], bones: Sequence[int] | None = None) -> None:
        """Keep these bones, or all, exact on these frames."""
        rows = [frame for frame in frames if 0 <= frame < len(self.points)]
        for limb, members in self.limbs.items():
            if bones is None or self._moves[[self.channels[each].bone for each in members]][:, bones].any():
                self.pins[limb][rows] = True

    def plant(self, steps: MeasuredGait) -> None:
        """A foot is exact where it lands and where it leaves, and is held close in between."""
        feet = gait.feet_of(self.figure) if self.figure else []
        for column, bone in enumerate(feet):
            self._planted[steps.contacts[:, column], bone] = True
        self.limits[self._planted] = min(_PLANTED * self._error, _PLANTED_AT_MOST)
        for side in range(len(feet) // 2):
            self.pin([frame for stance in steps.stances(side) for frame in stance], feet[2 * side : 2 * side + 2])

    def fit(self) -> dict[int, tuple[BezierKeys, int]]:
        """Return each channel's keys, and its column in them."""
        found: dict[int, tuple[BezierKeys, int]] = {}
        offsets = np.zeros(self.points.shape, np.float32)
        for limb, members in self.limbs.items():
            channels = [self.channels[each] for each in members]
            moved = self._moves[[channel.bone for channel in channels]].any(0) & np.isfinite(self.limits[0])
            points = np.flatnonzero(moved)
            limits = self.limits * self._trust
            if limb in _SHARES:  # The legs make up for what these do to planted feet.
                limits = _SHARES[limb] * np.where(self._planted, self.limits / _PLANTED, limits)
            limits = limits[:, points, None].astype(np.float32)
            if limb not in self._levers:
                self._levers[limb] = self._point_levers(channels, points), self._turn_levers(channels)
            (levers, own), chosen = self._levers[limb], self._spread(points)
            values = np.column_stack([channel.values for channel in channels])
            problem = LimbChannels(
                values,
                np.concatenate([levers[:, chosen] / limits[:, chosen, None], own], axis=1),
                np.concatenate([(offsets[:, points] / limits)[:, chosen], 0 * own[..., 0]], axis=1),
            )
            if limb not in _SHARES and self._planted[:, points].any():
                problem = problem.corrected()
            self._keys[limb] = keys = problem.fit(self.pins[limb], self._keys.get(limb))
            offsets[:, points] += (levers @ (keys.samples - values).astype(np.float32)[:, None, :, None])[..., 0]
            found |= {member: (keys, column) for column, member in enumerate(members)}
        return found

    def leave_sparse(self, counts: Sequence[int]) -> None:
        """Forget the limbs whose channels have no more keys now, as `counts` has them, than they would get."""
        self.fit()
        for limb, members in list(self.limbs.items()):
            if sum(counts[each] for each in members) <= len(members) * len(self._keys[limb].frames):
                del self.limbs[limb], self.pins[limb]

    def tighten(self, errors: Array, *, pin: bool) -> bool:
        """Heed the real errors [frames, points]. Return whether any is beyond its limit."""
        over = errors / self.limits
        for frame, point in np.argwhere(over > 1).tolist():
            self._trust[max(frame - 1, 0) : frame + 2, point] *= 0.9 / over[frame, point]
        for frame in np.flatnonzero((over > 1).any(1)).tolist() if pin else ():
            is_pinned = [pins[frame] for pins in self.pins.values()]
            self.pin([frame], np.flatnonzero(over[frame] > 1).tolist())
            if is_pinned == [pins[frame] for pins in self.pins.values()]:  # A driver, say, moves it in a hidden way.
                self.pin([frame])
        self._trust = self._trust.clip(min=0.01)
        return bool((over > 1).any())

    def _slack(self, bone_map: BoneMap | None) -> Array:
        """The machinery of a control rig may do as it likes, if the bones that show keep within the error."""
        rig, named = self.rig, bone_map.bones if bone_map else {}
        slack = np.ones((2, len(rig)))
        if rig.links and len(rig.controls) < len(rig):
            slack[:, list(rig.controls)] = np.inf
            slack[0, [channel.bone for channel in self.channels] + [rig.index[name] for name in named.values()]] = 1
        slack[0, [rig.index[name] for role, name in named.items() if role.partition(".")[2] in POLES]] = _POLE
        return slack.ravel()

    def _point_levers(self, channels: Sequence[ReducedChannel], points: Array) -> Array:
        levers, places = np.empty((len(self.points), len(points), 3, len(channels)), np.float32), self.points[:, points]
        for column, channel in enumerate(channels):
            arms = places - self.points[:, channel.bone, None]
            moved = arms @ inverse(channel.motion[..., :3]) + channel.motion[:, None, :, 3]
            levers[..., column] = moved * self._moves[channel.bone, points, None]
        return levers

    def _turn_levers(self, channels: Sequence[ReducedChannel]) -> Array:
        """A point for each channel, since a twist moves no joint and shows all the same."""
        levers = np.zeros((len(self.points), len(channels), 3, len(channels)), np.float32)
        for column, channel in enumerate(channels):
            size = np.linalg.norm(channel.motion, axis=(1, 2)).max()
            reach = 1 / _POLE if channel.is_location else _REACH * self._size / HUMAN_LEG
            levers[:, column, 0, column] = max(size, 1.0 * (not channel.is_location)) * reach / self._error
        return levers

    def _spread(self, points: Array) -> Array:
        """Of points that stay close together, such as those of a hand, one stands for all. That saves time."""
        places = self.points[:: len(self.points) // 4 + 1, points]
        near = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1).max(0) < 0.04 * self._size
        chosen = (self._planted[:, points] | (self._trust[:, points] < _TRUST)).any(0)
        for point in range(len(points))[::-1]:
            chosen[point] |= not (near[point] & chosen).any()
        return chosen


def _moves(rig: Rig) -> Array:
    """[bones, bones]: whether the first carries the second along. A bone that is only aimed at carries nothing."""
    carrying = {
        bone: tuple(link for link in links if link.influence and link.kind not in ("track", "other"))
        for bone, links in rig.links.items()
    }
    parents = list(rig.parents)
    for bone, links in list(carrying.items()):  # A whole copy hides what came before it, as IK hides FK.
        for place, link in enumerate(links):
            if link.kind == "transform" and link.influence == 1 and link.target >= 0:
                carrying[bone], parents[bone] = links[place:], -1
    moves, live = np.zeros((len(rig), len(rig)), bool), replace(rig, parents=tuple(parents), links=carrying)
    for bone in range(len(rig)):
        moves[list(influences(live, [bone])), bone] = True
    return moves


def _limbs(rig: Rig, bone_map: BoneMap | None, channels: Sequence[ReducedChannel]) -> dict[str, list[int]]:
    """The channels of each limb, from the hips outwards. A bone with no role goes with the one that it hangs from."""
    roles = [*bone_map.bones.items(), *bone_map.controls.items()] if bone_map else []
    named = {rig.index[name]: _limb_of(role) for role, name in roles}
    holders = [bone for bone, limb in named.items() if limb == "hips"]
    limbs: dict[str, list[int]] = {"hips": [], "spine": []} | {f"{side} arm": [] for side in SIDES}
    for number, channel in sorted(enumerate(channels), key=lambda each: each[1].bone):
        line = rig.path(-1, channel.bone)
        above = next((bone for bone in reversed(line) if bone in named), -1)
        if rig.holds[channel.bone, holders].any() or channel.bone in holders:
            limb = "hips"
        elif above >= 0 and named[above] != "hips":
            limb = named[above]
        else:  # A tail, or any chain of a creature: from one fork to the next.
            forks = (bone for bone in reversed(line[1:]) if len(rig.children[rig.parents[bone]]) > 1)
            limb = str(next(forks, line[0]))
        limbs.setdefault(limb, []).append(number)
    return {limb: members for limb, members in limbs.items() if members}


def _limb_of(role: str) -> str:
    side, _, part = role.partition(".")
    if side not in SIDES:
        return "spine" if side in ("spine", "neck", "head") else "hips"
    part = POLES.get(part, part).removesuffix("_ik")
    return f"{side} {'arm' if part in ARM else 'leg' if part in LEG else 'fingers'}"
