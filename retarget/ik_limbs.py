"""Limbs that a rig's own IK can bend, and how to set their controls so that a knee or an elbow is where FK has it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..motion.rotations import Array, from_two_columns, inverse, rotate, swing, unit
from .figure import HumanoidRig
from .placing import Place
from .rig import Link, Rig
from .roles.anatomy import LIMBS, POLES
from .roles.detect import is_rigify

# Shares of a limb's length.
_SAME_JOINT = 0.02
_STRAIGHT = 0.01  # A knee that stands out less no longer shows which way its leg is turned.
_BOWED, _BENT = 0.06, (0.2, 0.3)
_MOST_TWIST = np.radians([10, 45, 180])  # At each of those three.


@dataclass(frozen=True)
class IkLimb:
    """It has a chain of two bones for IK, beside the body's own. Bones are numbers, and -1 if there is none."""

    role: str  # Of its first part.
    joints: tuple[int, ...]  # The body's bones that begin at its top, its middle and its end.
    solved: int  # The chain's lower bone.
    link: Link  # That bone's IK constraint.
    swivel: int  # The chain's upper bone, if it is a control.
    pole: int
    tweak: int  # A control that moves the middle joint alone.
    share: float  # How far the body follows the chain now: 1 in IK, and 0 in FK.


@dataclass(frozen=True, eq=False)
class Bending:
    """What a rig's IK does as the end of a limb goes along the line from its top."""

    spans: Array  # [n], rising: from the top to the end, in metres.
    scales: Array  # [n]: of the swivel. Blender's IK shortens a limb that may stretch, and this makes up for it.
    ways: Array  # [n, 3]: in which the middle stands out from that line, in the rig's world.
    slips: Array  # [n]: how far along the line the middle is off, since the two bones are not shortened alike.


def ik_limbs(figure: HumanoidRig) -> list[IkLimb]:
    rig, found = figure.rig, []
    chains = [(bone, link) for bone, links in rig.links.items() for link in links if link.kind == "ik"]
    for pole, upper in POLES.items():
        parts = upper, LIMBS[upper], LIMBS[LIMBS[upper]]
        for side in figure.sides_with(*parts, f"{parts[2]}_ik"):
            joints = tuple(figure.bones[f"{side}.{part}"] for part in parts)
            places = rig.heads[list(joints)]
            near = _SAME_JOINT * np.linalg.norm(places[2] - places[0])
            for bone, link in chains:
                top = rig.parents[bone]
                chain = rig.heads[top], rig.heads[bone], rig.heads[link.target]
                if bone not in joints and link.target >= 0 and np.abs(chain - places).max() < near:
                    swivel = top if top == figure.bones.get(f"{side}.{upper}_ik") else -1
                    pole_bone = figure.bones.get(f"{side}.{pole}", -1)
                    tweak, share = _tweak(rig, joints[1]), _share(rig, bone)
                    found.append(IkLimb(f"{side}.{upper}", joints, bone, link, swivel, pole_bone, tweak, share))
                    break
    return found


def _tweak(rig: Rig, middle: int) -> int:
    copied = (link.target for link in rig.links.get(middle, ()) if link.kind == "transform")
    return next((bone for bone in copied if "_tweak" in rig.names[bone]), -1) if is_rigify(rig) else -1


def _share(rig: Rig, solved: int) -> float:
    return max((link.influence for links in rig.links.values() for link in links if link.target == solved), default=0)


class BentLimb:
    """A limb as its IK will play some `places`. All is in the rig's world."""

    def __init__(self, figure: HumanoidRig, limb: IkLimb, bending: Bending, places: Mapping[int, Place]) -> None:
        self._rig, self._limb = figure.rig, limb
        self._top, middle, self._end = (places[bone][1] for bone in limb.joints)
        span, along = np.linalg.norm(self._end - self._top, axis=-1), unit(self._end - self._top)
        out = np.cross(along, np.cross(middle - self._top, along))
        carrier = places[limb.pole if limb.pole in places else limb.joints[0]][0]
        hinge = carrier @ (figure.limb_axes(limb.role)[:, 1] @ figure.to_stage)
        way = _way(out / bending.spans[-1], along, unit(np.cross(along, hinge)))
        line = np.broadcast_to(np.diff(self._rig.heads[list(limb.joints[::2])], axis=0), way.shape)
        at_rest = np.column_stack([np.interp(span, bending.spans, each) for each in bending.ways.T])
        self._turn = from_two_columns(along, way) @ inverse(from_two_columns(line, at_rest))
        self._middle = middle - out + way * np.linalg.norm(out, axis=-1, keepdims=True)
        self._middle += along * np.interp(span, bending.spans, bending.slips)[:, None]
        self._lower = places[limb.joints[1]][0]
        self.miss = middle - self._middle  # [frames, 3]: what a hinge cannot do.
        self.scales = np.interp(span, bending.spans, bending.scales)[:, None].repeat(3, 1)  # Of the swivel.

    def controls(self) -> dict[int, Place]:
        """The places of the swivel and the pole."""
        rest, limb = self._rig.heads - self._rig.heads[self._limb.joints[0]], self._limb
        bones = (bone for bone in (limb.swivel, limb.pole) if bone >= 0)
        return {bone: (self._turn, self._top + rotate(self._turn, rest[bone])) for bone in bones}

    def tweaks(self) -> tuple[Array, Array]:
        """The roll [frames] and the location [frames, 3], in metres, with which the tweak gives the skin FK's pose."""
        rig, (_, middle, end) = self._rig, self._limb.joints
        lower = swing(self._turn @ (rig.heads[end] - rig.heads[middle]), self._end - self._middle) @ self._turn
        axes, share = rig.axes[self._limb.tweak], self._limb.share
        back = inverse(lower @ axes)
        turn = back @ self._lower @ axes
        rolls = np.unwrap(np.arctan2(turn[:, 0, 2] - turn[:, 2, 0], turn[:, 0, 0] + turn[:, 2, 2]))
        return share * rolls, share * rotate(back, self.miss)


def _way(out: Array, along: Array, usual: Array) -> Array:
    """Towards a knee that stands `out`. For one that is only bowed, or bent backwards, the leg does not turn round."""
    bend, aside = np.linalg.norm(out, axis=-1), np.cross(along, usual)
    ahead = np.maximum((out * usual).sum(-1), np.interp(bend, _BENT, [_STRAIGHT, -1]))
    most = np.interp(bend, (_BOWED, *_BENT), _MOST_TWIST)
    angles = np.arctan2((out * aside).sum(-1), ahead).clip(-most, most)[:, None]
    return np.cos(angles) * usual + np.sin(angles) * aside
