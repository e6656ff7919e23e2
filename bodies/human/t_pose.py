"""Moves a human from MakeHuman's A-pose into the T-pose that SOMA's clips start from."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, blend, from_two_columns, rotate, swing
from ...motion.skeleton import built_in


@dataclass(frozen=True, eq=False)
class TPose:
    """The move is linear, and is worked out once for the average body. So it also suits differences between shapes."""

    turns: Array  # [joints, 3, 3]
    bones: Array  # [vertices, 4]
    weights: Array  # [vertices, 4]
    undo: Array  # [vertices, 3, 3]: the inverse of the skinning that takes the T-pose back to the A-pose.

    @classmethod
    def of(cls, joints: Array, bones: Array, weights: Array) -> "TPose":
        turns = _turns(joints).astype(np.float32)
        x, y, z = np.einsum("vb,vbij->ivj", weights, turns[bones])
        rows = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], 1)
        return cls(turns, bones, weights, rows / (x * rows[:, 0]).sum(1)[:, None, None])

    def apply(self, vertices: Array, joints: Array, tails: Array) -> tuple[Array, Array, Array]:
        """Each is [..., count, 3]. It is skinning in reverse, so the shoulders are right when the arms drop."""
        soma = built_in("soma77")
        posed = joints.copy()
        for joint, parent in enumerate(soma.parents[1:], 1):
            offset = joints[..., joint, :] - joints[..., parent, :]
            posed[..., joint, :] = posed[..., parent, :] + offset @ self.turns[parent].T
        shifts = joints - rotate(self.turns.transpose(0, 2, 1), posed)
        for bones, weights in zip(self.bones.T, self.weights.T, strict=True):
            vertices = vertices - weights[:, None] * shifts.take(bones, -2)
        return rotate(self.undo, vertices), posed, posed + rotate(self.turns, tails - joints)


def _turns(joints: Array) -> Array:
    """The turn of each joint that points the limbs and fingers as SOMA's point, with the soles still flat."""
    soma = built_in("soma77")
    number, turns = soma.names.index, np.tile(np.eye(3), (len(soma), 1, 1))

    def lines(start: str, end: str) -> tuple[Array, Array]:
        """From one joint to another, in our pose and in SOMA's."""
        ours, theirs = (each[number(end)] - each[number(start)] for each in (joints, soma.rest_positions))
        return ours, theirs

    def aligning(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
        return from_two_columns(first[1], second[1]) @ from_two_columns(first[0], second[0]).T

    for side in ("Left", "Right"):
        arm, forearm, hand = (side + part for part in ("Arm", "ForeArm", "Hand"))
        upper, lower = lines(arm, forearm), lines(forearm, hand)
        turns[number(arm)] = aligning(upper, (lower[0], np.array([0, 0, 1.0])))  # The elbow bends forwards.
        palm = aligning(lines(hand, f"{hand}Middle2"), lines(f"{hand}Pinky2", f"{hand}Index2"))
        by_elbow, by_palm = (swing(turn @ lower[0], lower[1]) @ turn for turn in (turns[number(arm)], palm))
        turns[number(forearm)], turns[number(hand)] = blend(by_elbow, by_palm, 0.5), palm
        for joint, name in enumerate(soma.names):
            if name.startswith(hand) and name != hand:
                turns[joint] = turns[soma.parents[joint]]
                if not name.endswith("End") and (name[-1] != "1" or "Thumb" in name):
                    ours, theirs = lines(name, soma.names[joint + 1])
                    turns[joint] = swing(turns[joint] @ ours, theirs) @ turns[joint]
        for bone, child in (("Leg", "Shin"), ("Shin", "Foot")):
            turns[number(side + bone)] = swing(*lines(side + bone, side + child))
    return turns
