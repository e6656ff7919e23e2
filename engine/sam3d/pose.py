"""What the decoder's 522 numbers mean: MHR's parameters, the body's shape, and the camera."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...motion.rotations import Array, unit
from ..mhr.model import PARAMETERS, Mhr, from_euler
from ..weights.tensors import WeightFile, damaged
from .decoder import KEYPOINTS

IDENTITY, EXPRESSION, CAMERA = slice(266, 311), slice(447, 519), slice(519, 522)
TO_CAMERA = np.array([0.01, -0.01, -0.01])  # From MHR's centimetres to metres, with y down and z away.
# Among MHR's parameters. A wrist's are the forearm's twist, and the turns about Y and Z.
FINGERS, NECK, WRISTS = range(68, 122), range(24, 30), np.array([(37, 38, 39), (47, 48, 49)])
# Where the body's 23 rotations go among its 133 values. The last is the jaw's, which MHR is not given.
_TRIPLES = np.array(
    [
        *((0, 2, 4), (6, 8, 10), (12, 13, 14), (15, 16, 17), (18, 19, 20), (21, 22, 23), (24, 25, 26), (27, 28, 29)),
        *((34, 35, 36), (37, 38, 39), (44, 45, 46), (53, 54, 55), (64, 65, 66), (85, 69, 73), (86, 70, 79)),
        *((87, 71, 82), (88, 72, 76), (91, 92, 93), (112, 96, 100), (113, 97, 106), (114, 98, 109), (115, 99, 103)),
        (130, 131, 132),
    ]
)
_HINGES = np.setdiff1d(np.arange(124), _TRIPLES)
# Likewise for a hand's 27. Each takes two of the hand's numbers, in order.
_HAND_TRIPLES = np.array([0, 5, 10, 15, 22])[:, None] + np.arange(3)
_HAND_HINGES = np.setdiff1d(np.arange(27), _HAND_TRIPLES)


def _euler(columns: Array) -> Array:
    """From the first two columns [..., 6] of Rz Ry Rx, not yet orthonormal, to the angles about X, Y and Z."""
    x = unit(columns[..., :3])
    y = unit(columns[..., 3:] - x * (x * columns[..., 3:]).sum(-1, keepdims=True))
    (x0, x1, x2), (y0, y1, y2) = x.T, y.T
    level = np.hypot(x0, x1)
    locked = level < 1e-6
    about_x = np.where(locked, np.arctan2(x0 * y2 - x2 * y0, y1), np.arctan2(y2, x0 * y1 - x1 * y0))
    return np.array([about_x, np.arctan2(-x2, level), np.arctan2(x1, x0) * ~locked]).T


@dataclass(frozen=True, eq=False)
class PoseTables:
    scale_mean: Array
    scale_components: Array
    hand_mean: Array
    hand_components: Array
    hand_parameters: Array  # [2, 27]: where the left and the right hand's values go.
    keypoint_mapping: Array  # [KEYPOINTS, the vertices and then the joints]

    @classmethod
    def load(cls, file: WeightFile, mhr: Mhr) -> Self:
        vertices, name = len(mhr.base), "head_pose.keypoint_mapping"
        rows = max(file.shape(name)[0], KEYPOINTS)
        mapping = file.take(name, rows, vertices + len(mhr.parents)).rows(slice(KEYPOINTS))
        if not np.isfinite(mapping).all():
            raise damaged(file.path, f"has values in {name} that are not numbers")
        file.indices("head_pose.faces", *mhr.faces.shape, below=vertices)
        hands = [file.indices(f"head_pose.hand_joint_idxs_{side}", 27, below=PARAMETERS) for side in ("left", "right")]
        return cls(
            file.vector("head_pose.scale_mean", 68),
            file.array("head_pose.scale_comps", 28, 68),
            file.vector("head_pose.hand_pose_mean", 54),
            file.array("head_pose.hand_pose_comps", 54, 54),
            np.stack(hands),
            mapping,
        )

    def parameters(self, y: Array) -> Array:
        body, hands = np.empty(133), np.empty((2, 27))
        pairs = (self.hand_mean + y[339:447].reshape(2, -1) @ self.hand_components).reshape(2, -1, 2)
        turns = _euler(np.append(y[:144], pairs[:, _HAND_TRIPLES]).reshape(-1, 6))  # The root, the body, the hands.
        body[_TRIPLES], hands[:, _HAND_TRIPLES] = turns[1:24], turns[24:].reshape(2, -1, 3)
        body[_HINGES], body[124:130] = np.arctan2(y[144:260:2], y[145:260:2]), y[260:266]
        hands[:, _HAND_HINGES] = np.arctan2(pairs[:, _HAND_HINGES, 0], pairs[:, _HAND_HINGES, 1])
        # Upstream hands the root's angles over in reverse, and the weights have learnt it.
        sizes = self.scale_mean + y[311:339] @ self.scale_components
        parameters = np.concatenate([np.zeros(3), turns[0, ::-1], body[:130], sizes])
        parameters[self.hand_parameters] = hands
        return parameters

    def hand_numbers(self, parameters: Array) -> Array:
        """The decoder's 108 numbers that give the fingers these parameters."""
        hands, pairs = parameters[self.hand_parameters], np.empty((2, 27, 2))
        pairs[:, _HAND_TRIPLES] = from_euler(hands[:, _HAND_TRIPLES])[..., :2].swapaxes(-1, -2).reshape(2, -1, 3, 2)
        pairs[:, _HAND_HINGES] = _sines_and_cosines(hands[:, _HAND_HINGES])
        return np.linalg.lstsq(self.hand_components.T, (pairs.reshape(2, -1) - self.hand_mean).T, None)[0].T.ravel()


def with_wrists_and_neck(raw: Array, parameters: Array) -> Array:
    """The decoder's numbers, with those of the wrists, neck and head changed to give these parameters."""
    raw, hinges = raw.copy(), np.searchsorted(_HINGES, WRISTS - 6)
    raw[144 + 2 * hinges[..., None] + (0, 1)] = _sines_and_cosines(parameters[WRISTS])
    raw[30:42] = from_euler(parameters[NECK].reshape(2, 3))[..., :2].swapaxes(-1, -2).ravel()
    return raw


def _sines_and_cosines(angles: Array) -> Array:
    return np.stack([np.sin(angles), np.cos(angles)], -1)
