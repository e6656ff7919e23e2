"""Learns from the people what the background could not tell of the camera: its lens, its tilt, and whether it stays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....motion.rotations import Array, from_rotation_vectors
from ..picture import LENSES, focal_in_pixels
from . import paths
from .build import Build
from .levelling import levelling, turned, with_lens
from .observations import Filming, Observations
from .reading import Network, Reading, read
from .refining import SOMA, Poses

_EXCERPT = 15  # Seconds. The lens is found from no more than these.
_WALKING, _FOLLOWING = 0.7, 0.6  # Metres in two seconds, and the share of them by which a camera shows that it travels.


def calibrated(
    network: Network, people: Sequence[Observations], filming: Filming, level: bool
) -> tuple[Filming, list[Reading]]:
    """The filming with its best lens and with Y up, and each person's reading in that world."""
    if not filming.knows_lens:
        rows = _busiest(people, filming.rate)
        shown = [seen[rows] for seen in people if seen.seen[rows].any()]
        factor = _lens(network, shown, replace(filming, turns=filming.turns[rows]), level)
        least, most = (focal_in_pixels(millimetres, filming.size) / filming.focal for millimetres in LENSES)
        filming = with_lens(filming, float(np.clip(factor, least, most)))
    filming, readings = _read_all(network, people, filming, level)
    if not (filming.stays and level):
        return filming, readings
    tilt = from_rotation_vectors(_improved(readings, filming, ["tilt"]).tilt)
    return _in_world(filming, readings, np.broadcast_to(tilt, filming.turns.shape))


def _busiest(people: Sequence[Observations], rate: float) -> slice:
    """The stretch in which people are seen most, and change most in size."""
    scores, length = np.zeros(len(people[0])), max(round(_EXCERPT * rate), 1)
    for person in people:
        sizes, later = np.log(person.pixels.std(1).sum(1) + 1), np.arange(len(person)) + round(rate)
        scores += person.seen * (0.05 + np.abs(sizes[later.clip(max=len(person) - 1)] - sizes))
    start = int(np.convolve(scores, np.ones(min(length, len(scores))), "valid").argmax())
    return slice(start, start + length)


def _lens(network: Network, people: Sequence[Observations], filming: Filming, level: bool) -> float:
    """The network guesses it. Then steps towards a camera that stays must match the change in size."""
    guess = float(np.median([read(network, seen, filming).lens for seen in people]))
    if not (filming.stays and level):
        return guess
    filming, readings = _read_all(network, people, with_lens(filming, guess), level)
    return guess * (_improved(readings, filming, ["tilt", "lens"]).lens if filming.stays else 1)


def _read_all(
    network: Network, people: Sequence[Observations], filming: Filming, level: bool
) -> tuple[Filming, list[Reading]]:
    readings = [read(network, seen, filming) for seen in people]
    filming, readings = _in_world(filming, readings, levelling(readings, filming, level))
    if filming.stays and _is_followed(readings, filming):
        return _read_all(network, people, replace(filming, stays=False), level)
    return filming, readings


def _in_world(filming: Filming, readings: list[Reading], turns: Array) -> tuple[Filming, list[Reading]]:
    return replace(filming, turns=turns @ filming.turns), [turned(reading, turns) for reading in readings]


def _travellers(readings: list[Reading], rate: float) -> list[paths.Traveller]:
    return [Build(SOMA).traveller(Poses.of(each, SOMA).clip(rate), each) for each in readings]


def _improved(readings: list[Reading], filming: Filming, free: list[str]) -> paths.Paths:
    people = _travellers(readings, filming.rate)
    return paths.find(people, filming, paths.find(people, filming), free=[*free, "sizes"])


def _is_followed(readings: list[Reading], filming: Filming) -> bool:
    """Whether the camera goes along with people who walk, as over a background too plain to show it."""
    found = paths.find(_travellers(readings, filming.rate), replace(filming, stays=False))
    span = max(min(round(2 * filming.rate), len(filming.turns) - 1), 1)
    walked, moved = found.hips[:, span:] - found.hips[:, :-span], found.camera[span:] - found.camera[:-span]
    walks = np.linalg.norm(walked, axis=-1) > _WALKING
    return bool((walked * moved)[walks].sum() > _FOLLOWING * (walked**2)[walks].sum())
