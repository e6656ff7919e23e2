"""The motion that training draws from, with its labels. Drops and flips are rare in it, so more are made from jumps."""

import multiprocessing
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ...motion.clip import Clip
from ...motion.rotations import Array, about, blend, unit
from ...motion.warp import runs, smoothstep
from ..starter import edits
from ..starter import measures as m
from ..starter.mocap import recordings

GRAVITY = 9.81
_LEFT_OUT = "kimodo"  # The benchmark's shots are made from this source, and from the test split.
_CHECKING = 40  # One recording in this many is kept for checking.
_STILL = 0.2  # m/s, of a planted heel or ball.
_RISEN, _CLIMBED = 0.025, 0.05  # Metres: off the ground, and from one level to another.
_CLIMBING = 9  # Frames before and after, over which a change of level is measured.
_FAVOURED = {"acrobatics": 3, "stairs": 2, "climb": 2, "floor": 2, "fall": 2, "get_up": 2, "dance": 1.5, "swim": 0.3}
_OFF_THEIR_FEET = {"acrobatics", "climb", "floor", "fall", "get_up", "crawl", "swim", "yoga", "animal", "exercise"}
_SEATED = {"sit", "talk", "gesture", "idle", "emotion", "work", "eat_drink", "wave", "look", "groom"}
_LEAPS, _LEAP_SHARE, _RUN_UP = 6, 0.06, 60  # Made from each jump; their share of all shots; frames kept on both sides.
_RADII = np.full(30, 0.06)  # From each joint to the skin.
_RADII[m.FEET], _RADII[[13, 14, 15, 19, 20, 21]], _RADII[:7] = (0.071, 0.02, 0.071, 0.02), 0.02, 0.1


@dataclass(frozen=True, eq=False)
class Passage:
    columns: Array  # [frames, 30, 3, 2], of the local rotations.
    hips: Array  # [frames, 3]: the point between the thighs.
    states: Array  # [frames, 6], as in the network's outputs.
    action: str

    @property
    def frees_arms(self) -> bool:
        return self.action not in _OFF_THEIR_FEET


def passages(folder: Path, checking: bool, every: int = 1) -> list[Passage]:
    """Those for training, or those kept for checking."""
    listed = [n for n, each in enumerate(recordings(folder, "train")) if each.stream.stem != _LEFT_OUT]
    chosen = [number for number in listed if (number % _CHECKING == 0) == checking][::every]
    with multiprocessing.get_context("fork").Pool() as pool:
        return [each for made in pool.map(partial(_from_recording, folder), chosen) for each in made]


def chances(listed: list[Passage], close_up: bool) -> Array:
    """How often each is drawn. A rare action comes more often than its length alone would give."""
    totals: Counter[str] = Counter()
    for each in listed:
        totals[each.action] += len(each.hips)
    shares = np.array(
        [len(each.hips) * totals[each.action] ** -0.35 * _FAVOURED.get(each.action, 1) for each in listed]
    )
    if close_up:
        return shares * [
            1 if each.action in _SEATED else 0.05 * each.frees_arms * (each.action != "leap") for each in listed
        ]
    is_leap = np.array([each.action == "leap" for each in listed])
    return np.where(is_leap, _LEAP_SHARE / max(is_leap.sum(), 1), shares / shares[~is_leap].sum())


def _from_recording(folder: Path, number: int) -> list[Passage]:
    recording, random = recordings(folder, "train")[number], np.random.default_rng(number)
    clip = recording.clip
    lowest = (clip.positions[..., 1] - _RADII).min(1)
    levels = lowest if recording.prop else np.zeros(clip.frames)
    flying = lowest - levels > _RISEN
    made = [_labelled(clip, levels, flying, recording.action)]
    flights = [
        run for run in runs(flying) if 7 <= run.stop - run.start <= 25 and 3 < run.start < run.stop < clip.frames - 6
    ]
    if flights and recording.action in ("jump", "run", "acrobatics", "play"):
        may_flip = recording.action != "acrobatics"
        made += [_leap(clip, flying, flights[random.integers(len(flights))], may_flip, random) for _ in range(_LEAPS)]
    return made


def _labelled(clip: Clip, levels: Array, flying: Array, action: str) -> Passage:
    feet, frames = clip.positions[:, m.FEET], np.arange(clip.frames)
    is_low = feet[..., 1] - levels[:, None] < 0.45
    contacts = (m.length(m.velocity(feet)) < _STILL) & is_low & ~flying[:, None]
    before, after = (levels[(frames + step).clip(0, clip.frames - 1)] for step in (-_CLIMBING, _CLIMBING))
    states = np.column_stack([contacts, flying, np.abs(after - before) > _CLIMBED])
    arrays = clip.rotations[..., :2], clip.positions[:, m.THIGHS].mean(1), states
    columns, hips, states = (each.astype(np.float32) for each in arrays)
    return Passage(columns, hips, states, action)


def _leap(clip: Clip, flying: Array, flight: slice, may_flip: bool, random: np.random.Generator) -> Passage:
    """The same take-off and landing with another flight between them: to another level, or turning over, or both."""
    first, last, root = flight.start - 1, flight.stop, clip.root_positions
    rise = random.choice([0, random.uniform(0.2, 0.9), -random.uniform(0.2, 1), -random.uniform(1, 3.5)])
    flips = may_flip and random.uniform() < 0.55
    climb = root[last, 1] + rise - root[first, 1]
    apex = max(climb, 0) + random.uniform(0.05, 0.4) + 0.4 * flips * (rise > -1)
    count = round(m.FPS * (np.sqrt(2 * apex / GRAVITY) + np.sqrt(2 * (apex - climb) / GRAVITY)))
    shares = np.arange(count + 1) / count
    before, after = np.arange(max(first - _RUN_UP, 0), first), np.arange(last + 1, min(last + _RUN_UP, clip.frames))
    times = np.concatenate([before, first + shares * (last - first), after])
    new, air = edits.retimed(clip, times), slice(len(before), len(before) + count + 1)

    way = (root[last] - root[first]) * count / (last - first)
    way[1] = climb
    new.root_positions[air] = root[first] + shares[:, None] * way
    new.root_positions[air, 1] += GRAVITY / 2 * (count / m.FPS) ** 2 * shares * (1 - shares)
    new.root_positions[air.stop :] += root[first] + way - root[last]
    if flips:
        left = unit(clip.rotations[first, 0, :, 0] * edits.FLAT)
        axis = random.choice([-1, 1]) * (left if random.uniform() < 0.75 else np.cross(left, (0, 1, 0)))
        new.rotations[air, 0] = about(axis, np.pi * (smoothstep(shares) + shares)) @ new.rotations[air, 0]
        tuck = random.uniform(0.2, 1) * smoothstep(1.5 * np.sin(np.pi * shares))[:, None]
        for joints, angle in ((m.THIGHS, -2.0), (m.KNEES, random.uniform(0.6, 2.3)), ([1, 2], 0.3)):
            new.rotations[air, joints] = blend(new.rotations[air, joints], about([1.0, 0, 0], angle), tuck)
    levels = rise * np.concatenate([np.zeros(len(before)), shares, np.ones(len(after))])
    return _labelled(new, levels, np.concatenate([flying[before], (shares > 0) & (shares < 1), flying[after]]), "leap")
