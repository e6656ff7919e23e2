"""From shots and MediaPipe's errors to the network's inputs and the true answers. Each use spoils a shot anew."""

import math
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from ...bodies.capture.world.features import JOINTS, MARKS, ROWS, LandmarkWindow, looking, unit, views
from ..starter.edits import OTHER_SIDE
from .draws import chance, from_vectors, log_uniform, product, spell, turned, uniform, wander
from .scenes import Scenes
from .watching import Errors, true_landmarks

Tensors = TypeVar("Tensors", Scenes, Errors, LandmarkWindow, "Lessons")
_TWINS = [0, 4, 5, 6, 1, 2, 3, *(number + side for number in range(7, 33, 2) for side in (1, 0))]
_LIMBS = [[*range(top + side, end, 2)] for top, end in ((13, 23), (25, 33), (15, 23), (27, 33)) for side in (0, 1)]
_DEFAULT_CORNER = math.hypot(18, 12) / 32  # The length of the corner's slopes, when the lens is taken to be 32 mm.


class Lessons(NamedTuple):
    """Each has leading axes of windows and rows. The answers are in the true view."""

    features: Tensor
    axes: Tensor  # Of the true view, in the world.
    turns: Tensor
    velocity: Tensor
    place: Tensor
    states: Tensor
    lens: Tensor
    misses: Tensor
    seen: Tensor
    rate: Tensor
    weight: Tensor


def picked(group: Tensors, which: Tensor | slice) -> Tensors:
    return type(group)(*(each[which] for each in group))


def joined(groups: list[Tensors]) -> Tensors:
    return type(groups[0])(*(torch.cat(parts) for parts in zip(*groups, strict=True)))


def mirrored(scenes: Scenes, errors: Errors) -> tuple[Scenes, Errors]:
    flip = torch.tensor([-1.0, 1, 1])
    both = flip[:, None] * flip
    scenes = scenes._replace(
        turns=scenes.turns[:, :, OTHER_SIDE] * both,
        hips=scenes.hips * flip,
        marks=scenes.marks[:, :, _TWINS] * flip,
        states=scenes.states[..., [2, 3, 0, 1, 4, 5]],
        axes=scenes.axes * both,
        eye=scenes.eye * flip,
    )
    flat, metres, visibility, heat = (each[:, :, _TWINS] for each in errors[:4])
    return scenes, Errors(flat * flip[:2], metres * flip, visibility, heat, errors.seen)


def lent(errors: Errors, scenes: Scenes, is_exact: Tensor) -> Errors:
    """The errors of other shots, for shots that were never drawn. SAM 3D Body's are taken to be smaller."""
    is_inside = (true_landmarks(scenes)[0].abs() < scenes.corner[:, None, None]).all(-1)
    count, exact = len(is_exact), is_exact[:, None, None]
    guessed = ~is_inside[..., None] * 0.08 * wander(count, ROWS, 99, 4).reshape(count, ROWS, 33, 3)
    size = torch.where(exact, uniform(0.1, 0.6, count, 1, 1), 1)[..., None]
    visibility, heat = (torch.where(exact, 1, each) * is_inside for each in (errors.visibility, errors.heat))
    seen = errors.seen & scenes.lasts & (is_inside.sum(-1) > 6)
    return Errors(size * errors.flat + guessed[..., :2], size * errors.metres + guessed, visibility, heat, seen)


