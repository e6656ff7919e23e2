"""What photos and videos need from a pose model, and which model a choice means."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, Protocol

from ...bodies.capture.picture import Picture
from ...bodies.capture.world.observations import Observations
from ...bodies.person import Body, Box, Camera, Pixel
from ...engine.devices import Compute
from ...engine.mediapipe import threads
from ...engine.mediapipe.draft import Landmarks
from ...errors import concerning
from ...models.catalogue import DRAFT
from ...motion.clip import Origin
from ...motion.rotations import Array
from ...progress import Job
from ..models import choose
from .detection import Finder
from .draft_estimator import DraftEstimator
from .sam_estimator import SamEstimator


class PoseEstimator(Protocol):
    """One serves one photo or one video. Its bodies are in the camera's axes."""

    name: str
    path: Path
    notes: tuple[str, ...]
    needs_landmarks: bool  # If not, a box is enough, and `person` may be None.
    frame_seconds: float  # A first guess at the time for one frame of a video.

    def load(self) -> Job[None]:
        """Call before `estimate` or `add_frame`."""

    def warnings(self, told: Container[str] = ()) -> list[str]:
        """Those not in `told`. Ask after the work too, since a GPU may fail in the middle of it."""

    def origin(self, **settings: Any) -> Origin: ...

    def estimate(
        self,
        finder: Finder,
        box: Box,
        person: Landmarks | None,
        camera: Camera,
        moved: Mapping[str, Pixel],
        height: float | None,
    ) -> Job[Body]:
        """One person in the finder's photo. `moved` has the joints that the user dragged.

        A known `height` is a clue to the person's proportions. The caller scales the body to it.
        """

    def planted(self, body: Body, up: Array) -> Body:
        """Correct the feet of a standing body from `estimate`, once the floor's direction is known."""

    def add_frame(self, frame: Picture, box: Box, person: Landmarks | None, camera: Camera) -> Job[None]:
        """See the next frame of a video, and keep what `observations` and `moving_body` need."""

    def observations(self) -> Observations:
        """A row for each frame added so far."""

    def moving_body(self, camera: Camera, box: Box, height: float | None) -> Body:
        """The person's shape. If the observations are exact, it has a pose for each, in the camera's axes."""

    def described(self, body: Body) -> Body:
        """Bring the finished body's `estimate` into line with its pose."""


@concerning("model")
def estimator_for(model: choose.Choice, compute: Compute, mesh: str = "human") -> PoseEstimator:
    """Check that the model is installed. It is not loaded yet."""
    threads.use(compute)
    chosen = choose.photo_model(model)
    path = choose.path_of(chosen)
    if chosen is DRAFT:
        return DraftEstimator(path, mesh)
    return SamEstimator((chosen.resolve() if isinstance(chosen, Path) else chosen).name, path, compute)
