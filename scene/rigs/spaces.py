"""Converts between the scene and a character's own space, wherever it stands and faces, and whatever its size."""

from dataclasses import dataclass, replace
from functools import cached_property

import bpy
import numpy as np
from bpy.types import Object

from ...motion.clip import Clip, Origin
from ...motion.constraints import joints_of
from ...motion.rotations import Array, from_two_columns, inverse
from ...motion.skeleton import BUILT_IN, Skeleton
from ...retarget import recording, transfer
from ...retarget.figure import HumanoidRig
from ...retarget.pose import Pose, body_parents
from ...retarget.rig import UP
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from . import lookup
from .mannequin import TO_BLENDER


@dataclass(frozen=True, eq=False)
class CharacterSpace:
    """Plain data, so it outlives an undo. Its stage is the figure's: Y up, in metres, the body facing +Z."""

    figure: HumanoidRig
    bone_map: BoneMap
    location: Array  # The object's, in the scene.
    metres: float  # In one unit of the scene.

    @classmethod
    def of(cls, armature: Object, bone_map: BoneMap | None = None) -> "CharacterSpace":
        lookup.check_editable(armature)
        return cls.seen(armature, bone_map)

    @classmethod
    def seen(cls, armature: Object, bone_map: BoneMap | None = None) -> "CharacterSpace":
        """Of an armature that is only read, and so may be linked."""
        rig, bone_map = lookup.mapped(armature, bone_map)
        return cls.around(armature, HumanoidRig(rig, bone_map.bones), bone_map)

    @classmethod
    def around(cls, armature: Object, figure: HumanoidRig, bone_map: BoneMap) -> "CharacterSpace":
        """Of an armature that has been read already."""
        location, metres = np.array(armature.matrix_world.translation), bpy.context.scene.unit_settings.scale_length
        return cls(figure, bone_map, location, metres)

    @property
    def axes(self) -> Array:
        """The stage's axes in the scene, as columns."""
        return TO_BLENDER @ self.figure.to_world

    def to_stage(self, points: Array) -> Array:
        return (points - self.location) @ self.axes * self.metres

    def to_scene(self, points: Array) -> Array:
        return points @ self.axes.T / self.metres + self.location

    def bone_axes(self, bone: int, turns: Array) -> Array:
        """A bone's axes in the scene, as columns, from its turns [..., 3, 3] on the stage."""
        return self.axes @ turns @ self.figure.to_stage @ self.figure.rig.axes[bone]

    def bone_turns(self, bone: int, axes: Array) -> Array:
        """The inverse of `bone_axes`. The axes may be scaled."""
        rest = self.figure.to_stage @ self.figure.rig.axes[bone]
        return self.axes.T @ from_two_columns(axes[..., 0], axes[..., 1]) @ inverse(rest)

    @cached_property
    def skeleton(self) -> Skeleton:
        """The rig's body as the skeleton of a clip."""
        rig = self.figure.rig
        still = np.tile(np.eye(3), (1, len(rig), 1, 1))
        return recording.to_clip(rig, self.bone_map, still, rig.heads[None], 0, 30, Origin()).skeleton

    @cached_property
    def joints(self) -> list[int]:
        """The bone of each of the skeleton's joints."""
        return [self.figure.rig.index[name] for name in self.skeleton.names]

    @cached_property
    def footing(self) -> Array:
        """The point of the stage that is a clip's origin: on the floor, under the body at rest."""
        figure = self.figure
        lowest = float(figure.heads[self.joints, 1].min())
        floor = lowest - 0.03 * figure.leg_length if abs(lowest) > 0.15 * figure.leg_length else 0.0
        middle = figure.point("hips") if self.skeleton.name in BUILT_IN else figure.pelvis
        return middle * [1, 0, 1] + floor * UP

    def pose(self, turns: dict[int, Array], hips: Array) -> Pose:
        """`turns` are [frames, 3, 3] by bone, and `hips` is [frames, 3]."""
        pose = Pose(self.figure.heads, body_parents(self.figure), len(hips))
        pose.turns, pose.heads[self.figure.bones["hips"]] = turns, hips
        return pose

    def clip(self, pose: Pose, fps: float = 30) -> Clip:
        """On the rig's own skeleton and at its size, with no contacts."""
        rotations = self.skeleton.local_rotations(np.stack([pose.turn(bone) for bone in self.joints], 1))
        contacts = np.zeros((pose.frames, 4), bool)
        return Clip(self.skeleton, rotations, pose.head(self.joints[0]) - self.footing, contacts, fps)

    def pose_of(self, clip: Clip) -> Pose:
        """The inverse of `clip`."""
        turns = dict(zip(self.joints, clip.world_rotations.swapaxes(0, 1), strict=True))
        return self.pose(turns, clip.root_positions + self.footing)

    def staged(self, turns: Array, heads: Array) -> Pose:
        """Take turns [frames, bones, 3, 3] and heads [frames, bones, 3] from the rig's world."""
        figure = self.figure
        turns = figure.to_world.T @ turns @ inverse(figure.to_stage)
        bones = {*self.joints, figure.bones["hips"]}
        return self.pose({bone: turns[:, bone] for bone in bones}, heads[:, figure.bones["hips"]] @ figure.to_world)


