"""From SAM 3D Body's estimate to a body that can be posed again."""

import numpy as np

from ...bodies.capture.landmarks import HIPS
from ...bodies.mannequin import SkinnedMesh
from ...bodies.person import FLIP, Body, Box, Camera
from ...engine.mhr.model import Mhr
from ...motion.clip import Clip, Origin
from ...motion.rotations import Array, inverse, rotate, swing
from ...motion.skeleton import Skeleton

POSE = slice(130)  # Of MHR's parameters. The others are the sizes of its bones.
# For each of the draft's 33 landmarks, the nearest of SAM 3D Body's 70 keypoints.
_AS_LANDMARKS = [0, 1, 1, 1, 2, 2, 2, 3, 4, 0, 0, 5, 6, 7, 8, 62, 41, 61, 40, 49, 28, 44, 23]
_AS_LANDMARKS += [9, 10, 11, 12, 13, 14, 17, 20, 15, 18]
_METRES = 0.01
_HEAD, _ANKLE = 113, 4  # Joints.


def at_rest(mhr: Mhr, parameters: Array, identity: Array) -> tuple[Skeleton, SkinnedMesh]:
    """MHR's zero pose with this person's proportions, so that posing needs rotations only.

    Joint 0, which stays at the origin, is left out: a clip's first joint is the pelvis.
    """
    states = mhr.states(_unposed(parameters))
    joints = _METRES * states.translations[1:].astype(float)
    vertices = _METRES * mhr.skin(mhr.shaped(identity), states).astype(float)
    parents = tuple(max(int(parent) - 1, 0) for parent in mhr.parents[2:])
    offsets = np.concatenate([np.zeros((1, 3)), joints[1:] - joints[list(parents)]])
    weights = mhr.skin_matrix[:, 1:].copy()
    weights[:, 0] += mhr.skin_matrix[:, 0]
    floor, faces = np.array([0, vertices[:, 1].min(), 0]), mhr.faces[:, [0, 1, 2, 2]]
    figure = SkinnedMesh(
        np.array([0, 0, 1.0]), joints - floor, vertices - floor, faces, np.zeros(len(faces), int), weights
    )
    return Skeleton("mhr", tuple(mhr.joint_names[1:]), (-1, *parents), offsets), figure


def posed(mhr: Mhr, skeleton: Skeleton, parameters: Array, translations: Array) -> Clip:
    """From parameters [frames, 204] and positions [frames, 3] relative to a camera with MHR's axes."""
    states = mhr.states(parameters)
    turns = states.rotations.astype(float) @ inverse(mhr.states(_unposed(parameters)).rotations)
    root = _METRES * states.translations[:, 1] + translations * FLIP
    return Clip(skeleton, skeleton.local_rotations(turns[:, 1:]), root, np.zeros((len(root), 4), bool))


def size(mhr: Mhr, parameters: Array) -> Array:
    """From the ankle to the head at rest, for each of parameters [frames, 204]."""
    joints = mhr.states(_unposed(parameters)).translations
    return np.linalg.norm(joints[:, _HEAD] - joints[:, _ANKLE], axis=-1)


def body(mhr: Mhr, estimate: dict[str, Array], camera: Camera, box: Box, origin: Origin) -> Body:
    """`estimate` has SAM 3D Body's keys. The correctives make the skinned mesh equal its mesh."""
    parameters, translation = estimate["mhr_model_params"], estimate["pred_cam_t"]
    skeleton, figure = at_rest(mhr, parameters, estimate["shape_params"])
    clip = posed(mhr, skeleton, parameters[None], translation[None])
    skinning = figure.skinning(clip.world_rotations[0], clip.positions[0]).astype(float)
    turns = skinning[..., :3]
    missing = (estimate["pred_vertices"] + translation) * FLIP - rotate(turns, figure.vertices) - skinning[..., 3]
    # Between two bones that are turned 180 degrees apart, the skinning matrix has no inverse.
    correctives = np.linalg.solve(inverse(turns) @ turns + 1e-6 * np.eye(3), inverse(turns) @ missing[..., None])
    clip = Clip(skeleton, clip.rotations, clip.root_positions, clip.contacts, origin=origin)
    return Body(clip, figure, camera, box, correctives[..., 0], mhr.uvs[mhr.uv_faces], estimate)


def as_landmarks(estimate: dict[str, Array], camera: Camera) -> tuple[Array, Array, Array, Array]:
    """SAM 3D Body's keypoints as the draft would give them: pixels, metres, visibility and heat."""
    pixels, points = (estimate[f"pred_keypoints_{kind}"][_AS_LANDMARKS].astype(float) for kind in ("2d", "3d"))
    hips = points[HIPS].mean(0)
    sight = swing(np.array([0, 0, 1.0]), hips + estimate["pred_cam_t"])
    is_inside = ((pixels >= 0) & (pixels <= camera.size)).all(1).astype(float)
    return pixels, (points - hips) @ sight, is_inside, is_inside


def _unposed(parameters: Array) -> Array:
    sizes = np.array(parameters)
    sizes[..., POSE] = 0
    return sizes
