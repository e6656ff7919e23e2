"""Make long, clear performances of the actions in actions.toml out of the recordings.

A recording is short, and often waits, wanders or does something else. So each recipe measures where the action
happens, starts just before it, and repeats or holds it for the longest clip that the model makes. An action that has
a side is performed to the left; training mirrors it.
"""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import find_peaks

from ...motion.clip import Clip
from ...motion.rotations import Array
from . import edits
from . import measures as m
from .judge import shows
from .mocap import recordings

FRAMES = 360  # Ten seconds at the highest training speed, and a little more.
WORST_SEAM = 0.16  # Of edits.differences.


@dataclass(frozen=True, eq=False)
class Action:
    """An entry of actions.toml, which explains the fields."""

    name: str
    sources: str
    recipe: str
    says: list[str]
    names: list[str] = field(default_factory=list)
    share: float = 1.0
    rule: str = ""
    side: str = ""
    where: dict[str, list[float]] = field(default_factory=dict)
    signal: str = ""
    level: float = 0.0
    around: tuple[int, int] = (28, 32)
    turn: tuple[float, float] = (0.0, 0.0)
    aside: tuple[float, float] = (0.0, 0.0)
    stride: tuple[float, float] = (1.0, 1.0)
    speed: float = 1.0
    least: int = 28
    replaces: bool = False
    in_time: int = 0
    period: int = 0


@cache
def actions() -> dict[str, Action]:
    listed = tomllib.loads(Path(__file__).with_name("actions.toml").read_text("utf-8"))
    return {name: Action(name, **fields) for name, fields in listed.items()}


SIGNALS: dict[str, Callable[[Array], Array]] = {
    "forward": lambda joints: m.smoothed(m.own_velocity(joints)[:, 2], 8),
    "leftward": lambda joints: m.smoothed(m.own_velocity(joints)[:, 0], 8),
    "turning": lambda joints: m.smoothed(m.velocity(m.heading(joints)), 12),
    "limbs": lambda joints: m.smoothed(m.limb_speed(joints), 8),
    "feet": lambda joints: m.smoothed(m.length(m.velocity(joints[:, m.ANKLES])).mean(1), 12),
    "heading": lambda joints: m.heading(joints) - m.heading(joints)[0],
    "hips": lambda joints: joints[:, m.HIPS, 1],
    "drop": lambda joints: joints[0, m.HIPS, 1] - joints[:, m.HIPS, 1],
    "rise": lambda joints: joints[:, m.HIPS, 1] - joints[0, m.HIPS, 1],
    "stoop": lambda joints: joints[:, m.HEAD, 1].max() - joints[:, m.HEAD, 1],
    "clearance": m.clearance,
    "left_foot": lambda joints: joints[:, m.ANKLES[0], 1],
    "left_hand": lambda joints: joints[:, m.WRISTS[0], 1] - joints[:, m.SHOULDERS[0], 1],
    "left_hand_ahead": lambda joints: m.own_pose(joints)[:, m.WRISTS[0], 2],
    "left_hand_speed": lambda joints: m.smoothed(m.length(m.velocity(joints[:, m.WRISTS[0]])), 1),
    "left_strike": lambda joints: m.smoothed(m.strikes(joints)[:, 0], 1),
}


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a recording that shows the action, and where it can be looped."""

    clip: Clip
    leave: int = 0
    enter: int = 0
    seam: float = 0.0  # Of edits.differences.
    peak: int = 0

    @property
    def period(self) -> int:
        return self.leave - self.enter - edits.OVERLAP


def _loops(clip: Clip, margin: int, least: int) -> list[Excerpt]:
    leave, enter, cost = edits.best_loop(clip, margin, least)
    return [Excerpt(clip, leave, enter, cost)] if cost < WORST_SEAM + 0.05 * m.limb_speed(clip.positions).mean() else []


def _steady_pieces(action: Action, clip: Clip, chosen: Array) -> list[Excerpt]:
    parts = [edits.cut(clip, first, end) for first, end in m.stretches(chosen, action.least)]
    return [piece for part in parts for piece in _loops(part, part.frames // 3, max(17, action.least // 2))]


def _event_pieces(action: Action, clip: Clip, chosen: Array) -> list[Excerpt]:
    (before, after), pieces = action.around, []
    for peak in find_peaks(SIGNALS[action.signal](clip.positions), action.level, distance=20)[0]:
        if chosen[peak] and before * 0.6 <= peak <= clip.frames - after * 0.5:
            part = edits.cut(clip, max(peak - before, 0), peak + after)
            found = _loops(part, min(before, after) // 3, 17) if action.recipe == "repeat" else [Excerpt(part)]
            pieces += [replace(piece, peak=min(peak, before)) for piece in found]
    return [piece for piece in pieces if not action.period or 0.95 < piece.period / action.period < 1.3]


def _change_pieces(action: Action, clip: Clip, chosen: Array) -> list[Excerpt]:
    signal = SIGNALS[action.signal](clip.positions)
    if signal.max() < action.level:
        return []
    arrival, departure = m.stretches(signal > 0.93 * signal.max())[0]
    first = int(np.flatnonzero(signal[:arrival] < 0.1 * signal.max())[-1])
    end = min(arrival + action.around[1], departure)
    return [Excerpt(edits.cut(clip, max(first - action.around[0], 0), end))] if chosen[end - 1] else []


@cache
def pieces(folder: Path, action: Action) -> list[Excerpt]:
    """Find the usable stretches of the action's sources, and of their mirror images if it has a side."""
    finders = {"repeat": _event_pieces, "once": _event_pieces, "change": _change_pieces}
    clips = [each.clip for each in recordings(folder, "train") if re.fullmatch(action.sources, each.phrase)]
    found = []
    for clip in clips + [edits.mirrored(clip) for clip in clips if action.side]:
        if action.speed != 1:
            clip = edits.retimed(clip, np.arange(0, clip.frames - 1, abs(action.speed))[:: int(np.sign(action.speed))])
        chosen = np.ones(clip.frames, bool)
        for name, (low, high) in action.where.items():
            signal = SIGNALS[name](clip.positions)
            chosen &= (signal >= low) & (signal <= high)
        found += finders.get(action.recipe, _steady_pieces)(action, clip, chosen)
    if action.in_time:
        found = sorted(found, key=lambda piece: piece.seam / m.limb_speed(piece.clip.positions).mean())[
            : action.in_time
        ]
    return found


