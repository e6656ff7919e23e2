"""A rig with its roles, stood upright and facing +Z, so that two bodies can be compared."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..motion.rotations import Array, about, from_two_columns, swing, unit
from .rig import FORWARD, LEFT, UP, Rig
from .roles.anatomy import LIMBS, SIDES, built_in_roles, main_roles, parent_roles


class HumanoidRig:
    """Points and directions are in stage space: Y up, the body facing +Z, the object's origin at zero."""

    def __init__(self, rig: Rig, names: Mapping[str, str]) -> None:
        self.rig = rig
        self.bones = {role: rig.index[name] for role, name in names.items()}
        self.heads, self.tails = rig.heads, rig.tails
        self._is_built_in = bool(built_in_roles(rig.index))
        self._limb_axes: dict[str, Array] = {}
        self._hand_axes: dict[str, Array] = {}
        up = self._up()
        left = self._left(up)
        self.to_stage = np.array([left, up, np.cross(left, up)])  # For the rest pose.
        self.to_world = swing(up, UP) @ self.to_stage.T  # For the motion, which is upright however the rig rests.
        self.heads, self.tails = rig.heads @ self.to_stage.T, rig.tails @ self.to_stage.T

    def has(self, *roles: str) -> bool:
        return all(role in self.bones for role in roles)

    def point(self, role: str) -> Array:
        return self.heads[self.bones[role]]

    def end(self, role: str) -> Array:
        """Where a segment of a limb ends: at the next joint, or without one at its bone's tail."""
        side, _, part = role.partition(".")
        following = f"{side}.{LIMBS[part]}"
        return self.point(following) if self.has(following) else self.tails[self.bones[role]]

    def segment(self, role: str) -> Array:
        return self.end(role) - self.point(role)

    def sides_with(self, *parts: str) -> list[str]:
        return [side for side in SIDES if self.has(*(f"{side}.{part}" for part in parts))]

    def middle(self, part: str) -> Array | None:
        both = len(self.sides_with(part)) == 2
        return (self.point(f"left.{part}") + self.point(f"right.{part}")) / 2 if both else None

    @cached_property
    def body(self) -> dict[str, int]:
        """`bones` without the root and the controls, parents first."""
        return {role: self.bones[role] for role in ("hips", *parent_roles(self.bones))}

    @cached_property
    def main_bones(self) -> frozenset[int]:
        """Those of the body without the fingers."""
        return frozenset(self.bones[role] for role in main_roles(self.bones))

    @cached_property
    def pelvis(self) -> Array:
        """The point between the hip joints. Hips bones start anywhere, so bodies are placed by this."""
        middle = self.middle("thigh")
        return self.point("hips") if middle is None else middle

    @cached_property
    def leg_length(self) -> float:
        """Thigh plus shin. A body with no legs counts half its size."""
        sides = self.sides_with("thigh", "shin")
        legs = [[self.segment(f"{side}.thigh"), self.segment(f"{side}.shin")] for side in sides]
        length = np.linalg.norm(legs, axis=-1).sum(1).mean() if legs else 0
        return float(length or np.ptp([*self.heads, *self.tails], axis=0).max() / 2 or 1)

    def limb_axes(self, role: str) -> Array:
        """X along a segment of a limb, and Y the axis about which its elbow or knee bends."""
        if role not in self._limb_axes:
            side, _, part = role.partition(".")
            self._limb_axes[role] = from_two_columns(self.segment(role), self._hinges[side, part in ("thigh", "shin")])
        return self._limb_axes[role]

    def hand_axes(self, side: str) -> Array:
        """X from the wrist to the knuckles, and Y across them towards the thumb."""
        if side not in self._hand_axes:
            self._hand_axes[side] = self._found_hand_axes(side)
        return self._hand_axes[side]

    def _found_hand_axes(self, side: str) -> Array:
        wrist = self.point(f"{side}.hand")
        knuckles = [f"{side}.{finger}.1" for finger in ("index", "middle", "ring", "little")]
        points = [self.point(role) - wrist for role in knuckles if self.has(role)]
        # The motion models' own hands rest in line with their forearms, whether they have fingers or not.
        if len(points) > 1 and not self._is_built_in:
            along, across = points[0] + points[-1], points[0] - points[-1]
            if np.linalg.norm(np.cross(unit(along), across)) > 0.02 * np.linalg.norm(along):
                return from_two_columns(along, across)
        if not self.has(f"{side}.forearm"):
            return from_two_columns(outwards(side), FORWARD)
        forearm = self.limb_axes(f"{side}.forearm")
        return from_two_columns(forearm[:, 0], -forearm[:, 2])

    def finger_direction(self, role: str) -> Array:
        """Where a finger bone points, or zero if neither its joints nor its tail tell."""
        bone, stem = self.bones[role], role.rpartition(".")[0]
        line = [each for place in "123" if (each := f"{stem}.{place}") in self.bones]
        place = line.index(role)
        onward = [self.bones[following] for following in line[place + 1 :]] or self.rig.children[bone]
        if onward and (step := self.heads[onward[0]] - self.heads[bone]).any():
            return unit(step)
        if place:  # Trust a last bone's tail only if the bone before it also points along the finger.
            before = self.bones[line[place - 1]]
            if unit(self.tails[before] - self.heads[before]) @ unit(self.heads[bone] - self.heads[before]) > 0.98:
                return unit(self.tails[bone] - self.heads[bone])
        return np.zeros(3)

    @cached_property
    def _hinges(self) -> dict[tuple[str, bool], Array]:
        hinges, trust = {}, 0 if self._is_built_in else 12
        for side in SIDES:
            for is_leg, parts in ((False, ("upper_arm", "forearm")), (True, ("thigh", "shin"))):
                segments = [unit(self.segment(role)) for part in parts if self.has(role := f"{side}.{part}")]
                if segments:
                    neutral, front = (-UP, -FORWARD) if is_leg else (outwards(side), FORWARD)
                    hinges[side, is_leg] = _hinge(segments[0], segments[-1], neutral, front, trust)
        return hinges

    def _nearest_axis(self, direction: Array) -> Array:
        axes = np.concatenate([self.rig.object_axes.T, -self.rig.object_axes.T])
        return axes[np.argmax(axes @ direction)]

    def _up(self) -> Array:
        """The world's up, unless the body clearly stands along one of its object's axes instead."""
        hips, shoulders = self.middle("thigh"), self.middle("upper_arm")
        if hips is None or shoulders is None:
            return UP
        ankles = [self.end(f"{side}.shin") for side in self.sides_with("shin")] or [hips]
        up = unit(shoulders - np.mean(ankles, axis=0))
        nearest = self._nearest_axis(up)
        lean, other_lean = np.degrees(np.arccos(np.clip([up @ UP, up @ nearest], -1, 1)))
        return nearest if other_lean < lean - 5 and (other_lean < 20 or lean > 70) else UP

    def _left(self, up: Array) -> Array:
        """From the right hip to the left. Within a few degrees of an axis of the object, that axis is meant."""
        parts = [part for part in ("thigh", "upper_arm") if self.middle(part) is not None]
        lines = [self.point(f"left.{part}") - self.point(f"right.{part}") for part in parts]
        left = next(level for line in (*lines, LEFT, FORWARD) if (level := unit(line - up * (line @ up))).any())
        nearest = self._nearest_axis(left)
        return unit(nearest - up * (nearest @ up)) if nearest @ left > np.cos(np.radians(4)) else left


def outwards(side: str) -> Array:
    return LEFT if side == "left" else -LEFT


def _hinge(upper: Array, lower: Array, neutral: Array, front: Array, trust: float) -> Array:
    """The axis of an elbow or knee that bends towards `front` when its limb points along `neutral`.

    A straight limb tells nothing more. A slight bend may be accidental, so it moves the axis by `trust` degrees
    at most. A strong one leaves no doubt.
    """
    usual = unit(np.cross(upper, front) + (upper @ front) ** 4 * np.cross(neutral, front))
    seen = np.cross(upper, lower)
    bend = np.degrees(np.arctan2(np.linalg.norm(seen), upper @ lower))
    turn = np.arctan2(np.cross(usual, seen) @ upper, usual @ seen)
    if abs(turn) > (np.pi / 2 if bend < 45 else 0.75 * np.pi):  # It rests bent backwards.
        return usual
    limit = np.radians(np.interp(bend, [12, 25, 45, 60], [0, trust, trust, 180]))
    return about(upper, np.clip(turn, -limit, limit)) @ usual
