"""Takes poses beyond those that were recorded, or the network would disbelieve the landmarks of an unusual one."""

import torch
from torch import Tensor
from torch.nn import functional

from ...bodies.capture.world.features import ROWS
from ..starter import measures as m
from .draws import chance, from_vectors, product, turned, uniform, wander

# Radians by which each joint strays from the recording. CMU's wrists never bend, and its collar bones are derived.
_STRAYING = {1: 0.04, 2: 0.04, 3: 0.04, 4: 0.06, 6: 0.14, 10: 0.06, 11: 0.16, 13: 0.22, 16: 0.06, 17: 0.16, 19: 0.22}
_WILD, _BALANCING = 0.15, 0.08  # Shares of the shots: those that stray much further, and those that raise each leg.
_EASING = 9  # Rows


def strayed(local: Tensor, is_upright: Tensor) -> None:
    """Change the trunk and the arms of rotations [shots, rows, 30, 3, 3], in place."""
    count = len(local)
    amount = torch.where(chance(_WILD, count, 1, 1), 2.5, uniform(0, 1.3, count, 1, 1))
    amount = amount * (0.3 + 0.7 * is_upright[:, None, None])
    for joint, radians in _STRAYING.items():
        stray = 0.7 * torch.randn(count, 1, 3) + 0.7 * wander(count, ROWS, 3, 14)
        local[:, :, joint] = product(local[:, :, joint], from_vectors((radians * amount).clamp(max=0.4) * stray))


def balanced(local: Tensor, hips: Tensor, states: Tensor, is_upright: Tensor) -> None:
    """Raise one leg in any direction while the other stands, and lean away from it, in place."""
    count = len(local)
    for side, outwards in enumerate((1, -1)):
        thigh, knee, other = m.THIGHS[side], m.KNEES[side], m.THIGHS[1 - side]
        stands = states[..., 2 - 2 * side : 4 - 2 * side].amax(-1)[:, None]
        stands = -functional.max_pool1d(-stands, _EASING, 1, _EASING // 2)
        stands = functional.avg_pool1d(stands, _EASING, 1, _EASING // 2, count_include_pad=False).mT
        lift = (wander(count, ROWS, 1, 12) + 0.5).clamp(0, 2).tanh() * stands
        lift = lift * lift * (3 - 2 * lift) * (chance(_BALANCING, count) & is_upright)[:, None, None]
        way = 0.3 * wander(count, ROWS, 3, 14)
        way += torch.cat(
            [uniform(-1.4, 0.8, count, 1, 1), 0 * way[:, :1, :1], outwards * uniform(0.2, 1.2, count, 1, 1)], -1
        )
        lean, root = from_vectors(lift * way * uniform(0, 0.5, count, 1, 1)), local[:, :, 0].clone()
        local[:, :, 0], local[:, :, other] = product(root, lean), product(lean.mT, local[:, :, other])
        hips += turned(local[:, :, 0] - root, torch.tensor([0.1 * outwards, 0, 0]))  # The standing leg stays.
        local[:, :, thigh] = product(from_vectors(0.7 * lift * way), local[:, :, thigh])
        bend = lift * uniform(-0.5, 1.3, count, 1, 1).clamp(min=0) * local[:, :, knee, 1, 1:2].clamp(min=0)
        local[:, :, knee] = product(local[:, :, knee], from_vectors(functional.pad(bend, (0, 2))))
        states[..., 2 * side : 2 * side + 2] *= lift < 0.02
