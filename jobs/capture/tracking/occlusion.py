"""Finds the landmarks that have jumped to another person, or that another person hides."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from ....bodies.capture.landmarks import HIPS, SHOULDERS
from ....bodies.capture.picture import Picture
from ....engine.mediapipe.draft import Landmarks
from ....motion.rotations import Array
from . import appearance
from .appearance import HARDLY, LIMBS, TRUNK

_ENDS = [end for _, end in LIMBS]
_BEYOND = [[*range(end, 23 if end < 23 else 33, 2)] for end in _ENDS]  # A joint, and those that hang from it.
_CORE = [0, *SHOULDERS, *HIPS]
_STRIPS = np.array([*TRUNK, *LIMBS, (0, 11), (0, 12)])
# Lengths are in sides of a person's region.
_THICKNESS = 0.05  # From a strip to the edge of the body.
_REACH = 0.13  # From a strip to where a limb can be in the next frame.
_SLACK, _SPEED = 0.05, 1.2  # How far a joint can move about the hips: at once, and in each second.
_MARGIN = 0.1  # In colours.


def are_close(first: Landmarks, second: Landmarks) -> bool:
    """Whether one may hide the other in the next frame."""
    apart = np.linalg.norm(first.pixels[:, None] - second.pixels, axis=-1).min()
    return bool(apart < _REACH * max(first.next_region.side, second.next_region.side))


def overlap(first: Landmarks, second: Landmarks) -> bool:
    """Whether the head or the trunk of one lies on the other."""
    return any(_lie_on(one.pixels[_CORE], other).sum() > 1 for one, other in ((first, second), (second, first)))


def alone(picture: Picture, expected: Array, side: float, others: Iterable[Landmarks]) -> Picture:
    """The picture with only what is near the `expected` landmarks, and not on the others.

    To paint over the others is not enough, since the network takes a plain silhouette for a person.
    """
    kept = Image.new("L", picture.size)
    figures = [
        (expected, _REACH * side, 255),
        *((each.pixels, _THICKNESS * each.next_region.side, 0) for each in others),
    ]
    for pixels, radius, shade in figures:
        draw = ImageDraw.Draw(kept)
        for ends in pixels[_STRIPS]:
            draw.line(ends.ravel().tolist(), shade, round(2 * radius))
            for end in ends:
                draw.ellipse([*(end - radius), *(end + radius)], shade)
    backdrop = np.median(picture.pixels[::16, ::16].reshape(-1, 3), 0).astype(int).tolist()
    plain = Image.new("RGB", picture.size, tuple(backdrop))
    return replace(picture, pixels=np.asarray(Image.composite(Image.fromarray(picture.pixels), plain, kept)))


def borrowed(person: Landmarks, seen: Array, usual: Array, other: Landmarks, theirs: Array) -> Array:
    """Which of the person's strips end on the other, and have colours, `seen`, more like `theirs` than the `usual`."""
    from_own, from_theirs = (appearance.distance(seen[:, None], each).min(1) for each in (usual, theirs))
    like_theirs = from_theirs < from_own - _MARGIN
    starts, ends = (_lie_on(person.pixels[marks], other) for marks in np.array(TRUNK + LIMBS).T)
    return like_theirs & (ends | (starts & (np.arange(len(seen)) < len(TRUNK))))


class LimbGuard:
    """Sees one person's frames in their order."""

    def __init__(self) -> None:
        self._places: Array | None = None  # Where each limb's end was last trusted, from the hips.
        self._times = np.zeros(len(LIMBS))
        self._is_astray = np.zeros(len(LIMBS), bool)

    def checked(
        self, picture: Picture, person: Landmarks, time: float, usual: Array, others: Sequence[tuple[Landmarks, Array]]
    ) -> tuple[Landmarks, bool]:
        """The landmarks, with no visibility or heat where they are not to be used, and whether any are not.

        `usual` are the person's colours, and each of the `others` comes with theirs.
        """
        side, ends = max(person.next_region.side, 1), person.pixels[_ENDS]
        places = (ends - person.pixels[HIPS].mean(0)) / side
        before = places if self._places is None else self._places
        swapped = before.reshape(-1, 2, 2)[:, ::-1].reshape(-1, 2)  # The world stage mends left and right.
        moved = np.minimum(*(np.linalg.norm(places - each, axis=1) for each in (before, swapped)))
        has_jumped = moved > _SLACK + _SPEED * (time - self._times)
        seen, limbs = appearance.colours(picture, person), slice(len(TRUNK), None)
        unlike = appearance.distance(seen, appearance.on_either_side(usual))[limbs]
        astray = has_jumped & (unlike > HARDLY)  # To somebody who has not been found, or to a thing.
        for other, theirs in others:
            has_stayed = self._is_astray & (moved > 2 * _SLACK)
            astray |= _lie_on(ends, other) & (has_jumped | has_stayed)
            astray |= borrowed(person, seen, usual, other, theirs)[limbs]
        self._places, self._times = np.where(astray[:, None], before, places), np.where(astray, self._times, time)
        self._is_astray = astray
        if not astray.any():
            return person, False
        kept = np.ones(len(person.pixels))
        for limb in np.flatnonzero(astray):
            kept[_BEYOND[limb]] = 0
        return replace(person, visibility=kept * person.visibility, heat=kept * person.heat), True


def _lie_on(pixels: Array, person: Landmarks) -> Array:
    starts, ends = person.pixels[_STRIPS.T]
    along, offsets = ends - starts, pixels[:, None] - starts
    shares = ((offsets * along).sum(-1) / np.maximum((along**2).sum(-1), 1e-6)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * along, axis=-1).min(1) < _THICKNESS * person.next_region.side
