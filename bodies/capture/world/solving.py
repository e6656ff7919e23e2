"""The world stage: from what was seen of some people in one shot, to their motion and the camera's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....motion.clip import Clip, with_fingers, with_rotations
from ....motion.rotations import Array, rotate
from ....motion.skeleton import Skeleton
from ....motion.splicing import LEVEL, UP, shifted
from ..landmarks import ramp
from . import paths
from .build import Build
from .calibrating import calibrated
from .features import MARKS
from .levelling import upright
from .observations import Filming, Observations, Subject
from .reading import Network, Reading
from .refining import SOMA, Poses, refined
from .steadying import steadied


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
    filming, readings = calibrated(network, [subject.seen for subject in subjects], filming, level)
    if level:
        readings = [upright(reading) for reading in readings]
    builds, rate = [Build(each.skeleton, each.stands) for each in subjects], filming.rate
    clips = [
        _own_poses(subject, filming, given_focal)
        if subject.poses
        else _on(subject.skeleton, refined(Poses.of(reading, subject.skeleton), reading, subject.seen, filming), rate)
        for subject, reading in zip(subjects, readings, strict=True)
    ]

    def travellers() -> list[paths.Traveller]:
        people = [build.traveller(clip, reading) for build, clip, reading in zip(builds, clips, readings, strict=True)]
        return [paths.gliding(person, rate) for person in people] if filming.stays else people

    people, scales = travellers(), [1.0] * len(subjects)
    found = paths.find(people, filming)
    if len(subjects) > 1:
        scales = paths.find(people, filming, found, free=["sizes"]).sizes.clip(*paths.SIZES).tolist()
        builds = [build.scaled(scale) for build, scale in zip(builds, scales, strict=True)]
        clips = [
            replace(clip, skeleton=build.skeleton, root_positions=scale * clip.root_positions)
            for clip, build, scale in zip(clips, builds, scales, strict=True)
        ]
        people = travellers()
    found = paths.find(people, filming, found)

    origin = found.hips[0, 0] * LEVEL + _lowest_ground(found, readings) * UP
    results = []
    for build, clip, person, hips in zip(builds, clips, people, found.hips, strict=True):
        results.append(build.locked(shifted(clip, hips - origin - build.hips(clip)), person.reading.contacts))
    doubts = [_doubt(reading, each.seen, filming) for reading, each in zip(readings, subjects, strict=True)]
    return Solved(results, filming.turns, found.camera - origin, filming.focal, doubts, scales)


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
    return np.maximum(ramp(reading.unseen, 0.1, 0.3), (seen.seen & ~seen.is_close_up) * ramp(miss, 0.06, 0.18))
