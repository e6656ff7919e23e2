"""Puts a source's motion on a rig.

Each bone of the rig turns as the same part of the source does, after a correction that lays its rest pose on the
source's. The corrections come from joint positions alone, so bone axes and rolls play no part.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..motion.rotations import Array, about, angles_between, blend, inverse, rotate, swing, unit
from . import legs, touch, twist
from .curves import cover
from .figure import HumanoidRig, outwards
from .pose import Pose, body_parents
from .rig import FORWARD, LEFT, UP
from .roles.anatomy import LIMBS, SIDES, numbered, trunk_roles
from .roles.bone_map import BoneMap
from .roles.names import FINGERS
from .source import SourceMotion

Stand = Callable[[Pose, SourceMotion, HumanoidRig], None]  # It places the hips and the feet.
_body_parents = lru_cache(1)(body_parents)


@dataclass(frozen=True)
class Solution:
    source: SourceMotion
    figure: HumanoidRig
    pose: Pose
    moved: frozenset[str]  # The roles that the source had motion for.
    arms: dict[str, float] = field(default_factory=dict)  # Their `matches` before they are spaced or brought together.
    is_exact: bool = False  # Whether the rig is the clip's own skeleton, and plays it unchanged.

    @property
    def scale(self) -> float:
        return self.figure.leg_length / self.source.figure.leg_length

    def corrections(self) -> dict[str, float]:
        """How far the two rest poses differ at each limb, in radians."""
        return {
            role: float(angles_between(self.figure.limb_axes(role), self.source.figure.limb_axes(role)))
            for role in self._limbs()
        }

    def matches(self) -> dict[str, float]:
        """The mean cosine between each segment of a limb and the source's."""
        found = {}
        for role in self._limbs():
            side, _, part = role.partition(".")
            ours = self.pose.turn(self.figure.bones[role]) @ unit(self.figure.segment(role))
            theirs = unit(self.source.position(f"{side}.{LIMBS[part]}") - self.source.position(role))
            found[role] = float((ours * theirs).sum(-1).mean())
        return found

    def _limbs(self) -> list[str]:
        return [role for role in sorted(self.moved) if role.partition(".")[2] in LIMBS]


def solve(source: SourceMotion, figure: HumanoidRig, bone_map: BoneMap, stand: Stand = legs.stand) -> Solution:
    turns = _trunk(source, figure)
    for side in SIDES:
        turns |= _limbs(source, figure, side) | hand_turns(source, figure, side)
    pose = Pose(figure.heads, list(_body_parents(figure)), source.frames)
    pose.turns = {figure.bones[role]: turn for role, turn in turns.items()}
    solution = Solution(source, figure, pose, frozenset(turns))
    if exact := _same_joints(source.figure, figure):  # Every joint does just what the clip says, G1's hinges included.
        pose.turns = {bone: source.joint_turns[joint] for bone, joint in exact.items()}
        pose.heads[figure.bones["hips"]] = solution.scale * source.position("hips")
    _add_offsets(pose, figure, bone_map)
    arms = {role: match for role, match in solution.matches().items() if role.endswith("arm")}
    if bone_map.arm_spacing:
        _space_arms(pose, figure, bone_map.arm_spacing)
    if not exact:
        stand(pose, source, figure)
        _clear_hips(pose, figure, source.fps)
    if bone_map.arm_spacing or not exact:
        touch.keep(pose, source, figure, bone_map.arm_spacing)
    twist.share(pose, figure, exact)
    return replace(solution, arms=arms, is_exact=bool(exact))


