"""Gather what training draws from: recordings, performances and passages, their prompts, and how often each comes."""

import math
import multiprocessing
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from scipy.linalg import solveh_banded

from ...motion.clip import Clip
from ...motion.rotations import Array
from . import edits, passages, wording
from . import measures as m
from .mocap import Recording, recordings
from .performances import FRAMES, actions, perform

# Clips of a batch have one length, so that nothing is padded. These are the lengths, and how often each comes.
LENGTHS = {30: 2, 45: 3, 60: 8, 75: 7, 90: 13, 105: 10, 120: 17, 150: 15, 180: 8, 215: 6, 255: 5, 300: 6}
SLOWEST, FASTEST = 0.92, 1.15
# Each kind of row has a share of the clips with a prompt and without; then the same for those with their own keys.
SHARES = {
    "recording": (0.31, 0.45, 0, 0),
    "performance": (0.68, 0.18, 0, 0),
    "roam": (0.012, 0.27, 0, 0),
    "medley": (0, 0.1, 0, 0),
    "passage": (0, 0, 0.85, 0.38),
    "blocking": (0, 0, 0.15, 0.62),
}
PERFORMANCES, ROAMS, WORDINGS = 32, 700, 3000  # For an action whose share is 1.
MEDLEYS, CAPTION_WORDINGS = 400, 20
ROUNDS = 32  # Each makes passages and blockings of every length, as many as LENGTHS says.
STEPPING = ("walk", "walk_slowly", "stand", ("step", "A person takes a step.", "A person takes a few steps."))

EVENT_ACTIONS = {"jump", "sit", "pick_up", "kick", "throw", "turn", "fall", "floor", "get_up", "bow", "golf", "step"}
EVENT_ACTIONS |= {"acrobatics", "greet", "dodge", "hit", "reach"}
EVENT_WORDS = re.compile(r"\b(turn|and|then|stop|start|down|up|to (walk|run|skip))\b")


@dataclass(frozen=True)
class Row:
    """One clip of the library."""

    vectors: Array  # See world_vectors.
    kind: str  # Of SHARES.
    topic: str | tuple[str, ...]  # Rows of one topic share their prompts.
    prompted: Array  # Its weight among the rows of its kind at each of LENGTHS, with a prompt...
    unprompted: Array  # ...and without.
    anchored: bool = False  # Its prompt is only true of windows that begin at its start.
    in_time: bool = False  # It is always shown from its start, and at its own speed.
    pins: Array | None = None  # Its own keys, as in passages.py. It then has one of LENGTHS, and is shown whole.


@dataclass(frozen=True)
class Library:
    """The rows as arrays. Tables are indexed [as recorded or mirrored, row]."""

    vectors: Array  # [all frames, 91, 3]
    pins: Array  # [all frames]
    frames: Array  # [rows]
    anchored: Array  # [rows]
    in_time: Array  # [rows]
    shares: Array  # [as in SHARES, LENGTHS, rows], each summing to 1.
    prompts: Array  # [prompts], strings.
    prompt_ranges: Array  # [2, rows, 2]: the first prompt, and how many.


def smoothed_path(track: Array) -> Array:
    """Follow a track [frames, 2] with little acceleration, within about 6 cm.

    This is a few reweighted solves, a hundred times quicker than the exact iteration that Kimodo specifies.
    """
    second = np.convolve(np.ones(len(track) - 2), [1, 4, 1])
    first = np.convolve(np.ones(len(track) - 2), [-2, -2])
    bands = np.stack([np.pad(np.ones(len(track) - 2), (2, 0)), np.pad(first, (1, 0)), second])
    weights = np.full(len(track), 1e-4)
    for _ in range(25):
        path = solveh_banded(bands + np.outer([0, 0, 1], weights), weights[:, None] * track)
        weights = np.clip(weights * np.clip(m.length(path - track) / 0.06, 0.5, 2) ** 2, 1e-6, 1)
    return path


def world_vectors(clip: Clip) -> Array:
    """Return [frames, 91, 3]: the smoothed root, 30 joints, then two columns of each joint's world rotation."""
    path = clip.root_positions.copy()
    path[:, ::2] = smoothed_path(path[:, ::2])
    columns = clip.world_rotations[..., :2].swapaxes(-1, -2).reshape(-1, 60, 3)
    return np.concatenate([path[:, None], clip.positions, columns], 1).astype(np.float32)


