"""Gather what training draws from: recordings, performances and medleys, their prompts, and how often each comes."""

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
from . import edits, wording
from . import measures as m
from .mocap import Recording, recordings
from .performances import actions, medley, perform

# Clips of a batch have one length, so that nothing is padded. These are the lengths, and how often each comes.
LENGTHS = {30: 2, 45: 3, 60: 8, 75: 7, 90: 13, 105: 10, 120: 17, 150: 15, 180: 8, 215: 6, 255: 5, 300: 6}
SLOWEST, FASTEST = 0.92, 1.15
# For each kind of row: its share of the clips that come with a prompt, and of those that come without.
SHARES = {"recording": (0.33, 0.52), "performance": (0.67, 0.2), "roam": (0.004, 0.14), "medley": (0.0, 0.14)}
PERFORMANCES, WORDINGS = 32, 2000  # For an action whose share is 1.
ROAMS, MEDLEYS, CAPTION_WORDINGS = 400, 400, 20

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


@dataclass(frozen=True)
class Library:
    """The rows as arrays. Tables are indexed [as recorded or mirrored, row]."""

    vectors: Array  # [all frames, 91, 3]
    frames: Array  # [rows]
    anchored: Array  # [rows]
    in_time: Array  # [rows]
    shares: Array  # [with a prompt or without, LENGTHS, rows], each summing to 1.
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
    weights = np.full(len(LENGTHS), action.share / len(clips))
    kind = "roam" if action.recipe == "roam" else "performance"
    anchored = action.recipe not in ("loop", "straight", "circle", "roam")
    return [Row(world_vectors(clip), kind, name, weights, weights, anchored, action.in_time > 0) for clip in clips]


def _clip(row: Row) -> Clip:
    x, y = row.vectors[:, 31::2].astype(float), row.vectors[:, 32::2].astype(float)
    world = np.stack([x, y, np.cross(x, y)], -1)
    return edits.make_clip(m.SOMA.local_rotations(world), row.vectors[:, 1].astype(float))


def _medley_row(job: tuple[int, list[Row]]) -> Row:
    seed, rows = job
    clip = medley([_clip(row) for row in rows], np.random.default_rng(seed))
    return Row(world_vectors(clip), "medley", "roam", np.ones(len(LENGTHS)), np.ones(len(LENGTHS)))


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
    weights = np.array([[row.prompted, row.unprompted] for row in rows]).transpose(1, 2, 0)
    for kind, shares in SHARES.items():
        chosen = np.array([row.kind == kind for row in rows])
        totals = np.maximum(weights[..., chosen].sum(-1, keepdims=True), 1e-9)
        weights[..., chosen] *= np.array(shares)[:, None, None] / totals
    return weights / weights.sum(-1, keepdims=True)


def build(folder: Path, scale: float = 1.0) -> Library:
    """Build the library from the training split, on all cores. A `scale` under 1 makes a small one, to rehearse."""
    numbers = range(0, len(recordings(folder, "train")), round(1 / scale))
    counts = {name: round(max(action.share, 0.5) * PERFORMANCES * scale) for name, action in actions().items()}
    jobs = [(name, max(count, 1), 0) for name, count in sorted(counts.items(), key=lambda pair: -pair[1])]
    jobs += [("roam", ROAMS // 5, seed) for seed in range(1, round(5 * scale) + 1)]
    rng = Random(0)
    with multiprocessing.get_context("fork").Pool() as pool:
        rows = [row for some in pool.imap(partial(_performance_rows, folder), jobs) for row in some]
        mixes = [(seed, rng.sample(rows, 5)) for seed in range(round(MEDLEYS * scale))]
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
        np.array([len(row.vectors) for row in rows]),
        np.array([row.anchored for row in rows]),
        np.array([row.in_time for row in rows]),
        _shares(rows),
        np.array(prompts),
        np.array([ranges[row.topic] for row in rows]).swapaxes(0, 1),
    )
