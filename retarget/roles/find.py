"""Finds which bone plays which part of a body, from the hierarchy and the rest pose."""

from dataclasses import dataclass

import numpy as np

from ...errors import KinemimeError, Problem
from ...motion.rotations import Array, unit
from .. import facing
from ..rig import UP, Rig
from . import mhr
from .anatomy import SIDES, built_in_roles
from .fingers import find_fingers
from .limbs import ARM, LEG, Pair, Search
from .names import hints

_SURE, _DOUBTFUL = 2.0, 20.0  # Costs of all four limbs.
_ALL = "hips, head, upper arms, forearms, hands, thighs, shins and feet"


class NoHumanoidError(KinemimeError):
    """The roles could not be found."""

    def __init__(self, rig: Rig, missing: str, cause: str) -> None:
        self.missing, self.cause = missing, cause
        text = (
            '"{}" is not a humanoid that Kinemime can read: {}. Roles not found: {}. '
            "Map its bones by hand under Bone Map in the Kinemime panel, or give a saved map with {--map}."
        )
        super().__init__(Problem(text, rig.name, cause, missing))


def find_roles(rig: Rig) -> dict[str, str]:
    """Return the bone's name for each role that the rig has."""
    if named := mhr.roles(rig.index):
        return named
    bones = built_in_roles(rig.index)
    if not (bones and _stands(rig, bones)):
        bones = _Body.find(rig).roles()
    if "head" not in bones and "spine.1" not in bones:
        raise NoHumanoidError(rig, "spine and head", "its limbs all hang from one bone")
    for side in SIDES:
        if f"{side}.hand" in bones:
            hand = bones.get(f"{side}.palm", bones[f"{side}.hand"])
            bones |= {f"{side}.{role}": bone for role, bone in find_fingers(rig, hand).items()}
    if (root := _root(rig, bones)) is not None:
        bones["root"] = root
    return {role: rig.names[bone] for role, bone in bones.items()}


def _stands(rig: Rig, bones: dict[str, int]) -> bool:
    """Whether both legs lead away from the shoulders."""
    hips, ankles, shoulders = (
        rig.heads[[bones[f"{side}.{part}"] for side in SIDES]] for part in ("thigh", "foot", "upper_arm")
    )
    return bool((unit(hips - ankles) @ unit((shoulders - hips).mean(0))).min() > 0.5)


def _root(rig: Rig, bones: dict[str, int]) -> int | None:
    """An ancestor of the hips. Prefer one that holds the most roles, then one named root, then the topmost."""
    hips = bones["hips"]

    def merit(bone: int) -> tuple[int, bool, int]:
        return int(rig.holds[bone, list(bones.values())].sum()), "root" in hints(rig.names[bone]), -bone

    return max(rig.path(-1, hips)[:-1], key=merit, default=None)


