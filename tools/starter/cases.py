"""The requests that the model is measured on, and how the engine runs them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from ... import generate
from ...motion.clip import Clip
from ...motion.rotations import Array, rotate, to_rotation_vectors
from ...motion.skeleton import table
from ...motion.splicing import part
from . import edits
from . import measures as m
from .judge import Evidence, shows
from .mocap import recordings
from .passages import stances

FRAMES = 120
TARGETS = {"fullbody": list(range(30)), "left-hand": m.WRISTS[:1], "right-foot": m.ANKLES[1:]}
# Predicates, and the judge's rules for them.
IN_PLACE = {"waves": "wave", "jumps": "jump", "kicks": "kick", "punches": "punch"}
SEQUENCES = {"walks forward": "walk", "waves": "wave", "runs forward": "run", "jumps": "jump", "sits down": "sit"}
SEQUENCES |= {"stands still": "stand", "kicks": "kick", "turns left": "turn_left"}
WAYS = {"forward": 0, "sideways to the left": 90, "backward": 180, "sideways to the right": -90}


@dataclass(frozen=True, eq=False)
class Case:
    """One request. Each prompt lasts `frames`."""

    prompts: Sequence[str]
    seed: int
    frames: int = FRAMES
    constraints: list[dict[str, Any]] = field(default_factory=list)  # As in a constraints file.
    keys: Sequence[int] = ()  # The frames where it may pop.
    miss: Callable[[Array], Array] | None = None  # From the joints to the distances from what was asked.
    right: Callable[[Array], bool] | None = None  # Whether the joints show what was asked.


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
    return Case(prompts, seed, clip.frames, [entry], frames.tolist(), lambda at: m.length(at - clip.positions)[keyed])


def _drawn_track(rng: np.random.Generator) -> Array:
    """An arc or an S at one walking speed, from the origin along +Z."""
    seconds = np.arange(FRAMES) / m.FPS
    rates = rng.uniform(-0.8, 0.8) * np.cos(2 * np.pi * seconds * rng.choice([0, 0.125, 0.25]))
    steps = rotate(m.yaw(rates.cumsum() / m.FPS), np.array([0, 0, rng.uniform(0.7, 1.5) / m.FPS]))[:, ::2]
    return steps.cumsum(0) - steps[0]


def _stance(folder: Path, way: Array, rng: np.random.Generator) -> Clip:
    """One standing pose of the test split, which glides from the origin along `way`."""
    found = [each for each in stances(folder, "test") if each.root_positions[0, 1] > 0.9]
    pose = part(found[rng.integers(len(found))], np.zeros(FRAMES, int))
    root = pose.root_positions * [0, 1, 0] + np.outer(np.linspace(0, 1, FRAMES), way)
    return edits.moved(pose, m.yaw(-m.heading(pose.positions)), root)


def _short_move(folder: Path, seed: int, rng: np.random.Generator) -> Case:
    """It is right if each foot takes a step: a glide is several times slower."""
    last = int(rng.choice([45, 60, 90, FRAMES])) - 1
    way = m.yaw(rng.uniform(-np.pi, np.pi)) @ [0, 0, rng.uniform(0.3, 0.6) * (FRAMES - 1) / last]
    case = _poses([], seed, part(_stance(folder, way, rng), slice(last + 1)), "fullbody", np.array([0, last]))

    def right(joints: Array) -> bool:
        speeds = m.length(m.velocity(joints[:, m.ANKLES]))
        return bool((speeds - speeds[:, ::-1]).max(0).min() > 0.5)

    return replace(case, right=right)


def _from_stance(folder: Path, seed: int, rng: np.random.Generator) -> Case:
    predicate, rule = [*IN_PLACE.items(), ("walks forward", "walk")][seed % 5]
    clip = _stance(folder, np.array([0, 0, 3.6 * (rule == "walk")]), rng)
    case = _poses([f"a person {predicate}"], seed, clip, "fullbody", np.array([0, FRAMES - 1]))
    return replace(case, right=lambda joints: shows(rule, joints))


def _strafe(seed: int, rng: np.random.Generator) -> Case:
    """A walk or a run in one of four directions, facing +Z throughout."""
    (words, degrees), running = list(WAYS.items())[seed % 4], seed // 4 % 2
    speed = rng.uniform(2.2, 3.2) if running else rng.uniform(0.8, 1.3)
    track = np.outer(np.arange(FRAMES) / m.FPS, m.yaw(np.radians(degrees))[::2, 2] * speed)
    case = _route([f"a person {'runs' if running else 'walks'} {words}"], seed, track, np.arange(FRAMES))
    case.constraints[0]["global_root_heading"] = [[1, 0]] * FRAMES
    return replace(case, right=lambda at: Evidence(at).steps and abs(m.heading(at).mean()) < np.radians(10))


def _pair(seed: int, predicates: Sequence[str]) -> Case:
    prompts, rule = [f"a person {each}" for each in predicates], SEQUENCES[predicates[1]]
    return Case(prompts, seed, 90, keys=[87, 90], right=lambda joints: shows(rule, joints[100:]))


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
        pair, own = rng.choice(list(SEQUENCES), 2, replace=False), np.random.default_rng(seed)
        made = {
            "recorded waypoints": _route(prompts, seed, track, keys),
            "recorded paths": _route(prompts, seed, track, every),
            "drawn waypoints": _route(walk, seed, drawn, keys),
            "drawn paths": _route(walk, seed, drawn, every),
            "key poses": _poses(prompts, seed, clip, "fullbody", keys),
            "hands": _poses(prompts, seed, clip, "left-hand", keys),
            "feet": _poses(prompts, seed, clip, "right-foot", keys),
            "two prompts": _pair(seed, pair.tolist()),
            "short moves": _short_move(folder, seed, own),
            "from and to a stance": _from_stance(folder, seed, own),
            "fixed headings": _strafe(seed, own),
        }
        for kind, case in made.items():
            cases.setdefault(kind, []).append(case)
    return cases
