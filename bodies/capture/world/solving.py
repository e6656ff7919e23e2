"""The world stage: from what was seen of some people in one shot, to their motion and the camera's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....motion.clip import Clip, with_fingers, with_rotations
from ....motion.rotations import Array, from_rotation_vectors, rotate
from ....motion.skeleton import Skeleton
from ....motion.splicing import LEVEL, UP, shifted
from ..landmarks import ramp
from ..picture import LENSES, focal_in_pixels
from . import paths
from .build import Build
from .features import MARKS
from .levelling import levelling, turned, upright, with_lens
from .observations import Filming, Observations, Subject
from .reading import Network, Reading, read
from .refining import SOMA, Poses, refined
from .steadying import steadied

_WALKING, _FOLLOWING = 0.7, 0.6  # Metres in two seconds, and the share of them by which a camera shows that it travels.


@dataclass(frozen=True, eq=False)
class Solved:
    """Each has a frame for every row. The first person starts above the origin, and the lowest ground is at y = 0."""

    clips: list[Clip]
    camera_axes: Array
    camera_positions: Array
    focal: float
    doubts: list[Array]
    scales: list[float]  # By which each person's skeleton was scaled, to stand on the first person's floor.


def solve(network: Network, subjects: Sequence[Subject], filming: Filming, level: bool = True) -> Solved:
    """Without `level`, the camera is taken to be level in its first row."""
    given_focal = filming.focal
    filming, readings = _calibrated(network, subjects, filming, level)
    if level:
        readings = [upright(reading) for reading in readings]
    builds, rate = [Build(each.skeleton, each.stands) for each in subjects], filming.rate
    clips = [
        _own_poses(subject, filming, given_focal)
        if subject.poses
        else _on(subject.skeleton, refined(Poses.of(reading, subject.skeleton), reading, subject.seen, filming), rate)
        for subject, reading in zip(subjects, readings, strict=True)
    ]

    scales = [1.0] * len(subjects)
    people = [build.traveller(clip, reading) for build, clip, reading in zip(builds, clips, readings, strict=True)]
    found = paths.find(people, filming.turns, rate, stays=filming.stays)
    if len(subjects) > 1:
        scales = paths.find(
            people, filming.turns, rate, stays=filming.stays, before=found, free=["sizes"]
        ).sizes.tolist()
        builds = [build.scaled(scale) for build, scale in zip(builds, scales, strict=True)]
        clips = [
            replace(clip, skeleton=build.skeleton, root_positions=scale * clip.root_positions)
            for clip, build, scale in zip(clips, builds, scales, strict=True)
        ]
        people = [build.traveller(clip, reading) for build, clip, reading in zip(builds, clips, readings, strict=True)]
    found = paths.find(people, filming.turns, rate, stays=filming.stays, before=found)

    origin = found.hips[0, 0] * LEVEL + _lowest_ground(found, readings) * UP
    results = []
    for build, clip, reading, hips in zip(builds, clips, readings, found.hips, strict=True):
        results.append(build.locked(shifted(clip, hips - origin - build.hips(clip)), reading.contacts))
    doubts = [_doubt(reading, each.seen, filming) for reading, each in zip(readings, subjects, strict=True)]
    return Solved(results, filming.turns, found.camera - origin, filming.focal, doubts, scales)


def _calibrated(
    network: Network, subjects: Sequence[Subject], filming: Filming, level: bool
) -> tuple[Filming, list[Reading]]:
    """The filming with its best lens and with Y up, and the readings in that world."""

    def read_all(filming: Filming) -> tuple[Filming, list[Reading]]:
        readings = [read(network, subject.seen, filming) for subject in subjects]
        return in_world(filming, readings, levelling(readings, filming, level))

    def in_world(filming: Filming, readings: list[Reading], turns: Array) -> tuple[Filming, list[Reading]]:
        return replace(filming, turns=turns @ filming.turns), [turned(reading, turns) for reading in readings]

    def travellers(readings: list[Reading]) -> list[paths.Traveller]:
        return [Build(SOMA).traveller(Poses.of(each, SOMA).clip(filming.rate), each) for each in readings]

    def refocused(filming: Filming, factor: float) -> tuple[Filming, list[Reading]]:
        least, most = (focal_in_pixels(millimetres, filming.size) / filming.focal for millimetres in LENSES)
        return read_all(with_lens(filming, float(np.clip(factor, least, most))))

    filming, readings = read_all(filming)
    if filming.stays and _is_followed(travellers(readings), filming):
        filming, readings = read_all(replace(filming, stays=False))
    if not filming.knows_lens:
        filming, readings = refocused(filming, float(np.median([reading.lens for reading in readings])))
    if not (filming.stays and level):
        return filming, readings

    def improved(readings: list[Reading], free: list[str]) -> paths.Paths:
        people = travellers(readings)
        before = paths.find(people, filming.turns, filming.rate, stays=True, free=free)
        return paths.find(people, filming.turns, filming.rate, stays=True, before=before, free=[*free, "sizes"])

    if not filming.knows_lens:
        filming, readings = refocused(filming, improved(readings, ["tilt", "lens"]).lens)
    tilt = from_rotation_vectors(improved(readings, ["tilt"]).tilt)
    return in_world(filming, readings, np.broadcast_to(tilt, filming.turns.shape))


def _is_followed(people: list[paths.Traveller], filming: Filming) -> bool:
    """Whether the camera goes along with people who walk, as over a background too plain to show it."""
    found, span = paths.find(people, filming.turns, filming.rate, stays=False), round(2 * filming.rate)
    span = max(min(span, len(filming.turns) - 1), 1)
    walked, moved = found.hips[:, span:] - found.hips[:, :-span], found.camera[span:] - found.camera[:-span]
    walks = np.linalg.norm(walked, axis=-1) > _WALKING
    return bool((walked * moved)[walks].sum() > _FOLLOWING * (walked**2)[walks].sum())


def _on(skeleton: Skeleton, poses: Poses, rate: float) -> Clip:
    """On SOMA's 77 joints, with relaxed fingers."""
    return replace(with_fingers(replace(poses.clip(rate), skeleton=SOMA)), skeleton=skeleton)


def _own_poses(subject: Subject, filming: Filming, given_focal: float) -> Clip:
    """SAM 3D Body's poses are better than the network's, and need only be steadied."""
    assert subject.poses
    found = np.flatnonzero(subject.seen.seen)
    clip, turns = subject.poses, filming.turns[found]
    places = rotate(turns, clip.root_positions * (1, 1, filming.focal / given_focal))
    clip = replace(with_rotations(clip, 0, turns @ clip.rotations[:, 0]), root_positions=places, fps=filming.rate)
    return Build(subject.skeleton).with_plain_feet(steadied(clip, found, len(subject.seen)))


def _lowest_ground(found: paths.Paths, readings: Sequence[Reading]) -> float:
    seen = np.array([reading.unseen == 0 for reading in readings])
    stands = seen & (np.array([reading.flying for reading in readings]) < 0.5)
    return float(np.percentile(found.levels[stands if stands.any() else seen], 5))


def _doubt(reading: Reading, seen: Observations, filming: Filming) -> Array:
    """High where nobody is seen for a while, or where the landmarks in the picture are likely to be far off."""
    centre = np.divide(filming.size, 2)
    counts = (np.abs(seen.pixels - centre) < centre).all(-1)[:, MARKS]
    miss = (reading.misses * counts).sum(1) / counts.sum(1).clip(min=1)
    return np.maximum(ramp(reading.unseen, 0.1, 0.3), seen.seen * ramp(miss, 0.06, 0.18))
