"""The pose of the body in one frame, by the draft or by SAM 3D Body. It is in the camera's axes."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....bodies.capture import draft
from ....bodies.capture.live.newest import RecentLandmarks
from ....bodies.capture.world.reading import Reading
from ....bodies.mannequin import SkinnedMesh
from ....bodies.person import Body, Box
from ....engine.devices import WORTH_A_GPU, Compute
from ....engine.mediapipe import threads
from ....engine.mediapipe.regions import Region
from ....engine.sam3d.crop import SIZE, Crop, Intrinsics
from ....engine.sam3d.decoder import NO_PROMPT
from ....engine.sam3d.pose import CAMERA, IDENTITY
from ....errors import concerning
from ....models.catalogue import DRAFT
from ....motion.rotations import Array
from ....motion.skeleton import Skeleton
from ....progress import Job
from ...models import choose
from .. import bodies, loaded_networks
from .watching import Sight

_MARGIN = 0.07  # Of a person's size.


@dataclass(frozen=True, eq=False)
class SolvedSight:
    sight: Sight
    numbers: Array | None = None  # Those of SAM 3D Body's decoder.
    place: Array | None = None  # Of its body, from the camera.


class LiveDraft:
    """The world network reads the pose from the landmarks."""

    def __init__(self, knows_lens: bool) -> None:
        self._knows_lens = knows_lens

    def load(self) -> Job[None]:
        yield from ()
        self._recent = RecentLandmarks(loaded_networks.world(), self._knows_lens)

    def solve(self, sight: Sight) -> Job[SolvedSight]:
        """The slow part, which may have a thread to itself."""
        yield from ()
        return SolvedSight(sight)

    def body(self, solved: SolvedSight) -> tuple[Body, Reading]:
        """Every body has the same skeleton."""
        sight, reading = solved.sight, self._read(solved.sight)
        return Body(self._recent.pose(reading), draft.figure(), sight.camera, _box(sight)), reading

    def _read(self, sight: Sight) -> Reading:
        person = sight.person
        assert person
        seen = person.pixels, person.metres, person.visibility, person.heat
        return self._recent.add(sight.frame.taken, sight.camera, *seen)


class LiveSam(LiveDraft):
    """SAM 3D Body gives the pose, and the world network only which way is up and how the person moves."""

    def __init__(self, path: Path, compute: Compute, knows_lens: bool) -> None:
        super().__init__(knows_lens)
        self._path, self._compute = path, compute
        self._at_rest: tuple[Skeleton, SkinnedMesh] | None = None

    def load(self) -> Job[None]:
        yield from super().load()
        self._network = yield from loaded_networks.estimator(self._path, self._compute)

    def solve(self, sight: Sight) -> Job[SolvedSight]:
        """The engine cuts the crop out. It rounds a little differently from a photo's, and leaves Python free."""
        camera, box = sight.camera, _box(sight)
        crop = Crop.around(box, Intrinsics.of(*camera.size, camera.focal))
        pixels = Region(crop.x, crop.y, crop.side).sample(sight.picture.pixels, SIZE, repeat_edges=False)
        view = yield from self._network.look_at(pixels, crop, box)
        ((_, numbers),) = deque(self._network.layers(view, np.array([[0, 0, NO_PROMPT]])), 1)
        return SolvedSight(sight, numbers, crop.translation(*numbers[CAMERA]))

    def body(self, solved: SolvedSight) -> tuple[Body, Reading]:
        """The mesh is not needed, so only the first frame gets one."""
        sight, model = solved.sight, self._network.model
        assert solved.numbers is not None and solved.place is not None
        parameters = model.tables.parameters(solved.numbers)
        self._at_rest = self._at_rest or bodies.at_rest(model.mhr, parameters, solved.numbers[IDENTITY])
        skeleton, figure = self._at_rest
        clip = bodies.posed(model.mhr, skeleton, parameters[None], solved.place[None])
        return Body(clip, figure, sight.camera, _box(sight)), self._read(sight)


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
