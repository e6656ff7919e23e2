"""What the rest of Kinemime needs from a motion model, and the families of models that it can load.

To add a family, write its package in engine/, list it in FAMILIES, and name its models in models/catalogue.py.
"""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Literal, Protocol

from ..motion.clip import Clip
from ..motion.constraints import Constraint
from ..motion.skeleton import Skeleton
from ..progress import Job
from .kimodo import loading as kimodo
from .kimodo.model import KimodoModel
from .ops import Backend
from .sampling import SamplerSettings, Segment
from .weights.gguf_file import read_gguf
from .weights.tensors import WeightFile


class MotionSampler(Protocol):
    """A motion model that is ready to run on one back end."""

    backend: Backend

    def sample(
        self,
        segments: Sequence[Segment],
        constraints: Sequence[Constraint],
        settings: SamplerSettings,
        start: tuple[float, float] = (0.0, 0.0),
        heading: float = 0.0,
        label: str = "Generating",
    ) -> Job[Clip]:
        """Make the segments as one clip, which begins at `start` (x, z) and faces `heading`.

        Constraints count their frames along the whole clip. The same noise must give the same clip.
        """


class MotionModel(Hashable, Protocol):
    """An opened file. Opening is quick, because the weights stay on disk until they are needed."""

    name: str
    licence: str
    fingerprint: str  # Of the weights. Self-checks are stored under it.
    skeleton: Skeleton
    fps: float
    text_encoder: Literal["minilm", "llama"]
    text_width: int
    noise_width: int
    max_frames: int  # For one prompt.
    overlap_frames: int  # That a segment shares with the one before.
    one_action_at_a_time: bool  # If so, "walks, then waves" is made as two prompts.
    gigaflop: float  # The work of a usual clip, which decides whether a GPU is worth starting.

    def tokens(self, frames: int) -> int:
        """How much of a back end's `batch_tokens` one clip takes."""

    def prepare(self, backend: Backend) -> MotionSampler: ...


# Each family's loader, by the architecture that its GGUF files state.
FAMILIES: dict[str, Callable[[WeightFile], MotionModel]] = {
    kimodo.ARCHITECTURE: lambda file: KimodoModel(kimodo.from_file(file)),
}


def load_motion_model(path: Path) -> MotionModel:
    """Open a .gguf file of any family, or NVIDIA's checkpoint of Kimodo."""
    if kimodo.is_checkpoint(path):
        return KimodoModel(kimodo.load_kimodo(path))
    file = read_gguf(path, *FAMILIES)
    return FAMILIES[file.setting("general.architecture", str)](file)


def convert_checkpoint(checkpoint: Path, target: Path, title: str | None = None) -> Job[None]:
    """Write a checkpoint in its makers' own format as a GGUF file."""
    from .kimodo.conversion import write_gguf  # Imports yaml, which is slow.

    return write_gguf(checkpoint, target, title)
