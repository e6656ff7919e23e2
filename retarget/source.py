"""A clip, read as the motion of a body and not of a particular skeleton."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import KinemimeError
from ..motion import contacts
from ..motion.clip import Clip, rested
from ..motion.rotations import Array, from_quaternions, from_two_columns, rotate, swing, unit
from ..motion.skeleton import Skeleton, built_in, table
from . import facing
from .figure import HumanoidRig
from .rig import FORWARD, UP, Rig
from .roles import mhr
from .roles.anatomy import LIMBS, SIDES, other_side
from .roles.find import NoHumanoidError, find_roles

HUMAN_LEG = 0.85  # m. Thresholds are set for a body of this size.


@dataclass(frozen=True, eq=False)
class MappedSkeleton(Skeleton):
    """A skeleton whose roles are known, since it was read from an armature that may have been mapped by hand."""

    roles: dict[str, str] = field(default_factory=dict)


class SourceMotion:
    """Everything is in stage space. Feet are [frames, 4, 3], in the order of a clip's contacts."""

    def __init__(self, clip: Clip, figure: HumanoidRig | None = None) -> None:
        """The `figure` of another source saves finding it again, if both have a skeleton that stands at rest."""
        check(clip)
        self.is_built_in = clip.skeleton.is_built_in
        clip, self.figure = (clip, figure) if figure else _with_figure(clip)
        self._soles = mhr.soles(self.figure.rig.index)
        self.clip, self.frames, self.fps = clip, clip.frames, clip.fps
        self._positions, self.joint_turns = clip.positions, clip.world_rotations.swapaxes(0, 1)
        if not np.allclose([self.figure.to_world, self.figure.to_stage], np.eye(3), atol=1e-12):
            self._positions = self._positions @ self.figure.to_world
            self.joint_turns = self.figure.to_world.T @ self.joint_turns @ self.figure.to_stage.T

    def position(self, role: str) -> Array:
        return self._positions[:, self.figure.bones[role]]

    def turn(self, role: str) -> Array:
        """[frames, 3, 3], from rest."""
        return self.joint_turns[self._soles.get(role, self.figure.bones[role])]

    def carry(self, role: str, point: Array) -> Array:
        return self.position(role) + rotate(self.turn(role), point - self.figure.point(role))

    def limb_axes(self, role: str) -> Array:
        """`HumanoidRig.limb_axes` in every frame. In a chain of hinges or twist bones, the last has the whole turn."""
        side, _, part = role.partition(".")
        figure, following = self.figure, f"{side}.{LIMBS[part]}"
        joint = figure.bones[role]
        if part in ("upper_arm", "thigh") and figure.rig.holds[joint, figure.bones[following]]:
            joint = figure.rig.parents[figure.bones[following]]
        along = self.position(following) - self.position(role)
        return from_two_columns(along, self.joint_turns[joint] @ figure.limb_axes(role)[:, 1])

    def has_limb(self, role: str) -> bool:
        side, _, part = role.partition(".")
        return self.figure.has(role, f"{side}.{LIMBS[part]}")

    def hand_turn(self, side: str) -> Array:
        return self.turn(f"{side}.palm" if self.figure.has(f"{side}.palm") else f"{side}.hand")

    @cached_property
    def pelvis(self) -> Array:
        if self.figure.middle("thigh") is None:
            return self.position("hips")
        return (self.position("left.thigh") + self.position("right.thigh")) / 2

    @cached_property
    def has_feet(self) -> bool:
        return len(self.figure.sides_with("thigh", "shin", "foot")) == 2

    def toe_offset(self, side: str) -> Array:
        """From the ankle to the ball of the foot, at rest. A foot with no toe gets one of the usual size."""
        if self.figure.has(f"{side}.toe"):
            return self.figure.point(f"{side}.toe") - self.figure.point(f"{side}.foot")
        return self.figure.leg_length * (0.15 * FORWARD - 0.06 * UP)

    @cached_property
    def feet(self) -> Array:
        joints = []
        for side in SIDES:
            foot = f"{side}.foot"
            joints += [self.position(foot), self.carry(foot, self.figure.point(foot) + self.toe_offset(side))]
        return np.stack(joints, 1)

    @cached_property
    def contacts(self) -> Array:
        if self.clip.contacts.any() or not self.has_feet:
            return np.asarray(self.clip.contacts, bool)
        return contacts.estimate(self.feet * HUMAN_LEG / self.figure.leg_length, self.fps)

    @cached_property
    def toe_level(self) -> float:
        """The height of a toe on the floor. The models' floor is known, so a body that never touches it stays up."""
        leg = self.figure.leg_length
        return 0.03 * leg if self.is_built_in and self.lowest_level > 0.15 * leg else self.lowest_level

    @cached_property
    def lowest_level(self) -> float:
        """The height of a planted toe. Those that are planted on a step or a box do not count."""
        toes, leg = self.feet[:, 1::2, 1], self.figure.leg_length
        planted = toes[self.contacts[:, 1::2]]
        low = float(np.percentile(planted if len(planted) else toes.min(1), 10))
        return float(np.median(planted[planted < low + 0.08 * leg])) if len(planted) else low

    def sole(self, side: str) -> Array:
        """The turn that lays the foot flat at rest. Capture skeletons often rest with pointed or rolled feet."""
        column = 2 * SIDES.index(side)
        standing = self.contacts[:, column : column + 2].all(1) & (self.turn("hips")[:, 1, 1] > 0.8)
        if self.is_built_in or standing.sum() < 0.2 * self.fps:
            return np.eye(3)
        up = unit(np.median(self.turn(f"{side}.foot")[standing, 1], axis=0))
        return swing(UP, up) if up @ UP < np.cos(np.radians(12)) else np.eye(3)


