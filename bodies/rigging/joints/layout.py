"""The joints of one body, in the mesh's own space and units."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ....errors import KinemimeError
from ....motion.rotations import Array, unit
from ....retarget.roles.anatomy import SIDES, parent_roles
from ....retarget.roles.names import FINGERS

DOUBTFUL = 0.5  # A joint with less confidence is named to the user.
_CLEAR_BEND = 0.35  # The sine of the angle from which a limb's own bend decides its hinge.


class NoHumanoid(KinemimeError):
    """The message says what was not found. The user can still mark the joints by hand."""

    def __init__(self, missing: str) -> None:
        super().__init__(f"The mesh does not look like one person: {missing}.")
        self.missing = missing


@dataclass(frozen=True, eq=False)
class BodyJoints:
    """Tails and hinges follow from the places, so `replace(joints, heads=...)` is all that a moved marker needs.

    The roles are "hips", "spine.1" to "spine.3", "neck.1", "head", and on each side "shoulder", "upper_arm", "forearm",
    "hand", "thigh", "shin", "foot" and "toe". Each finger that the mesh has adds three, such as "left.index.1".
    """

    axes: Array  # [3, 3], in columns: the character's left, up and forward.
    heads: dict[str, Array]  # Where each role's bone begins.
    tips: dict[str, Array]  # Where "head" and each "toe", "hand" and last finger bone end.
    palms: dict[str, Array]  # By side: the direction that the palm faces.
    confidence: dict[str, float] = field(default_factory=dict)  # From 0 to 1. A role that is left out is sure.

    @property
    def up(self) -> Array:
        return self.axes[:, 1]

    @property
    def forward(self) -> Array:
        return self.axes[:, 2]

    @property
    def doubts(self) -> list[str]:
        """The roles that the user should check, the most doubtful first."""
        doubtful = [role for role in self.heads if self.confidence.get(role, 1) < DOUBTFUL]
        return sorted(doubtful, key=self.confidence.__getitem__)

    def without_fingers(self) -> "BodyJoints":
        heads, tips = (
            {role: at for role, at in each.items() if role.count(".") < 2} for each in (self.heads, self.tips)
        )
        return replace(self, heads=heads, tips=tips)

    @cached_property
    def parents(self) -> dict[str, str]:
        """Parents come first. The hips have none, and are left out."""
        return parent_roles(self.heads)

    @cached_property
    def tails(self) -> dict[str, Array]:
        """Where each bone ends. With fingers a hand ends at the knuckles, and without them at its tip."""
        tails = dict(self.tips)
        for role, parent in self.parents.items():  # The trunk comes before the limbs that hang from it.
            tails.setdefault(parent, self.heads[role])
        for side in SIDES:
            if knuckles := [self.heads[role] for name in FINGERS[1:] if (role := f"{side}.{name}.1") in self.heads]:
                tails[f"{side}.hand"] = np.mean(knuckles, 0)
        return {role: tails[role] for role in self.heads}

    @cached_property
    def hinges(self) -> dict[str, Array]:
        """Each bone's X axis, square to the bone: a positive turn about it bends the joint its natural way.

        The trunk bows, elbows and fingers close, knees fold back, and feet and toes point down. The two bones of a
        limb share their hinge.
        """
        along = {role: unit(self.tails[role] - head) for role, head in self.heads.items()}
        hinges = dict.fromkeys(self.heads, self.axes[:, 0])
        for side in SIDES:
            for upper, lower, towards in (("upper_arm", "forearm", self.forward), ("thigh", "shin", -self.forward)):
                upper, lower = f"{side}.{upper}", f"{side}.{lower}"
                hinges[upper] = hinges[lower] = _limb_hinge(along[upper], along[lower], towards)
            hinges[f"{side}.shoulder"] = np.cross(along[f"{side}.shoulder"], self.forward)
            hinges[f"{side}.foot"] = hinges[f"{side}.toe"] = np.cross(self.up, along[f"{side}.toe"])
            hand, palm = along[f"{side}.hand"], self.palms[side]
            hinges[f"{side}.hand"] = across = unit(np.cross(hand, palm))
            for name in FINGERS:
                roles = [role for role in self.heads if role.startswith(f"{side}.{name}.")]
                if roles and name == "thumb":  # It closes over the palm, towards the little finger.
                    inwards = across * np.sign(across @ (self.tails[f"{side}.hand"] - self.heads[roles[-1]]))
                    hinges |= dict.fromkeys(roles, np.cross(along[roles[-1]], palm + inwards))
                elif roles:
                    hinges |= dict.fromkeys(roles, across)
        return {role: _square_to(along[role], hinge) for role, hinge in hinges.items()}


def _limb_hinge(upper: Array, lower: Array, towards: Array) -> Array:
    """A nearly straight limb says little about its hinge, and one that is bent the wrong way is not followed."""
    usual, bend = unit(np.cross(upper, towards)), np.cross(upper, lower)
    trust = min(float(np.linalg.norm(bend)) / _CLEAR_BEND, 1) ** 4 * (bend @ usual > 0)
    return trust * unit(bend) + (1 - trust) * usual


def _square_to(bone: Array, axis: Array) -> Array:
    square: Array = axis - bone * (axis @ bone)
    if np.linalg.norm(square) < 1e-6:  # Markers can be dragged anywhere.
        square = np.cross(bone, np.eye(3)[np.abs(bone).argmin()]) if bone.any() else np.eye(3)[0]
    return unit(square)
