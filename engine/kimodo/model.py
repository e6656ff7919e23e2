"""Kimodo as a `MotionModel`. The starter is a small network of the same design."""

from collections.abc import Sequence
from typing import Literal

from ...motion.clip import Clip
from ...motion.constraints import Constraint
from ...progress import Job
from ..ops import Backend
from ..sampling import SamplerSettings, Segment
from ..text.minilm import MINILM_WIDTH
from .network import Denoiser, KimodoNetwork
from .sequence import OVERLAP_FRAMES, sample_sequence


class KimodoModel:
    max_frames = 300  # Kimodo jitters beyond 10 s, and falls apart at 20 s.
    overlap_frames = OVERLAP_FRAMES

    def __init__(self, network: KimodoNetwork) -> None:
        self._network = network
        self.name, self.licence, self.fingerprint = network.name, network.licence, network.fingerprint
        self.skeleton, self.fps, self.noise_width = network.layout.skeleton, network.layout.fps, network.layout.width
        self.text_width, self.gigaflop = network.text_width, network.gigaflop()
        # The files do not name their encoder. Only the starter takes MiniLM, and it was trained on single actions.
        self.one_action_at_a_time = self.text_width == MINILM_WIDTH
        self.text_encoder: Literal["minilm", "llama"] = "minilm" if self.one_action_at_a_time else "llama"

    def tokens(self, frames: int) -> int:
        """Two guidance passes, each with the text, the timestep, the heading and the frames."""
        return 2 * (self._network.root.text_tokens + 2 + frames)

    def prepare(self, backend: Backend) -> "KimodoSampler":
        return KimodoSampler(self._network, backend)


class KimodoSampler(Denoiser):
    def sample(
        self,
        segments: Sequence[Segment],
        constraints: Sequence[Constraint],
        settings: SamplerSettings,
        start: tuple[float, float] = (0.0, 0.0),
        heading: float = 0.0,
        label: str = "Generating",
    ) -> Job[Clip]:
        features = yield from sample_sequence(
            self, segments, constraints, settings.guidance, settings.steps, heading, start, label, settings.sampler
        )
        return self.model.layout.decode(features)
