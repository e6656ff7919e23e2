"""Retargets one frame after another, for a pose that is shown and not keyed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..motion.clip import Clip
from ..motion.face import Face
from ..motion.rotations import Array, rotate, to_quaternions
from . import face_bones, legs, placing
from .channels import Hierarchy
from .figure import HumanoidRig
from .pose import Pose
from .roles.anatomy import LEG, SIDES
from .roles.bone_map import BoneMap
from .solve import solve
from .source import SourceMotion

_TOE_LEVEL = 0.03  # In legs' lengths. One frame cannot show where the floor is.
_STILL = 5e-4  # Metres and radians: less of a move than shows.


@dataclass(frozen=True, eq=False)
class PoseChannels:
    """By the bones' names."""

    rotations: dict[str, list[float]]  # Quaternions, with w first.
    locations: dict[str, list[float]]  # In the armature's units.
    face: Face


class _Stance:
    """Places the hips and the feet again only when the source's have moved. At a desk, they never do."""

    def __init__(self) -> None:
        self._given = np.zeros(0)
        self._turns: dict[int, Array] = {}
        self._heads: dict[int, Array] = {}

    def __call__(self, pose: Pose, source: SourceMotion, figure: HumanoidRig) -> None:
        roles = ["hips", *(role for side in SIDES for part in LEG if source.figure.has(role := f"{side}.{part}"))]
        given = np.concatenate([source.pelvis, *map(source.turn, roles)], None)
        if given.shape != self._given.shape or np.abs(given - self._given).max() > _STILL:
            before = dict(pose.turns)
            legs.stand(pose, source, figure)
            self._turns = {bone: turn for bone, turn in pose.turns.items() if turn is not before.get(bone)}
            self._given, self._heads = given, dict(pose.heads)
        pose.turns |= self._turns
        pose.heads |= self._heads


@dataclass(eq=False)
class PoseStream:
    """All that is needed of an armature, as plain data."""

    figure: HumanoidRig
    bone_map: BoneMap
    metres: float  # One of the armature's units.
    inherits: Mapping[int, tuple[bool, bool]]  # Each bone's Inherit Rotation and Local Location.
    shaped: frozenset[str]  # The weights of the face that shape keys play.
    _body: HumanoidRig | None = None
    _skeleton: object = None
    _stance: _Stance = field(default_factory=_Stance)

    def channels(self, clip: Clip) -> PoseChannels:
        source = SourceMotion(clip, self._body if clip.skeleton is self._skeleton else None)
        self._body, self._skeleton = source.figure, clip.skeleton
        source.toe_level, source.contacts = _TOE_LEVEL * source.figure.leg_length, clip.contacts > 0
        places, keyed = placing.places(solve(source, self.figure, self.bone_map, self._stance), self.bone_map, "hips")
        rig, bones = self.figure.rig, list(keyed)
        flags = np.array([self.inherits[bone] for bone in bones]).T
        (rotations,), (locations,) = Hierarchy(rig, places, 1).local_at_once(bones, *flags)
        turns = dict(zip(bones, rotations, strict=True))
        shifts = {bone: shift for bone, shift in zip(bones, locations, strict=True) if bone not in rig.connected}
        for bone, turn in face_bones.turns(self.figure, clip.face, self.shaped).items() if clip.face else ():
            if (eye := face_bones.aimer(self.figure, bone)) is None:
                turns[bone] = rig.axes[bone].T @ turn[0] @ rig.axes[bone]
            else:
                sight: Array = rig.heads[bone] - rig.heads[eye]
                shifts[bone] = (rotate(turn[0], sight) - sight) @ rig.axes[bone]
        quaternions = to_quaternions(np.array(list(turns.values())))[:, [3, 0, 1, 2]].tolist()
        return PoseChannels(
            {rig.names[bone]: quaternion for bone, quaternion in zip(turns, quaternions, strict=True)},
            {rig.names[bone]: (shift / self.metres).tolist() for bone, shift in shifts.items()},
            clip.face,
        )
