"""Bundle adjustment of a few frames: their cameras and the depths of their points, solved together.

Near points shift more than far ones as a camera travels, while a turn shifts all alike. That tells the two apart. A
point is a ray from the first camera that saw it, and a nearness: one over its depth, which is 0 on the horizon.
"""

from dataclasses import dataclass, replace

import numpy as np

from ....motion.rotations import Array, from_rotation_vectors
from .tracks import NOISE, Tracks

DAMPING = 100.0  # It keeps a camera in place where the points leave it free.
_NEARNESS = 1.5  # How far a point's nearness may be from a floor's, whose usual nearness is 1.
_STRIDE = 0.3  # How far a camera may be from the one before, in those units.
_FIRM = 1e9  # The weight that holds a value where it is.


@dataclass(frozen=True, eq=False)
class Views:
    axes: Array  # [views, 3, 3]
    positions: Array  # [views, 3], in usual depths of the background.
    focal: float


@dataclass(frozen=True, eq=False)
class Adjusted:
    views: Views
    nearness: Array  # [views, SLOTS]: one over each point's depth in each view, or NaN.
    lens_weight: float  # One over the variance of the focal length's logarithm, from these points alone.
    miss: float  # The points' mean robust cost.

    @property
    def reach(self) -> float:
        """How far the camera went, as a share of the background's usual depth."""
        return float(np.linalg.norm(np.ptp(self.views.positions, axis=0)) * np.nanmedian(self.nearness))


def linearised(seen: Array, nearness: Array, pixels: Array, focal: float) -> tuple[Array, Array, Array]:
    """Of points [..., 3] in a camera's axes that were found at `pixels` [..., 2], with y up.

    Returns their misses [..., 2], and how those change with the point [..., 2, 3], and with a turn and a step of the
    camera along its own axes [..., 2, 6].
    """
    scale = -1 / np.minimum(seen[..., 2:], -1e-2)
    flat = seen[..., :2] * scale
    by_point = np.zeros((*flat.shape, 3))
    by_point[..., 0, 0] = by_point[..., 1, 1] = 1
    by_point[..., 2] = flat
    by_point *= focal * scale[..., None]
    by_camera = np.concatenate([np.cross(by_point, seen[..., None, :]), -nearness[..., None, None] * by_point], -1)
    return focal * flat - pixels, by_point, by_camera


def trust(misses: Array, softness: float) -> Array:
    """Cauchy's weights for misses [..., 2] in grains, so that a point on something that moves hardly counts."""
    return 1 / (NOISE**2 + (misses**2).sum(-1) / softness**2)


