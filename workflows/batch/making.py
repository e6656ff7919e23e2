"""What each kind of order makes, and how that is written."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...edits import pipeline
from ...edits.settings import edits_from
from ...errors import KinemimeError, concerning
from ...jobs.generate import Generation, Request, history
from ...motion import formats
from ...motion.clip import Clip
from ...motion.skeleton import Skeleton
from ...progress import Job, Progress
from ...scene.files import sources
from ...scene.files.output import CHARACTER_ENDINGS
from . import receipts
from .batch_jobs import BatchJob, OutputFile, typed
from .texts import Text

_MOST_AT_A_TIME = 32  # A kill loses no more clips than this.
_SOME_FRAMES = 100  # Stands for the length of a clip that has not been read.


class UnusableError(KinemimeError):
    """The job is written rightly, but its clip, photo or rig cannot be used."""


@contextmanager
def _using(*keys: str, code: str | None = None) -> Iterator[None]:
    """Errors concern the file of these keys, and make it unusable: all of them, or those with this code."""
    with concerning(*keys):
        try:
            yield
        except KinemimeError as error:
            if code not in (None, error.problem.code):
                raise
            raise UnusableError(error.problem) from error


@dataclass(frozen=True)
class Needs:
    """What an order asks of the engine."""

    kind: Hashable = None  # Orders of one kind can be denoised together.
    at_a_time: int = 1  # How many of them are worth it.
    texts: tuple[Text, ...] = ()


class Maker:
    """Making one checks the order's values, which is quick."""

    skeleton: Skeleton | None = None
    needs = Needs()

    def __init__(self, order: BatchJob, threads: int | None) -> None:
        self.warnings: list[str] = []
        self._values = typed(order.values)

    def check(self) -> None:
        """Check further, what `run` would find for itself."""

    def check_paths(self, target: OutputFile) -> None:
        target.output().check_paths(self.skeleton)

    def run(self) -> Job[Clip]:
        raise NotImplementedError

    def write(self, clip: Clip, target: OutputFile) -> dict[str, Any]:
        return target.output().write(clip, target.values.get("name"))

    def _load(self, path: Path, animation: str | None = None, armature: str | None = None) -> Clip:
        with _using(*(key for key, value in self._values.items() if str(value) == str(path))):
            return sources.load_clip(path, self.warnings.append, animation, armature)


class _Prompted(Maker):
    def __init__(self, order: BatchJob, threads: int | None) -> None:
        super().__init__(order, threads)
        values = {"threads": threads} | self._values
        leg_length = None
        if "rig" in values and "speed" in values:
            files = values["rig"], values.get("map")
            stamps = tuple(tuple(receipts.status(file)) for file in files if file)
            leg_length = _leg_length(*files, values.get("armature"), stamps)
        request = Request.from_options(values, self._load, leg_length)
        compute = request.compute
        self._generation = Generation(request)
        model, beats = self._generation.model, self._generation.beats
        self.skeleton = self._generation.skeleton

        lengths, encoder = tuple(beat.frames for beat in beats), self._generation.encoder
        prompts = [beat.prompt for beat in beats if beat.prompt.strip() and request.embedding is None]
        tokens = model.tokens(max(lengths))
        self.needs = Needs(
            kind=(lengths, request.steps, request.guidance, request.loop, bool(request.constraints)),
            at_a_time=min(compute.backend(False, model.gigaflop).batch_tokens // tokens, _MOST_AT_A_TIME),
            texts=tuple(Text(prompt, encoder, compute) for prompt in prompts),
        )

    def run(self) -> Job[Clip]:
        clip = yield from self._generation.run()
        self.warnings += self._generation.warnings
        return clip


@lru_cache(64)
def _leg_length(rig: Path, bone_map: Path | None, armature: str | None, stamps: Hashable) -> float:
    """Opening a rig takes longer than making a clip. `stamps` change when the files do."""
    with _using("rig"):
        return sources.leg_length(rig, bone_map, armature)


class _Converted(Maker):
    def __init__(self, order: BatchJob, threads: int | None) -> None:
        super().__init__(order, threads)
        self._edits = edits_from(self._values, self._load)

    def check(self) -> None:
        """A file that takes Blender to read is read only once, when it is baked. Another job's may not be there yet."""
        path = self._values.get("clip")
        if path and (formats.ending(path) in formats.ENDINGS or path.is_dir()):
            self.skeleton = self._edited().skeleton
            return
        if path:
            with concerning("clip"):
                sources.check_character_file(path)
        spanless = replace(self._edits, range=None, layer_range=None, hands_range=None, pin_range=None)
        pipeline.check(spanless, (0, _SOME_FRAMES))

    def run(self) -> Job[Clip]:
        yield Progress("Reading", 0, 0)
        return self._edited()

    def _edited(self) -> Clip:
        clip = self._load(self._values["clip"], self._values.get("animation"), self._values.get("source_armature"))
        return pipeline.edited(clip, self._edits, self.warnings.append)


class _Photographed(Maker):
    def __init__(self, order: BatchJob, threads: int | None) -> None:
        from .. import photo  # It takes a while to load, and most batches do not need it.

        super().__init__(order, threads)
        values = self._values
        same = {key: each for key, each in values.items() if key in ("model", "box", "person", "lens", "step", "fps")}
        same |= {"everyone": values.get("all", False), "level": not values.get("no_level")}
        same |= {"range": tuple(values["range"])} if "range" in values else {}
        with _using("photo", code="unreadable"):
            self._capture = photo.Capture(photo.CaptureRequest(values["photo"], compute=order.compute(threads), **same))

    def check_paths(self, target: OutputFile) -> None:
        if formats.ending(Path(target.path)) in CHARACTER_ENDINGS and not self._values.get("all"):
            super().check_paths(target)  # The rig itself is tried once for all jobs.
        else:
            self._capture.check(target.output())

    def run(self) -> Job[Clip]:
        self._bodies = yield from self._capture.run()
        return self._bodies[0].clip

    def write(self, clip: Clip, target: OutputFile) -> dict[str, Any]:
        return self._capture.write(self._bodies, target.output())


def maker(order: BatchJob, threads: int | None = None) -> Maker:
    return {"prompt": _Prompted, "clip": _Converted, "photo": _Photographed}[order.source](order, threads)


def facts(clip: Clip) -> dict[str, Any]:
    """How the clip was made, for the report."""
    origin = asdict(clip.origin)
    origin["settings"] = {key: value for key, value in origin["settings"].items() if key not in history.BULKY}
    return origin