def lessons(scenes: Scenes, errors: Errors, is_exact: Tensor, rows: int) -> Lessons:
    """Each shot is cut into windows of this many rows."""
    count = len(is_exact)
    truth, metres, distances = true_landmarks(scenes)
    slopes, metres, visibility, heat = _spoilt(truth, metres, distances, errors)
    seen = errors.seen & _kept(count)
    misses = ((slopes - truth) * distances)[:, :, MARKS].norm(dim=-1)
    turns, ratio, flags = _as_estimated(scenes, distances)

    def cut(each: Tensor) -> Tensor:
        return each.reshape(-1, rows, *each.shape[2:])

    def repeated(each: Tensor) -> Tensor:
        return each.repeat_interleave(ROWS // rows, 0)

    window = LandmarkWindow(
        *map(cut, (slopes * ratio[..., None, None], metres, visibility, heat, seen.float(), turns)),
        *map(repeated, (scenes.corner * ratio, scenes.rate, torch.cat([flags, is_exact[:, None]], 1).float())),
    )
    features, axes, apparent = (each.reshape(count, ROWS, *each.shape[2:]) for each in views(torch, window))
    aim = product(turns.mT, axes)
    ahead = unit(-aim[..., 2] * torch.cat([1 / ratio, 1 / ratio, torch.ones_like(ratio)], -1)[:, None])
    view = product(scenes.axes, looking(torch, ahead, aim[..., 1]))

    hips = turned(view.mT, scenes.hips - scenes.eye)
    depth, apparent = (-hips[..., 2:]).clamp(min=0.2), apparent * ratio[..., None]
    place = torch.cat([hips[..., :2] / depth * apparent, (depth / apparent).log()], -1).clamp(-3, 3)
    steps = scenes.hips.diff(dim=1)
    velocity = turned(view.mT, torch.cat([steps, steps[:, -1:]], 1)) * scenes.rate[..., None]
    times = torch.arange(rows)
    is_near = (cut(seen)[:, None] & ((times - times[:, None]).abs() < 20)).any(-1)
    weight = is_near * cut(scenes.lasts & scenes.lasts.roll(-1, 1)) * cut(0.3 + 0.7 * seen)
    weight[:, -1] = 3 * cut(seen)[:, -1]  # Live capture uses the last row alone.
    answers = product(view.mT[:, :, None], scenes.turns[:, :, JOINTS]), velocity, place, scenes.states
    lens, rate = (each.expand(-1, ROWS) for each in (ratio.log(), scenes.rate))
    return Lessons._make([*map(cut, (features, view, *answers, lens, misses, seen.float(), rate)), weight])


def _spoilt(truth: Tensor, metres: Tensor, distances: Tensor, errors: Errors) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Real people and pictures are not the studio's, so the errors vary round those that were measured."""
    count = len(truth)

    def amount(most: float) -> Tensor:
        return most * torch.rand(count, 1, 1, 1) ** 2

    def noise(channels: int, reach: float) -> Tensor:
        return wander(count, ROWS, 33 * channels, reach).reshape(count, ROWS, 33, channels)

    flat = errors.flat * log_uniform(0.7, 1.3, count, 1, 1, 1) + amount(0.012) * torch.randn_like(truth)
    flat += amount(0.012) * noise(2, 3) + amount(0.015) * noise(2, 40)
    metres = metres + errors.metres * log_uniform(0.7, 1.3, count, 1, 1, 1)
    metres += amount(0.015) * noise(3, 2) + amount(0.03) * noise(3, 40)
    metres = metres @ from_vectors(torch.randn(count, 1, 3) * torch.tensor([0.06, 0.03, 0.01]))
    metres *= (
        log_uniform(0.93, 1.07, count, 1, 1, 1) * (torch.randn(count, 1, 1, 3) * torch.tensor([0.02, 0.02, 0.1])).exp()
    )
    visibility, heat = (each ** log_uniform(0.6, 1.6, count, 1, 1) for each in (errors.visibility, errors.heat))
    marks = torch.cat([truth + flat / distances, metres, visibility[..., None], heat[..., None]], -1)

    for limb in _LIMBS:  # It is taken for somebody else's, or the tracker says that it was.
        astray = spell(count, ROWS, 0.04 if limb[0] < 23 else 0.02, 20)[..., None, None]
        away = astray * 0.25 * (torch.randn(count, 1, 3) + 0.4 * wander(count, ROWS, 3, 3))[:, :, None]
        sure = torch.where(astray, uniform(-1, 1.1, count, 1, 1, 1).clamp(0, 1), 1)
        marks[:, :, limb, :2] += away[..., :2] / distances
        marks[:, :, limb, 2:5] += 0.7 * away * torch.tensor([1.0, -1, 1])
        marks[:, :, limb, 5:] *= sure
    for first, share in ((25, 0.1), (25, 0.1), (0, 0.06)):  # Left and right change places.
        swapped = spell(count, ROWS, share, 10)[..., None, None]
        marks[:, :, first:] = torch.where(swapped, marks[:, :, _TWINS[first:]], marks[:, :, first:])
    return marks[..., :2], marks[..., 2:5], marks[..., 5], marks[..., 6]


def _kept(count: int) -> Tensor:
    """Frames are lost singly and in stretches, or only every few are looked at."""
    stride = torch.where(chance(0.06, count, 1), torch.randint(2, 7, (count, 1)), 1)
    is_dropped = torch.rand(count, ROWS) < 0.4 * torch.rand(count, 1) * chance(0.15, count, 1)
    return (torch.arange(ROWS) % stride == 0) & ~is_dropped & ~spell(count, ROWS, 0.2, 36)


def _as_estimated(scenes: Scenes, distances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The camera's turns as the background would show them, the true lens over the assumed one, and two flags."""
    count = len(distances)
    knows_lens = chance(0.35, count, 1)
    guess = _DEFAULT_CORNER / scenes.corner.norm(dim=-1, keepdim=True)
    guess = torch.where(chance(0.5, count, 1), guess, (0.2 * torch.randn(count, 1)).exp())
    ratio = torch.where(knows_lens, (0.03 * torch.randn(count, 1)).exp(), guess)

    step = product(scenes.axes[:, :-1].mT, scenes.axes[:, 1:])
    spin = torch.stack([step[..., b, a] - step[..., a, b] for a, b in ((1, 2), (2, 0), (0, 1))], -1) / 2
    moves = turned(scenes.axes[:, 1:].mT, scenes.eye.diff(dim=1))
    # Travel past a near background looks like a turn.
    slide = torch.stack([moves[..., 1], -moves[..., 0], 0 * moves[..., 2]], -1) / distances[:, 1:, 0]
    spin = spin + slide * uniform(-0.6, 1, count, 1, 1).clamp(min=0)
    is_turning = spin.abs().amax((1, 2), keepdim=True) > 1e-5
    spin += is_turning * 1e-3 * torch.rand(count, 1, 1) ** 2 * (torch.randn_like(spin) + wander(count, ROWS - 1, 3, 20))
    spin *= torch.cat([ratio, ratio, torch.ones_like(ratio)], -1)[:, None] * chance(0.93, count, 1, 1)
    turns = from_vectors(torch.cat([0 * spin[:, :1], spin], 1))
    for shift in (2**power for power in range(math.ceil(math.log2(ROWS)))):  # Their running product.
        turns = torch.cat([turns[:, :shift], product(turns[:, :-shift], turns[:, shift:])], 1)
    travel = (scenes.eye - scenes.eye[:, :1]).norm(dim=-1).amax(1, keepdim=True)
    stays = torch.where(travel < uniform(0.01, 0.2, count, 1), chance(0.88, count, 1), chance(0.05, count, 1))
    return turns, ratio, torch.cat([stays, knows_lens], 1)
