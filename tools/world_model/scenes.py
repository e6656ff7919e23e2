"""Draws shots at random: a person of some build, a motion, and a camera. Everybody has legs of SOMA's length."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...bodies.capture.world.features import FASTEST, ROWS, SLOWEST, looking, unit
from ...motion.rotations import Array
from ..starter import measures as m
from .draws import chance, from_columns, from_vectors, log_uniform, product, turned, uniform, wander
from .library import Passage, chances
from .variations import balanced, strayed

_ARMS = slice(10, 22)
_LIMBS = [[12, 18], [13, 19], [23, 27], [24, 28], [11, 17], [22, 26], [4, 4], [1, 2], [5, 6]]  # Stretched together.
_CLOSE_UPS, _HALF_LENGTHS = 0.12, 0.1


class Scenes(NamedTuple):
    """Each has a leading axis of shots."""

    turns: Tensor  # [rows, 30, 3, 3], in the world.
    hips: Tensor  # [rows, 3]
    joints: Tensor  # [rows, 30, 3], from the hips.
    marks: Tensor  # [rows, 33, 3], likewise.
    states: Tensor  # [rows, 6]
    lasts: Tensor  # [rows], bool: the recording has not ended.
    axes: Tensor  # [rows, 3, 3], of the camera.
    eye: Tensor  # [rows, 3]
    corner: Tensor  # [2]
    rate: Tensor  # [1]

    def seen(self, points: Tensor) -> Tensor:
        """Points [shots, rows, n, 3] from the hips, in the camera's axes."""
        return (points + (self.hips - self.eye)[:, :, None]) @ self.axes


def slopes_of(seen: Tensor) -> Tensor:
    return torch.stack([seen[..., 0], -seen[..., 1]], -1) / (-seen[..., 2:]).clamp(min=0.1)


class Cast(NamedTuple):
    """Each has a leading axis of people."""

    source: Tensor  # Which of the humans in the props.
    scale: Tensor  # [1, 1]
    rest: Tensor  # [30, 3]: the joints in the mesh, after scaling.
    bones: Tensor  # [30, 3], stretched a little.
    marks: Tensor  # [33, 3], from the joints that carry them.