def _recording_row(folder: Path, number: int) -> Row:
    """A single event stays whole, and may be held at its end. Anything else fits any window."""
    recording, lengths = recordings(folder, "train")[number], np.array(list(LENGTHS))
    fits = lengths * SLOWEST <= max(recording.frames, lengths[0])
    prompted = 1.0 * fits
    if recording.action in EVENT_ACTIONS or EVENT_WORDS.search(recording.phrase):
        at_rest = m.length(m.velocity(recording.clip.positions[-4:])).mean() < 0.25
        prompted *= lengths * FASTEST >= 0.75 * recording.frames
        prompted += 0.5 * (~fits & (lengths <= min(2.5 * recording.frames, 180)) & at_rest)
    if any(action.replaces and re.fullmatch(action.sources, recording.phrase) for action in actions().values()):
        prompted *= 0
    weight = recording.frames / np.sqrt(_frames_by_action(folder)[recording.action])
    prompted *= weight / max(prompted.mean(), 0.3)
    return Row(world_vectors(recording.clip), "recording", _topic(recording), prompted, weight * fits)


def _frames_by_action(folder: Path) -> Counter[str]:
    totals = Counter[str]()
    for recording in recordings(folder, "train"):
        totals[recording.action] += recording.frames
    return totals


def _topic(recording: Recording) -> tuple[str, ...]:
    return (recording.phrase, *recording.sentences)


def _performance_rows(folder: Path, job: tuple[str, int, int]) -> list[Row]:
    name, count, seed = job
    action = actions()[name]
    clips = perform(folder, action, count, seed)
    if not clips:
        raise ValueError(f"No recording gives a performance of {name}.")
    kind = "roam" if action.recipe == "roam" else "performance"
    weights = np.full(len(LENGTHS), 1.0 if kind == "roam" else action.share / len(clips))
    anchored = action.recipe not in ("loop", "straight", "circle", "roam")
    return [Row(world_vectors(clip), kind, name, weights, weights, anchored, action.in_time > 0) for clip in clips]


def _clip(row: Row) -> Clip:
    x, y = row.vectors[:, 31::2].astype(float), row.vectors[:, 32::2].astype(float)
    world = np.stack([x, y, np.cross(x, y)], -1)
    return edits.make_clip(m.SOMA.local_rotations(world), row.vectors[:, 1].astype(float))


def _medley_row(job: tuple[int, list[Row]]) -> Row:
    seed, rows = job
    clip = passages.medley([_clip(row) for row in rows], FRAMES, np.random.default_rng(seed))
    return Row(world_vectors(clip), "medley", "roam", np.ones(len(LENGTHS)), np.ones(len(LENGTHS)))


def _pinned_row(made: tuple[Clip, Array], kind: str, topic: str | tuple[str, ...], unprompted: float = 1.0) -> Row:
    clip, pins = made
    fits = np.array(list(LENGTHS)) == clip.frames
    return Row(world_vectors(clip), kind, topic, 1.0 * fits, unprompted * fits, pins=pins)


def _passage_row(folder: Path, row: Row, other: Row, frames: int, rng: np.random.Generator) -> Row:
    """Into the action of `row`: from a stance, from another action or from itself. Many lead out of it again."""
    action, lot, on_cue = _clip(row), rng.random(), row.anchored or row.in_time
    before = passages.standing(folder, 200, rng) if lot < 0.45 else _clip(other) if lot < 0.88 else action
    before = edits.mirrored(before) if before is not action and rng.random() < 0.5 else before
    after = None
    if frames >= 75 and rng.random() < (0.55 if lot < 0.45 else 0.3):
        after = edits.cut(before, 60) if rng.random() < 0.6 else passages.standing(folder, 80, rng)
    # With no prompt, two poses should be joined by the plainest motion, and not by a kick or a dance.
    unprompted = 0.1 if on_cue and before is not action else 1.0
    return _pinned_row(passages.passage(before, action, after, frames, on_cue, rng), "passage", row.topic, unprompted)