def check(clip: Clip) -> None:
    """Refuse a clip that holds no usable motion."""
    if not clip.frames:
        raise KinemimeError("The clip has no frames. Use another clip.")
    broken = ~(np.isfinite(clip.rotations).all((1, 2, 3)) & np.isfinite(clip.root_positions).all(1))
    if broken.any():
        raise KinemimeError(f"The clip holds NaN or infinity in frame {broken.argmax()}. Make or export it again.")


def _with_figure(clip: Clip) -> tuple[Clip, HumanoidRig]:
    rig = Rig.of(clip.skeleton)
    if isinstance(clip.skeleton, MappedSkeleton):
        return clip, HumanoidRig(rig, clip.skeleton.roles)
    try:
        roles = find_roles(rig)
    except NoHumanoidError as error:
        if not (roles := _roles_in_motion(clip)):
            raise KinemimeError(
                f"The clip's skeleton is not a humanoid that Kinemime can read: {error.cause}. Roles not found: "
                f"{error.missing}. Map its bones by hand on its armature in Blender, and use that as the source."
            ) from error
    figure = HumanoidRig(rig, roles)
    if figure.to_stage[1] @ UP < 0.99:  # If the rest pose does not stand, find the roles in the motion.
        figure = HumanoidRig(rig, roles := _roles_in_motion(clip) or roles)
    if not clip.skeleton.is_built_in and facing.moves_reversed(figure, clip.positions):
        figure = HumanoidRig(rig, roles := {other_side(role): name for role, name in roles.items()})
    if _standing(figure.heads[None], figure.bones)[0] > 1.5:
        return clip, figure
    return _rested_in_motion(clip, roles)


def _roles_in_motion(clip: Clip) -> dict[str, str]:
    """Try a few frames, the tallest first."""
    frames = np.unique(np.linspace(0, clip.frames - 1, 5).astype(int))
    for joints in sorted(clip.positions[frames], key=lambda joints: -np.ptp(joints[:, 1])):
        with suppress(NoHumanoidError):
            return find_roles(replace(Rig.of(clip.skeleton), heads=joints, tails=joints))
    return {}


def _standing(positions: Array, joints: dict[str, int]) -> Array:
    """Rate poses [frames, joints, 3] up to 3, for straight legs under an upright trunk, with the feet level."""

    def both(part: str) -> Array:
        return positions[:, [joints[f"{side}.{part}"] for side in SIDES]]

    hips, knees = both("thigh"), both("shin")
    ankles = both("foot") if "left.foot" in joints and "right.foot" in joints else 2 * knees - hips
    legs = (unit(hips - knees) + unit(knees - ankles)).mean(1)[:, 1]
    return legs + unit((both("upper_arm") - hips).sum(1))[:, 1] - np.abs(unit(ankles[:, 0] - ankles[:, 1])[:, 1])


def _soma_seed_pose(skeleton: Skeleton) -> Array | None:
    """The turns that take the rest pose of NVIDIA's default BVH files to a T-pose, if this skeleton has that one."""
    soma = built_in("soma77")
    if set(skeleton.names) != set(soma.names):
        return None
    order = [soma.names.index(name) for name in skeleton.names]
    pose = from_quaternions(table("soma77")["seed_rest"]["global_offsets_xyzw"])[order]
    offsets = rotate(pose[list(skeleton.parents)], skeleton.offsets)
    return pose if unit(offsets.ravel()) @ unit(soma.offsets[order].ravel()) > 0.97 else None


def _rested_in_motion(clip: Clip, roles: dict[str, str]) -> tuple[Clip, HumanoidRig]:
    """Some skeletons rest with all bones along one axis. Take the clip's most upright frame as the rest pose."""
    skeleton, pose = clip.skeleton, _soma_seed_pose(clip.skeleton)
    if pose is None:
        joints = {role: skeleton.names.index(name) for role, name in roles.items()}
        frame = int(_standing(clip.positions, joints).argmax())
        across = clip.positions[frame, joints["left.thigh"]] - clip.positions[frame, joints["right.thigh"]]
        pose = from_two_columns(across * [1, 0, 1], UP).T @ clip.world_rotations[frame]
    clip = rested(clip, pose)
    return clip, HumanoidRig(Rig.of(clip.skeleton), roles)