@dataclass(frozen=True)
class _Body:
    """A rig whose limbs are known."""

    rig: Rig
    up: Array
    legs: Pair
    arms: Pair

    @classmethod
    def find(cls, rig: Rig) -> "_Body":
        if len(rig) < 9 or not np.ptp(rig.heads, axis=0).any():
            raise NoHumanoidError(rig, _ALL, "it has too few bones for two arms and two legs")
        search = Search(rig)
        bodies, four_legged = [], False
        # It may lie on its back, as a rig does whose object was turned, or that came from a Y-up program.
        for up in (UP, *(axis for axis in (*rig.object_axes.T, *-rig.object_axes.T) if axis @ UP < 0.99)):
            legs, arms = search.body(up)
            if up is UP:
                has_legs = bool(legs)
            if legs and _on_four_legs(legs, up):
                four_legged = True
            elif arms and legs[0].cost + arms.cost < _SURE:
                return cls(rig, up, legs[0], arms)
            elif arms and (up is UP or legs[0].cost + arms.cost < _DOUBTFUL):
                bodies.append(cls(rig, up, legs[0], arms))
        if four_legged:
            raise NoHumanoidError(rig, "upper arms, forearms and hands", "it stands on four legs")
        if bodies:
            return min(bodies, key=lambda body: body.legs.cost + body.arms.cost - 6 * body.up @ UP)
        if {"shin", "forearm", "hand", "foot"} <= set().union(*search.said):
            raise NoHumanoidError(
                rig, _ALL, "its bones have a humanoid's names, but its rest pose is no standing figure"
            )
        if has_legs:
            raise NoHumanoidError(rig, "upper arms, forearms and hands", "it has no pair of arms above its legs")
        raise NoHumanoidError(rig, _ALL, "it has no pair of legs")

    def roles(self) -> dict[str, int]:
        hips, spine, neck = self._trunk()
        bones = {"hips": hips} | {f"spine.{place}": bone for place, bone in enumerate(spine, 1)}
        bones |= {f"neck.{place}": bone for place, bone in enumerate(neck[:-1], 1)}
        if neck:
            bones["head"] = neck[-1]
        trunk = set(bones.values())
        across = unit(self.legs.joints[0, 0] - self.legs.joints[1, 0])
        forward = unit(np.cross(across, self.up))
        limbs = [
            dict(zip(LEG + ARM, row, strict=True)) for row in np.hstack([self.legs.bones, self.arms.bones]).tolist()
        ]
        guess = {f"{side}.{part}": bone for side, limb in zip(SIDES, limbs, strict=True) for part, bone in limb.items()}
        first_is_left = facing.looks_right(self.rig, guess, self.up)
        forward = forward if first_is_left else -forward
        for limb, side in enumerate(SIDES if first_is_left else SIDES[::-1]):
            found = limbs[limb]
            found["toe"] = self._toe(found["foot"], forward)
            found["shoulder"] = self._shoulder(limb, trunk)
            found["palm"] = self._palm(found["hand"])
            bones |= {f"{side}.{role}": bone for role, bone in found.items() if bone >= 0}
        return bones

    def _says(self, bone: int, hint: str) -> bool:
        return hint in hints(self.rig.names[bone])

    def _distance(self, bone: int, point: Array) -> float:
        return float(np.linalg.norm(self.rig.heads[bone] - point))

    def _trunk(self) -> tuple[int, list[int], list[int]]:
        """Return the hips, the spine, and the neck with the head as its last bone."""
        rig, heights = self.rig, (self.rig.heads - self.arms.centre) @ self.up
        pelvis, chest = rig.fork(*self.legs.bones[:, 0]), rig.fork(*self.arms.bones[:, 0])
        trunk_length = (self.arms.centre - self.legs.centre) @ self.up
        if chest < 0 or heights[chest] < -1.2 * trunk_length:
            chest = self._loose_chest(heights, trunk_length)
        head = self._head(chest, heights / (2.9 * trunk_length))
        # In a Biped the clavicles hang from the neck.
        has_no_neck = head >= 0 and rig.parents[head] == chest and heights[chest] > 0.08 * trunk_length
        if rig.parents[chest] >= 0 and (self._says(chest, "neck") or has_no_neck):
            chest = rig.parents[chest]

        def cost(bone: int) -> float:
            misses = (pelvis < 0 or not rig.holds[bone, pelvis]) + (not rig.holds[bone, chest])
            above = len(rig.path(bone, pelvis)) if pelvis >= 0 else 0
            distance = self._distance(bone, self.legs.centre) / self.legs.length
            return distance + 0.3 * misses + 0.03 * above - 0.02 * self._says(bone, "hips")

        hips = min(rig.path(-1, chest) + (rig.path(-1, pelvis) if pelvis >= 0 else []), key=cost)
        return hips, rig.path(hips, chest), rig.path(chest, head) if head >= 0 else []

    def _off_centre(self) -> Array:
        """Each bone's distance from the body's middle plane, in shoulder widths."""
        across = self.arms.joints[0, 0] - self.arms.joints[1, 0]
        return np.abs((self.rig.heads - self.arms.centre) @ across) / (across @ across)

    def _loose_chest(self, heights: Array, trunk_length: float) -> int:
        """Where the arms do not hang from the spine, as among a control rig's deform bones, follow it alone."""
        central = np.flatnonzero((self._off_centre() < 0.03) & (heights < 0) & (heights > -1.2 * trunk_length))
        if not len(central):
            raise NoHumanoidError(self.rig, "hips and spine", "it has no bones between its legs and its arms")
        return max(central.tolist(), key=lambda bone: (len(self.rig.path(-1, bone)), heights[bone]))

    def _head(self, chest: int, heights: Array) -> int:
        """`heights` are above the shoulders, as shares of a person's shoulder height. A head is at about 0.11."""
        rig = self.rig
        of_arms = rig.holds[:, self.arms.bones[:, 0]].any(1) | rig.holds[self.arms.bones[:, 0]].any(0)
        central = self._off_centre() < 0.2
        marks_ends = any(len(rig.path(foot, bone)) > 1 for foot in self.legs.bones[:, 2] for bone in rig.below(foot))

        def cost(bone: int) -> float:
            parent, children = rig.parents[bone], rig.children[bone]
            cost = min(abs(heights[bone] - 0.11) / 0.04, 3) + 0.3 * len(rig.path(chest, bone))
            cost += 3 * (self._says(bone, "neck") + self._says(bone, "other") + self._says(bone, "end"))
            cost -= 4 * self._says(bone, "head") + 1.5 * (len(children) > 1) - 2 * (bone in rig.controls)
            neck = rig.path(chest, bone)[:-1]
            cost += sum(1.5 * (len(rig.children[above]) > 2) + 4 * self._says(above, "head") for above in neck)
            step = heights[bone] - heights[parent]
            if neck and abs(step) < 0.01:  # The root of a face, which lies where the head does.
                cost += 3
            if neck and not children:  # It may only mark the top of the head.
                cost += 1.5 * marks_ends + 1.0 * (step > 1.5 * (heights[parent] - heights[rig.parents[parent]]))
            elif len(children) == 1 and heights[children[0]] > heights[bone] + 0.01:  # It may be a neck.
                is_short = heights[children[0]] - heights[bone] < 0.07
                if not marks_ends or rig.children[children[0]]:
                    cost += 1.5 * is_short + 2 * (not neck)
                cost += 1.5 * (heights[bone] < 0.07)
            return float(cost)

        likely = [bone for bone in rig.below(chest) if central[bone] and not of_arms[bone] and heights[bone] > -0.02]
        return min(likely, key=cost, default=-1)

    def _toe(self, foot: int, forward: Array) -> int:
        rig = self.rig
        if foot < 0:
            return -1
        ahead, above = np.array([forward, self.up]) @ (rig.heads - rig.heads[foot]).T / self.legs.length
        ahead[above > 0.2] = 0  # A knee's pole target often hangs from the foot.

        def merit(bone: int) -> float:
            merit = 3 * self._says(bone, "toe") - 3 * self._says(bone, "other") - 2 * (bone in rig.controls)
            return merit + 0.1 * min(len(rig.below(bone)), 3) - len(rig.path(foot, bone)) + min(ahead[bone], 0.2)

        likely = [bone for bone in rig.below(foot) if ahead[bone] > 0.04 and not self._says(bone, "end")]
        return max(likely, key=merit, default=-1)

    def _shoulder(self, limb: int, trunk: set[int]) -> int:
        rig, arm, start = self.rig, self.arms.bones[limb, 0], self.arms.joints[limb, 0]
        line = rig.path(self.arms.bones[1 - limb, 0], arm)[:-1]
        if not line:  # A loose clavicle points at the arm.
            near = np.linalg.norm(rig.tails - start, axis=-1) < 0.15 * self.arms.length
            near[self.arms.bones[self.arms.bones >= 0]] = False
            line = [bone for bone in np.flatnonzero(near).tolist() if rig.parents[bone] == rig.parents[arm]]
        line = [bone for bone in line if bone not in trunk and self._distance(bone, start) > 0.02 * self.arms.length]
        return max(line, key=lambda bone: (self._says(bone, "shoulder"), bone not in rig.controls, bone), default=-1)

    def _palm(self, hand: int) -> int:
        """Some rigs have a short wrist bone before the hand."""
        children = self.rig.children[hand] if hand >= 0 else []
        if len(children) == 1 and self._says(children[0], "hand") and "wrist" in self.rig.names[hand].lower():
            return children[0]
        return -1


def _on_four_legs(pairs: list[Pair], up: Array) -> bool:
    first = pairs[0]
    return any(
        abs((other.joints[:, 2] - first.joints[:, 2]).mean(0) @ up) < 0.25 * first.length
        and abs((other.centre - first.centre) @ up) < 0.5 * first.length
        and np.linalg.norm(np.cross(other.centre - first.centre, up)) > 0.6 * first.length
        and other.cost < first.cost + 16
        for other in pairs[1:]
    )