class Proportions:
    """Between a character's stage and the world of a motion model."""

    def __init__(self, space: CharacterSpace, skeleton: Skeleton) -> None:
        self._footing = space.footing
        hips = space.figure.point("hips")[None]
        rest = space.clip(space.pose({}, hips))
        self.ratio = transfer.size_ratio(rest, skeleton)
        standing = transfer.poses_onto(rest, skeleton)
        self._ours, self._theirs = _levels(rest), _levels(standing)
        self._standing, self._hips = standing, hips[0] - space.figure.pelvis
        self._root = (standing.root_positions[0, 1] - self._theirs[2]) * UP

    def rest_turn(self, part: str) -> Array:
        """The world rotation of the model's hand or foot, when it is as the character's is at rest."""
        return self._standing.world_rotations[0, joints_of(self._standing.skeleton, part)[0]]

    def to_model(self, points: Array, *, for_hand: bool = False) -> Array:
        """A hand's height is kept in its place on the body: a short-legged character has its chest low."""
        found = (points - self._footing) * self.ratio
        if for_hand:
            found[:, 1] = np.interp(points[:, 1] - self._footing[1], self._ours, self._theirs)
        return found

    def hips_to_model(self, points: Array) -> Array:
        """From the head of the hips' bone, which may be anywhere in the pelvis, to the model's root."""
        return self.to_model(points - self._hips, for_hand=True) + self._root

    def hips_from_model(self, points: Array) -> Array:
        return self.from_model(points - self._root, for_hand=True) + self._hips

    def from_model(self, points: Array, *, for_hand: bool = False) -> Array:
        found = points / self.ratio
        if for_hand:
            found[:, 1] = np.interp(points[:, 1], self._theirs, self._ours)
        return found + self._footing


def _levels(standing: Clip) -> Array:
    """The heights of the floor, the hips, the shoulders and a raised wrist, between two that are far off."""
    source = SourceMotion(replace(standing, contacts=np.ones((1, 4), bool)))
    figure, leg = source.figure, source.figure.leg_length
    hips, trunk, arm = source.pelvis[0, 1], 0.55 * leg, 0.6 * leg
    for side in figure.sides_with("upper_arm", "forearm")[:1]:
        trunk = figure.point(f"{side}.upper_arm")[1] - figure.pelvis[1]
        arm = float(sum(np.linalg.norm(figure.segment(f"{side}.{part}")) for part in ("upper_arm", "forearm")))
    return np.cumsum([-1e3 * leg, 1e3 * leg, *np.maximum([hips, trunk, arm], 0.01 * leg), 1e3 * leg])
