"""Generated humans who play recorded motion."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...bodies.capture import draft
from ...bodies.human.human import make_human
from ...bodies.human.physique import physique
from ...bodies.person import Body, Camera
from ...motion.clip import Clip, with_fingers, with_rotations
from ...motion.rotations import Array, about, blend
from ...motion.splicing import LEVEL, UP, sampled, shifted
from ...motion.warp import runs, smoothstep
from ..starter import mocap
from .film_set import Block

_GRAVITY = 9.81
_FLIGHT = 0.95  # Seconds of a somersault.
_PLANTED = 0.15  # m/s: the fastest that a planted ankle moves.


def recorded(folder: Path, name: str, first: int = 0, frames: int = 105) -> Clip:
    """Part of a clip of the motion data, by its id."""
    names = [row["id"] for row in json.loads((folder / "clips.json").read_bytes())]
    return mocap.recordings(folder)[names.index(name)].clip[first : first + frames]


def actor(clip: Clip, seed: int, heading: float = 0, place: tuple[float, float] = (0, 0)) -> Body:
    """The human of a seed, whose way has its middle at `place`.

    At a `heading` of 0 degrees it goes along +Z, or faces that way if it stays on the spot.
    """
    clip, human = with_fingers(clip), make_human(physique(seed=seed), "soma")
    body = draft.human_body(human, clip, Camera((1, 1), 1), (0, 0, 1, 1))
    legs = [body.sides[0].knee, body.sides[0].ankle]
    own, recorded = (np.linalg.norm(each.offsets[legs], axis=1).sum() for each in (human.skeleton, clip.skeleton))
    body = replace(body, clip=replace(body.clip, root_positions=clip.root_positions * own / recorded))
    way = (body.clip.root_positions[-1] - body.clip.root_positions[0]) * LEVEL
    x, _, z = way if np.linalg.norm(way) > 1 else clip.rotations[:, 0, :, 2].mean(0)
    turn = about(UP, np.radians(heading) - np.arctan2(x, z))
    floor = np.percentile(body.figure.outline(body.clip, 2000)[..., 1].min(1), 10)
    middle = turn @ body.clip.root_positions.mean(0) * LEVEL
    return body.moved(turn, np.array([place[0], -floor, place[1]]) - middle)


def somersault(body: Body, drop: float) -> Body:
    """Make a forward jump into a tucked somersault, off a platform that is `drop` metres high."""
    clip = body.clip
    flight = max(runs(body.figure.outline(clip, 600)[..., 1].min(1) > 0.06), key=lambda run: run.stop - run.start)
    start, count = flight.start - 1, round(_FLIGHT * clip.fps)
    times = np.r_[:start, np.linspace(start, flight.stop, count + 1), flight.stop + 1 : clip.frames]
    clip, share = sampled(clip, times, clip.fps), ((np.arange(len(times)) - start) / count).clip(0, 1)
    crouch = clip.rotations[clip.root_positions[:, 1].argmin()]
    rotations = blend(clip.rotations, np.broadcast_to(crouch, clip.rotations.shape), np.sin(np.pi * share)[:, None])
    clip = replace(clip, rotations=rotations)
    clip = with_rotations(clip, 0, rotations[:, 0] @ about([1.0, 0, 0], 2 * np.pi * smoothstep(share)))
    heights = clip.root_positions[:, 1]
    arc = np.interp(share, (0, 1), heights[[start, start + count]]) + _GRAVITY / 2 * _FLIGHT**2 * share * (1 - share)
    lift = np.where((share > 0) & (share < 1), arc - heights, 0) + drop * (1 - share)
    ahead = (clip.root_positions[-1] - clip.root_positions[0]) * LEVEL
    return replace(body, clip=shifted(clip, lift[:, None] * UP + 0.4 * (share[:, None] - 0.5) * ahead))


def planted(body: Body) -> Array:
    """[frames, 2], bool: whether the left and the right ankle stand still."""
    ankles = body.clip.positions[:, [side.ankle for side in body.sides]]
    return np.linalg.norm(np.gradient(ankles, axis=0), axis=-1) * body.clip.fps < _PLANTED


def supports(body: Body) -> tuple[Block, ...]:
    """A block under each foot that stands above the floor."""
    blocks = []
    for side, flags in zip(body.sides, planted(body).T, strict=True):
        for run in (run for run in runs(flags) if run.stop - run.start > 4):
            ankle, toe = np.median(body.clip.positions[run][:, [side.ankle, side.toe or 0]], axis=0)
            x, _, z = (ankle + toe) / 2
            if (top := ankle[1] - body.figure.joints[side.ankle, 1]) > 0.1:
                blocks.append(((x - 0.2, 0, z - 0.3), (x + 0.2, top, z + 0.3)))
    return tuple(blocks)
