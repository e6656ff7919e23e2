"""Measures whether `fast` is accurate enough for SAM 3D Body's weights: one whole estimate in each precision."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from ...motion.rotations import Array
from ...progress import Job, Progress, map_progress
from ..ops import Backend, Network, Resident
from .crop import SIZE, Intrinsics
from .loading import BodyModel
from .network import Estimator

LIMIT_MM = 6.0
BOX = (150.0, 40.0, 370.0, 480.0)
_SKIN, _SHIRT, _TROUSERS, _DARK = (222, 170, 140), (180, 50, 45), (45, 65, 120), (50, 38, 30)
# Round strokes, from the back to the front: the colour, the radius, and a line of points.
_FIGURE = (
    (_TROUSERS, 21, [(236, 262), (222, 360), (214, 446)]),
    (_TROUSERS, 21, [(276, 262), (296, 356), (298, 446)]),
    (_DARK, 13, [(214, 462), (194, 468)]),
    (_DARK, 13, [(298, 462), (318, 468)]),
    (_SKIN, 12, [(208, 140), (182, 202), (166, 270)]),
    (_SKIN, 12, [(304, 140), (344, 190), (356, 118)]),
    (_SKIN, 12, [(256, 90), (256, 125)]),
    (_SHIRT, 40, [(256, 156), (256, 222)]),
    (_SHIRT, 17, [(198, 164), (212, 136), (300, 136), (318, 158)]),
    (_DARK, 25, [(256, 64), (256, 68)]),
    (_SKIN, 22, [(256, 74), (256, 84)]),
    (_DARK, 3, [(246, 74), (248, 74)]),
    (_DARK, 3, [(264, 74), (266, 74)]),
    (_SHIRT, 2, [(250, 93), (262, 93)]),
)


def drawn_person() -> Array:
    """A waving figure in BOX. With no person in the image, a trained network could be unstable in any precision."""
    points = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), -1)
    image = 215 - points[..., 1:] / SIZE * (70, 60, 80)
    for colour, radius, line in _FIGURE:
        for start, step in zip(line[:-1], np.diff(line, axis=0), strict=True):
            along = ((points - start) @ step / (step @ step)).clip(0, 1)
            apart = np.linalg.norm(points - start - along[..., None] * step, axis=-1) / radius
            image[apart < 1] = np.outer(1 - 0.3 * apart[apart < 1] ** 2, colour)
    return (image + np.random.RandomState(0).normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)


class _Streaming:
    """Releases each network's weights at once, so that the check needs no more memory than the fast run."""

    batch_tokens = 0

    def __init__(self, backend: Backend) -> None:
        self._backend, self.fast = backend, backend.fast

    def compile(self, network: Network) -> Callable[..., Resident]:
        return partial(self._backend.run_once, network)


def measure_drift(model: BodyModel, exact: Backend, fast: Estimator) -> Job[float]:
    """Return the largest distance between a vertex of the two runs, in millimetres."""
    image, meshes = drawn_person(), list[Array]()

    def of_both(progress: Progress) -> Progress:
        done = len(meshes) * progress.total + progress.done
        return Progress("Checking precision, once for this model", done, 2 * progress.total)

    for estimator in (Estimator(model, cast(Backend, _Streaming(exact))), fast):
        looking = estimator.look(image, BOX, Intrinsics.of(SIZE, SIZE))
        view = yield from map_progress(looking, of_both)
        if not np.isfinite(view.context).all() and estimator is fast:
            return float("inf")
        meshes.append(estimator.estimate(view).vertices)
    return 1000 * float(np.linalg.norm(meshes[1] - meshes[0], axis=1).max())