class Director:
    def __init__(self, listed: list[Passage], props: dict[str, Array]) -> None:
        self._columns, self._hips, self._states = (
            torch.tensor(np.concatenate([getattr(each, name) for each in listed]))
            for name in ("columns", "hips", "states")
        )
        self._lengths = torch.tensor([len(each.hips) for each in listed])
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._frees_arms = torch.tensor([each.frees_arms for each in listed])
        self._chances = [torch.tensor(chances(listed, close_up)) for close_up in (False, True)]
        self._joints, self._marks, self._carriers = (
            torch.tensor(props[key]) for key in ("joints", "marks", "carriers")
        )

    def cast(self, count: int) -> Cast:
        source = torch.randint(len(self._joints), (count,))
        rest, stretch = self._joints[source], torch.ones(count, 30, 1)
        for joints in _LIMBS:
            stretch[:, joints] = 1 + 0.05 * torch.randn(count, 1, 1)
        bones = stretch * (rest - rest[:, [0, *m.SOMA.parents[1:]]])
        scale = float(m.length(m.SOMA.offsets[23:25]).sum()) / bones[:, 23:25].norm(dim=-1).sum(1)[:, None, None]
        return Cast(source, scale, scale * rest, scale * bones, scale * (self._marks[source] - rest[:, self._carriers]))

    def scenes(self, cast: Cast, each: int) -> Scenes:
        """`each` shots in a row of every person."""
        count = each * len(cast.source)
        framing = torch.rand(count)
        is_close = framing < _CLOSE_UPS
        usual = torch.tensor([30.0, 30, 30, 25, 24])[torch.randint(5, (count, 1))]
        rate = torch.where(chance(0.2, count, 1), uniform(SLOWEST, FASTEST, count, 1), usual)
        local, hips, states, lasts = self._motion(is_close, rate)

        bones, offsets = (part.repeat_interleave(each, 0)[:, None] for part in (cast.bones, cast.marks))
        world, places = [local[:, :, 0]], [torch.zeros_like(hips)]
        for joint, parent in enumerate(m.SOMA.parents[1:], 1):
            places.append(places[parent] + turned(world[parent], bones[:, :, joint]))
            world.append(product(world[parent], local[:, :, joint]))
        turns, joints = torch.stack(world, 2), torch.stack(places, 2)
        joints = joints - joints[:, :, m.THIGHS].mean(2, keepdim=True)
        marks = joints[:, :, self._carriers] + turned(turns[:, :, self._carriers], offsets)
        return Scenes(turns, hips, joints, marks, states, lasts, *_cameras(turns, hips, joints, framing), rate)

    def _motion(self, is_close: Tensor, rate: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        count = len(rate)
        wide, close = (torch.multinomial(shares, count, True) for shares in self._chances)
        chosen = torch.where(is_close, close, wide)
        speed = torch.where(chance(0.04, count, 1), uniform(0.25, 0.8, count, 1), log_uniform(0.85, 1.2, count, 1))
        times, lasts = self._times(chosen, speed * m.FPS / rate)
        columns = _between(self._columns, times)

        lent, _ = self._times(torch.where(chance(0.5, count), wide, close).roll(1), m.FPS / rate)
        borrows = self._frees_arms[chosen] & (torch.rand(count) < 0.15 + 0.4 * is_close)
        columns[borrows, :, _ARMS] = _between(self._columns[:, _ARMS], lent[borrows])
        local, hips, states = from_columns(columns), _between(self._hips, times), self._states[times.round().long()]
        strayed(local, self._frees_arms[chosen])
        balanced(local, hips, states, self._frees_arms[chosen] & ~is_close)
        return local, hips, states, lasts

    def _times(self, chosen: Tensor, pace: Tensor) -> tuple[Tensor, Tensor]:
        last = self._lengths[chosen, None] - 1.001
        times = torch.rand_like(pace) * (last - pace * (ROWS - 1)).clamp(min=0) + pace * torch.arange(ROWS)
        return self._starts[chosen, None] + times.minimum(last).double(), times <= last


def _between(values: Tensor, times: Tensor) -> Tensor:
    before = times.long()
    shares = (times - before).float().reshape(*times.shape, *[1] * (values.ndim - 1))
    return values[before].lerp(values[before + 1], shares)


def _followed(path: Tensor) -> Tensor:
    """As an operator would follow a path [shots, rows, 3]: in a straight line, or more or less closely."""
    rows = torch.arange(ROWS)
    line = path[:, :1].lerp(path[:, -1:], rows[:, None] / (ROWS - 1))
    kernel = (-(((rows - rows[:, None]) / log_uniform(4, 40, len(path), 1, 1)) ** 2) / 2).softmax(-1)
    return line + kernel @ (path - line)


def _cameras(turns: Tensor, hips: Tensor, joints: Tensor, framing: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Still, panning, hand-held and following cameras: their axes, their places, and the slopes of their corners."""
    count, up = len(hips), torch.tensor([0, 1.0, 0])
    is_close, is_half = (framing[:, None, None] < limit for limit in (_CLOSE_UPS, _CLOSE_UPS + _HALF_LENGTHS))
    lens = (33 * (0.4 * torch.randn(count, 1, 1)).exp()).clamp(14, 150).where(chance(0.95, count, 1, 1), 120)
    shape = torch.tensor([(4.0, 3), (16, 9), (16, 9), (9, 16)])[torch.randint(4, (count, 1))]
    corner = unit(shape) * math.hypot(18, 12) / lens
    height = torch.where(is_half, uniform(1.0, 1.9, count, 1, 1), log_uniform(2, 6, count, 1, 1))
    distance = (torch.where(is_close, uniform(0.55, 1.1, count, 1, 1), height) / 2 / corner[..., 1:]).clamp(min=0.55)
    subject = hips + joints[:, :, m.NECK] * torch.where(is_close, 1, 0.6 * is_half)

    left = turns[:, :, 0, :, 0].mean(1, keepdim=True)
    is_frontal = torch.rand(count, 1, 1) < 0.35 + 0.5 * is_close
    bearing = torch.atan2(-left[..., 2:], left[..., :1]) + torch.randn(count, 1, 1) * torch.where(is_frontal, 0.5, 9)
    raised = torch.where(
        chance(0.25, count, 1, 1), uniform(-0.3, 0.85, count, 1, 1), 0.08 + 0.13 * torch.randn(count, 1, 1)
    )
    kind = torch.rand(count, 1, 1) * torch.where(is_close, 0.6, 1)
    aims, is_held, follows = kind > 0.5, (kind > 0.62) & (kind < 0.88), kind > 0.74
    bearing = bearing + follows * chance(0.4, count, 1, 1) * 0.4 * wander(count, ROWS, 1, 60)
    out = torch.cat([bearing.sin() * raised.cos(), raised.sin().expand_as(bearing), bearing.cos() * raised.cos()], -1)

    middle, path = subject.mean(1, keepdim=True), _followed(subject)
    target, base = torch.where(aims, path, middle), torch.where(follows, path, middle)
    # Step back until the person is never too near, and mostly until the picture holds them.
    nearer = ((subject - base) * out).sum(-1, keepdim=True)
    aside = ((subject - target)[:, :, None] @ looking(torch, -out, up.expand_as(out)))[:, :, 0, :2].abs()
    holds = ((aside + torch.tensor([0.4, 1.15]) * ~is_half) / corner).amax(-1, keepdim=True) * chance(0.85, count, 1, 1)
    distance = distance.maximum((nearer + holds.maximum(0.6 * distance)).amax(1, keepdim=True))
    sway = 0.1 * wander(count, ROWS, 3, 30) + 0.015 * wander(count, ROWS, 3, 6)
    eye = base + out * distance + is_held * sway * uniform(0, 1.5, count, 1, 1) * (distance / 3).clamp(max=1)
    lowest = (hips[..., 1:2] + joints[..., 1].amin(2, keepdim=True)).amin(1, keepdim=True)
    eye = eye + up * (lowest + 0.1 - eye[..., 1:2].amin(1, keepdim=True)).clamp(min=0)

    axes = looking(torch, unit(target - eye), up.expand_as(eye))
    roll = torch.randn(count, 1, 1) * torch.where(chance(0.2, count, 1, 1), 0.22, 0.025)
    askew = torch.cat([0.15 * torch.randn(count, 1, 2).clamp(-2, 2) * corner.flip(-1).atan(), roll], -1)
    shake = 0.02 * wander(count, ROWS, 3, 20) + 0.005 * wander(count, ROWS, 3, 3)
    shake = is_held * shake * uniform(0, 3, count, 1, 1) * corner[..., 1:]
    return product(axes, from_vectors(askew + shake)), eye, corner[:, 0]
