"""The pose of the body in one frame, by the draft or by SAM 3D Body. It is in the camera's axes."""

from collections import deque
from pathlib import Path

import numpy as np

from ....bodies.capture import draft
from ....bodies.capture.live.newest import RecentLandmarks
from ....bodies.capture.world.reading import Reading
from ....bodies.person import Body, Box
from ....engine.devices import WORTH_A_GPU, Compute
from ....engine.mediapipe import threads
from ....engine.sam3d.crop import Intrinsics
from ....engine.sam3d.decoder import NO_PROMPT
from ....engine.sam3d.pose import CAMERA, IDENTITY
from ....errors import concerning
from ....models.catalogue import DRAFT
from ....progress import Job
from ...models import choose
from .. import bodies, loaded_networks
from .watching import Sight

_MARGIN = 0.07  # Of a person's size.


class LiveDraft:
    """The world network reads the pose from the landmarks."""

    def __init__(self, knows_lens: bool) -> None:
        self._knows_lens = knows_lens

    def load(self) -> Job[None]:
        yield from ()
        self._recent = RecentLandmarks(loaded_networks.world(), self._knows_lens)

    def read(self, sight: Sight) -> Reading:
        person = sight.person
        assert person
        seen = person.pixels, person.metres, person.visibility, person.heat
        return self._recent.add(sight.frame.taken, sight.camera, *seen)

    def body(self, sight: Sight, reading: Reading) -> Job[Body]:
        """For the sight that was read last. Every body has the same skeleton."""
        yield from ()
        return Body(self._recent.pose(reading), draft.figure(), sight.camera, _box(sight))


class LiveSam(LiveDraft):
    """SAM 3D Body gives the pose, and the world network only which way is up and how the person moves."""

    def __init__(self, path: Path, compute: Compute, knows_lens: bool) -> None:
        super().__init__(knows_lens)
        self._path, self._compute = path, compute
        self._first: Body | None = None

    def load(self) -> Job[None]:
        yield from super().load()
        self._network = yield from loaded_networks.estimator(self._path, self._compute)

    def body(self, sight: Sight, reading: Reading) -> Job[Body]:
        """The mesh is not needed, so only the first frame gets one."""
        network, camera, box = self._network, sight.camera, _box(sight)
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


def _box(sight: Sight) -> Box:
    """Round the landmarks, with room for the crown and the clothes. The outline would be slower to find."""
    assert sight.person
    camera, pixels = sight.camera, sight.person.pixels.clip(0, sight.camera.size)
    margin = _MARGIN * np.ptp(pixels, axis=0).max() + 1
    (left, top), (right, bottom) = np.clip([pixels.min(0) - margin, pixels.max(0) + margin], 0, camera.size).tolist()
    return left, top, right, bottom


def usual_model(compute: Compute) -> choose.Choice:
    """The best that is installed, if it can keep up. SAM 3D Body needs a GPU for that."""
    if choose.photo_model(None) is DRAFT or not compute.backend(True, WORTH_A_GPU).name.startswith("vulkan"):
        return DRAFT.name
    return None


@concerning("model")
def live_model(model: choose.Choice, compute: Compute, knows_lens: bool) -> LiveDraft:
    chosen = choose.photo_model(model)
    threads.use(compute)
    return LiveDraft(knows_lens) if chosen is DRAFT else LiveSam(choose.path_of(chosen), compute, knows_lens)
