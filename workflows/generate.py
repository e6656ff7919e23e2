"""From prompts to clips."""

from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

from ..errors import code_of
from ..jobs.generate import Generation, Request, fetching, sitting, turning
from ..jobs.generate.history import BULKY
from ..motion.clip import Clip
from ..options import Values
from ..progress import Job, Progress, map_progress
from ..scene.files.output import NamedClip
from .base import Destination, Result, Workflow


class Generate(Workflow[list[Clip]]):
    def __init__(self, values: Values, to: Destination, variations: int = 1) -> None:
        """`values` are those of `options.GENERATE`, and the prompt. Each variation takes the next seed."""
        super().__init__(to)
        self._variations = variations
        with to.visit():
            request = Request.from_options(to.plain(values), self.load)
            self.request = to.prepare(replace(request, leg_length=to.leg_length()) if request.speed else request)
            self._steer()
            self.request = turning.directed(self.request, self.to.cues(self.request), self.warnings.append)

    def _steer(self) -> None:
        cues, request = self.to.cues(self.request), self.request
        self._has_own_keys = bool(request.constraints)
        if request.parts or request.edits.mirror:
            return
        ground, warn = next((cue.target for cue in cues if cue.kind == "ground"), ""), self.warnings.append
        seats, props = ([cue for cue in cues if cue.kind == kind] for kind in ("seat", "pick_up"))
        to_seat, to_prop = (partial(self.to.survey, ground=ground, kind=kind) for kind in ("seat", "pick_up"))
        props.sort(key=lambda cue: cue.span or (0, 0))
        early = [cue for cue in props if fetching.comes_first(request, cue, seats)]
        for cue in early:
            request = fetching.steered(request, cue, to_prop, cue is props[-1] and not seats, warn)
        if seats:
            request = sitting.steered(request, seats, to_seat, warn)
        for cue in (cue for cue in props if cue not in early):
            request = fetching.steered(request, cue, to_prop, cue is props[-1], warn)
        self.request = request

    @cached_property
    def generation(self) -> Generation:
        """The job of the first variation. Making it opens the model and checks the whole request."""
        return Generation(self.request)

    def run(self) -> Job[list[Clip]]:
        request, count, clips = self.request, self._variations, []
        self.to.check_clip(self.generation.skeleton, request.edits)
        for number in range(count):
            generation = Generation(replace(request, seed=request.seed + number)) if number else self.generation
            suffix = f" ({number + 1} of {count})" if count > 1 else ""
            clips.append((yield from map_progress(generation.run(), partial(_labelled, suffix))))
            self.notes += [note for note in generation.notes if self._has_own_keys or code_of(note) != "fingers"]
            self.warnings += generation.warnings
        return clips

    def deliver(self, made: list[Clip], to: Destination) -> Result:
        return to.deliver_clips([NamedClip(None, clip) for clip in made])


def facts(clip: Clip) -> dict[str, Any]:
    """How a clip was made, for a report."""
    origin = asdict(clip.origin)
    return origin | {"settings": {key: value for key, value in origin["settings"].items() if key not in BULKY}}


def _labelled(suffix: str, progress: Progress) -> Progress:
    return replace(progress, label=progress.label + suffix)
