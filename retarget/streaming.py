"""Retargets one frame after another, for a pose that is shown and not keyed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..motion.clip import Clip
from ..motion.face import Face
from ..motion.rotations import Array, rotate, to_quaternions
from . import face_bones, placing
from .channels import Hierarchy
from .figure import HumanoidRig
from .roles.bone_map import BoneMap
from .solve import solve
from .source import SourceMotion

_TOE_LEVEL = 0.03  # In legs' lengths. One frame cannot show where the floor is.


@dataclass(frozen=True, eq=False)
class PoseChannels:
    """By the bones' names."""

    rotations: dict[str, list[float]]  # Quaternions, with w first.
    locations: dict[str, list[float]]  # In the armature's units.
    face: Face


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

    def channels(self, clip: Clip) -> PoseChannels:
        source = SourceMotion(clip, self._body if clip.skeleton is self._skeleton else None)
        self._body, self._skeleton = source.figure, clip.skeleton
        source.toe_level = _TOE_LEVEL * source.figure.leg_length
        places, keyed = placing.places(solve(source, self.figure, self.bone_map), self.bone_map, "hips")
        rig, turns, shifts = self.figure.rig, {}, {}
        hierarchy = Hierarchy(rig, places, 1)
        for bone in keyed:
            inherits_rotation, local_location = self.inherits[bone]
            turn, shift = hierarchy.local(bone, inherits_rotation=inherits_rotation, local_location=local_location)
            turns[bone] = turn[0]
            if bone not in rig.connected:
                shifts[bone] = shift[0]
        for bone, turn in face_bones.turns(self.figure, clip.face, self.shaped).items() if clip.face else ():
            if (eye := face_bones.aimer(self.figure, bone)) is None:
                turns[bone] = rig.axes[bone].T @ turn[0] @ rig.axes[bone]
            else:
                sight: Array = rig.heads[bone] - rig.heads[eye]
                shifts[bone] = (rotate(turn[0], sight) - sight) @ rig.axes[bone]
        quaternions = np.roll(to_quaternions(np.array(list(turns.values()))), 1, axis=-1).tolist()
        return PoseChannels(
            {rig.names[bone]: quaternion for bone, quaternion in zip(turns, quaternions, strict=True)},
            {rig.names[bone]: (shift / self.metres).tolist() for bone, shift in shifts.items()},
            clip.face,
        )
