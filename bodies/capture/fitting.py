"""Poses a skeleton from the draft's landmarks, by damped least squares over its joint angles.

The 2D landmarks are accurate, and give the joints' positions. The 3D ones are rough, and the person's proportions
may differ from the skeleton's, so they give only each bone's direction.
"""

from dataclasses import replace

import numpy as np

from ...motion.clip import Clip, with_fingers
from ...motion.rotations import Array, from_rotation_vectors, from_two_columns, swing, to_rotation_vectors, unit
from ...motion.skeleton import Skeleton, built_in
from ..person import Camera
from .joint_angles import SIDES, JointAngleModel, joint_angle_model
from .landmarks import FACE, HIPS, ROUGH_TRUNK, SHOULDERS, Sighting, ramp
from .least_squares import least_squares

# A direction's start landmarks, its end landmarks, and its usual error in radians.
_BONES = [
    (HIPS, SHOULDERS, 0.08),
    ([24], [23], 0.12),
    ([12], [11], 0.12),
    ([8], [7], 0.25),
    ([7, 8], [2, 5], 0.5),
    *(
        ([mark + side for mark in start], [mark + side for mark in end], error)
        for side in (0, 1)
        for start, end, error in (
            ([11], [13], 0.14),
            ([13], [15], 0.14),
            ([15], [17, 19], 0.35),
            ([17], [19], 0.5),
            ([23], [25], 0.12),
            ([25], [27], 0.12),
            ([29], [31], 0.25),
        )
    ),
]
_SPANS = np.array([np.eye(33)[end].mean(0) - np.eye(33)[start].mean(0) for start, end, _ in _BONES])
_BONE_TO = {end[0]: bone for bone, (_, end, _) in enumerate(_BONES)}
# The usual error of each landmark in the picture, in metres at the person.
_ERRORS = np.array([0.07] * 11 + [0.022] * 2 + [0.018] * 4 + [0.06] * 6 + [0.028] * 2 + [0.018] * 4 + [0.03] * 4)
_FEATURES, _DRAGGED, _SOLE, _LIMIT = 0.012, 0.002, 0.006, 0.02  # Likewise within the face, and so on; radians.
_CLOSE_UP = 0.004  # The same for a face or a hand that fills the picture.
_USUAL_PITCH = np.radians(15)  # Cameras seldom point further down.
_ALONG_AXES = np.array([1, 1, 0.5])  # Depth is the roughest.
_HEELS_AND_TOES = np.array([[29, 31], [30, 32]])


