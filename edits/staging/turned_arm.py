"""An arm's skin as a few points, and how they move when the shoulder, the elbow and the wrist turn a little more."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, about, cross, from_rotation_vectors, inverse, rotate, unit
from ...retarget.fitting import PosedLimb
from ...retarget.flesh import Flesh
from ...retarget.pose import Pose

# A change [frames, ANGLES] has two rotation vectors, each in its parent's axes, and the elbow's added bend.
SHOULDER, ELBOW, WRIST, ANGLES = slice(0, 3), 3, slice(4, 7), 7
_POINTS, _PATCHES = 112, 14
_ARMPIT = 0.65  # The share of the upper arm that may press into the chest, as a real one does.
_THICKEST, _LONGEST_HAND = 0.35, 0.65  # Of the arm's length. What lies further out is carried, like a sword.


@dataclass(frozen=True, eq=False)
class ArmPlaces:
    """The arm after a change."""

    joints: Array  # [frames, 3, 3]: the shoulder, the elbow and the wrist.
    points: Array  # [frames, points, 3]
    axes: Array  # [frames, ANGLES, 3]: what each angle turns about.
    turns: tuple[Array, Array, Array]  # What the change does to each bone, about the stage's axes.

    def rates(self, places: Array, bones: Array) -> Array:
        """[frames, n, ANGLES, 3]: how places [frames, n, 3] on bones [frames, n], from 0 to 2, move with each angle."""
        joint_of = np.array([0, 0, 0, 1, 2, 2, 2])
        levers = places[:, :, None] - self.joints[:, None, joint_of]
        return cross(self.axes[:, None], levers) * (bones[..., None] >= joint_of)[..., None]


class TurnedArm:
    def __init__(self, pose: Pose, flesh: Flesh, side: str) -> None:
        figure, roles = flesh.figure, [f"{side}.{part}" for part in ("upper_arm", "forearm", "hand")]
        self.side, self._pose, self._bones = side, pose, [figure.bones[role] for role in roles]
        limb = PosedLimb(pose, figure, roles[2])
        self.length = float(sum(np.linalg.norm(figure.segment(role)) for role in roles[:2]))
        self._joints, self._hinge = np.stack([limb.top, limb.middle, limb.end], 1), unit(limb.hinge)
        upper, lower = unit(limb.middle - limb.top), unit(limb.end - limb.middle)
        self.bend = np.arctan2((cross(upper, lower) * self._hinge).sum(-1), (upper * lower).sum(-1))
        self._chest, self._forearm = pose.turn(pose.parents[self._bones[0]]), pose.turn(self._bones[1])

        skin, bones = _own_skin(flesh, roles, self.length)
        rows = _spread(skin.points, _POINTS)
        self.rest, self.bones = skin.points[rows], bones[rows]  # For each point, 0 to 2.
        self._points = skin.part(rows).posed(pose)
        seeds = self.rest[_spread(self.rest, _PATCHES)]
        nearest = np.linalg.norm(self.rest[:, None] - seeds, axis=-1).argmin(1) if len(rows) else rows
        self.patches = [np.flatnonzero(nearest == number) for number in np.unique(nearest)]

    def placed(self, change: Array) -> ArmPlaces:
        shoulder, elbow, wrist = self._joints.swapaxes(0, 1)
        upper = from_rotation_vectors(rotate(self._chest, change[:, SHOULDER]))
        lower = upper @ about(self._hinge, change[:, ELBOW])
        hand = lower @ from_rotation_vectors(rotate(self._forearm, change[:, WRIST]))
        new_elbow = shoulder + rotate(upper, elbow - shoulder)
        joints = np.stack([shoulder, new_elbow, new_elbow + rotate(lower, wrist - elbow)], 1)
        points = np.empty_like(self._points)
        for bone, turn in enumerate((upper, lower, hand)):
            own = self.bones == bone
            points[:, own] = joints[:, bone, None] + (self._points[:, own] - self._joints[:, bone, None]) @ inverse(
                turn
            )
        axes = [
            _axes(self._chest, change[:, SHOULDER]),
            rotate(upper, self._hinge)[:, None],
            _axes(lower @ self._forearm, change[:, WRIST]),
        ]
        return ArmPlaces(joints, points, np.concatenate(axes, 1), (upper, lower, hand))

    def apply(self, change: Array) -> None:
        upper, lower, hand = self.placed(change).turns
        for bone, turn in zip(self._bones, (upper, lower @ inverse(upper), hand @ inverse(lower)), strict=True):
            self._pose.rotate(bone, turn)


def _axes(parent: Array, vectors: Array) -> Array:
    """[frames, 3, 3]: what each number of a rotation vector turns about, now that it has turned this far."""
    once = cross(vectors[:, None], np.eye(3))
    return (np.eye(3) + once / 2 + cross(vectors[:, None], once) / 6) @ inverse(parent)


def _own_skin(flesh: Flesh, roles: list[str], length: float) -> tuple[Flesh, Array]:
    """The arm below the armpit, without what it carries, and for each point its bone, from 0 to 2."""
    figure, side = flesh.figure, roles[0].partition(".")[0]
    hand = [
        roles[2],
        f"{side}.palm",
        *(role for role in figure.bones if role.startswith(side) and role.count(".") == 2),
    ]
    slots = [
        role in hand[:2] and bone != figure.bones[role] for bone, role in zip(flesh.bones, flesh.roles, strict=True)
    ]
    is_carried = flesh.weights[:, slots].max(1, initial=0) > 0.999
    arm = flesh.part((flesh.shares([*roles, *hand]) > 0.75) & ~is_carried).filled(length / 16)
    bones = np.argmax([arm.shares(each) for each in (roles[:1], roles[1:2], hand)], 0)
    shoulder, elbow, wrist = (figure.point(role) for role in roles)
    starts = np.array([shoulder, elbow, wrist])[bones]
    lines = np.array([elbow - shoulder, wrist - elbow, _LONGEST_HAND * length * figure.hand_axes(side)[:, 0]])[bones]
    along = ((arm.points - starts) * lines).sum(-1) / (lines**2).sum(-1).clip(min=1e-12)
    aside = np.linalg.norm(arm.points - starts - along[:, None] * lines, axis=-1)
    kept = (aside < _THICKEST * length) & (along > np.where(bones, -1, _ARMPIT)) & (along < np.where(bones < 2, 1.5, 1))
    return arm.part(kept), bones[kept]


def _spread(points: Array, count: int) -> Array:
    """The rows of points that are far from each other, which takes in the fingertips and the elbow."""
    rows, gaps = [], np.full(len(points), np.inf)
    for _ in range(min(count, len(points))):
        rows.append(gaps.argmax())
        gaps = np.minimum(gaps, ((points - points[rows[-1]]) ** 2).sum(-1))
    return np.sort(np.array(rows, int))
