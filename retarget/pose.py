"""A rig in motion."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..motion.rotations import Array, inverse
from .figure import HumanoidRig
from .roles.anatomy import parent_roles


def apply(matrices: Array, right: Array) -> Array:
    """`matrices @ right` for one vector or matrix, as a single product: several times faster than one a frame."""
    return (matrices.reshape(-1, 3) @ right).reshape(matrices.shape[:-1] + right.shape[1:])


@dataclass(eq=False)
class Pose:
    """For every frame, how far some bones have turned from rest. The others follow their parents rigidly."""

    rest: Array
    parents: Sequence[int]
    frames: int
    turns: dict[int, Array] = field(default_factory=dict)  # [frames, 3, 3], about the stage's axes, not the parent's.
    heads: dict[int, Array] = field(default_factory=dict)  # [frames, 3], of the bones that can leave their parents.

    def turn(self, bone: int) -> Array:
        while bone >= 0 and bone not in self.turns:
            bone = self.parents[bone]
        return self.turns[bone] if bone >= 0 else np.broadcast_to(np.eye(3), (self.frames, 3, 3))

    def local(self, bone: int) -> Array:
        """A bone's turn from its parent."""
        return inverse(self.turn(self.parents[bone])) @ self.turn(bone)

    def depth(self, bone: int) -> int:
        """Sorted by this, parents come before their children."""
        return 0 if bone < 0 else 1 + self.depth(self.parents[bone])

    def head(self, bone: int) -> Array:
        return self.heads[bone] if bone in self.heads else self.carry(self.parents[bone], self.rest[bone])

    def carry(self, bone: int, point: Array) -> Array:
        """Where a point of the rest pose goes if it is fixed to the bone."""
        if bone < 0:
            return np.broadcast_to(point, (self.frames, 3))
        return self.head(bone) + apply(self.turn(bone), point - self.rest[bone])

    def settle(self, bones: Collection[int]) -> "Pose":
        """Return a copy that has these bones' heads worked out once. It is for reading only."""
        settled = replace(self, heads=dict(self.heads))
        for bone in sorted(bones):
            settled.heads[bone] = settled.head(bone)
        return settled

    def rotate(self, bone: int, rotations: Array) -> None:
        """Turn a bone further about its head, with all that hangs from it."""
        self.turns[bone] = self.turn(bone)
        for other in self.turns:
            above = other
            while above not in (bone, -1):
                above = self.parents[above]
            if above == bone:
                self.turns[other] = rotations @ self.turns[other]


def body_parents(figure: HumanoidRig) -> list[int]:
    """Hang each bone from the part of the body that it belongs to, whatever it hangs from in the rig.

    Rigs have feet on the root, thighs on the spine and clavicles on the neck.
    """
    parents, played = list(figure.rig.parents), set(figure.bones.values())
    palms = _fingers_on_forearms(figure)
    for role, parent_role in parent_roles(figure.bones).items():
        bone, wanted = figure.bones[role], figure.bones[parent_role]
        above = figure.rig.parents[bone]
        while above >= 0 and above not in played:
            above = palms.get(above, figure.rig.parents[above])
        if above != wanted:
            parents[bone] = wanted
    for bone, hand in palms.items():
        parents[bone] = hand
    for bone, owner in _strays(figure).items():
        if bone not in figure.rig.controls and not figure.rig.holds[bone, list(played)].any():
            parents[bone] = owner
    parents[figure.bones["hips"]] = -1
    return parents


def _fingers_on_forearms(figure: HumanoidRig) -> dict[int, int]:
    """If there is no hand bone, one finger acts as the hand and the others must follow it."""
    rig = figure.rig
    found: dict[int, int] = {}
    for side in figure.sides_with("forearm", "hand"):
        forearm, hand = figure.bones[f"{side}.forearm"], figure.bones[f"{side}.hand"]
        near = 0.2 * np.linalg.norm(figure.segment(f"{side}.forearm"))
        if len(rig.children[hand]) < 2 and not rig.links.keys() & rig.children[forearm]:
            at_wrist = [b for b in rig.children[forearm] if np.linalg.norm(rig.heads[b] - rig.heads[hand]) < near]
            found |= {b: hand for b in at_wrist if rig.children[b] and b not in rig.controls and not rig.holds[b, hand]}
    return found


def _strays(figure: HumanoidRig) -> dict[int, int]:
    """A control rig's deform bones, exported alone, fall apart into many trees. Tie each to the nearest body part."""
    rig, hips = figure.rig, figure.bones["hips"]
    limbs = [figure.bones[f"{side}.upper_arm"] for side in figure.sides_with("upper_arm")]
    if rig.links or not limbs or rig.fork(hips, limbs[0]) not in (-1, rig.parents[hips]):
        return {}
    owners = [bone for role, bone in figure.bones.items() if role.startswith(("hips", "spine", "head"))]
    owners += [figure.bones[f"{side}.hand"] for side in figure.sides_with("hand")]
    gaps = np.linalg.norm(figure.heads[:, None] - (figure.heads + figure.tails)[owners] / 2, axis=-1)
    return {
        bone: owners[gaps[bone].argmin()]
        for bone, parent in enumerate(rig.parents)
        if parent == rig.parents[hips] and gaps[bone].min() < 0.25 * figure.leg_length
    }