class Fit:
    """The unknowns are the root's position, its rotation from the first guess, and the joint angles."""

    def __init__(self, seen: Sighting, skeleton: Skeleton | None = None, marks: Array | None = None) -> None:
        """Pose the mannequin, or `skeleton`: SOMA's 77 joints in a T-pose, with the person's own proportions.

        `marks` [33, 3] are where its landmarks are at rest, from the root. By default they are the mannequin's, scaled.
        """
        self._skeleton = skeleton or built_in("soma77")
        self._model = JointAngleModel(skeleton, marks) if skeleton else joint_angle_model()
        self.seen, self._zoom = seen, seen.zoom
        self._directions = unit(_SPANS @ seen.in_camera)
        trust = np.array([seen.trust[start + end].min() for start, end, _ in _BONES])
        trust[:3] = trust[:3].clip(min=ROUGH_TRUNK)
        self._sureness = trust / [error for *_, error in _BONES]
        self._sureness[(_SPANS[:, seen.dragged] != 0).any(1)] *= 0.4
        trunk, across = self._directions[0], self._directions[1] + 0.5 * self._directions[2]
        self._root = from_two_columns(trunk, across)[:, [1, 0, 2]] * [1, 1, -1]
        self._relax_unseen_limbs(trust)
        errors = np.where(seen.dragged, _DRAGGED, _CLOSE_UP if seen.is_close_up else _ERRORS)
        self._weights = (seen.trust / errors)[:, None] / self._zoom
        self._floor: tuple[Array, Array] | None = None
        values = np.concatenate([np.zeros(6), self._first_angles()])
        middle = seen.ray(np.average(seen.pixels, 0, seen.trust)) * seen.camera.focal / self._zoom * self._model.size
        values[:3] = middle - np.average(self._model.marks(*self._pose(values)), 0, seen.trust)
        self._values = least_squares(self._misses, values)

    @property
    def clip(self) -> Clip:
        """One frame, seen by a camera at the origin."""
        rotations, position = self._pose(self._values[None])
        clip = with_fingers(Clip(built_in("soma30"), rotations, position, np.zeros((1, 4), bool)))
        return replace(clip, skeleton=self._skeleton)

    @property
    def marks(self) -> Array:
        """[33, 3]"""
        return self._model.marks(*self._pose(self._values))

    def plant(self, up: Array) -> None:
        """Put soles that are nearly on the same floor exactly on it. The estimated depth is too rough for that."""
        heights = self.marks[_HEELS_AND_TOES] @ up - [0.023, 0]
        low = heights.min(1) < heights.min() + 0.12
        flat = np.abs(heights[:, 0] - heights[:, 1]) < 0.085
        self._floor = up, low[:, None] & (flat[:, None] | (heights == heights.min(1, keepdims=True)))
        self._values = least_squares(self._misses, self._values)

    def _relax_unseen_limbs(self, trust: Array) -> None:
        """Arms hang, and legs stand under the body's weight. If the trunk lies, the joints' rest angles are enough.

        A trunk that leans towards the camera looks like a camera that points down, so a steep lean is split.
        """
        trunk, (left, _, front), aims = self._directions[0], self._root.T, self._directions
        lean = np.arctan2(trunk[2], trunk[1])
        pitch = lean - 0.6 * max(lean - _USUAL_PITCH, 0) * ramp(front[2], -0.3, 0.2)  # Nobody bows backwards.
        upright, down = ramp(trunk[1], 0.45, 0.6), -np.array([0, np.cos(pitch), np.sin(pitch)])
        ahead = unit(front - (front @ down) * down)

        def relax(bone: int, aim: Array, sureness: float) -> None:
            guessed = upright * (1 - trust[bone])
            aims[bone] = unit((1 - guessed) * aims[bone] + guessed * unit(aim))
            self._sureness[bone] = max(self._sureness[bone], guessed * sureness)

        standing = down + 0.2 * (trunk - (trunk @ down) * down)
        thighs = [_BONE_TO[25 + side] for side in (0, 1)]
        for side, outward in enumerate((left, -left)):
            arm, forearm, thigh, shin, foot = (_BONE_TO[mark + side] for mark in (13, 15, 25, 27, 31))
            if self._shows_only_hand(side):  # Its arm was already aimed to suit it.
                self._sureness[[arm, forearm]] = 4
            else:
                relax(arm, down - (down @ left) * left + 0.2 * outward, 4)
                relax(forearm, aims[arm] + 0.6 * down + 0.4 * ahead - 0.1 * outward, 2)
            # One thigh that is level means sitting, unless its shin is raised too, as in a kick.
            other, below = thighs[1 - side], _BONE_TO[28 - side]
            sits = trust[other] * ramp(aims[other] @ ahead, 0.6, 0.8)
            sits *= 1 - trust[below] * ramp(aims[below] @ down, 0.7, 0.5)
            relax(thigh, (1 - sits) * standing + sits * ahead + 0.04 * outward, 12)
            relax(shin, standing - 0.06 * ahead + 0.02 * outward, 12)
            relax(foot, ahead + 0.12 * down + 0.12 * outward, 4)

    def _shows_only_hand(self, side: int) -> bool:
        return self.seen.is_close_up and bool(self.seen.trust[15 + side])

    def _first_angles(self) -> Array:
        """Aim and bend each limb. Its roll starts in the middle of its range, so that the fit can reach both ends."""
        angles, index = self._model.rest.copy(), self._model.index
        points, trust = self.seen.in_camera @ self._root, self.seen.trust
        for offset, side in enumerate(SIDES):
            mirrored = points * [1 - 2 * offset, 1, 1]
            for top, along, swings, hinge, sign in (
                (11 + offset, (1, 0, 0), {"arm_back": 1, "arm_up": 2}, "elbow", -1),
                (23 + offset, (0, -1, 0), {"leg_back": 0, "leg_out": 2}, "knee", 1),
            ):
                upper, lower = unit(np.diff(mirrored[top : top + 5 : 2], axis=0))
                if trust[top + 2] > 0.2 or (hinge == "elbow" and self._shows_only_hand(offset)):
                    turn = to_rotation_vectors(swing(np.array(along, float), upper))
                    angles[[index[side + name] for name in swings]] = turn[list(swings.values())]
                if trust[top + 4] > 0.2:
                    angles[index[side + hinge]] = sign * max(np.arccos(np.clip(upper @ lower, -1, 1)), 0.2)
        return angles.clip(self._model.low, self._model.high)

    def _pose(self, values: Array) -> tuple[Array, Array]:
        root = self._root @ from_rotation_vectors(values[..., 3:6])
        return self._model.rotations(values[..., 6:], root), values[..., :3]

    def _misses(self, values: Array) -> Array:
        """[trials, unknowns] to [trials, misses], each in units of its usual error."""
        return self._pose_misses(values, self._model.marks(*self._pose(values)))

    def _pose_misses(self, values: Array, marks: Array) -> Array:
        angles, joints = values[:, 6:], self._model
        off = projected(self.seen.camera, marks) - self.seen.pixels
        face = (off[:, FACE] - off[:, FACE].mean(1, keepdims=True)) * self.seen.trust[FACE].min()
        misses = [
            off * self._weights,
            face / (_FEATURES * self._zoom),
            (unit(_SPANS @ marks) - self._directions) * self._sureness[:, None] * _ALONG_AXES,
            (angles - joints.rest) / joints.usual,
            (angles - angles.clip(joints.low, joints.high)) / _LIMIT,
        ]
        if self._floor:
            up, planted = self._floor
            heights = (marks[:, _HEELS_AND_TOES] @ up - [0.023, 0])[:, planted]
            misses.append((heights - heights.mean(1, keepdims=True)) / _SOLE)
        return np.concatenate([each.reshape(len(values), -1) for each in misses], 1)


def projected(camera: Camera, marks: Array) -> Array:
    """A limb that a trial puts behind the camera is still pulled back."""
    return camera.project(np.concatenate([marks[..., :2], np.minimum(marks[..., 2:], -0.05)], -1))
