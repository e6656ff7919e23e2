"""Runs the world network over a whole shot, in overlapping windows, and joins what it says."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ....motion.rotations import Array, from_two_columns, rotate, unit
from ....motion.warp import blurred
from ...person import FLIP
from .features import FASTEST, JOINTS, OUTPUTS, PARTS, ROWS, SLOWEST, LandmarkWindow, views
from .observations import Filming, Observations

Network = Callable[[Array], Array]
REACH = 0.6  # Seconds from the nearest sighting, within which the network fills in the motion.
_MOST_ROWS_BETWEEN = 4  # That are added between two frames of a very slow video.


@dataclass(frozen=True, eq=False)
class Reading:
    """For each row, in the frame of the filming's `turns`. Lengths are those of a person with SOMA's legs."""

    turns: Array  # [rows, JOINTS, 3, 3]: not relative to their parents.
    up: Array  # [rows, 3]
    velocity: Array  # [rows, 3], of the middle of the hips.
    sight: Array  # [rows, 3], from the camera to there.
    contacts: Array  # [rows, 4]. This and the next two are chances.
    flying: Array  # [rows]
    climbing: Array  # [rows]: the level of the ground is changing.
    misses: Array  # [rows, MARKS]: how far each landmark is likely to be off, in metres.
    doubts: Array  # [rows, 3]: the same for the joints, `up` and `velocity`.
    lens: float  # The true focal length, over the filming's.
    unseen: Array  # [rows]: seconds to the nearest row that shows the person.

    def __getitem__(self, rows: slice) -> "Reading":
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if name != "lens"})


def read(network: Network, seen: Observations, filming: Filming) -> Reading:
    """The person must be seen in at least one row."""
    rows, rate = len(seen), filming.rate
    spacing = math.ceil(rate / FASTEST) if rate >= SLOWEST else 1 / min(math.ceil(SLOWEST / rate), _MOST_ROWS_BETWEEN)
    times = np.arange(math.ceil((rows - 1) / spacing) + 1) * spacing  # The rows that the network is shown.
    nearest = _nearest(np.flatnonzero(seen.seen), times)
    away = np.abs(nearest - times)
    given_rate = float(np.clip(rate / spacing, SLOWEST, FASTEST))
    is_seen, camera_rows = away <= spacing / 2, np.round(times).astype(int).clip(max=rows - 1)
    window = _window(seen[nearest], is_seen, filming, np.where(is_seen, nearest, camera_rows), given_rate)

    outputs = _joined(network, window)
    is_known = away <= max(REACH * rate, spacing / 2)
    outputs = interpolated(outputs[is_known], times[is_known], np.arange(rows))
    if spacing > 1:
        outputs = blurred(outputs, 0.35 * spacing)
    said = {name: outputs[:, part] for name, part in PARTS.items()}
    columns, states = said["turns"].reshape(rows, len(JOINTS), 3, 2), (1 + np.tanh(said["states"] / 2)) / 2
    unseen = np.abs(_nearest(np.flatnonzero(seen.seen), np.arange(rows)) - np.arange(rows)) / rate
    sightings = np.cumsum(seen.seen)
    is_crossed = (unseen > REACH) & (sightings > 0) & (sightings < sightings[-1])  # The body glides over a long gap.
    return Reading(
        turns=from_two_columns(columns[..., 0], columns[..., 1]),
        up=unit(said["up"]),
        velocity=said["velocity"] * (rate / spacing / given_rate) * (unseen <= REACH)[:, None],
        sight=said["place"],
        contacts=states[:, :4] * ~is_crossed[:, None],
        flying=states[:, 4],
        climbing=states[:, 5],
        misses=np.exp(said["misses"]),
        doubts=np.exp(said["doubts"]),
        lens=float(np.exp(said["lens"][seen.seen].mean())),
        unseen=unseen,
    )


def interpolated(values: Array, times: Array, wanted: Array) -> Array:
    """Values [times, ...] at other times. The first and the last are held."""
    place = np.interp(wanted, times, np.arange(len(times)))
    before = place.astype(int)
    share = (place - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(times) - 1)] * share


def _nearest(found: Array, times: Array) -> Array:
    return found[np.round(np.interp(times, found, np.arange(len(found)))).astype(int)]


def _window(held: Observations, is_seen: Array, filming: Filming, camera_rows: Array, rate: float) -> LandmarkWindow:
    centre = np.divide(filming.size, 2)
    is_plain = held.is_close_up[:, None]  # The network is shown the whole of the plain pose.
    is_inside = (np.abs(held.pixels - centre) < centre).all(-1)
    visibility, heat = (np.where(is_plain, is_inside, each) for each in (held.visibility, held.heat))
    return LandmarkWindow(
        slopes=(held.pixels - centre) / filming.focal,
        metres=held.metres * FLIP,
        visibility=visibility,
        heat=heat,
        seen=is_seen.astype(float),
        turns=filming.turns[camera_rows],
        corner=centre / filming.focal,
        rate=np.array([rate]),
        flags=np.array([filming.stays, filming.knows_lens, held.is_exact or is_plain.mean() > 0.5], float),
    )


def _joined(network: Network, whole: LandmarkWindow) -> Array:
    """[rows, OUTPUTS], with every vector in the camera's fixed frame. Windows overlap by half, and fade."""
    rows = len(whole.seen)
    sums, totals = np.zeros((rows, OUTPUTS)), np.full((rows, 1), 1e-30)
    starts = np.linspace(0, max(rows - ROWS, 0), math.ceil(max(rows - ROWS, 0) / (ROWS / 2)) + 1)
    for part in (slice(start, start + ROWS) for start in np.round(starts).astype(int)):
        if not whole.seen[part].any():
            continue
        features, axes, distances = views(np, LandmarkWindow._make([*(each[part] for each in whole[:6]), *whole[6:]]))
        outputs = network(features).astype(float)
        place, columns = outputs[:, PARTS["place"]], outputs[:, PARTS["turns"]].reshape(len(axes), -1, 3, 2)
        place[:] = np.column_stack([place[:, :2], -distances]) * np.exp(place[:, 2:].clip(-2, 2))
        outputs[:, PARTS["turns"]] = (axes[:, None] @ columns).reshape(len(axes), -1)
        for name in ("up", "velocity", "place"):
            outputs[:, PARTS[name]] = rotate(axes, outputs[:, PARTS[name]])
        fade = np.sin(np.pi * (np.arange(len(axes)) + 0.5) / len(axes))[:, None] ** 2
        sums[part] += fade * outputs
        totals[part] += fade
    return sums / totals
