"""Follows the studio's people with MediaPipe's own network, so that training sees its real errors."""

import json
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...bodies.capture.world.features import ROWS, looking, unit
from ...motion.rotations import Array
from .draws import chance
from .scenes import Scenes, slopes_of
from .studio import SIZE, Studio, spun, to_slopes

_HEAT_RADIUS, _CELLS = 4, 64
_HIPS, _SHOULDERS = slice(23, 25), slice(11, 13)


class Errors(NamedTuple):
    """What the network said, less the truth. Each has leading axes of shots and rows."""

    flat: Tensor  # [33, 2], in metres at the person.
    metres: Tensor  # [33, 3]
    visibility: Tensor  # [33]
    heat: Tensor  # [33]
    seen: Tensor  # bool


def true_landmarks(scenes: Scenes) -> tuple[Tensor, Tensor, Tensor]:
    """Their slopes, their metres along the line of sight, and the distance [shots, rows, 1, 1] to the person."""
    seen = scenes.seen(scenes.marks)
    middle = seen[:, :, [11, 12, 23, 24]].mean(2)
    sight = looking(torch, unit(middle), torch.tensor([0, 1.0, 0]).expand_as(middle))
    metres = (seen - seen[:, :, _HIPS].mean(2, keepdim=True)) @ sight
    return slopes_of(seen), metres, middle.norm(dim=-1)[..., None, None]


class Marker:
    """The steps of engine/mediapipe, on batches."""

    def __init__(self, props: dict[str, Array], kind: torch.dtype) -> None:
        self._graph, self._kind = json.loads(str(props["graph"])), kind
        self._weights = {
            key: torch.tensor(each).to(kind) for key, each in props.items() if key.startswith("landmarks.")
        }
        self._last_use = {number: step["to"] for step in self._graph["steps"] for number in step["of"]}

    def __call__(self, squares: Tensor) -> list[Tensor]:
        values = {self._graph["input"]: squares.to(self._kind, memory_format=torch.channels_last)}
        margins: dict[int, int] = {}  # The convolution that follows a padding does it.
        for step in self._graph["steps"]:
            inputs = [values.pop(n) if self._last_use[n] == step["to"] else values[n] for n in step["of"]]
            margins[step["to"]] = step.get("before", [0])[0]
            result = self._step(step, margins.get(step["of"][0], 0), *inputs)
            values[step["to"]] = result.clamp_(0, 6) if step.get("relu6") else result
        return [values[number] for number in self._graph["outputs"]]

    def _step(self, step: dict[str, Any], margin: int, x: Tensor, other: Tensor | None = None) -> Tensor:
        match step["do"]:
            case "pad":
                return x
            case "add":
                return x + other
            case "logistic":
                return x.sigmoid()
            case "reshape":
                return x.flatten(1).float()
            case "max_pool_2d":
                return functional.max_pool2d(x, 2)
            case "resize_bilinear":
                return functional.interpolate(x, scale_factor=2, mode="bilinear")
        weight, bias = (self._weights[f"landmarks.{step['to']}.{part}"] for part in ("weight", "bias"))
        is_plain = step["do"] == "conv_2d"
        if weight.shape[1] == 1:  # A matrix product adds its bias for nothing, and a convolution does not.
            return functional.linear(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
        weight = weight.permute(0, 3, 1, 2) if is_plain else weight.permute(3, 0, 1, 2)
        lacking = (step["shape"][0] - 1) * step["stride"] + weight.shape[-1] - x.shape[-1]
        if not margin and lacking % 2:
            x = functional.pad(x, (0, 1, 0, 1))
        weight = weight.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(
            x, weight, bias, step["stride"], margin or lacking // 2, 1, 1 if is_plain else len(weight)
        )


def watch(marker: Marker, studio: Studio, scenes: Scenes, rows: int = ROWS) -> Errors:
    """Each row's region comes from the row before, as in a video. A lost person is soon found again."""
    slopes, metres, distances = true_landmarks(scenes)
    hips = slopes[:, :, _HIPS].mean(2)
    reach = 1.12 * (slopes - hips[:, :, None]).norm(dim=-1).amax(-1, keepdim=True).maximum(0.6 / distances[..., 0])
    ideal = _regions(hips, hips + reach * unit(slopes[:, :, _SHOULDERS].mean(2) - hips))
    is_shown = (slopes.abs() < scenes.corner[:, None, None]).all(-1).sum(-1) > 6
    regions, found = ideal[:, 0], []
    for row in range(rows):
        flat, score, heat, solid = marker(studio.squares(row, regions))
        flat, solid = flat.reshape(len(flat), -1, 5), solid.reshape(len(flat), -1, 3)[:, :33]
        shares, peaks = _sharpened(flat[:, :35, :2] / SIZE, heat[:, :35])
        points = to_slopes(regions, shares)
        solid = torch.cat([spun(solid[..., :2], regions[:, 3]), solid[..., 2:]], -1) * torch.tensor([1.0, -1, -1])
        regions, right = _regions(points[:, 33], points[:, 34]), ideal[:, row]
        off = (regions[:, :2] - right[:, :2]).norm(dim=-1) / right[:, 2] + (regions[:, 2] / right[:, 2]).log().abs() / 3
        seen = (score[:, 0] > 0.5) & (off < 0.4) & is_shown[:, row] & scenes.lasts[:, row]
        misses = (points[:, :33] - slopes[:, row]) * distances[:, row], solid - metres[:, row]
        found.append((*misses, flat[:, :33, 3].sigmoid(), peaks[:, :33], seen))

        following = ideal[:, min(row + 1, ROWS - 1)]
        regions[:, :2] += 0.7 * (following - right)[:, :2]  # The tracker looks twice at somebody who moves fast.
        detected = following.clone()
        detected[:, 3] *= (following[:, 3].abs() < 1.2) | chance(0.3, len(seen))  # The detector knows upright faces.
        regions = torch.where(seen[:, None], regions, detected)
    return Errors(*(torch.stack(each, 1).nan_to_num(0, 0, 0) for each in zip(*found, strict=True)))


def _regions(hips: Tensor, top: Tensor) -> Tensor:
    right, down = (top - hips).unbind(-1)
    return torch.stack([*hips.unbind(-1), 2.5 * right.hypot(down) + 1e-4, torch.atan2(right, -down)], -1)


def _sharpened(points: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    cells, near = (points * _CELLS).long(), torch.arange(-_HEAT_RADIUS, _HEAT_RADIUS + 1)
    columns, lines = cells[..., :1, None] + near, cells[..., 1:, None] + near[:, None]
    counts = (columns >= 0) & (columns < _CELLS) & (lines >= 0) & (lines < _CELLS)
    counts &= ((cells >= 0) & (cells < _CELLS)).all(-1)[..., None, None]
    places = (lines * _CELLS + columns).clamp(0, _CELLS**2 - 1).flatten(2)
    heat = logits.flatten(2).gather(2, places).float().sigmoid().reshape(counts.shape) * counts
    centres = torch.stack([(heat * each).sum((2, 3)) for each in (columns, lines)], -1) / heat.sum((2, 3))[..., None]
    peaks = heat.amax((2, 3))
    return torch.where(peaks[..., None] >= 0.5, centres / _CELLS, points), peaks
