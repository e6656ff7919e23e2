"""AMASS .npz: SMPL-X poses as rotation vectors, in a world with Z up."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ..clip import Clip
from ..rotations import Array, from_rotation_vectors, to_rotation_vectors
from ..skeleton import built_in, table
from .npy import write_archive
from .parts import FPS, Unreadable, assemble, check_counts, frame_rate, numbers
from .upright import stands_along

_TO_AMASS = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])


def read(arrays: Mapping[str, Array], warn: Callable[[str], object]) -> Clip:
    """Read the body's 22 joints, which SMPL, SMPL-H and SMPL-X share. Hands, face and body shape are left out."""
    if "pose_body" in arrays:
        body = numbers(arrays, "pose_body", (None, 63))
        poses = np.concatenate([numbers(arrays, "root_orient", (len(body), 3)), body], 1)
    else:
        joints = arrays["poses"].shape[-1:] == (3,)
        poses = numbers(arrays, "poses", (None, None, 3) if joints else (None, None))
        poses = poses.reshape(len(poses), -1)[:, :66]
        if poses.shape[1] < 66:
            raise Unreadable(f"poses has {poses.shape[1]} columns, and a body needs 66. Export it again as SMPL-X")
    check_counts(len(poses), 22)
    if _fingers_move(arrays):
        warn("its fingers move, and are left out, as only SMPL-X's 22 body joints are read")
    rotations = from_rotation_vectors(poses.reshape(-1, 22, 3))
    root = numbers(arrays, "trans", (len(poses), 3)) + table("smplx")["root_in_model"]
    rates = [numbers(arrays, key, ()) for key in ("mocap_frame_rate", "mocap_framerate", "fps") if key in arrays]

    as_written = Clip(built_in("smplx"), rotations, root, np.zeros((len(root), 4), bool))
    _, y, z = np.eye(3)
    if not stands_along(y, z, as_written):  # Some programs leave the model's own Y up.
        rotations[:, 0], root = _TO_AMASS.T @ rotations[:, 0], root @ _TO_AMASS
    return assemble(as_written.skeleton, rotations, root, frame_rate(rates[0], len(root)) if rates else FPS)


def _fingers_move(arrays: Mapping[str, Array]) -> bool:
    """SMPL-H and SMPL-X both end in 30 finger joints. SMPL has none."""
    poses = arrays.get("pose_hand", arrays.get("poses", np.zeros(0)))
    if poses.dtype.kind != "f" or poses.ndim < 2 or not poses.size:
        return False
    poses = poses.reshape(len(poses), -1)
    movement = np.ptp(np.nan_to_num(poses[:, -90:]).clip(-7, 7), axis=0).max()
    return poses.shape[1] in (90, 156, 165) and bool(movement > 0.2)


def write(clip: Clip, path: Path) -> None:
    orientation = to_rotation_vectors(_TO_AMASS @ clip.rotations[:, 0]).astype(np.float32)
    body = to_rotation_vectors(clip.rotations[:, 1:]).reshape(clip.frames, 63).astype(np.float32)
    jaw, eyes, hands = (np.zeros((clip.frames, width), np.float32) for width in (3, 6, 90))
    write_archive(
        path,
        trans=(clip.root_positions @ _TO_AMASS.T - table("smplx")["root_in_model"]).astype(np.float32),
        root_orient=orientation,
        pose_body=body,
        pose_jaw=jaw,
        pose_eye=eyes,
        pose_hand=hands,
        poses=np.concatenate([orientation, body, jaw, eyes, hands], 1),
        betas=np.zeros(16, np.float32),
        num_betas=16,
        gender="neutral",
        surface_model_type="smplx",
        mocap_frame_rate=float(clip.fps),
        mocap_time_length=clip.frames / clip.fps,
    )
