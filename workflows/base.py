"""A workflow is one thing that a user asks for. Its destination is where the result goes.

Every front end does the same: it collects values by option name, picks a destination, and runs the workflow. To add a
workflow, subclass `Workflow`. To add a kind of result, give `Destination` a method that delivers it.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .. import progress
from ..errors import refusal
from ..motion.clip import Clip
from ..options import Values
from ..progress import Job, Progress
from ..scene.files import sources
from ..scene.files.output import NamedClip

if TYPE_CHECKING:
    from ..bodies.human.design import Design
    from ..edits.cues import Cue
    from ..edits.settings import Edits
    from ..jobs.generate import Request
    from ..motion.skeleton import Skeleton
    from ..scene.files.photo_output import Captured

T = TypeVar("T")
Warn = Callable[[str], object]


@dataclass
class Result:
    made: list[Any]  # Clips or bodies. From a character: its new actions, or a photo's camera.
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)  # On the file that was written. It fits in JSON.


class Destination:
    """Subclasses override what they need. Only `load` and the checks may be called from another thread."""

    def visit(self) -> AbstractContextManager[None]:
        """Surrounds what a workflow reads before its long work. Refuses a character that cannot take motion."""
        return nullcontext()

    def plain(self, values: Values) -> Values:
        """The values with nothing of Blender's in them."""
        return values

    def load(self, path: Path, warn: Warn, animation: str | None = None, armature: str | None = None) -> Clip:
        return sources.load_clip(path, warn, animation, armature)

    def leg_length(self) -> float | None:
        """The leg length of the character that will play the motion, in metres, if it is known."""
        return None

    def prepare(self, request: "Request") -> "Request":
        """Add what only the destination knows, such as the character's directions."""
        return request

    def cues(self, request: "Request") -> Sequence["Cue"]:
        """Those that a generation is to be steered by, in the request's frames."""
        return request.edits.cues

    def survey(self, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
        """See `scene.staging.steering.survey`."""
        raise refusal('{:option}: a clip has no object "{}". Add a {--rig} whose file holds that object.', kind, name)

    def check_clip(self, skeleton: "Skeleton", edits: "Edits") -> None:
        """Refuse now what `deliver_clips` would refuse after the long work."""

    def check_bodies(self, source: Path | None, *, is_video: bool, everyone: bool) -> None:
        """The same for `deliver_bodies`."""

    def check_human(self) -> None:
        """The same for `deliver_human`."""

    def worded(self, message: str) -> str:
        """Put a note or a warning about the request in the destination's own frames and names."""
        return message

    def deliver_clips(self, clips: Sequence[NamedClip]) -> Result:
        return Result([each.clip for each in clips])

    def deliver_bodies(self, captured: "Captured") -> Result:
        from ..bodies.capture import shots

        return Result(list(captured.bodies), shots.warnings(captured.bodies))

    def deliver_human(self, design: "Design") -> Result:
        return Result([design])


class ToCaller(Destination):
    """Only returns the result. `rig` is the file or the armature object that will play it."""

    def __init__(self, rig: Any = None, armature: str | None = None) -> None:
        self._rig, self._armature = rig, armature

    def leg_length(self) -> float | None:
        if not self._rig:
            return None
        if isinstance(self._rig, str | Path):
            return sources.leg_length(Path(self._rig), armature=self._armature)
        from ..scene.rigs.spaces import CharacterSpace

        return CharacterSpace.of(self._rig).figure.leg_length

    def survey(self, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
        if isinstance(self._rig, str | Path):
            return sources.survey(Path(self._rig), None, self._armature, name, start, ground, kind)
        from ..scene.rigs.spaces import CharacterSpace
        from ..scene.staging import steering

        return steering.survey(CharacterSpace.of(self._rig), name, start, ground, kind)


class Workflow(Generic[T]):
    """Make one on the main thread. It keeps only plain data, which survives an undo."""

    def __init__(self, to: Destination) -> None:
        self.to, self.notes, self.warnings = to, list[str](), list[str]()

    def run(self) -> Job[T]:
        """The long work. It may run in any thread, and does not touch bpy."""
        raise NotImplementedError

    def deliver(self, made: T, to: Destination) -> Result:
        raise NotImplementedError

    def finish(self, made: T, to: Destination | None = None) -> Result:
        """Deliver on the main thread. One result can go to any number of other destinations."""
        to = to or self.to
        result = self.deliver(made, to)
        result.notes = list(dict.fromkeys(map(to.worded, self.notes)))
        result.warnings = list(dict.fromkeys([*map(to.worded, self.warnings), *result.warnings]))
        result.report["warnings"] = result.warnings
        return result

    def complete(self, on_progress: Callable[[Progress], None] | None = None) -> Result:
        """Run and finish, in this thread."""
        return self.finish(progress.finish(self.run(), on_progress))

    def load(self, path: Path) -> Clip:
        """Read a clip that an option names."""
        return self.to.load(path, self.warnings.append)
