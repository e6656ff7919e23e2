"""Decides from the background whether a camera is still, turns or travels, and finds its turns and its lens."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ....motion.rotations import Array, angles_between
from ....motion.warp import runs
from ..picture import focal_in_pixels
from ..world.observations import Filming
from . import travelling, turning
from .tracks import FEWEST, SLOTS, Tracks

USUAL_LENS = 32.0  # mm. A phone's main camera, cropped as it is to steady a video.
_STILL = 0.5  # Grains: the furthest that most points of a still camera stray.
_JOLT = 0.1  # Seconds for which they may stray further.
_GRID, _WIDELY = 4, 5  # What moves in fewer cells of a grid with this side may be a shadow, a door or a skirt.
_TRAVEL = 0.025  # Of the background's depth.
_KNOWN_LENS = 0.06  # The largest doubt of a focal length that beats the world stage's guess.
_LENS_SECONDS = 10  # The depths of no more footage than this are solved for the lens.
_BLIND = 0.5  # Seconds with no background, from which the user is told.
_NO_BACKGROUND = (
    "The background shows too little detail to tell whether the camera moves, so it is taken to be still. If it"
    " moved, film again with some of the floor or the room in view."
)
_LOST_BACKGROUND = (
    "For up to {:.1f} s the background is too blank or too blurred to follow, so the camera's turn there is a guess."
    " Check the direction in which the person goes on."
)


def filming(tracks: Tracks, focal: float | None) -> tuple[Filming, list[str]]:
    """What the background of one shot says of its camera, and warnings. `focal` is in pixels, if it is known."""
    guess, rows = focal or focal_in_pixels(USUAL_LENS, tracks.size), len(tracks)
    strayed = _strayed(tracks)
    is_blind, stirring = np.isfinite(strayed).sum(1) < FEWEST, _stirring(tracks, strayed)
    if (stirring >= _WIDELY).sum() <= _JOLT * tracks.rate:
        is_doubtful = (is_blind | (stirring > 0)).sum() > max(rows / 2, _BLIND * tracks.rate)
        said = [_NO_BACKGROUND] if is_doubtful else []
        return Filming.still(tracks.size, guess, tracks.rate, rows, bool(focal)), said

    shown = turning.lens(tracks)  # A lens that is stated may be a little wrong, and that is no parallax.
    focal, knows_lens = (known, True) if (known := focal or shown) else _lens_by_depths(tracks, guess)
    stays = any(turning.explains(tracks, each) for each in {focal, shown or focal})
    zooms = not stays and turning.explains(tracks, focal, zooms=True)  # It comes out as travel towards the person.
    journey = None if stays or zooms else travelling.journey(tracks, focal, knows_lens=True)
    if journey and journey.reach > _TRAVEL:
        axes, is_measured = travelling.axes(tracks, journey)
    else:
        (axes, is_measured), stays = turning.axes(tracks, focal, zooms), not zooms

    longest = max((run.stop - run.start + 1 for run in runs(is_blind)), default=0) / tracks.rate
    said = [_LOST_BACKGROUND.format(longest)] if longest > _BLIND else []
    axes = _filled_in(axes, is_measured)
    if stays and not said and angles_between(axes, axes[0]).max() * focal < 2 * _STILL * tracks.grain:
        return Filming.still(tracks.size, focal, tracks.rate, rows, knows_lens), []
    return Filming(tracks.size, focal, tracks.rate, axes[0].T @ axes, stays and not said, knows_lens), said


def _lens_by_depths(tracks: Tracks, guess: float) -> tuple[float, bool]:
    """The focal length, and whether it is final. Parallax hides it, unless the points' depths are solved too."""
    journey = travelling.journey(tracks[: round(_LENS_SECONDS * tracks.rate) + 1], guess, knows_lens=False)
    return (journey.views.focal, True) if journey.lens_doubt < _KNOWN_LENS else (guess, False)


def _strayed(tracks: Tracks) -> Array:
    """[frames, SLOTS]: how many grains each point is from where it was first seen. NaN for a hidden or a new one."""
    _, firsts, points = np.unique(tracks.names, return_index=True, return_inverse=True)
    starts = tracks.pixels.reshape(-1, 2)[firsts][points.reshape(len(tracks), -1)]
    found = np.where(tracks.names >= 0, np.linalg.norm(tracks.pixels - starts, axis=-1) / tracks.grain, np.nan)
    found.flat[firsts[firsts >= SLOTS]] = np.nan
    return found


def _stirring(tracks: Tracks, strayed: Array) -> Array:
    """[frames]: in how many cells of a grid points have moved, where most of them have."""
    moving = strayed > _STILL
    cells = (_GRID * (tracks.pixels / tracks.size + 0.5)).astype(int).clip(0, _GRID - 1) @ (1, _GRID)
    covered = np.zeros((len(tracks), _GRID**2), bool)
    covered[np.nonzero(moving)[0], cells[moving]] = True
    return covered.sum(1) * (2 * moving.sum(1) > np.isfinite(strayed).sum(1))


def _filled_in(axes: Array, is_measured: Array) -> Array:
    known = np.flatnonzero(is_measured)
    if len(known) < 2:
        return np.tile(np.eye(3), (len(axes), 1, 1))
    return Slerp(known, Rotation.from_matrix(axes[known]))(np.arange(len(axes)).clip(known[0], known[-1])).as_matrix()
