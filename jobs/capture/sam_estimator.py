"""SAM 3D Body as a `PoseEstimator`."""

from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...bodies.capture.picture import Picture
from ...bodies.capture.world.observations import Observations
from ...bodies.person import POINTS, Body, Box, Camera, Pixel
from ...engine.cpu.cores import processors
from ...engine.devices import Compute
from ...engine.mediapipe.draft import Landmarks
from ...engine.sam3d.crop import Intrinsics
from ...engine.sam3d.network import Click, CropFeatures, Estimate, Estimator
from ...models.catalogue import SAM3D_BODY
from ...motion.clip import Origin
from ...motion.rotations import Array
from ...progress import Job
from . import bodies, loaded_networks, sam_details
from .detection import Finder
from .draft_estimator import FRAME_SECONDS

_MOST_CLICKS = 4  # The network takes no more dragged joints than this well in one pass.
_KEPT_VIEWS = 6
_CORE_SECONDS = 24.0  # For one frame on one core.
_SHARPEST = 2048  # Pixels across a box. The network samples 512 of them, and would see a larger box's grain.
_views: dict[object, tuple[CropFeatures, Estimate]] = {}


class SamEstimator:
    needs_landmarks = False
    notes: tuple[str, ...] = ()
    _network: Estimator

    def __init__(self, name: str, path: Path, compute: Compute) -> None:
        self.name, self.path, self._compute = name, path, compute
        self.frame_seconds = FRAME_SECONDS + _CORE_SECONDS / min(compute.threads or 16, processors())
        self._frames: list[tuple[Array, Array, Array]] = []  # MHR's parameters, identity and position.
        self._rows: list[tuple[Array, Array, Array, Array]] = []
        self._first: dict[str, Array] = {}

    def load(self) -> Job[None]:
        self._network = yield from loaded_networks.estimator(self.path, self._compute)

    def warnings(self, told: Container[str] = ()) -> list[str]:
        return [each for each in self._compute.warnings() if each not in told]

    def origin(self, **settings: Any) -> Origin:
        backend = self._network.backend
        settings |= {"precision": "fast" if backend.fast else "exact", "backend": backend.name}
        return Origin(self.name, SAM3D_BODY.licence.name, settings=settings)

    def estimate(
        self,
        finder: Finder,
        box: Box,
        person: Landmarks | None,
        camera: Camera,
        moved: Mapping[str, Pixel],
        height: float | None,
    ) -> Job[Body]:
        """The backbone's features are cached, so that a dragged joint is solved at once."""
        network, backend, picture, factor = self._network, self._network.backend, finder.picture, _reduction(box)
        key = picture.fingerprint, box, camera.focal, network.model.fingerprint, backend.name, backend.fast
        seen = _views.pop(key) if key in _views else (yield from self._look(picture, box, camera))
        view, estimate = _views[key] = seen
        for old in list(_views)[:-_KEPT_VIEWS]:
            del _views[old]
        clicks = [Click(POINTS[name][0], x / factor, y / factor) for name, (x, y) in moved.items()]
        for first in range(0, len(clicks), _MOST_CLICKS):
            estimate = network.estimate(view, clicks[first : first + _MOST_CLICKS], estimate)
        return bodies.body(network.model.mhr, _arrays(estimate, box), camera, box, self.origin())

    def planted(self, body: Body, up: Array) -> Body:
        return body

    def add_frame(self, frame: Picture, box: Box, person: Landmarks | None, camera: Camera) -> Job[None]:
        _, estimate = yield from self._look(frame, box, camera)
        arrays = _arrays(estimate, box)
        self._first = self._first or arrays
        self._rows.append(bodies.as_landmarks(arrays, camera))
        self._frames.append((estimate.parameters, estimate.identity, estimate.translation))

    def observations(self) -> Observations:
        return replace(Observations.of(self._rows), is_exact=True)

    def moving_body(self, camera: Camera, box: Box, height: float | None) -> Body:
        mhr = self._network.model.mhr
        parameters, identities, places = map(np.array, zip(*self._frames, strict=True))
        skeleton, figure = bodies.at_rest(mhr, np.median(parameters, axis=0), np.median(identities, axis=0))
        poses = bodies.posed(mhr, skeleton, parameters, places)
        # A frame that overestimates the person's height also puts them too far away.
        sizes = bodies.size(mhr, parameters)
        poses = replace(poses, root_positions=poses.root_positions * (np.median(sizes) / sizes)[:, None])
        return Body(poses, figure, camera, box, None, mhr.uvs[mhr.uv_faces], self._first)

    def described(self, body: Body) -> Body:
        is_refined = any(map(body.clip.origin.settings.get, ("fingers", "head")))
        return sam_details.described(self._network, body) if is_refined else body

    def _look(self, picture: Picture, box: Box, camera: Camera) -> Job[tuple[CropFeatures, Estimate]]:
        """The estimate's pixels are those of the picture divided by `_reduction`."""
        factor = _reduction(box)
        width, height = np.divide(picture.size, factor).tolist()
        intrinsics = Intrinsics(camera.focal / factor, camera.focal / factor, width / 2, height / 2)
        view = yield from self._network.look(picture.reduced(factor), np.divide(box, factor).tolist(), intrinsics)
        return view, self._network.estimate(view)


def _arrays(estimate: Estimate, box: Box) -> dict[str, Array]:
    """Under SAM 3D Body's keys, in the pixels of the whole picture."""
    arrays, factor = estimate.arrays(), _reduction(box)
    in_pixels = ("pred_keypoints_2d", "bbox", "lhand_bbox", "rhand_bbox", "focal_length")
    return arrays | {key: arrays[key] * np.float32(factor) for key in in_pixels}


def _reduction(box: Box) -> int:
    side = max(box[2] - box[0], box[3] - box[1])
    return 1 if side <= _SHARPEST else int(2 * side / _SHARPEST)


def free() -> None:
    _views.clear()
