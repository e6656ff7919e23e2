"""Constraints for training: which features are keyed, and errors for the model to correct near the keys."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .features import CONTACTS, JOINTS, POSITIONS, ROTATIONS, VELOCITIES, WIDTH, on_floor, velocity
from .measures import FPS
from .passages import SEAM

# The joints whose positions a key sets (it sets the first one's rotation too), and the limb that must get them there.
ENDS = [([13, 15], range(10, 16)), ([19, 21], range(16, 22)), ([24, 25], range(22, 26)), ([28, 29], range(26, 30))]
ENDS += [([0], range(1))]
KINDS = 3 + len(ENDS)  # First come the path, the heading and the whole pose.


def spread(keyed: Tensor, width: int) -> Tensor:
    """Blur [clips, frames, n] along time with a triangle that reaches `width` frames each way."""
    for _ in range(2):
        keyed = F.avg_pool1d(keyed.mT, width, 1, width // 2).mT
    return keyed


def near_keys(mask: Tensor) -> Tensor:
    """Return weights [clips, frames, 32] that fade out around keys: for each joint, for the path, and for pops.

    A loss on the keyed frames alone is met by a spike of one frame.
    """
    parts = spread(mask[..., POSITIONS][..., ::3], 5), spread(mask[..., :1], 15), spread(mask[..., :1], 3)
    return torch.cat([part / part.sum((1, 2), keepdim=True).clamp(min=1e-6) for part in parts], -1)


class TrainingKeys:
    """Draws keys [clips, frames, KINDS], and turns them into what the network is given."""

    def __init__(self, device: torch.device) -> None:
        sets, moves = torch.zeros(KINDS, WIDTH), torch.zeros(KINDS, WIDTH)
        sets[0, [0, 2]] = sets[1, 3:5] = sets[2:, :5] = sets[2, POSITIONS] = 1
        moves[1, 3:5] = moves[2:, 1] = moves[2:, 3:5] = moves[2, POSITIONS] = moves[2, ROTATIONS] = 1
        for kind, (joints, limb) in enumerate(ENDS, 3):
            sets[kind, ROTATIONS].view(JOINTS, 6)[joints[0]] = sets[kind, POSITIONS].view(JOINTS, 3)[joints] = 1
            moves[kind, ROTATIONS].view(JOINTS, 6)[list(limb)] = moves[kind, POSITIONS].view(JOINTS, 3)[list(limb)] = 1
        self.sets, self.moves, self.device = sets.to(device), moves.to(device), device

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def draw(self, count: int, length: int) -> Tensor:
        """Give each clip one or two of: waypoints, a path, key poses, hands and feet, and seams at its ends."""
        frame = torch.arange(length, device=self.device)

        def chance(probability: float) -> Tensor:
            return self.uniform(count, 1) < probability

        def keys() -> Tensor:
            some = self.uniform(count, length) < 14 * self.uniform(count, 1) ** 3 / length
            one = frame == (self.uniform(count, 1) * length).long()
            return some | one | (frame == 0) & chance(0.35) | (frame == length - 1) & chance(0.35)

        def block() -> Tensor:
            return 1 + self.uniform(count, 1) ** 3 * 0.45 * length

        sort, second = (self.uniform(count, 1) * 8).long(), (self.uniform(count, 1) * 20).long()
        path, poses, ends, waypoints, seams = ((sort % 5 == k) | (second == k) for k in range(5))
        stretch = (frame >= self.uniform(count, 1) * length / 2) & (frame <= (1 + self.uniform(count, 1)) * length / 2)
        root = waypoints & keys() | path & (chance(0.7) | stretch)
        seam = seams & ((frame < block() + 2) | (frame >= length - block()) & chance(0.5))
        end_frames, seam_ends, limb = ends & keys(), seam & chance(0.7), (self.uniform(count, 1) * 4).long()
        limbs = [end_frames & ((limb == k) | chance(0.25)) | seam_ends for k in range(4)]
        kinds = [root, root & chance(0.55), poses & keys() | seam, *limbs, end_frames & chance(0.1)]
        return torch.stack(kinds, -1).float()

    def pinned(self, pins: Tensor) -> Tensor:
        """The keys of clips that have their own. In some, the later poses are cut down to a waypoint or one limb."""
        count, length = pins.shape
        later, sort = torch.arange(length, device=self.device) >= length // 4, (self.uniform(count, 1) * 32).long()
        single = (pins > 0) & (pins != SEAM) & later
        whole, path = (pins > 0) & ~(single & (sort < 9)), self.uniform(count, 1) < 0.1
        limbs = [(pins == SEAM) | single & (sort == k) for k in range(4)]
        kinds = [single & (sort < 9) | path, single & (sort < 6), whole, *limbs, torch.zeros_like(whole)]
        return torch.stack(kinds, -1).float()

    def mask(self, keys: Tensor) -> Tensor:
        return (keys @ self.sets).clamp(max=1)

    def observed(self, truth: Tensor, keys: Tensor) -> Tensor:
        """Un-normalised features as a user keys them.

        Keys often have the hips in place of the smoothed path. A drawn path has neither their sway nor their swing.
        """
        count, drawn = len(truth), keys[..., :1].mean(1, keepdim=True) > 0.3
        sway = on_floor(truth[..., 5:8]) * (self.uniform(count, 1, 1) < 0.6 - 0.45 * drawn)
        steady = drawn & (self.uniform(count, 1, 1) < 0.8) & (keys[..., 2:].amax(-1, keepdim=True) == 0)
        heading = torch.where(steady, F.normalize(spread(truth[..., 3:5], 25), dim=-1), truth[..., 3:5])
        positions = truth[..., POSITIONS] - sway.repeat(1, 1, JOINTS)
        return torch.cat([truth[..., :3] + sway, heading, positions, truth[..., POSITIONS.stop :]], -1)

    def off_course(self, truth: Tensor, mask: Tensor, signal: Tensor) -> Tensor:
        """Let un-normalised motion veer, hurry and drift away from its later keys, before the noise is added.

        While sampling, the motion does not yet agree with the keys, and a model that has only seen it agree does not
        correct it. Moving the path's columns alone teaches nothing: the model sums the joints' velocities instead.
        """
        count, length, _ = truth.shape
        keyed = mask[:, length // 3 :, :1].amax(1, keepdim=True)
        size = keyed * self.uniform(count, 1, 1) * (1 / signal - 1).sqrt().clamp(0.25, 1.5)
        ramp = torch.linspace(0, 1, length, device=self.device)[:, None]
        wobble = (mask[:, 1:, :1].sum(1, keepdim=True) > 2) * 0.6 * (2 * torch.pi * ramp).sin()
        steady, varying = size * torch.randn(2, count, 1, 4, device=self.device)
        angle, hurry, drift_x, drift_z = (0.2 * (steady + varying * wobble))[..., None].unbind(2)
        cos, sin = (angle * ramp).cos(), (angle * ramp).sin()

        def turned(x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
            return x * cos + z * sin, z * cos - x * sin

        def turned_vectors(columns: Tensor, scale: Tensor | float = 1.0, drift: float = 0.0) -> Tensor:
            x, z = turned(columns[..., 0::3], columns[..., 2::3])
            parts = [x * scale + drift * drift_x, columns[..., 1::3], z * scale + drift * drift_z]
            return torch.stack(parts, -1).flatten(2)

        speed = velocity(truth[..., :3])
        change = (turned_vectors(speed, 1 + hurry, 0.5) - speed) / FPS
        parts = [truth[..., :3] + change.cumsum(1) - change, *reversed(turned(truth[..., 4:5], truth[..., 3:4]))]
        parts += [turned_vectors(truth[..., POSITIONS.start : ROTATIONS.stop])]
        parts += [turned_vectors(truth[..., VELOCITIES], 1 + hurry, 0.5), truth[..., CONTACTS]]
        return torch.cat(parts, -1)

    def off_pose(self, motion: Tensor, keys: Tensor) -> Tensor:
        """Move the keyed limbs smoothly off their keys, so that the model learns to carry the nearby frames along."""
        count = len(motion)
        width = torch.where(self.uniform(count, 1, 1) < 0.5, 7 * spread(keys, 7), 15 * spread(keys, 15))
        nearness = (torch.sin(width.clamp(max=1) * torch.pi / 2) ** 2 @ self.moves).clamp(max=1)
        other = 0.5 * (motion.flip(1) - motion) * self.uniform(count, 1, 1) + 0.15 * (motion.roll(1, 0) - motion)
        return motion + nearness * other * self.uniform(count, 1, 1) ** 2
