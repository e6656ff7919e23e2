"""The draft's body: the human or the mannequin, in a fitted pose."""

from dataclasses import asdict, replace
from functools import cache

import numpy as np

from ...motion.clip import Clip
from ...motion.rotations import Array, rotate
from ...motion.skeleton import built_in
from .. import mannequin
from ..human.human import Human
from ..person import FLIP, Body, Box, Camera

_FINGERS = [
    f"{{}}Hand{finger}{joint}"
    for finger in ("Thumb", "Index", "Middle", "Ring", "Pinky")
    for joint in (("End", 3, 2, 1) if finger == "Thumb" else ("End", 4, 3, 2))
]
_HEAD, _HEAD_HEIGHT = 6, 1.612  # The joint, and how high the mannequin's is.
_FOOT = ("{}ToeEnd", -0.02, 0, 0), ("{}ToeBase", 0.04, -0.015, 0.03), ("{}Foot", 0, -0.06, -0.05)


def _pairs(*places: tuple[str, float, float, float]) -> list[tuple[str, float, float, float]]:
    return [each for place in places for each in (_left(*place), _right(*place))]


def _left(joint: str, x: float = 0, y: float = 0, z: float = 0) -> tuple[str, float, float, float]:
    return joint.format("Left"), x, y, z


def _right(joint: str, x: float = 0, y: float = 0, z: float = 0) -> tuple[str, float, float, float]:
    return joint.format("Right"), -x, y, z


# SAM 3D Body's 70 keypoints on the mannequin: a joint, and the offset from it in metres.
_KEYPOINTS = [
    ("Head", 0, 0.022, 0.118),
    *_pairs(("Head", 0.032, 0.056, 0.088), ("Head", 0.075, 0.04, 0.005)),
    *_pairs(*((f"{{}}{joint}", 0, 0, 0) for joint in ("Arm", "ForeArm", "Leg", "Shin", "Foot"))),
    *(side(*place) for side in (_left, _right) for place in _FOOT),
    *(side(joint) for side in (_right, _left) for joint in (*_FINGERS, "{}Hand")),
    *_pairs(("{}ForeArm", 0, 0, -0.035), ("{}ForeArm", 0, 0, 0.035), ("{}Arm", 0.01, 0.05, 0)),
    ("Neck1", 0, 0, 0),
]


@cache
def figure() -> mannequin.SkinnedMesh:
    return mannequin.build(built_in("soma77"))


def human_body(human: Human, clip: Clip, camera: Camera, box: Box) -> Body:
    """`human` has the soma skeleton, and `clip` is on any skeleton with its joints."""
    settings = asdict(human.physique)
    local, clip = settings.pop("local"), replace(clip, skeleton=human.skeleton)
    return Body(clip, human.figure, camera, box, uvs=human.topology.uvs, shape=settings | local)


def keypoints_on(mesh: mannequin.SkinnedMesh) -> tuple[Array, Array]:
    """The joint that carries each of the 70 keypoints, and the offset from it."""
    joints = np.array([built_in("soma77").names.index(name) for name, *_ in _KEYPOINTS])
    return joints, np.array([offset for _, *offset in _KEYPOINTS]) * mesh.joints[_HEAD, 1] / _HEAD_HEIGHT


def described(posed: Body) -> Body:
    """Fill in the estimate as SAM 3D Body would: in the camera's axes, and relative to the hips."""
    clip, camera = posed.clip, posed.camera
    joints, offsets = keypoints_on(posed.figure)
    keypoints = clip.positions[0, joints] + rotate(clip.world_rotations[0, joints], offsets)
    hips = clip.root_positions[0]

    def seen(vectors: Array) -> Array:
        return vectors @ camera.axes * FLIP

    estimate = {
        "pred_vertices": seen(posed.vertices - hips),
        "pred_joint_coords": seen(clip.positions[0] - hips),
        "pred_global_rots": camera.axes.T @ clip.world_rotations[0],
        "pred_keypoints_3d": seen(keypoints - hips),
        "pred_keypoints_2d": camera.project(keypoints),
        "pred_cam_t": seen(hips - camera.position),
        "focal_length": np.array(camera.focal),
        "bbox": np.array(posed.box),
    }
    return replace(posed, estimate=posed.estimate | {key: each.astype(np.float32) for key, each in estimate.items()})
