"""Kimodo's features in PyTorch, for batches [clips, frames, ...].

Joints are picked by slices throughout: indexing with a list copies from the host, which a CUDA graph cannot hold.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .measures import FPS, SOMA, THIGHS

JOINTS, WIDTH = 30, 369
POSITIONS, ROTATIONS, VELOCITIES, CONTACTS = slice(5, 95), slice(95, 275), slice(275, 365), slice(365, 369)


def velocity(track: Tensor) -> Tensor:
    """Differentiate per second. The last frame repeats the one before."""
    change = (track[:, 1:] - track[:, :-1]) * FPS
    return torch.cat([change, change[:, -1:]], 1)


def feet_of(joints: Tensor) -> Tensor:
    return torch.cat([joints[:, :, 24:26], joints[:, :, 28:30]], 2)


def on_floor(points: Tensor) -> Tensor:
    return torch.stack([points[..., 0], torch.zeros_like(points[..., 1]), points[..., 2]], -1)


def _heading(vectors: Tensor) -> Tensor:
    across = vectors[..., 1 + THIGHS[1], :] - vectors[..., 1 + THIGHS[0], :]
    return torch.atan2(across[..., 2], -across[..., 0])


def encode(vectors: Tensor, heading: Tensor) -> Tensor:
    """Return the features of `library.world_vectors`, moved to start at the origin with `heading` [clips]."""
    turn = (heading - _heading(vectors[:, 0]))[:, None, None]
    x, y, z = vectors.unbind(-1)
    vectors = torch.stack([x * turn.cos() + z * turn.sin(), y, z * turn.cos() - x * turn.sin()], -1)
    path, joints, facing = vectors[:, :, 0], vectors[:, :, 1:31], _heading(vectors)
    speeds = velocity(joints)
    contacts = (feet_of(speeds).norm(dim=-1) < 0.15) & (feet_of(joints)[..., 1] < 0.10)
    parts = [path - on_floor(path[:, :1]), torch.stack([facing.cos(), facing.sin()], -1)]
    parts += [joints - on_floor(path)[:, :, None], vectors[:, :, 31:], speeds, contacts.float()]
    return torch.cat([part.flatten(2) for part in parts], -1)


def bone_matrix() -> Tensor:
    """Return [270, 90], which maps the columns of all world rotations to joints relative to the root."""
    matrix = np.zeros((JOINTS, 3, 3, JOINTS, 3), np.float32)
    for joint, parent in enumerate(SOMA.parents[1:], 1):
        matrix[..., joint, :] = matrix[..., parent, :]
        matrix[parent, :, :, joint] += SOMA.offsets[joint][:, None, None] * np.eye(3)
    return torch.from_numpy(matrix.reshape(270, 90))


def pose_of(features: Tensor, bones: Tensor) -> Tensor:
    """Decode joints [clips, frames, 30, 3] by forward kinematics, relative to the smoothed path."""
    a, b = features[..., ROTATIONS].unflatten(-1, (JOINTS, 2, 3)).unbind(-2)
    x = F.normalize(a, dim=-1, eps=1e-4)
    y = F.normalize(b - x * (x * b).sum(-1, keepdim=True), dim=-1, eps=1e-4)
    columns = torch.cat([x, y, torch.linalg.cross(x, y)], -1).flatten(2)
    return (columns @ bones).unflatten(-1, (JOINTS, 3)) + features[:, :, None, 5:8]


def local_root(root: Tensor) -> Tensor:
    """Return the turning rate, the x and z velocity and the height of un-normalised root features."""
    turning = velocity(torch.atan2(root[..., 4], root[..., 3])) / FPS
    speed = velocity(root[..., :3])
    rate = torch.atan2(turning.sin(), turning.cos()) * FPS
    return torch.stack([rate, speed[..., 0], speed[..., 2], root[..., 1]], -1)
