"""Writes the hands and the head that were read from the picture back into SAM 3D Body's parameters, mesh and arrays."""

from dataclasses import replace

import numpy as np

from ...bodies.person import FLIP, Body
from ...engine.mhr.model import Mhr
from ...engine.sam3d.network import Estimator
from ...engine.sam3d.pose import FINGERS, NECK, WRISTS
from ...motion.clip import Clip, with_rotations
from ...motion.rotations import Array, angles_of, inverse
from . import bodies


def described(network: Estimator, body: Body) -> Body:
    """The clip's hands and neck are held to what MHR's joints can do, and their twist joints follow them."""
    mhr, clip, estimate = network.model.mhr, body.clip, body.estimate
    parameters, joints = _parameters(mhr, estimate["mhr_model_params"], clip)
    held = bodies.posed(mhr, clip.skeleton, parameters, np.zeros((clip.frames, 3))).rotations[:, joints]
    estimate = estimate | network.with_details(estimate, parameters[0])
    seen = (estimate["pred_keypoints_3d"] + estimate["pred_cam_t"]) * FLIP @ body.camera.axes.T + body.camera.position
    estimate["pred_keypoints_2d"] = body.camera.project(seen).astype(np.float32)
    body = replace(body, clip=with_rotations(clip, joints, held), estimate=estimate)
    if body.correctives is None:
        return body
    anew = bodies.body(mhr, estimate, body.camera, body.box, clip.origin)
    assert anew.correctives is not None
    return replace(body, correctives=anew.correctives * body.height / anew.height)


def _parameters(mhr: Mhr, others: Array, clip: Clip) -> tuple[Array, list[int]]:
    """MHR's parameters for each frame of a clip, and the joints that those which were read drive."""
    drives = mhr.parameter_matrix.reshape(len(mhr.parents), 7, -1)[1:, 3:6]  # A clip has no joint 0.
    rest = mhr.states(np.zeros_like(others)).rotations[1:]
    parameters, read = np.tile(others.astype(float), (clip.frames, 1)), clip.origin.settings
    eulers = [*FINGERS] * ("fingers" in read) + [*NECK] * ("head" in read)
    wrists = WRISTS if "fingers" in read else WRISTS[:0]

    def turn(parameter: int) -> tuple[Array, int]:
        """That of the parameter's joint, in the joint's own axes, and the parameter's axis."""
        joint, axis = divmod(int(drives[..., parameter].argmax()), 3)
        return inverse(rest[joint]) @ clip.rotations[:, joint] @ rest[joint], axis

    for parameter in eulers:  # Rz Ry Rx
        own, axis = turn(parameter)
        (xx, _, _), (yx, _, _), (zx, zy, zz) = own.transpose(1, 2, 0)
        parameters[:, parameter] = angles_of(*((zy, zz), (-zx, np.hypot(xx, yx)), (yx, xx))[axis])
    for twist, about_y, about_z in wrists:  # Rx Rz Ry
        (xx, xy, xz), (_, yy, _), (_, zy, _) = (turn(twist)[0] @ turn(about_y)[0]).transpose(1, 2, 0)
        parameters[:, twist], parameters[:, about_y] = angles_of(zy, yy), angles_of(xz, xx)
        parameters[:, about_z] = angles_of(-xy, np.hypot(yy, zy))
    return parameters, np.flatnonzero(drives[..., [*eulers, *wrists.ravel()]].any((1, 2))).tolist()