def _trunk(source: SourceMotion, figure: HumanoidRig) -> dict[str, Array]:
    """Spines and necks of any length: each bone turns as the source does at that height."""
    turns = {"hips": source.turn("hips")}
    theirs, ours = trunk_roles(source.figure.bones), numbered(figure.bones, "spine")
    samples, heights = [source.turn(role) for role in theirs], _middles(source.figure)
    for role, height in zip(ours, _middles(figure)[1:], strict=True):
        turns[role] = samples[-1] if role == ours[-1] else _sample(samples, heights, height)
    if source.figure.has("head"):
        theirs, ours = numbered(source.figure.bones, "neck"), numbered(figure.bones, "neck")
        samples = [samples[-1], *map(source.turn, theirs), source.turn("head")]
        heights = np.array([0, *((np.arange(len(theirs)) + 0.5) / max(len(theirs), 1)), 1])
        turns |= {role: _sample(samples, heights, (place + 0.5) / len(ours)) for place, role in enumerate(ours)}
        if figure.has("head"):
            turns["head"] = samples[-1]
    return turns


@lru_cache(2)
def _middles(figure: HumanoidRig) -> Array:
    """How far each bone's middle is along the trunk, from 0 at the hip joints to 1 at the shoulders."""
    roles = trunk_roles(figure.bones)
    points = [figure.pelvis, *(figure.point(role) for role in roles[1:])]
    top = figure.middle("upper_arm")
    trunk = (figure.tails[figure.bones[roles[-1]]] if top is None else top) - figure.pelvis
    ends = np.maximum.accumulate([*((np.array(points) - figure.pelvis) @ trunk / max(trunk @ trunk, 1e-12)), 1])
    return (ends[:-1] + ends[1:]) / 2


def _sample(turns: list[Array], places: Array, place: float) -> Array:
    before, share = divmod(float(np.interp(place, places, np.arange(len(turns)))), 1)
    return blend(turns[int(before)], turns[int(before) + 1], share) if share > 1e-6 else turns[int(before)]


def _limbs(source: SourceMotion, figure: HumanoidRig, side: str) -> dict[str, Array]:
    turns = {}
    for part in LIMBS:
        role = f"{side}.{part}"
        if figure.has(role) and source.has_limb(role) and figure.segment(role).any():
            turns[role] = source.limb_axes(role) @ figure.limb_axes(role).T
    for part in ("shoulder", "foot", "toe"):
        role = f"{side}.{part}"
        if figure.has(role) and source.figure.has(role):
            turns[role] = source.turn(role) if part == "shoulder" else source.turn(role) @ source.sole(side)
    return turns


def hand_turns(source: SourceMotion, figure: HumanoidRig, side: str) -> dict[str, Array]:
    hand = f"{side}.hand"
    if not (figure.has(hand) and source.figure.has(hand)):
        return {}
    at_wrist, fingers = _hand_corrections(source.figure, figure, side)
    turns = {hand: source.hand_turn(side) @ at_wrist}
    return turns | {role: source.turn(model) @ correction for role, (model, correction) in fingers.items()}


@lru_cache(len(SIDES))  # A live pose is solved for the same two bodies many times a second.
def _hand_corrections(
    source: HumanoidRig, figure: HumanoidRig, side: str
) -> tuple[Array, dict[str, tuple[str, Array]]]:
    """That at the wrist, and for each finger's role the source's role and the correction."""
    at_wrist, fingers = source.hand_axes(side) @ figure.hand_axes(side).T, dict[str, tuple[str, Array]]()
    # All five at once, knuckles first: each bone is swung onto the source's from where its parent's correction left it.
    corrections = np.tile(at_wrist, (len(FINGERS), 1, 1))
    for place in (1, 2, 3):
        roles = {row: role for row, finger in enumerate(FINGERS) if figure.has(role := f"{side}.{finger}.{place}")}
        models = {row: model for row in roles if (model := _nearest_finger(source, side, row, place))}
        roles = {row: roles[row] for row in models}
        ours, theirs = np.zeros((2, len(FINGERS), 3))
        for row, role in roles.items():
            ours[row], theirs[row] = figure.finger_direction(role), source.finger_direction(models[row])
        known = ours.any(-1) & theirs.any(-1)
        corrections[known] = swing(rotate(corrections[known], ours[known]), theirs[known]) @ corrections[known]
        fingers |= {role: (models[row], corrections[row].copy()) for row, role in roles.items()}
    return at_wrist, fingers


