"""What each kind of job makes, and how that is written."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...bodies.human.design import Design
from ...edits import pipeline
from ...edits.cues import Cue, named
from ...edits.settings import Edits
from ...errors import KinemimeError, concerning
from ...motion import formats
from ...motion.clip import Clip
from ...motion.skeleton import Skeleton
from ...options import Values, listed
from ...progress import Job, Progress
from ...scene.files import sources
from ...scene.files.output import CHARACTER_ENDINGS, NamedClip
from ...scene.headless import client
from ..base import Destination, Warn, Workflow
from ..body import AddHuman
from ..generate import Generate
from ..retarget import Retarget
from ..rig import RigFile
from ..to_file import ToFile
from . import receipts
from .batch_jobs import BatchJob, OutputFile, typed
from .texts import Text

_MOST_AT_A_TIME = 32  # A kill loses no more clips than this.
_SOME_FRAMES = 100  # Stands for the length of a clip that has not been read.


class UnusableError(KinemimeError):
    """The job is written correctly, but its clip, photo or rig cannot be used."""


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
    """What a job asks of the engine."""

    kind: Hashable = None  # Jobs of one kind can be denoised together.
    at_a_time: int = 1  # How many of them are worth it.
    texts: tuple[Text, ...] = ()


class _ToBatch(Destination):
    """Holds a job's result, which `Maker.write` delivers to each of its files."""

    def __init__(self, values: Values) -> None:
        self._values = values

    def load(self, path: Path, warn: Warn, animation: str | None = None, armature: str | None = None) -> Clip:
        with _using(*(key for key, value in self._values.items() if str(path) in map(str, listed(value)))):
            return super().load(path, warn, animation, armature)

    def leg_length(self) -> float | None:
        rig, bone_map, armature = map(self._values.get, ("rig", "map", "armature"))
        stamps = tuple(tuple(receipts.status(file)) for file in (rig, bone_map) if file)
        return _leg_length(rig, bone_map, armature, stamps) if rig else None

    def survey(self, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
        rig, bone_map, armature = map(self._values.get, ("rig", "map", "armature"))
        self.check_names([Cue(kind, name), Cue("ground", ground)])
        with concerning(kind):
            return sources.survey(Path(rig or ""), bone_map, armature, name, start, ground, kind)

    def check_names(self, cues: Sequence[Cue]) -> None:
        """Refuse an object that the rig's file lacks."""
        rig, bone_map, armature = map(self._values.get, ("rig", "map", "armature"))
        for cue in named(cues) if rig and Path(rig).exists() else ():  # Another job may be yet to make it.
            self.leg_length()  # A rig that cannot be used fails only its own jobs, and a wrong name is a mistake.
            with concerning(cue.kind):
                _check_name(rig, bone_map, armature, cue.kind, cue.target, tuple(receipts.status(self._values["rig"])))


class Maker:
    """A job's workflow, and what the batch must know before it runs. Making one checks the values, which is quick."""

    skeleton: Skeleton | None = None
    needs = Needs()
    workflow: Workflow[Any]

    def __init__(self, values: Values) -> None:
        self._values = values

    def check(self) -> None:
        """Find now the errors that `run` would raise later."""

    def check_paths(self, target: OutputFile) -> None:
        target.output().check_paths(self.skeleton)

    def run(self) -> Job[Clip]:
        self._made = yield from self.workflow.run()
        first = self.workflow.finish(self._made).made[0]
        clip: Clip = first if isinstance(first, Clip) else first.clip  # Or else it is a body.
        return clip

    def write(self, target: OutputFile) -> dict[str, Any]:
        return self.workflow.finish(self._made, ToFile(target.output(), target.values.get("name"))).report


class _Prompted(Maker):
    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.workflow = workflow = Generate(values, _ToBatch(values))
        request, model, beats = workflow.request, workflow.generation.model, workflow.generation.beats
        self.skeleton = workflow.generation.skeleton
        _ToBatch(values).check_names(request.edits.cues)

        compute, lengths = request.compute, tuple(beat.frames for beat in beats)
        encoder = workflow.generation.encoder
        prompts = [beat.prompt for beat in beats if beat.prompt.strip() and request.embedding is None]
        room = compute.backend(False, model.gigaflop).batch_tokens
        self.needs = Needs(
            kind=(lengths, request.steps, request.guidance, request.loop, bool(request.constraints)),
            at_a_time=min(room // model.tokens(max(lengths)), _MOST_AT_A_TIME),
            texts=tuple(Text(prompt, encoder, compute) for prompt in prompts),
        )


@lru_cache(64)
def _leg_length(rig: Path, bone_map: Path | None, armature: str | None, stamps: Hashable) -> float:
    """Opening a rig takes longer than making a clip. `stamps` change when the files do."""
    with _using("rig"):
        return sources.leg_length(rig, bone_map, armature)


@lru_cache(256)
def _check_name(rig: Path, bone_map: Path | None, armature: str | None, kind: str, name: str, stamp: Hashable) -> None:
    opened = {"rig": rig, "bone_map": bone_map, "armature_name": armature}
    client.call("scene.headless.tasks:check", rig, output=rig, **opened, edits=Edits(cues=(Cue(kind, name),)).entry())


class _Converted(Maker):
    workflow: Retarget

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        sources = [NamedClip(None, values["clip"])] if "clip" in values else []
        self.workflow = Retarget(sources, values, _ToBatch(values))

    def check(self) -> None:
        """A file that takes Blender to read is read only once, when it is baked. Another job's may not be there yet."""
        path, edits = self._values.get("clip"), self.workflow.edits
        _ToBatch(self._values).check_names(edits.cues)
        if path and (formats.ending(path) in formats.ENDINGS or path.is_dir()):
            self.skeleton = self.workflow.read(path).skeleton
            return
        if path:
            with concerning("clip"):
                sources.check_character_file(path)
        spanless = replace(edits, range=None, layer_range=None, hands_range=None, pin_range=None, turns=())
        pipeline.check(replace(spanless, cues=()), (0, _SOME_FRAMES))


class _Photographed(Maker):
    def __init__(self, values: Values) -> None:
        from ..photo import Photo  # It takes a while to load, and most batches do not need it.

        super().__init__(values)
        with _using("photo", code="unreadable"):
            self.workflow = self._photo = Photo(values["photo"], values, _ToBatch(values))
            _ = self._photo.job  # It reads the photo.

    def check_paths(self, target: OutputFile) -> None:
        if formats.ending(Path(target.path)) in CHARACTER_ENDINGS and not self._values.get("all"):
            super().check_paths(target)  # The rig itself is tried once for all jobs.
        else:
            self._photo.check(ToFile(target.output()))


class _Built(Maker):
    workflow: AddHuman

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.workflow = AddHuman(values, _ToBatch(values))

    def check_paths(self, target: OutputFile) -> None:
        ToFile(target.output()).check_human()

    def run(self) -> Job[Clip]:
        self._made = yield from self.workflow.run()
        return self.workflow.design.standing()


class _Rigged(Maker):
    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self._file = RigFile(values["rig_mesh"], values)

    def check_paths(self, target: OutputFile) -> None:
        self._file.check(Path(target.path))

    def run(self) -> Job[Clip]:
        """The work is done for each file. The gallery shows a figure at rest."""
        yield Progress("Rigging", 0, 0)
        return Design.from_options({}).standing()

    def write(self, target: OutputFile) -> dict[str, Any]:
        return self._file.write(Path(target.path))


def maker(job: BatchJob, threads: int | None = None) -> Maker:
    kind = {"prompt": _Prompted, "clip": _Converted, "photo": _Photographed, "body": _Built, "rig_mesh": _Rigged}[
        job.source
    ]
    return kind({"threads": threads} | typed(job.values))
