"""How far a guess at the clean motion is from the truth."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .features import CONTACTS, JOINTS, POSITIONS, ROTATIONS, VELOCITIES, feet_of, on_floor, pose_of, velocity

# In the order of `loss_terms`. Six times the smoothness weights freeze the figure; without them it shakes.
WEIGHTS = {"root": 2.0, "positions": 1.0, "rotations": 1.0, "velocities": 1.0, "contacts": 0.5, "pose": 1.0}
WEIGHTS |= {"path": 0.3, "speed": 0.04, "acceleration": 0.0008, "slide": 0.2, "floor": 2.0}
WEIGHTS |= {"key_joints": 2.5, "key_path": 2.0, "key_acceleration": 0.008}
WEIGHTS |= {"excess": 0.015}  # The network's own penalty on large queries and keys.


def _size(vectors: Tensor, floor: float) -> Tensor:
    """A length that is quadratic below `floor`."""
    return (vectors.square().sum(-1) + floor**2).sqrt() - floor


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def loss_terms(error: Tensor, guess: Tensor, truth: Tensor, near: Tensor, signal: Tensor, bones: Tensor) -> Tensor:
    """Return five terms of the normalised `error`, then nine in metres and seconds."""
    # The body's error is squared: a robust loss would take kicks and punches for outliers.
    terms = [F.smooth_l1_loss(error[..., :5], torch.zeros_like(error[..., :5]))]
    terms += [error[..., part].square().mean() / 2 for part in (POSITIONS, ROTATIONS, VELOCITIES, CONTACTS)]
    joints, true_joints = pose_of(guess, bones), truth[..., POSITIONS].unflatten(-1, (JOINTS, 3))
    pose = joints - true_joints
    path = on_floor(guess[..., :3] - truth[..., :3])
    speed = velocity(pose + path[:, :, None])
    # Under heavy noise a frozen figure is the best answer to the smoothness terms, so they count by the signal.
    acceleration = _size(velocity(speed), 0.5) * signal
    terms += [_size(pose, 0.02).mean(), (_size(path, 0.02) * signal).mean()]
    terms += [(_size(speed, 0.05) * signal).mean(), acceleration.mean()]
    # Under light noise it is plain which feet are planted, and nothing is lost by holding them hard.
    slide = on_floor(velocity(feet_of(joints) + guess[:, :, None, :3]))
    terms.append(_mean_where(_size(slide, 0.02) * signal * (1 + 2 * signal**8), truth[..., CONTACTS]))
    terms.append(((feet_of(true_joints)[..., 1].clamp(max=0.015) - feet_of(joints)[..., 1]).relu() * signal).mean())
    terms += [_mean_where(_size(pose, 0.005), near[..., :-2]), _mean_where(_size(path, 0.01), near[..., -2])]
    terms.append(_mean_where(acceleration.mean(-1), near[..., -1]))
    return torch.stack(terms)
