"""Bends the legs of a human's takes to new proportions, so that planted feet stay planted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...motion.ik import Limb
from ...motion.rotations import Array, from_quaternions, inverse, rotate, to_quaternions, unit
from ..actions import fcurves, slots
from .takes import change_values

# The bone whose location carries the travel, and the bones that a take keys from thigh to toe.
_BONES = {
    "mixamo": (
        "mixamorig:Hips",
        "mixamorig:{Side}UpLeg mixamorig:{Side}Leg mixamorig:{Side}Foot mixamorig:{Side}ToeBase",
    ),
    "unreal": ("pelvis", "thigh_{s} calf_{s} foot_{s} ball_{s}"),
    "rigify": ("spine", "thigh.{S} shin.{S} foot.{S} toe.{S}"),
    "controls": ("torso", "thigh_fk.{S} shin_fk.{S} foot_fk.{S} toe_fk.{S}"),
    "soma": ("Hips", "{Side}Leg {Side}Shin {Side}Foot {Side}ToeBase"),
}
_SLACK = 0.9  # Of the bend that is left in a knee, so that it never snaps straight.


def leg_names(skeleton: str) -> list[list[str]]:
    """The left leg's and the right's."""
    return [_BONES[skeleton][1].format(Side=side, S=side[0], s=side[0].lower()).split() for side in ("Left", "Right")]


@dataclass(frozen=True, eq=False)
class RestingLegs:
    """In the armature's space."""

    names: list[list[str]]
    hips: Array  # [3]
    heads: Array  # [2, 4, 3]
    axes: Array  # [2, 4, 3, 3]

    @classmethod
    def of(cls, armature: Object, skeleton: str) -> "RestingLegs | None":
        """None if the user has renamed or removed those bones."""
        kind, bones = "controls" if "rig_id" in armature.data else skeleton, armature.data.bones
        hips, names = _BONES[kind][0], leg_names(kind)
        if not all(name in bones for name in (hips, *names[0], *names[1])):
            return None
        matrices = np.array([[bones[name].matrix_local for name in leg] for leg in names])
        return cls(names, np.array(bones[hips].head_local), matrices[..., :3, 3], matrices[..., :3, :3])

    def joints(self, turns: Array) -> Array:
        """[frames, 2, 4, 3], from the hips, for the bones' turns from rest [frames, 2, 4, 3, 3]."""
        bones = rotate(turns[:, :, :3], np.diff(self.heads, axis=1))
        return self.heads[:, :1] - self.hips + np.insert(bones.cumsum(2), 0, 0, axis=2)


def refit(takes: list[Action], old: RestingLegs, new: RestingLegs, growth: float, up: Array) -> None:
    """The hips go `growth` times as far as before, so the balls of the feet must too. Keys stay on their frames."""
    paths = [f'pose.bones["{name}"].rotation_quaternion' for leg in old.names for name in leg]
    bags = (bag for take in takes for bag in slots.channel_bags(take))
    found = ([bag.fcurves.find(path, index=index) for path in paths for index in range(4)] for bag in bags)
    keyed = [_LegCurves(curves) for curves in found if all(curve and curve.keyframe_points for curve in curves)]
    if not keyed:
        return
    before = np.concatenate([each.values for each in keyed]).reshape(-1, 2, 4, 4)
    turns = old.axes @ from_quaternions(np.roll(before, -1, -1)) @ inverse(old.axes)
    for bone in (1, 2, 3):
        turns[:, :, bone] = turns[:, :, bone - 1] @ turns[:, :, bone]
    _reach(turns, old, new, growth, up)
    turns[:, :, 1:] = inverse(turns[:, :, :-1]) @ turns[:, :, 1:]
    after = np.roll(to_quaternions(inverse(new.axes) @ turns @ new.axes), 1, -1)
    after *= np.copysign(np.linalg.norm(before, axis=-1), (after * before).sum(-1))[..., None]
    ends = np.cumsum([len(each.values) for each in keyed])
    for each, changes in zip(keyed, np.split((after - before).reshape(-1, 32), ends[:-1]), strict=True):
        each.shift(changes)


def _reach(turns: Array, old: RestingLegs, new: RestingLegs, growth: float, up: Array) -> None:
    """Change the turns of thighs and shins. All is seen from the hips, and a planted toe shows which way is up."""
    rise = ((new.heads[:, 3] - new.hips) - growth * (old.heads[:, 3] - old.hips)) @ up
    balls = growth * old.joints(turns)[:, :, 3] + rotate(turns[:, :, 3], rise[:, None] * up)
    hip, knee, ankle, ball = new.joints(turns).reshape(-1, 4, 3).swapaxes(0, 1)
    leg, across = Limb(hip, knee, ankle), rotate(turns[:, :, 0], unit(new.heads[0, 0] - new.heads[1, 0]))
    bends = leg.turns_to(ankle + balls.reshape(-1, 3) - ball, leg.normal() + 0.2 * across.reshape(-1, 3), _SLACK)
    for bone, bend in enumerate(bends):
        turns[:, :, bone] = bend.reshape(-1, 2, 3, 3) @ turns[:, :, bone]


class _LegCurves:
    """The 32 curves of one take, with their values [times, 32] wherever one of them has a key."""

    def __init__(self, curves: list[FCurve]) -> None:
        self._curves, self._keys = curves, [fcurves.column(curve, "co") for curve in curves]
        self._times = np.unique(np.concatenate([keys[:, 0] for keys in self._keys]))
        self.values = np.column_stack([*map(self._sampled, curves, self._keys)]).astype(float)

    def _sampled(self, curve: FCurve, keys: Array) -> Any:
        if len(keys) in (1, len(self._times)):
            return np.broadcast_to(keys[:, 1], len(self._times))
        return [curve.evaluate(time) for time in self._times.tolist()]

    def shift(self, changes: Array) -> None:
        for curve, keys, column in zip(self._curves, self._keys, changes.T, strict=True):
            if np.abs(column).max() > 1e-6:
                change_values(curve, shifts=column[np.searchsorted(self._times, keys[:, 0])])
