"""The chosen photo model, and SAM 3D Body's part of a job."""

from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...body.capture.picture import Picture
from ...body.person import POINTS, Body, Box, Camera, Pixel
from ...engine.devices import Compute
from ...engine.mhr.model import Mhr
from ...engine.sam3d.crop import Intrinsics
from ...engine.sam3d.network import Click, CropFeatures, Estimate, Estimator
from ...models.catalogue import DRAFT, SAM3D_BODY
from ...motion.clip import Origin
from ...motion.rotations import Array
from ...progress import Job, Progress, map_progress
from ..models import choose
from . import bodies, loaded_networks

Retold = Callable[[Progress], Progress]
DRAFT_NOTE = "This is a draft: the mannequin, with rough depth and relaxed hands. SAM 3D Body gives shape and fingers."
MOST_CLICKS = 4  # That the network takes well.
_KEPT_VIEWS = 6
_SHARPEST = 2048  # Pixels across a box. The network samples 512 of them, and would see a larger one's grain.
_views: dict[object, tuple[CropFeatures, Estimate]] = {}


class Solver:
    """Making one checks that the model is there."""

    def __init__(self, model: choose.Choice, compute: Compute) -> None:
        chosen = choose.photo_model(model)
        self.path, self.compute, self.is_draft = choose.path_of(chosen), compute, chosen is DRAFT
        self.name = (chosen.resolve() if isinstance(chosen, Path) else chosen).name
        self._estimator: Estimator | None = None

    def warnings(self, told: Container[str] = ()) -> list[str]:
        """Those not `told` yet. Ask after the work too, since a GPU may fail in the middle of it."""
        return [] if self.is_draft else [each for each in self.compute.warnings() if each not in told]

    @property
    def mhr(self) -> Mhr:
        assert self._estimator
        return self._estimator.model.mhr

    def origin(self, **settings: Any) -> Origin:
        if self._estimator:
            backend = self._estimator.backend
            settings |= {"precision": "fast" if backend.fast else "exact", "backend": backend.name}
        return Origin(self.name, (DRAFT if self.is_draft else SAM3D_BODY).licence.name, settings=settings)

    def load(self) -> Job[Estimator]:
        self._estimator = self._estimator or (yield from loaded_networks.estimator(self.path, self.compute))
        return self._estimator

    def look(self, picture: Picture, box: Box, camera: Camera, told: Retold) -> Job[tuple[CropFeatures, Estimate]]:
        """The estimate's pixels are those of the picture divided by `_reduction`."""
        estimator, factor = (yield from self.load()), _reduction(box)
        width, height = np.divide(picture.size, factor).tolist()
        intrinsics = Intrinsics(camera.focal / factor, camera.focal / factor, width / 2, height / 2)
        looking = estimator.look(picture.reduced(factor), np.divide(box, factor).tolist(), intrinsics)
        view = yield from map_progress(looking, told)
        return view, estimator.estimate(view)

    def refined(
        self, picture: Picture, box: Box, camera: Camera, moved: Mapping[str, Pixel], told: Retold
    ) -> Job[dict[str, Array]]:
        """Return SAM 3D Body's keys. What the backbone saw is kept, so that a dragged joint is solved at once."""
        estimator, factor = (yield from self.load()), _reduction(box)
        backend = estimator.backend
        key = picture.fingerprint, box, camera.focal, estimator.model.fingerprint, backend.name, backend.fast
        seen = _views.pop(key) if key in _views else (yield from self.look(picture, box, camera, told))
        view, estimate = _views[key] = seen
        for old in list(_views)[:-_KEPT_VIEWS]:
            del _views[old]
        clicks = [Click(POINTS[name][0], x / factor, y / factor) for name, (x, y) in moved.items()]
        for first in range(0, len(clicks), MOST_CLICKS):
            estimate = estimator.estimate(view, clicks[first : first + MOST_CLICKS], estimate)
        return self.arrays(estimate, box)

    def arrays(self, estimate: Estimate, box: Box) -> dict[str, Array]:
        """Under SAM 3D Body's keys, in the pixels of the whole picture."""
        arrays, factor = estimate.arrays(), _reduction(box)
        in_pixels = ("pred_keypoints_2d", "bbox", "lhand_bbox", "rhand_bbox", "focal_length")
        return arrays | {key: arrays[key] * np.float32(factor) for key in in_pixels}

    def body(self, estimate: dict[str, Array], camera: Camera, box: Box, origin: Origin) -> Body:
        return bodies.body(self.mhr, estimate, camera, box, origin)


def _reduction(box: Box) -> int:
    side = max(box[2] - box[0], box[3] - box[1])
    return 1 if side <= _SHARPEST else int(2 * side / _SHARPEST)


def free() -> None:
    _views.clear()
