"""Finds where the people and the camera are, from all that is known of them at once. Y is up.

The picture says where each person is from the camera. The network's velocity and the planted feet say how they move.
The ground holds them up, and in the air they fall. A camera stays in place or moves smoothly.

Errors are given for a whole second's rows together, so that the frame rate does not change the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....motion.rotations import Array, unit
from ....motion.splicing import LEVEL, UP
from ....motion.warp import blurred, runs
from ..landmarks import ramp
from .equations import Equations
from .features import looking
from .observations import Filming
from .reading import REACH, Reading

_ACROSS, _ALONG = 0.003, 0.025  # Of the line of sight: in metres, and as a share of its length.
_VELOCITY, _PLANTED = 0.25, 0.02  # As a share of the network's own doubt, and in m/s.
_SUPPORT, _SLOPE = 0.003, 0.02  # Metres from the ground, and m/s of the ground's own level.
_FALLING, _SWAYING, _GRAVITY = 0.6, 0.25, 9.81  # m/s^2: the errors of a body in the air and of a moving camera.
_TILT, _LENS, _SIZE = 0.05, 0.15, 0.2  # Radians, and shares.
_SLIP, _GLIDING = 0.25, 0.25  # m/s that are more than the noise of planted feet, and the seconds that show them.
_STEP, _STEPPING = 0.08, 0.35  # The least change of level in metres, and the seconds before and after that show it.
_ROLL, _DUTCH = 0.02, 0.2  # Radians: the usual roll of a camera that is meant to be level, and one that is not.
_GENTLE = 0.08  # A slope below this is taken for an error in the camera's tilt.
SIZES = 0.6, 1.4  # Somebody who would need another size than these to stand on the floor is on another level.


@dataclass(frozen=True, eq=False)
class Traveller:
    """Places are from the middle of the hips."""

    reading: Reading
    size: float  # Of the legs, beside SOMA's.
    sight: Array  # [rows, 3], from the camera.
    feet: Array  # [rows, 4, 3], in the order of the contacts.
    lowest: Array  # [rows]: the height of the body's lowest point.
    centre: Array  # [rows, 3], of mass.


@dataclass(frozen=True, eq=False)
class Paths:
    hips: Array  # [people, rows, 3]
    levels: Array  # [people, rows]: the height of the ground under each.
    camera: Array  # [rows, 3]
    tilt: Array  # [3]: the rotation vector that would level the camera and the people better.
    lens: float  # By what the focal length would better be multiplied,
    sizes: Array  # [people]: and each person. The first stays as they are.


def gliding(person: Traveller, rate: float) -> Traveller:
    """For a camera that stays. Feet that cross its picture are not planted, as on skates, whatever the pose says."""
    if len(person.sight) < 2:
        return person
    reading, towards = person.reading, unit(person.sight)[:, None]
    places = np.concatenate([person.feet, np.zeros_like(towards)], 1) + person.sight[:, None]
    speeds = np.gradient(places, axis=0) * rate
    speeds[:, -1] -= person.size * reading.velocity
    speeds -= towards * (speeds * towards).sum(-1, keepdims=True)
    shares = np.column_stack([reading.contacts**2, np.ones(len(speeds))]) * (reading.unseen == 0)[:, None]
    sums = blurred((shares[..., None] * speeds).reshape(len(speeds), -1), _GLIDING * rate).reshape(speeds.shape)
    slips = np.linalg.norm(sums, axis=-1) / (blurred(shares, _GLIDING * rate) + 0.05)
    doubts = np.column_stack([reading.doubts[:, :2], reading.doubts[:, 2] + 5 * (slips[:, -1] - _SLIP).clip(min=0)])
    contacts = reading.contacts * ramp(slips[:, :-1], 2 * _SLIP, _SLIP)
    return replace(person, reading=replace(reading, contacts=contacts, doubts=doubts))


def find(people: Sequence[Traveller], filming: Filming, before: Paths | None = None, free: Sequence[str] = ()) -> Paths:
    """`free` may name "tilt", "lens" and "sizes". Given the paths `before`, the ground is made of flat levels."""
    equations, axes, rate, stays = Equations(), filming.turns, filming.rate, filming.stays
    rows = len(axes)
    once, each_row, root = np.zeros(rows, int), np.arange(rows), np.sqrt(rate)
    camera = equations.unknowns(once if stays else each_row, 3)
    tilt, lens = equations.unknowns(once, 3), equations.unknowns(once, 1)
    equations.require([(tilt[0], 1)], 0, np.array([1, 1e-4, 1]) * (_TILT if "tilt" in free else 1e-6))
    equations.require([(lens[0], 1)], 0, _LENS if "lens" in free else 1e-6)
    equations.require([(camera[0], 1)], 0, 1.0)
    for axis in () if stays else range(3):
        place = camera[:, axis]
        equations.require([(place[2:], 1), (place[1:-1], -2), (place[:-2], 1)], 0, _SWAYING * root / rate**2)
        equations.require([(place[1:], 1), (place[:-1], -1)], 0, 3 * root / rate)

    groups = _level_groups(people, before, rate) if before else None
    if groups is not None and "tilt" in free:
        _level_horizon(equations, tilt[:1], axes[..., 0].mean(0), climbing=groups.max() / groups.size)
    levels = equations.unknowns(np.arange(len(people) * rows) if groups is None else groups.T.ravel(), 1, len(people))
    hips, sizes = [], []
    for number, person in enumerate(people):
        place, size = equations.unknowns(each_row, 3), equations.unknowns(once, 1)
        equations.require([(size[0], 1)], 0, _SIZE if number and "sizes" in free else 1e-6)
        sight, reading = person.sight, person.reading
        # Even a person who is not seen has some place.
        errors = np.where(reading.unseen == 0, root, np.where(reading.unseen <= REACH, 10 * root, 1e4))
        errors = errors * (reading.doubts[:, 0] / np.median(reading.doubts[:, 0])).clip(min=1)
        view, ahead = looking(np, unit(sight), axes[..., 1]), -axes[..., 2]
        for axis, error in enumerate((_ACROSS, _ACROSS, _ALONG * np.linalg.norm(sight, axis=1))):
            along = view[..., axis]
            goals, deeper = (sight * along).sum(1), (sight * ahead).sum(1) * (ahead * along).sum(1)
            terms = [(place, along), (camera, -along), (tilt, -np.cross(sight, along)), (lens[:, 0], -deeper)]
            equations.require([*terms, (size[:, 0], -goals)], goals, error * errors)
        _moves(equations, person, place, size[1:, 0], tilt[1:], rate)
        level = levels[number :: len(people), 0]
        standing = np.where((reading.flying < 0.5) & (reading.unseen <= REACH), _SUPPORT * root, 10.0)
        foot = person.feet[each_row, person.feet[..., 1].argmin(1)]  # One stair alone says nothing of the tilt.
        changes = [(size[:, 0], person.lowest), (tilt, np.cross(foot, UP))]
        equations.require([(place[:, 1], 1), (level, -1), *changes], -person.lowest, standing)
        slope = _SLOPE + np.maximum(reading.climbing, reading.flying)[1:] ** 2 if groups is None else 1.0
        equations.require([(level[1:], 1), (level[:-1], -1)], 0, slope * root / rate)
        hips.append(place)
        sizes.append(size[0, 0])
    values = equations.solve()
    grounds = values[levels].reshape(rows, -1).T
    lens_factor, factors = float(np.exp(values[lens[0, 0]])), 1 + values[np.array(sizes)]
    return Paths(values[np.array(hips)], grounds, values[camera], values[tilt[0]], lens_factor, factors)


def _level_horizon(equations: Equations, tilt: Array, right: Array, climbing: float) -> None:
    """Climbers lean, and their ground says nothing of what is level. Then it counts that few cameras are rolled."""
    error = _ROLL * (1 + (right[1] / _DUTCH) ** 4) / np.sqrt(climbing + 1e-12)
    equations.require([(tilt, np.cross(right, UP))], -right[1], error)


def _moves(equations: Equations, person: Traveller, place: Array, size: Array, tilt: Array, rate: float) -> None:
    reading, step = person.reading, np.sqrt(rate) / rate
    is_lost = reading.unseen[:-1] > REACH
    doubt = np.where(is_lost, 1.0, _VELOCITY * reading.doubts[:-1, 2]) * step
    planted = np.where(is_lost[:, None], 0, (2 * reading.contacts[:-1] - 1).clip(min=0) ** 2)
    total = planted.sum(1) + 1e-12
    pushed = -(planted[..., None] * np.diff(person.feet, axis=0)).sum(1) / total[:, None]
    slipping = _PLANTED * step / np.sqrt(total.clip(max=1))
    in_air = (reading.flying > 0.7) & (reading.unseen <= REACH)
    falls = np.where(in_air[2:] & in_air[1:-1] & in_air[:-2], _FALLING * step / rate, np.inf)
    falling = -_GRAVITY * _pace(person, in_air, rate) ** 2 * UP / rate**2 - np.diff(person.centre, 2, 0)
    for axis, along in enumerate(place.T):
        for steps, errors in ((person.size * reading.velocity[:-1] / rate, doubt), (pushed, slipping)):
            changes = [(size, -steps[:, axis]), (tilt, -np.cross(steps, np.eye(3)[axis]))]
            equations.require([(along[1:], 1), (along[:-1], -1), *changes], steps[:, axis], errors)
        equations.require([(along[2:], 1), (along[1:-1], -2), (along[:-2], 1)], falling[:, axis], falls)


def _pace(person: Traveller, in_air: Array, rate: float) -> float:
    """Below 1 for slow motion, which shows in flights that last longer than any leap."""
    longest = max((run.stop - run.start for run in runs(in_air)), default=0) / rate
    if longest < 1.3:
        return 1.0
    rising = np.diff(person.reading.velocity[:, 1])[in_air[1:] & in_air[:-1]] * rate
    return float(np.sqrt(np.clip(-np.median(rising) / _GRAVITY, 0, 1)))


def _is_flat(ways: Array) -> Array:
    return np.abs(ways[..., 1]) < np.maximum(_STEP, _GENTLE * np.linalg.norm(ways * LEVEL, axis=-1))


def _level_groups(people: Sequence[Traveller], before: Paths, rate: float) -> Array:
    """[people, rows]: the rows of a group are on one level. Group 0 is the floor, on which most time is spent."""
    levels, rows = before.levels, np.arange(before.levels.shape[1])
    reach = max(round(_STEPPING * rate), 1)
    later, earlier = (rows + reach).clip(max=rows[-1]), (rows - reach).clip(0)
    groups, floor = np.arange(1, levels.size + 1).reshape(levels.shape), None
    for number, person in enumerate(people):
        ground = before.hips[number] * LEVEL + levels[number, :, None] * UP
        is_flat = _is_flat(ground[later] - ground[earlier])
        # A slow climb shows only over a whole stretch, and a short stretch shows nothing.
        flats = [run for run in runs(is_flat) if _is_flat(np.ptp(ground[run], axis=0))]
        flats = [run for run in flats if run.stop - run.start > reach or is_flat.all()]
        flats.sort(key=lambda run: -np.count_nonzero(person.reading.unseen[run] == 0))
        heights = [float(np.median(levels[number, run])) for run in flats]
        for run, height in zip(flats, heights, strict=True):
            eye = float(np.median(before.camera[run, 1]))
            floor = height if floor is None else floor
            is_resized = number > 0 and SIZES[0] * (eye - heights[0]) < eye - floor < SIZES[1] * (eye - heights[0])
            is_floor = abs(height - (heights[0] if is_resized else floor)) < _STEP
            groups[number, run] = 0 if is_floor else groups[number, run.start]
    return np.unique(groups, return_inverse=True)[1].reshape(levels.shape)
