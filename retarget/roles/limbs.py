"""Finds a rig's legs and arms by their shape.

A limb is three joints: where it starts, where it bends and where it ends. Every such triple of the hierarchy gets a
cost for being unlike a limb, and the cheapest pair of legs with a pair of arms above it wins. A slight mismatch
costs 1, and a matching name takes off 1.5.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...motion.rotations import Array, unit
from ..rig import Rig
from .names import FINGERS, hints

LEG, ARM = ("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand")
_STEPS = 5  # The most bones that one segment of a limb may be split into.
_SHORTLIST = 80
_WORST_PAIR = 16.0


@dataclass(frozen=True)
class Pair:
    """Two limbs alike, not yet told apart as left and right."""

    bones: Array  # [2, 3]. An end of -1 is the tail of the bone before it.
    joints: Array  # [2, 3, 3]
    cost: float

    @property
    def centre(self) -> Array:
        return self.joints[:, 0].mean(0)

    @property
    def length(self) -> float:
        return float(_norm(np.diff(self.joints, axis=1)).sum() / 2)


class Search:
    """The limbs that a rig might have, whichever way is up."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.said = [hints(name) for name in rig.names]
        self.holder, self.held = np.nonzero(rig.holds)  # [pairs]
        self.reaches = rig.heads[self.held] - rig.heads[self.holder]
        self.bones, self.cost = self._triples()
        self.joints = rig.heads[self.bones]
        tips = self.bones[:, 2] < 0
        self.joints[tips, 2] = rig.tails[self.bones[tips, 1]]
        self.segments = np.diff(self.joints, axis=1)
        self.lengths = np.maximum(_norm(self.segments), 1e-12)
        self.total = self.lengths.sum(1)
        unevenness = np.abs(np.log(self.lengths[:, 0] / self.lengths[:, 1] / 1.03))
        self.cost += np.where(unevenness < 1.25, np.minimum((unevenness / 0.35) ** 2, 3 + unevenness), np.inf)
        unfit = np.array([2.0 * bool(said & {"twist", "other", *FINGERS}) for said in self.said] + [0.0])
        if len(rig.controls) < len(rig):
            unfit[list(rig.controls)] += 1.5
        self.cost += unfit[self.bones].sum(1) + self._named("end")[self.bones] @ [3, 3, 0.5]
        # Where bones point along their limb, as most do, the next joint is the one that they point at.
        aims = unit(rig.tails - rig.heads)[self.bones]
        misses = 1 - (aims * unit(self.segments)[:, [0, 1, 1]]).sum(-1)
        self.cost += (misses[:, 0] < 1e-3) * (np.minimum(100 * misses[:, 1], 0.7) + 0.05 * misses[:, 2])

    def body(self, up: Array) -> tuple[list[Pair], Pair | None]:
        """Return the likely pairs of legs and the arms that go with the first of them."""
        legs = sorted(self._legs(up), key=lambda pair: pair.cost)
        bodies = [(pair, arms) for pair in legs if (arms := self._arms(pair, up))]
        if not bodies:
            return legs, None
        best, arms = min(bodies, key=lambda body: body[0].cost + body[1].cost)
        return [best, *(pair for pair in legs if pair is not best)], arms

    def _named(self, hint: str) -> Array:
        """[bones + 1], so that the bone -1 may be looked up too."""
        return np.array([hint in said for said in self.said] + [False], float)

    def _name_bonus(self, roles: tuple[str, ...]) -> Array:
        return 1.5 * np.sum([self._named(role)[self.bones[:, joint]] for joint, role in enumerate(roles)], axis=0)

    def _triples(self) -> tuple[Array, Array]:
        rig, every = self.rig, np.arange(len(self.rig))
        parents, twists = np.array([*rig.parents, -1]), self._named("twist")
        line = [every]
        for _ in range(_STEPS):
            line.append(parents[line[-1]])
        # What it costs to take the bones up to each ancestor for one segment: they must lie on a straight line.
        tops, points = np.array(line[1:]), rig.heads[np.array(line)]
        steps, costs = points[:-1] - points[1:], np.zeros(tops.shape)
        for count in range(1, _STEPS):
            span, parts = points[0] - points[count + 1], steps[: count + 1]
            angles = np.degrees(np.arccos(np.clip((unit(parts) * unit(span)).sum(-1), -1, 1)))
            crooked = np.where(_norm(parts) > 0.015 * _norm(span), angles, 0).max(0)
            doubts = np.where((twists[tops[:count]] > 0) | (crooked < 0.5), 0.1, 0.5)
            costs[count] = doubts.sum(0) + np.minimum(crooked / 6, 4)
        costs[tops < 0] = np.inf

        ends = [(every, tops[count], costs[count]) for count in range(_STEPS)]
        leaves = np.array([bone for bone in every if not rig.children[bone]], int)
        ends += [(np.full(len(leaves), -1), leaves, np.full(len(leaves), 3.0)), self._loose_ends(), self._far_ends()]
        end, middle, cost = (np.concatenate(column) for column in zip(*ends, strict=True))
        bones = np.stack(np.broadcast_arrays(tops[:, middle], middle, end), -1).reshape(-1, 3)
        cost = (costs[:, middle] + cost).ravel()
        return bones[np.isfinite(cost)], cost[np.isfinite(cost)]

    def _loose_ends(self) -> tuple[Array, Array, Array]:
        """Feet and hands that lie at the tip of a limb but hang from something else, as IK rigs have them."""
        rig = self.rig
        aims, sizes = unit(rig.tails - rig.heads), _norm(rig.tails - rig.heads)
        near = np.empty((len(rig), len(rig)), bool)
        for bone, head in enumerate(rig.heads):  # A rig with hair can have thousands.
            gaps = head - rig.tails
            along = np.einsum("bi,bi->b", gaps, aims)
            near[bone] = (along > -0.15 * sizes) & (along < 0.7 * sizes)
            near[bone] &= _norm(gaps) ** 2 - along**2 < (0.2 * sizes) ** 2
        near &= ~(near & rig.holds.T).any(0) | np.array([len(rig.below(bone)) < 2 for bone in range(len(rig))])
        ends, middles = np.nonzero(near & ~rig.holds & ~rig.holds.T)
        return ends, middles, np.full(len(ends), 1.5)

    def _far_ends(self) -> tuple[Array, Array, Array]:
        """The same where the limb's last bone has no true length. glTF and FBX store none, so importers guess."""
        rig, parents = self.rig, np.array(self.rig.parents)
        found = []
        for middle in (bone for bone, children in enumerate(rig.children) if not children and parents[bone] >= 0):
            upper, gaps = rig.heads[middle] - rig.heads[parents[middle]], rig.heads - rig.heads[middle]
            angles = np.degrees(np.arccos(np.clip(unit(gaps) @ unit(upper), -1, 1)))
            is_loose = np.append(rig.holds[:, parents[middle]], True)[parents] & (parents != parents[middle])
            fits = (angles < 50) & (_norm(gaps) > 0.5 * _norm(upper)) & (_norm(gaps) < 2.2 * _norm(upper))
            ends = np.flatnonzero(fits & is_loose & ~rig.holds[:, middle])
            found += [(end, middle, 2 + angles[end] / 40) for end in ends[np.argsort(angles[ends])[:3]]]
        ends, middles, costs = np.reshape(found, (-1, 3)).T
        return ends.astype(int), middles.astype(int), costs

    def _beyond(self, values: Array) -> Array:
        """The most of `values` [pairs] over what hangs from each limb's end, and at least 0."""
        most = np.maximum.reduceat(values, np.searchsorted(self.holder, np.arange(len(self.rig))))
        return np.append(most.clip(min=0), 0)[self.bones[:, 2]]

    def _legs(self, up: Array) -> Iterator[Pair]:
        rig, total = self.rig, self.total
        drops = -(self.segments @ up)
        heights = rig.heads @ up
        rise = self.reaches @ up
        level = _norm(self.reaches - rise[..., None] * up)
        has_toes = self._beyond(np.where(level > -0.7 * rise, level, 0)) > 0.06 * total
        floor = min((heights[bone] for bone in range(len(rig)) if bone not in rig.controls), default=heights.min())
        cost = self.cost - self._name_bonus(LEG) - has_toes
        cost += 5 * np.log(np.ptp(heights) / 2 / total + 1e-9).clip(min=-0.5)
        cost += np.clip(8 * ((self.joints[:, 2] @ up - floor) / total - 0.3), 0, 4)
        cost += np.clip(10 * (self._beyond(-rise) / total - 0.35), 0, 4)
        cost[(drops < 0.1 * self.lengths).any(1) | (drops.sum(1) < 0.65 * total)] = np.inf
        seen: set[frozenset[int]] = set()
        for pair in self._pairs(cost, cost, up):
            starts = frozenset(pair.bones[:, 0].tolist())
            if starts not in seen:
                seen.add(starts)
                yield replace(pair, cost=pair.cost + self._doubt_of_legs(pair, up))
            if len(seen) == 8:
                return

    def _doubt_of_legs(self, pair: Pair, up: Array) -> float:
        """Long hair hangs like legs, but from far above. And a knee that points away from the toes is a dog's heel."""
        rig, fork, foot = self.rig, self.rig.fork(*pair.bones[:, 0]), pair.bones[0, 2]
        hangs = (rig.heads[fork] - pair.centre) @ up / pair.length if fork >= 0 else 0
        upper, lower = unit(np.diff(pair.joints[0], axis=0))
        toes = (rig.heads[rig.below(foot) if foot >= 0 else []] - pair.joints[0, 2]).sum(0)
        is_heel = (upper - lower) @ unit(toes - up * (toes @ up)) < -0.45
        return float(np.clip(20 * (hangs - 0.35), 0, 8) + 10 * is_heel)

    def _arms(self, legs: Pair, up: Array) -> Pair | None:
        rig, total = self.rig, self.total
        across = legs.joints[0, 0] - legs.joints[1, 0]
        across = unit(across - up * (across @ up))
        starts = self.joints[:, 0] - legs.centre
        rise, out, ahead = starts @ up, starts @ across, np.abs(starts @ np.cross(across, up))
        size = np.log(total / np.maximum(rise + legs.length, 1e-9))
        width = np.log(np.abs(out) / total + 1e-9)
        forks = [sum(bool(rig.children[child]) for child in children) >= 3 for children in rig.children]
        reach = self._beyond(_norm(self.reaches)) / total
        has_fingers = np.array([*forks, False])[self.bones[:, 2]]
        cost = self.cost - self._name_bonus(ARM) - 1.5 * has_fingers
        cost += np.clip(5 * (reach - 0.55), 0, 0.9) + (reach == 0)  # A hand has something beyond it, but not much.
        parents = np.array(rig.parents)
        step = self._beyond(np.where(parents[self.held] == self.holder, _norm(self.reaches), 0))
        # A strand of hair goes on as it began. A cartoon's palm may be as long as its forearm, but it has fingers.
        cost += np.clip(8 * (step / self.lengths[:, 1] - 0.6), 0, 2.5) * ~has_fingers
        cost += 7 * (np.log(0.34) - size).clip(min=0) + 2 * (size - np.log(0.55)).clip(min=0)
        cost += 4 * (np.log(0.22) - width).clip(min=0) + 3 * (width - np.log(0.6)).clip(min=0)
        cost += np.clip(15 * (ahead / (rise + legs.length).clip(min=1e-9) - 0.05), 0, 3)
        # Only a clavicle lies between the spine and an arm.
        steps_aside = np.abs((rig.heads - legs.centre) @ across) > 0.06 * legs.length
        steps_aside &= _norm(rig.heads - rig.heads[parents]) > 0.01 * legs.length
        cost += 1.5 * (rig.holds[steps_aside].sum(0)[self.bones[:, 0]] - 2).clip(min=0)
        if (fork := rig.fork(*legs.bones[:, 0])) >= 0:  # Legs do not hang from above the shoulders.
            cost += 10 * (rise < (rig.heads[fork] - legs.centre) @ up)
        in_legs = (rig.holds[legs.bones[:, 0]].any(0) | rig.holds[:, legs.bones[:, 0]].any(1))[self.bones[:, 0]]
        cost[(rise < 0.15 * legs.length) | (ahead > rise) | in_legs] = np.inf
        return next(self._pairs(np.where(out > 0, cost, np.inf), np.where(out < 0, cost, np.inf), up), None)

    def _pairs(self, first_costs: Array, second_costs: Array, up: Array) -> Iterator[Pair]:
        """Yield the pairs of limbs that are alike and apart, cheapest first."""
        first, second = np.argsort(first_costs)[:_SHORTLIST, None], np.argsort(second_costs)[None, :_SHORTLIST]
        cost = first_costs[first] + second_costs[second]
        cost += 12 * np.abs(np.log(self.lengths[first] / self.lengths[second])).sum(-1)
        gap = (self.joints[first, 0] - self.joints[second, 0]) / self.total[first][..., None]
        cost += 15 * np.abs(gap @ up) + 40 * (0.1 - _norm(gap)).clip(min=0)
        for joint in range(3):
            a, b = self.bones[first, joint], self.bones[second, joint]
            cost[(self.rig.holds[a, b] | self.rig.holds[b, a]) & (a >= 0) & (b >= 0)] = np.inf
        cost[_norm(gap) < 0.03] = np.inf
        for place in np.argsort(cost, axis=None, kind="stable"):
            row, column = divmod(int(place), cost.shape[1])
            if not cost[row, column] < _WORST_PAIR:
                return
            both = [first[row, 0], second[0, column]]
            yield Pair(self.bones[both], self.joints[both], float(cost[row, column]))


def _norm(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
