"""What panels show of jobs and models. It lives in Python, since undo would roll a property back."""

import time
from dataclasses import dataclass, field
from typing import Literal, get_args

import bpy

from ...models import store
from ...models.catalogue import DRAFT, MODELS, STARTER, Model
from ...progress import Progress

Lane = Literal["motion", "models"]  # A download of an hour should not hold up generating.
Board = Literal[
    "motion", "models", "photo", "retarget", "polish", "human", "rig"
]  # Where messages show. Photos run in the lane of motion.
Level = Literal["INFO", "WARNING", "ERROR"]


@dataclass
class Running:
    """A job's latest progress. Its worker writes here, and panels read."""

    progress: Progress = field(default_factory=lambda: Progress("Starting", 0, 0))
    seconds_left: float | None = None
    _phase_start: tuple[float, int] = (0.0, 0)

    def advance(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.label != self.progress.label or progress.done < self.progress.done:
            self._phase_start = now, progress.done
        started, first = self._phase_start
        known = progress.total and progress.done > first
        self.seconds_left = (
            (now - started) / (progress.done - first) * (progress.total - progress.done) if known else None
        )
        self.progress = progress

    @property
    def text(self) -> str:
        if (left := self.seconds_left) is None:
            return self.progress.label
        return f"{self.progress.label}, {f'{left / 60:.0f} min' if left > 100 else f'{max(left, 1):.0f} s'} left"


@dataclass
class InstalledModels:
    """The models and the engine as last seen, so that drawing needs no disk."""

    states: dict[str, str] = field(default_factory=dict)
    installed: frozenset[str] = frozenset()
    default: Model = STARTER
    photo_default: Model = DRAFT
    encoder_to_offer: str = "llama-q8_0"
    folder: str = ""
    engine_problem: str | None = None


running: dict[Lane, Running] = {}
messages: dict[Board, list[tuple[Level, str]]] = {board: [] for board in get_args(Board)}  # From the last job.
shelf = InstalledModels()


def look_at_store() -> None:
    shelf.states = {name: store.state(model) for name, model in MODELS.items()}
    shelf.installed = frozenset(name for name, model in MODELS.items() if store.locate(model))
    shelf.default, shelf.folder = store.best_motion_model(), str(store.home())
    shelf.encoder_to_offer, shelf.photo_default = store.fitting_encoder().name, store.best_photo_model()


def forget_results() -> None:
    """The take or the body that the messages speak of may be gone."""
    for board in messages.keys() - {"models"}:
        messages[board].clear()


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:  # Not the viewport itself, which can be slow to draw.
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()
