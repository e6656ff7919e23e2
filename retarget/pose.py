"""A rig in motion."""

from collections.abc import Sequence

import numpy as np

from ..motion.rotations import Array, rotate
from .anatomy import parent_roles
from .figure import Figure


class Pose:
    """For every frame, how far some bones have turned from rest. The others follow their parents rigidly."""

    def __init__(self, rest: Array, parents: Sequence[int], frames: int) -> None:
        self.rest, self.parents, self.frames = rest, parents, frames
        self.turns: dict[int, Array] = {}  # [frames, 3, 3], about the stage's axes and not the parent's.
        self.heads: dict[int, Array] = {}  # [frames, 3], of the bones that do not just ride on their parents.

    def turn(self, bone: int) -> Array:
        while bone >= 0 and bone not in self.turns:
            bone = self.parents[bone]
        return self.turns[bone] if bone >= 0 else np.broadcast_to(np.eye(3), (self.frames, 3, 3))

    def head(self, bone: int) -> Array:
        return self.heads[bone] if bone in self.heads else self.carry(self.parents[bone], self.rest[bone])

    def carry(self, bone: int, point: Array) -> Array:
        """Where a point of the rest pose goes if it is fixed to the bone."""
        if bone < 0:
            return np.broadcast_to(point, (self.frames, 3))
        return self.head(bone) + rotate(self.turn(bone), point - self.rest[bone])

    def rotate(self, bone: int, rotations: Array) -> None:
        """Turn a bone further about its head, with all that hangs from it."""
        self.turns[bone] = self.turn(bone)
        for other in self.turns:
            above = other
            while above not in (bone, -1):
                above = self.parents[above]
            if above == bone:
                self.turns[other] = rotations @ self.turns[other]


def body_parents(figure: Figure) -> list[int]:
    """Hang each bone from the part of the body that it belongs to, whatever it hangs from in the rig.

    Rigs have feet on the root, thighs on the spine and clavicles on the neck.
    """
    parents, played = list(figure.rig.parents), set(figure.bones.values())
    for role, parent_role in parent_roles(figure.bones).items():
        bone, wanted = figure.bones[role], figure.bones[parent_role]
        above = figure.rig.parents[bone]
        while above >= 0 and above not in played:
            above = figure.rig.parents[above]
        if above != wanted:
            parents[bone] = wanted
    parents[figure.bones["hips"]] = -1
    return parents
