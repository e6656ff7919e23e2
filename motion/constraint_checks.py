"""Warns of constraints that no motion can meet."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import Problem
from .clip import Clip
from .constraints import LIMBS, Constraint, KeyPoses, RootPath, Target, joints_of, listed
from .rotations import Array
from .splicing import headings

FASTEST = 8.0  # m/s. The models have seen little that is faster than a hard run.
# How far two constraints may differ, in metres. Headings are points on a circle of 1 m, so 0.52 is 30 degrees.
TOLERANCES = {"place": 0.15, "heading": 0.52, "pose": 0.05}


def feasibility_warnings(constraints: Sequence[Constraint], fps: float, settled: dict[int, Array]) -> list[str]:
    """`settled` has the places (x, z) at which the motion begins or ends, by their frames."""
    length = max([0, *settled, *(int(each.frames.max()) for each in constraints)]) + 1
    wanted: dict[str, Array] = {}
    clashes: dict[tuple[int, int], list[Array]] = {}
    owners: dict[str, Array] = {}
    for number, each in enumerate(constraints, 1):
        for what, values in _demands(each):
            before = wanted.setdefault(what, np.full((length, *values.shape[1:]), np.nan))
            owner = owners.setdefault(what, np.zeros(length, int))
            earlier, earlier_owner = before[each.frames], owner[each.frames]
            before[each.frames], owner[each.frames] = values, number
            # The second pair finds a frame that one constraint names twice.
            for old, old_owner in ((earlier, earlier_owner), (before[each.frames], owner[each.frames])):
                apart = np.linalg.norm(old - values, axis=-1).reshape(len(values), -1).max(1)
                differs = apart > TOLERANCES.get(what, TOLERANCES["pose"])
                for other in np.unique(old_owner[differs]).tolist():
                    clashes.setdefault((other, number), []).append(each.frames[differs & (old_owner == other)])
    warnings: list[str] = []
    for pair, frames in list(clashes.items())[:8]:
        numbers, at = list(dict.fromkeys(pair)), listed(np.concatenate(frames))
        clash = "contradict each other" if numbers[1:] else "contradicts itself"
        warnings.append(Problem("{:constraints} {} at {}. The later one wins.", numbers, clash, at))
    if "place" in wanted:
        warnings += _too_fast(wanted["place"], fps, settled)
    return warnings


def missed(clip: Clip, constraints: Sequence[Constraint]) -> list[str]:
    """Warn of the targets that a finished clip does not meet."""
    warnings: list[str] = []
    for each in constraints:
        if isinstance(each, Target):
            joints = clip.positions[each.frames, joints_of(clip.skeleton, each.part)[0]]
            distances = np.linalg.norm(joints - each.positions, axis=-1)
            if (far := distances > 0.05).any():
                text = "{} stays {:.0f} cm from its target at {}. Move the target within reach."
                warnings.append(Problem(text, each.part, 100 * distances.max(), listed(each.frames[far])))
    return warnings


def _demands(constraint: Constraint) -> Iterator[tuple[str, Array]]:
    if isinstance(constraint, Target):
        yield constraint.part, constraint.positions
        return
    yield "place", constraint.points
    if isinstance(constraint, RootPath) and constraint.headings is not None:
        yield "heading", constraint.headings
    if isinstance(constraint, KeyPoses):
        poses, angles = constraint.poses, headings(constraint.poses)
        yield "heading", np.stack([np.cos(angles), np.sin(angles)], -1)
        if constraint.parts is None:
            yield "pose", poses.positions
        for part in constraint.parts or (*LIMBS, "Hips"):
            yield part, poses.positions[:, joints_of(poses.skeleton, part)[0]]


def _too_fast(places: Array, fps: float, settled: dict[int, Array]) -> list[str]:
    for frame, place in settled.items():
        if np.isnan(places[frame, 0]):
            places[frame] = place
    frames = np.flatnonzero(np.isfinite(places[:, 0]))
    distances = np.linalg.norm(np.diff(places[frames], axis=0), axis=-1)
    speeds = distances * fps / np.diff(frames)
    if not (fast := np.flatnonzero(speeds > FASTEST)).size:
        return []
    text = (
        "The path needs a speed of {:.1f} m/s between frames {:frame} and {:frame}, and nobody runs much faster than"
        " {:g} m/s. Give it more time, or shorten it."
    )
    return [Problem(text, speeds.max(), frames[fast[0]], frames[fast[-1] + 1], FASTEST)]
