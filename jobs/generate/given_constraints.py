"""Brings constraints, from a file or as objects, onto a model's skeleton, and checks them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ...engine.families import MotionModel
from ...errors import KinemimeError, concerning, refusal
from ...motion.cleanup import clean_up, targets
from ...motion.clip import Clip
from ...motion.constraints import Constraint, KeyPoses, RootPath, from_entries, listed, read_constraints, to_entries
from ...motion.root_path import smooth_path
from ...motion.skeleton import Skeleton, built_in, table
from ...motion.splicing import headings, part, sampled
from ...retarget import source, transfer

Given = Path | Sequence[Constraint] | None


@concerning("constraints")
def checked(given: Given, skeleton: Skeleton, first: int, last: int, cure: str) -> list[Constraint]:
    """Refuse any outside the frames `first` to `last`. Objects get the checks of a file."""
    owner = str(given) if isinstance(given, Path) else "The request"
    if isinstance(given, Path):
        constraints = read_constraints(given, skeleton)
    else:
        constraints = from_entries(to_entries(_on(skeleton, each) for each in given or ()), skeleton, owner)
    frames = np.concatenate([[first], *(each.frames for each in constraints)])
    if len(outside := frames[(frames < first) | (frames > last)]):
        raise KinemimeError(
            f"{owner} has constraints at {listed(outside)}, but the motion runs from frame {first} to {last}."
            f" {cure}, or move them."
        )
    return constraints


def taken_from(
    clip: Clip,
    model: MotionModel,
    path: Sequence[int] | None,
    waypoints: Sequence[int],
    keys: Mapping[tuple[str, ...] | None, Sequence[int]],
) -> list[Constraint]:
    """A clip's frames as constraints, at a model's size and rate. `path` is a first and a last frame.

    `keys` has the frames to keep for each choice of `KeyPoses.parts`.
    """
    source.check(clip)
    asked = [*(path or ()), *waypoints, *chain(*keys.values())]
    if outside := [frame for frame in asked if not 0 <= frame < clip.frames]:
        raise KinemimeError(f"The clip has no frame {outside[0]}. Choose from 0 to {clip.frames - 1}.")
    if path and path[0] >= path[1]:
        raise refusal("{--path} {} {} must end after it starts. Give its first and its last frame.", path[0], path[1])
    moved, rate = transfer.moved_onto(clip, model.skeleton), model.fps / clip.fps
    constraints: list[Constraint] = []
    if path:
        frames = np.arange(round(path[0] * rate), round(path[1] * rate) + 1)
        track = sampled(moved, frames / rate, model.fps).root_positions[:, ::2]
        constraints.append(RootPath(frames, smooth_path(track)))

    def at(chosen: Sequence[int]) -> KeyPoses:
        frames, rows = np.unique(np.rint(np.array(chosen) * rate).astype(int), return_index=True)
        poses = part(moved, np.array(chosen)[rows])
        return KeyPoses(frames, poses, poses.root_positions[:, ::2])

    if waypoints:
        angles = headings((marks := at(waypoints)).poses)
        constraints.append(RootPath(marks.frames, marks.points, np.column_stack([np.cos(angles), np.sin(angles)])))
    return constraints + [replace(at(chosen), parts=parts) for parts, chosen in keys.items()]


def cleaned(clip: Clip, given: Given) -> Clip:
    """Clean up a clip that was made earlier."""
    source.check(clip)
    if not clip.skeleton.is_built_in:
        raise KinemimeError("Clean-up takes a clip on SOMA, G1 or SMPL-X. Clean it up before you put it on a rig.")
    body = transfer.same_body(clip, built_in("soma30")) or clip
    constraints = checked(given, body.skeleton, 0, clip.frames - 1, "Use a longer clip")
    result = clean_up(body, targets.posed(body, constraints))
    if body.skeleton is clip.skeleton:
        return result
    rotations = np.array(clip.rotations, float)  # The fingers stay.
    rotations[:, table("soma30")["to_soma77"]] = result.rotations
    return replace(result, skeleton=clip.skeleton, rotations=rotations)


def _on(skeleton: Skeleton, constraint: Constraint) -> Constraint:
    if not isinstance(constraint, KeyPoses) or constraint.poses.skeleton is skeleton or not constraint.poses.frames:
        return constraint
    poses = constraint.poses
    moved = transfer.poses_onto(poses, skeleton)
    aside = (np.asarray(constraint.points) - poses.root_positions[:, ::2]) * transfer.size_ratio(poses, skeleton)
    return replace(constraint, poses=moved, points=moved.root_positions[:, ::2] + aside)