def _loop(action: Action, piece: Excerpt, rng: Generator) -> Clip:
    first = piece.enter if action.in_time else int(rng.integers(max(piece.leave - 2 * edits.OVERLAP, 1)))
    return edits.looped(piece.clip, first, piece.leave, piece.enter, FRAMES)


def _repeat(action: Action, piece: Excerpt) -> Clip:
    rate = piece.period / (action.period or piece.period)
    clip = edits.looped(piece.clip, 0, piece.leave, piece.enter, int(FRAMES * rate) + piece.peak)
    if not action.period:
        return edits.cut(clip, 0, FRAMES)
    return edits.retimed(clip, np.maximum(piece.peak + (np.arange(FRAMES) - 0.75 * action.around[0]) * rate, 0))


def _idle(folder: Path, rng: Generator) -> Clip:
    """Always the same one: given a choice of small movements, the model makes none."""
    return _loop(actions()["fidget"], pieces(folder, actions()["fidget"])[0], rng)


def _wave(clip: Clip, rng: Generator) -> Clip:
    """Raise the left hand and swing it. The recordings hold under a minute of waving."""
    seconds, lifting, hertz = np.arange(clip.frames) / m.FPS - 0.1, 0.5, 1.8
    swing = rng.uniform(0.36, 0.52) * np.sin(2 * np.pi * hertz * (seconds - lifting))
    tilt, height, ahead = swing + rng.uniform(0, 0.2), rng.uniform(-0.1, 0.5), rng.uniform(0.35, 0.8)
    upper_arm = np.stack([np.ones_like(tilt), height - 0.15 * swing, ahead - 0.15 * swing], -1)
    forearm = np.stack([np.sin(tilt), np.cos(tilt), np.full_like(tilt, rng.uniform(0.1, 0.3))], -1)
    return edits.with_arm(clip, upper_arm, forearm, edits.ease(seconds / lifting))


def _course(action: Action, rng: Generator) -> Array:
    """The heading to add at each frame of a straight performance."""
    seconds, size = np.arange(FRAMES) / m.FPS, np.radians(rng.uniform(*action.turn))
    if action.recipe == "corner":
        return size * edits.ease((seconds - rng.uniform(0.3, 0.9)) / (rng.uniform(1.2, 1.7) * max(size / 2, 1)))
    if action.recipe == "circle":
        return size * seconds
    bends = m.smoothed(rng.normal(size=FRAMES + 200), rng.uniform(12, 50))[100:-100]
    return size * (rng.uniform(0, 0.7) * bends / bends.std() + rng.uniform(-0.6, 0.6)).cumsum() / m.FPS


def _gait(action: Action, piece: Excerpt, rng: Generator) -> Clip:
    clip = edits.straightened(_loop(action, piece, rng))
    angle, scale = np.radians(rng.uniform(*action.aside)), rng.uniform(*action.stride)
    return edits.restrided(clip, angle, scale) if angle or scale != 1 else clip


def _perform(folder: Path, action: Action, piece: Excerpt, rng: Generator) -> Clip:
    match action.recipe:
        case "loop":
            return _loop(action, piece, rng)
        case "wave":
            return _wave(_loop(action, piece, rng), rng)
        case "wave_both":
            seed = rng.integers(2**32)
            one = _wave(_loop(action, piece, rng), np.random.default_rng(seed))
            return _wave(edits.mirrored(one), np.random.default_rng(seed))
        case "straight":
            return _gait(action, piece, rng)
        case "corner" | "circle" | "roam":
            return edits.steered(_gait(action, piece, rng), _course(action, rng))
        case "repeat":
            return edits.straightened(_repeat(action, piece))
        case "once" | "change":
            return edits.held(piece.clip, _idle(folder, rng))
    raise ValueError(f"{action.name} has the unknown recipe {action.recipe!r}")


def perform(folder: Path, action: Action, count: int, seed: int) -> list[Clip]:
    """Make up to `count` performances, each of which passes the action's rule within its first four seconds."""
    rng, usable, made = np.random.default_rng(seed), pieces(folder, action), list[Clip]()
    for number in np.resize(rng.permutation(len(usable)), 2 * count if usable else 0):
        clip = _perform(folder, action, usable[number], rng)
        if not action.rule or shows(action.rule, clip.positions[: 4 * m.FPS]):
            made.append(clip)
        if len(made) == count:
            break
    return made