def _nearest_finger(figure: HumanoidRig, side: str, row: int, place: int) -> str | None:
    """The source's role for a joint of `FINGERS[row]`. A hand with few fingers uses the nearest one."""
    rows = sorted(range(1, len(FINGERS)), key=lambda other: (abs(other - row), -other)) if row else [0]
    finger = next((FINGERS[other] for other in rows if figure.has(f"{side}.{FINGERS[other]}.1")), None)
    return role if figure.has(role := f"{side}.{finger}.{place}") else None


def _add_offsets(pose: Pose, figure: HumanoidRig, bone_map: BoneMap) -> None:
    for role, bone in figure.body.items():
        if any(angles := bone_map.offsets.get(role, ())):
            axes = figure.to_stage @ figure.rig.axes[bone]
            x, y, z = about(np.eye(3), np.radians(angles))
            pose.rotate(bone, pose.turn(bone) @ axes @ z @ y @ x @ axes.T @ inverse(pose.turn(bone)))


def _space_arms(pose: Pose, figure: HumanoidRig, degrees: float) -> None:
    for side in figure.sides_with("upper_arm"):
        role = f"{side}.upper_arm"
        chest = pose.turn(figure.bones[trunk_roles(figure.bones)[-1]])
        arm = pose.turn(figure.bones[role]) @ unit(figure.segment(role))
        hanging = np.clip(-(arm * (chest @ UP)).sum(-1), 0, 1)
        angles_out = np.radians(degrees) * hanging * (1 if side == "left" else -1)
        pose.rotate(figure.bones[role], about(chest @ FORWARD, angles_out))


def _clear_hips(pose: Pose, figure: HumanoidRig, fps: float) -> None:
    """Swing a hanging arm out until its hand is beside the hips. A hand before or behind the body stays there."""
    if not figure.rig.girth:
        return
    (width, back, front), hips, leg = figure.rig.girth, figure.bones["hips"], figure.leg_length
    width, turn = width + 0.02 * leg, pose.turn(hips)  # With half of the hand's thickness.
    for side in figure.sides_with("upper_arm", "forearm", "hand"):
        arm, hand, out = figure.bones[f"{side}.upper_arm"], figure.bones[f"{side}.hand"], outwards(side)[0]
        palm = pose.carry(hand, figure.heads[hand] + 0.1 * leg * figure.hand_axes(side)[:, 0])
        x, y, z = rotate(inverse(turn), palm - pose.carry(hips, figure.pelvis)).T
        share = np.interp(out * x / width, [0.3, 0.6], [0, 1]) * np.interp(y / leg, [0.1, 0.3], [1, 0])
        share *= np.interp(np.maximum(back - z, z - front) / leg, [0, 0.15], [1, 0])
        if not (share * (width - out * x) > 0).any():
            continue
        reach = np.linalg.norm(palm - pose.head(arm), axis=-1).clip(min=0.3 * leg)
        angles = cover(share * (width - out * x).clip(min=0) / reach, 0.1 * fps)
        pose.rotate(arm, about(turn @ FORWARD, out * angles))


@lru_cache(1)
def _same_joints(theirs: HumanoidRig, figure: HumanoidRig) -> dict[int, int]:
    """Pair bones with joints if the rig is the clip's own skeleton, at any size, standing on its origin."""
    leg = figure.leg_length
    if not all(name in figure.rig.index for name in theirs.rig.names):
        return {}
    bones = [figure.rig.index[name] for name in theirs.rig.names]
    same_roles = all(figure.bones.get(role) == bones[joint] for role, joint in theirs.bones.items() if role != "root")
    rest = figure.heads[bones] - figure.heads[bones[0]]
    same_shape = np.allclose(rest, theirs.heads * leg / theirs.leg_length, atol=1e-3 * leg, rtol=0)
    on_origin = -0.001 < figure.heads[bones, 1].min() / leg < 0.08 and abs(figure.heads[bones[0]] @ LEFT) < 0.01 * leg
    return dict(zip(bones, range(len(bones)), strict=True)) if same_roles and same_shape and on_origin else {}
