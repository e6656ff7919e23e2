"""The requests that the model is measured on, and how the engine runs them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from ... import generate
from ...motion.clip import Clip
from ...motion.rotations import Array, rotate, to_rotation_vectors
from ...motion.skeleton import table
from . import edits
from . import measures as m
from .mocap import recordings

FRAMES = 120
TARGETS = {"fullbody": list(range(30)), "left-hand": m.WRISTS[:1], "right-foot": m.ANKLES[1:]}
SEQUENCES = ["walks forward", "waves", "runs forward", "jumps", "sits down", "stands still", "kicks", "turns left"]


@dataclass(frozen=True, eq=False)
class Case:
    """One request. Each prompt lasts `frames`."""

    prompts: Sequence[str]
    seed: int
    frames: int = FRAMES
    constraints: list[dict[str, Any]] = field(default_factory=list)  # As in a constraints file.
    keys: Sequence[int] = ()  # The frames where it may pop.
    miss: Callable[[Array], Array] | None = None  # From the joints to the distances from what was asked.


Maker = Callable[[Sequence[Case]], list[Clip]]


def joints_of(clip: Clip) -> Array:
    """The positions of SOMA's 30 joints, whether or not the clip has fingers."""
    return clip.positions if clip.skeleton is m.SOMA else clip.positions[:, table("soma30")["to_soma77"]]


def through_engine(model: str | Path, precision: str, threads: int | None = None) -> Maker:
    """Run cases as a user would, at the default steps and guidance, but with no clean-up."""

    def make(case: Case) -> Clip:
        with TemporaryDirectory() as folder:
            path = Path(folder) / "constraints.json"
            path.write_text(json.dumps(case.constraints), "utf-8")
            return generate(
                case.prompts,
                frames=case.frames,
                model=model,
                seed=case.seed,
                constraints=path if case.constraints else None,
                cleanup=False,
                precision=precision,
                threads=threads,
            )

    return lambda cases: [make(case) for case in tqdm(cases, leave=False, disable=None)]


def _route(prompts: Sequence[str], seed: int, track: Array, frames: Array) -> Case:
    entry = {"type": "root2d", "frame_indices": frames.tolist(), "smooth_root_2d": track[frames].tolist()}
    keys = frames.tolist() if len(frames) < FRAMES else []
    return Case(prompts, seed, FRAMES, [entry], keys, lambda joints: m.length(joints[frames, 0, ::2] - track[frames]))


def _poses(prompts: Sequence[str], seed: int, clip: Clip, kind: str, frames: Array) -> Case:
    entry = {
        "type": kind,
        "frame_indices": frames.tolist(),
        "local_joints_rot": to_rotation_vectors(clip.rotations[frames]).tolist(),
        "root_positions": clip.root_positions[frames].tolist(),
    }
    keyed = np.ix_(frames, np.array(TARGETS[kind]))
    return Case(prompts, seed, FRAMES, [entry], frames.tolist(), lambda at: m.length(at - clip.positions)[keyed])


def _drawn_track(rng: np.random.Generator) -> Array:
    """An arc or an S at one walking speed, from the origin along +Z."""
    seconds = np.arange(FRAMES) / m.FPS
    rates = rng.uniform(-0.8, 0.8) * np.cos(2 * np.pi * seconds * rng.choice([0, 0.125, 0.25]))
    steps = rotate(m.yaw(rates.cumsum() / m.FPS), np.array([0, 0, rng.uniform(0.7, 1.5) / m.FPS]))[:, ::2]
    return steps.cumsum(0) - steps[0]


def constraint_cases(folder: Path, count: int) -> dict[str, list[Case]]:
    """Make `count` cases of each kind. Keys come from the test split, and half of those cases have no prompt."""
    rng, cases = np.random.default_rng(0), dict[str, list[Case]]()
    long = [each for each in recordings(folder, "test") if each.frames >= FRAMES]
    for seed, number in enumerate(rng.choice(len(long), count, replace=False)):
        clip, prompts = edits.cut(long[number].clip, 0, FRAMES), long[number].sentences[: seed % 2]
        turn = m.yaw(-m.heading(clip.positions)[0])
        clip = edits.moved(clip, turn, rotate(turn, clip.root_positions))
        keys, every = np.array([30, 70, 110]) + rng.integers(-8, 9, 3), np.arange(FRAMES)
        track, drawn, walk = m.smoothed(clip.root_positions[:, ::2], 4), _drawn_track(rng), ["a person walks"]
        pair = [f"a person {predicate}" for predicate in rng.choice(SEQUENCES, 2, replace=False)]
        made = {
            "recorded waypoints": _route(prompts, seed, track, keys),
            "recorded paths": _route(prompts, seed, track, every),
            "drawn waypoints": _route(walk, seed, drawn, keys),
            "drawn paths": _route(walk, seed, drawn, every),
            "key poses": _poses(prompts, seed, clip, "fullbody", keys),
            "hands": _poses(prompts, seed, clip, "left-hand", keys),
            "feet": _poses(prompts, seed, clip, "right-foot", keys),
            "two prompts": Case(pair, seed, 90, keys=[87, 90]),
        }
        for kind, case in made.items():
            cases.setdefault(kind, []).append(case)
    return cases