def adjusted(tracks: Tracks, views: Views, rounds: int, lens_weight: float | None) -> Adjusted:
    """Refine a view for each frame of `tracks`. The first stays. So does the lens, unless its weight is given."""
    frames, slots = np.nonzero(tracks.names >= 0)
    _, firsts, points = np.unique(tracks.names[frames, slots], return_index=True, return_inverse=True)
    count, anchors, start = len(tracks), frames[firsts], views.focal
    pixels, is_seen = np.zeros((count, len(firsts), 2)), np.zeros((count, len(firsts)), bool)
    pixels[frames, points], is_seen[frames, points] = tracks.pixels[frames, slots] * (1, -1) / tracks.grain, True
    first_pixels, origins, bases = (
        pixels[anchors, np.arange(len(firsts))],
        views.positions[anchors],
        views.axes[anchors],
    )
    floor = np.exp(-2 * first_pixels[:, 1] * tracks.grain / tracks.size[1])  # Lower in the picture is nearer.
    places = np.column_stack([first_pixels * tracks.grain / views.focal, floor])  # The ray's x and y, and nearness.

    # The first two rounds place the points, before the cameras may move to suit them.
    for is_early, softness in zip(np.arange(rounds + 2) < 2, np.r_[30, 4, np.geomspace(8, 1.5, rounds)], strict=True):
        rays = (bases[..., :2] @ places[:, :2, None])[..., 0] - bases[..., 2]
        offsets = (origins - views.positions[:, None]) @ views.axes
        seen = rays @ views.axes + places[:, 2:] * offsets
        misses, by_seen, by_camera = linearised(seen, places[:, 2], pixels, views.focal / tracks.grain)
        roots = np.sqrt(trust(misses, softness) * is_seen)[..., None, None]
        moves = np.stack([bases[..., 0] @ views.axes, bases[..., 1] @ views.axes, offsets], -1)
        by_place, weighted = roots * by_seen @ moves, roots * misses[..., None]
        stacked = by_place.transpose(1, 3, 0, 2).reshape(len(places), 3, -1)
        normal, slope = stacked @ stacked.swapaxes(1, 2), stacked @ weighted.swapaxes(0, 1).reshape(len(places), -1, 1)
        is_behind = places[:, 2] < 0
        pull = np.where(is_behind, 30 / _NEARNESS, 1 / _NEARNESS) ** 2
        normal[:, 2, 2] += pull
        slope[:, 2, 0] += pull * (places[:, 2] - floor * ~is_behind)
        inverse = np.linalg.inv(normal + 1e-6 * np.eye(3))
        if not is_early:
            by_view = roots * np.concatenate([by_camera, (misses + pixels)[..., None]], -1)
            lens = (lens_weight or _FIRM), np.log(views.focal / start)
            step, coupled, found_weight = _camera_step(views, by_view, by_place, weighted, inverse, slope, lens)
            slope, views = slope + coupled, _stepped(views, step)
        places = places - (inverse @ slope)[..., 0]

    nearness = np.full(tracks.names.shape, np.nan)
    in_views = np.where(is_seen.sum(0) > 1, places[:, 2] / np.maximum(-seen[..., 2], 1e-2), np.nan)
    nearness[frames, slots] = in_views[frames, points]
    return Adjusted(views, nearness, found_weight, float(np.log1p((misses[is_seen] / NOISE) ** 2).mean()))


def _camera_step(
    views: Views,
    by_view: Array,
    by_place: Array,
    misses: Array,
    inverse: Array,
    slope: Array,
    lens: tuple[float, float],
) -> tuple[Array, Array, float]:
    """Solve for six numbers a view and the lens, with the points eliminated (the Schur complement).

    Returns that step, what it adds to the points' slopes, and the weight that the points give the lens.
    """
    count, points = by_view.shape[:2]
    size, flat = 6 * count + 1, by_view.reshape(count, -1, 7)
    spread = np.zeros((count, 7, size))  # From a view's seven numbers to all.
    spread[:, :6], spread[:, 6, -1] = np.eye(size)[:-1].reshape(count, 6, size), 1
    gather = spread.reshape(-1, size).T
    normal = gather @ (flat.swapaxes(1, 2) @ flat @ spread).reshape(-1, size)
    gradient = gather @ (flat.swapaxes(1, 2) @ misses.reshape(count, -1, 1)).ravel()
    both = (by_place.swapaxes(2, 3) @ by_view).transpose(1, 2, 0, 3)
    coupling = np.concatenate([both[..., :6].reshape(points, 3, -1), both[..., 6:].sum(2)], -1)
    reduced = (inverse @ coupling).reshape(-1, size).T
    normal, gradient = normal - reduced @ coupling.reshape(-1, size), gradient - reduced @ slope.ravel()

    strides = np.diff(views.axes @ spread[:, 3:6], axis=0).reshape(-1, size) / _STRIDE
    normal += strides.T @ strides + np.diag(np.r_[np.full(6, _FIRM), np.full(size - 7, DAMPING), lens[0]])
    gradient += strides.T @ np.diff(views.positions, axis=0).ravel() / _STRIDE
    gradient[-1] += lens[0] * lens[1]
    step, last = np.linalg.solve(normal, np.column_stack([-gradient, np.eye(size)[-1]])).T
    return step, coupling @ step[:, None], max(1 / last[-1] - lens[0], 0)


def _stepped(views: Views, step: Array) -> Views:
    return replace(moved(views, step[:-1].reshape(-1, 6)), focal=views.focal * float(np.exp(step[-1].clip(-0.2, 0.2))))


def moved(views: Views, steps: Array) -> Views:
    """After a turn and a step [views, 6] along each one's own axes."""
    positions = views.positions + (views.axes @ steps[:, 3:, None])[..., 0]
    return Views(views.axes @ from_rotation_vectors(steps[:, :3]), positions, views.focal)