def _pinned_rows(folder: Path, job: tuple[int, list[int], list[Row]]) -> list[Row]:
    seed, lengths, rows = job
    rng, made = np.random.default_rng(seed), []
    for frames in lengths:
        made.append(_passage_row(folder, rows[rng.integers(len(rows))], rows[rng.integers(len(rows))], frames, rng))
        if frames <= 180 or rng.random() < 0.4:
            topic = STEPPING[rng.integers(len(STEPPING))]
            made.append(_pinned_row(passages.blocking(folder, frames, rng), "blocking", topic))
    return made


def topic_prompts(topic: str | tuple[str, ...], scale: float = 1.0) -> tuple[list[str], list[str]]:
    """Write the prompts for an action's name or a recording's captions, and those for the mirror image."""
    rng = Random(str(topic))
    if isinstance(topic, str):
        action = actions()[topic]
        both = wording.action_wordings(action.says, action.names, round(WORDINGS * action.share * scale), rng)
    else:
        plain = wording.caption_wordings(topic[1:], topic[0], round(CAPTION_WORDINGS * scale), rng)
        both = plain, [wording.mirrored(text) for text in plain]
    return wording.without_unseen(both[0]), wording.without_unseen(both[1])


def _shares(rows: list[Row]) -> Array:
    weights = np.array([[row.prompted, row.unprompted] * 2 for row in rows]).transpose(1, 2, 0)
    for kind, shares in SHARES.items():
        chosen = np.array([row.kind == kind for row in rows])
        totals = np.maximum(weights[..., chosen].sum(-1, keepdims=True), 1e-9)
        weights[..., chosen] *= np.array(shares)[:, None, None] / totals
    return weights / weights.sum(-1, keepdims=True)


def build(folder: Path, scale: float = 1.0) -> Library:
    """Build the library from the training split, on all cores. A `scale` under 1 makes a small one, to rehearse."""
    numbers = range(0, len(recordings(folder, "train")), round(1 / scale))
    jobs = []
    for name, action in sorted(actions().items(), key=lambda pair: -pair[1].share):
        parts = math.ceil(ROAMS * action.share * scale / 50) if action.recipe == "roam" else 1
        count = (ROAMS * action.share if action.recipe == "roam" else PERFORMANCES * max(action.share, 0.5)) * scale
        jobs += [(name, math.ceil(count / parts), seed) for seed in range(parts)]
    rng, lengths = Random(0), list(Counter(LENGTHS).elements()) if scale == 1 else list(LENGTHS)
    passages.stances(folder)  # Before the workers are forked.
    with multiprocessing.get_context("fork").Pool() as pool:
        rows = [row for some in pool.imap(partial(_performance_rows, folder), jobs) for row in some]
        weights = [row.prompted[0] if row.kind == "performance" else 4 / (ROAMS * scale) for row in rows]
        rounds = [(seed, lengths, rng.choices(rows, weights, k=50)) for seed in range(math.ceil(ROUNDS * scale))]
        mixes = [(seed, rng.sample(rows, 5)) for seed in range(math.ceil(MEDLEYS * scale))]
        rows += [row for some in pool.imap(partial(_pinned_rows, folder), rounds) for row in some]
        rows += pool.map(_medley_row, mixes)
        rows += pool.map(partial(_recording_row, folder), numbers)
        topics = list(dict.fromkeys(row.topic for row in rows))
        written = pool.map(partial(topic_prompts, scale=scale), topics, chunksize=2)
    prompts: list[str] = []
    ranges: dict[str | tuple[str, ...], list[tuple[int, int]]] = {topic: [] for topic in topics}
    for topic, both in zip(topics, written, strict=True):
        for texts in both:
            ranges[topic].append((len(prompts), len(texts)))
            prompts += texts
    return Library(
        np.concatenate([row.vectors for row in rows]),
        np.concatenate([np.zeros(len(row.vectors), np.int8) if row.pins is None else row.pins for row in rows]),
        np.array([len(row.vectors) for row in rows]),
        np.array([row.anchored for row in rows]),
        np.array([row.in_time for row in rows]),
        _shares(rows),
        np.array(prompts),
        np.array([ranges[row.topic] for row in rows]).swapaxes(0, 1),
    )
