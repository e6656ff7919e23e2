"""Adds steps where a model has slid planted feet from one place to another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..clip import Clip
from ..rotations import Array, about, blend, inverse, unit
from ..splicing import LEVEL, UP, headings, shifted, wrapped
from ..warp import runs
from .feet import SkeletonFoot, placed

_LEAST = 0.03  # m between two keys. A shorter slide gets no step.
_MOST = 0.2  # m of slide that the leg corrects without a step, where the foot has no key.
_LEVER = 0.12  # m: how a radian of a foot's turn counts.
_STRIDE, _SIDESTEP, _TURN = 0.55, 0.42, 1.1  # The longest single step: metres ahead, metres aside, and radians.
_SWING, _SHORTEST_SWING = 0.45, 0.13  # s
_SWAY = 0.025  # m, of the hips towards the foot that stands.


def stepped(clip: Clip, feet: Sequence[SkeletonFoot], fixed_feet: Sequence[Array], fixed_hips: Array) -> Clip:
    """The masks [frames] say where each foot, and the hips, must stay. A stepping foot loses its contacts."""
    plans = [(clip.positions[:, foot.leg.end], clip.world_rotations[:, foot.leg.end]) for foot in feet]
    places, turns = (np.stack(each, 1) for each in zip(*plans, strict=True))
    contacts, sway = clip.contacts.astype(bool).reshape(-1, 2, 2), np.zeros((clip.frames, 3))
    glides = list(_glides(clip, feet, fixed_feet, fixed_feet[0] | fixed_feet[1] | fixed_hips))
    if not glides:
        return clip
    for first, last, sides in glides:
        stood = dict.fromkeys(sides, first)
        for side, lift, land, goal in _steps(clip, feet, first, last, sides):
            ahead, (was, turn) = slice(lift, last + 1), plans[side]
            phase = ((np.arange(lift, last + 1) - lift) / (land - lift)).clip(max=1)
            if stood[side] == first:
                places[first:lift, side], turns[first:lift, side] = was[first], turn[first]
            ends = [stood[side], goal]
            places[ahead, side], turns[ahead, side] = _swing(feet[side], was[ends], turn[ends], phase)
            contacts[lift:land, side], stood[side] = False, goal
            towards = unit((places[lift, 1 - side] - places[lift, side]) * LEVEL)
            around = np.arange(max(lift - (land - lift) // 2, first), min(land + (land - lift) // 2, last) + 1)
            size = _SWAY * ((len(around) - 1) / (2 * _SWING * clip.fps)) ** 2
            sway[around] += size * np.sin(np.linspace(0, np.pi, len(around)))[:, None] ** 2 * towards
    clip = replace(shifted(clip, sway), contacts=contacts.reshape(-1, 4))
    return placed(clip, feet, [(places[:, side], turns[:, side]) for side in range(2)], fixed_feet, fixed_hips)


def count(way: Array, turn: float) -> tuple[int, bool]:
    """How many steps go this `way` (to the left, up, ahead) and turn so far; and whether the feet pass each other."""
    pairs = max(math.ceil(abs(way[0]) / _SIDESTEP), math.ceil(abs(turn) / _TURN), 1)
    strides = max(math.ceil(np.hypot(way[0], way[2]) / _STRIDE), 1)
    passing = abs(way[2]) > 2 * abs(way[0]) and abs(turn) < _TURN
    return (strides + 1, True) if passing else (2 * max(pairs, strides), False)


def _pieces(flags: Array, keys: Array) -> list[tuple[int, int]]:
    """The first and last frames of the flagged stretches, cut at the keys."""
    cuts = (np.union1d([run.start, run.stop - 1], run.start + np.flatnonzero(keys[run])) for run in runs(flags))
    return [pair for each in cuts for pair in pairwise(each.tolist())]


def _travel(clip: Clip, foot: SkeletonFoot, first: int, frames: Array | int) -> Array:
    """How far a foot is from where it was. Rolling over its ball or heel does not count."""
    joints, across = foot.joints(clip) * LEVEL, clip.world_rotations[:, foot.leg.end, :, 0] * LEVEL
    turn = np.linalg.norm(unit(across[frames]) - unit(across[first]), axis=-1)
    return np.linalg.norm(joints[frames] - joints[first], axis=-1).min(-1) + _LEVER * turn


def _glides(
    clip: Clip, feet: Sequence[SkeletonFoot], fixed_feet: Sequence[Array], keys: Array
) -> Iterator[tuple[int, int, list[int]]]:
    """The stretches on both feet in which one or both have to step."""
    soles = np.stack([clip.world_rotations[:, foot.leg.end, 1, 1] > 0.7 for foot in feet], 1)
    down = clip.contacts.astype(bool).reshape(-1, 2, 2).any(-1)
    stretches = _pieces((down & soles).all(1), keys)
    stretches = [(first, last) for first, last in stretches if last - first >= 2 * _SHORTEST_SWING * clip.fps]
    sides: dict[tuple[int, int], list[int]] = {}
    for side, (foot, fixed) in enumerate(zip(feet, fixed_feet, strict=True)):
        for start, end in _pieces(down[:, side], fixed):
            inside = {each: float(_travel(clip, foot, *each)) for each in stretches if start <= each[0] < end}
            if inside and _travel(clip, foot, start, end) > (_LEAST if fixed[start] and fixed[end] else _MOST):
                for each, travel in inside.items():
                    if travel >= min(max(inside.values()), _MOST):
                        sides.setdefault(each, []).append(side)
    return ((*each, some) for each, some in sides.items())


def _steps(
    clip: Clip, feet: Sequence[SkeletonFoot], first: int, last: int, sides: list[int]
) -> Iterator[tuple[int, int, int, int]]:
    """For each step: the foot, when it lifts and lands, and the frame whose place it lands on."""
    frames, ankles = np.arange(first, last + 1), [feet[side].leg.end for side in sides]
    travels = np.array([_travel(clip, feet[side], first, frames) for side in sides])
    progress = np.maximum.accumulate(travels.sum(0)) + 1e-6 * (frames - first)
    progress /= progress[-1]
    before = about(UP, headings(clip)[first])
    way = inverse(before) @ (clip.positions[last, ankles] - clip.positions[first, ankles]).mean(0)
    turn = float(wrapped(np.diff(headings(clip)[[first, last]])[0]))
    steps, passing = count(way, turn)
    if len(sides) == 1:
        order, shares = sides, [1.0]
    else:
        lead = int(way[0] + 0.2 * turn + 0.5 * (travels[0, -1] - travels[1, -1]) < 0)
        steps = min(steps, int((last - first) / (_SHORTEST_SWING * clip.fps)))
        order = [(lead + number) % 2 for number in range(steps)]
        shares = [(n + 1) / (steps - 1) if passing else (n // 2 + 1) / (steps // 2) for n in range(steps)]
    swing = min(_SWING * clip.fps, (last - first) / len(order))
    # Time each step by how far the body has travelled, but leave room for the other steps.
    earliest = first + swing * np.arange(len(order))
    wanted = np.interp((np.arange(len(order)) + 0.5) / len(order), progress, frames) - swing / 2 - earliest
    delays = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    lifts = earliest + delays.clip(0, last - first - swing * len(order))
    for side, lift, share in zip(order, lifts, shares, strict=True):
        yield side, round(lift), round(lift + swing), round(float(np.interp(share, progress, frames)))


def _swing(foot: SkeletonFoot, places: Array, turns: Array, phase: Array) -> tuple[Array, Array]:
    """From one place and rotation of the ankle to another, through the air. The heel leaves first."""
    share, arc = phase**3 * (10 - 15 * phase + 6 * phase**2), np.sin(np.pi * phase) ** 2
    size = min(float(np.linalg.norm(places[1] - places[0])), 0.5)
    place = places[0] + share[:, None] * (places[1] - places[0]) + (0.03 + 0.1 * size) * arc[:, None] * UP
    before, after = np.broadcast_to(turns[:, None], (2, len(phase), 3, 3))
    turn = blend(before, after, share)
    return place, turn @ about(unit(np.cross(UP, foot.ball)), (0.2 + size) * arc * (1 - phase) ** 2)
