"""From the people seen in one shot of a video to their bodies, moving in one world."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...bodies.capture import expression
from ...bodies.capture.world.observations import Filming, Performance, Subject
from ...bodies.capture.world.reading import interpolated
from ...bodies.capture.world.solving import Solved, solve
from ...bodies.capture.world.steadying import steadied_rotations
from ...bodies.person import Body, Box, Camera
from ...motion.clip import Clip, Origin
from ...motion.rotations import from_two_columns, inverse, rotate
from . import loaded_networks
from .estimators import PoseEstimator
from .stages import Stages


@dataclass(frozen=True, eq=False)
class Performer:
    """One person, whose estimator and stages were shown the rows `found`."""

    estimator: PoseEstimator
    stages: Stages
    found: Sequence[int]
    box: Box
    height: float | None = None
    origin: Origin = field(default_factory=Origin)


def in_world(performers: Sequence[Performer], filming: Filming, *, step: int, level: bool) -> list[Performance]:
    """The rows are `step` frames apart, and the results have every frame.

    All are sized to share the floor of the one whose height is known, or else of the one who is seen longest.
    """
    frames = (len(filming.turns) - 1) * step + 1
    turns = interpolated(filming.turns, step * np.arange(len(filming.turns)), np.arange(frames))
    filming = replace(filming, rate=step * filming.rate, turns=from_two_columns(turns[..., 0], turns[..., 1]))
    ranked = sorted(performers, key=lambda each: (each.height is None, -len(each.found)))
    bodies = [_sized(each, Camera(filming.size, filming.focal)) for each in ranked]
    subjects = [_subject(each, body, frames, step) for each, body in zip(ranked, bodies, strict=True)]
    solved, results = solve(loaded_networks.world(), subjects, filming, level), {}
    camera = Camera(filming.size, solved.focal).along(solved.camera_axes, solved.camera_positions)
    for number, performer in enumerate(ranked):
        body, scale = bodies[number], solved.scales[number]
        body = body.scaled(scale) if scale != 1 else body
        origin = replace(performer.origin, settings=performer.origin.settings | {"focal": solved.focal})
        clip = replace(solved.clips[number], skeleton=body.clip.skeleton, origin=origin)
        body = _detailed(replace(body, clip=clip, camera=camera), performer, solved, step)
        subject = replace(subjects[number], skeleton=clip.skeleton, stands=float(body.figure.joints[0, 1]))
        results[performer] = Performance(performer.estimator.described(body), subject, solved.doubts[number])
    return [results[each] for each in performers]


def _sized(performer: Performer, camera: Camera) -> Body:
    body = performer.estimator.moving_body(camera, performer.box, performer.height)
    return body.scaled(performer.height / body.height) if performer.height else body


def _subject(performer: Performer, body: Body, frames: int, step: int) -> Subject:
    seen = performer.estimator.observations().spread(step * np.array(performer.found), frames)
    return Subject(seen, body.clip.skeleton, body.clip if seen.is_exact else None, float(body.figure.joints[0, 1]))


def _detailed(body: Body, performer: Performer, solved: Solved, step: int) -> Body:
    """The stages see the frames that they looked at, through a camera at the origin."""
    clip, found = body.clip, step * np.array(performer.found)
    from_world, rotations = inverse(solved.camera_axes[found]), clip.rotations[found]
    rotations[:, 0] = from_world @ rotations[:, 0]
    places = rotate(from_world, (clip.root_positions - solved.camera_positions)[found])
    seen = Clip(clip.skeleton, rotations, places, clip.contacts[found], clip.fps / step, clip.origin)
    detailed = performer.stages.apply(replace(body, clip=seen, camera=Camera(body.camera.size, body.camera.focal)))

    changed = np.flatnonzero((detailed.clip.rotations != rotations).any((0, 2, 3)))
    rotations = clip.rotations.copy()
    if len(changed):
        rotations[:, changed] = steadied_rotations(detailed.clip.rotations[:, changed], found, clip.frames, clip.fps)
    face = expression.over_all_frames(detailed.clip.face, found, clip.frames, clip.fps, step)
    clip = replace(clip, rotations=rotations, origin=detailed.clip.origin, face=face)
    return replace(detailed, clip=clip, camera=body.camera)
