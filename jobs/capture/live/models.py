"""The pose of the body in one frame, by the draft or by SAM 3D Body. It is in the camera's axes."""

from collections import deque
from pathlib import Path
from typing import Protocol

import numpy as np

from ....bodies.capture import draft
from ....bodies.capture.fitting import Fit
from ....bodies.person import Body, Box, Camera
from ....engine.devices import WORTH_A_GPU, Compute
from ....engine.mediapipe import threads
from ....engine.mediapipe.draft import Landmarks
from ....engine.sam3d.crop import Intrinsics
from ....engine.sam3d.decoder import NO_PROMPT
from ....engine.sam3d.pose import CAMERA, IDENTITY
from ....errors import concerning
from ....models.catalogue import DRAFT
from ....progress import Job
from ...models import choose
from .. import bodies, detection, loaded_networks
from .watching import Sight

_MARGIN = 0.07  # Of a person's size.


class LiveModel(Protocol):
    def load(self) -> Job[None]: ...

    def body(self, sight: Sight) -> Job[Body]:
        """The sight has a person. Every body has the same skeleton."""


def usual_model(compute: Compute) -> choose.Choice:
    """The best that is installed, if it can keep up. SAM 3D Body needs a GPU for that."""
    if choose.photo_model(None) is DRAFT or not compute.backend(True, WORTH_A_GPU).name.startswith("vulkan"):
        return DRAFT.name
    return None


@concerning("model")
def live_model(model: choose.Choice, compute: Compute) -> LiveModel:
    chosen = choose.photo_model(model)
    threads.use(compute)
    return LiveDraft() if chosen is DRAFT else LiveSam(choose.path_of(chosen), compute)


class LiveDraft:
    _fit: Fit | None = None

    def load(self) -> Job[None]:
        yield from ()

    def body(self, sight: Sight) -> Job[Body]:
        assert sight.person
        yield from ()
        self._fit = Fit(detection.sighting(sight.person, sight.camera), after=self._fit)
        return Body(self._fit.clip, draft.figure(), sight.camera, sight.person.box)


class LiveSam:
    def __init__(self, path: Path, compute: Compute) -> None:
        self._path, self._compute = path, compute
        self._first: Body | None = None

    def load(self) -> Job[None]:
        self._network = yield from loaded_networks.estimator(self._path, self._compute)

    def body(self, sight: Sight) -> Job[Body]:
        """The mesh is not needed, so only the first frame gets one."""
        assert sight.person
        network, camera, box = self._network, sight.camera, _box(sight.person, sight.camera)
        intrinsics = Intrinsics(camera.focal, camera.focal, camera.size[0] / 2, camera.size[1] / 2)
        view = yield from network.look(sight.picture.pixels, box, intrinsics)
        ((_, found),) = deque(network.layers(view, np.array([[0, 0, NO_PROMPT]])), 1)
        mhr, parameters = network.model.mhr, network.model.tables.parameters(found)
        place = view.crop.translation(*found[CAMERA])
        if self._first:
            skeleton, figure = self._first.clip.skeleton, self._first.figure
        else:
            skeleton, figure = bodies.at_rest(mhr, parameters, found[IDENTITY])
        body = Body(bodies.posed(mhr, skeleton, parameters[None], place[None]), figure, camera, box)
        self._first = self._first or body
        return body


def _box(person: Landmarks, camera: Camera) -> Box:
    """Round the landmarks, with room for the crown and the clothes. The outline would be slower to find."""
    pixels = person.pixels.clip(0, camera.size)
    margin = _MARGIN * np.ptp(pixels, axis=0).max() + 1
    (left, top), (right, bottom) = np.clip([pixels.min(0) - margin, pixels.max(0) + margin], 0, camera.size).tolist()
    return left, top, right, bottom
