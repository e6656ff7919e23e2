"""From a photo, a video or an image sequence to bodies."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..bodies.capture import shots
from ..bodies.capture.picture import Picture
from ..bodies.person import Box
from ..errors import KinemimeError
from ..jobs.capture import video
from ..jobs.capture.photo import Posing
from ..jobs.capture.request import CaptureRequest
from ..options import Values
from ..progress import Job, Progress
from ..scene.capture import footage
from ..scene.capture.backdrops import Backdrop
from ..scene.files.photo_output import Captured
from .base import Destination, Result, Workflow

Probe = Callable[[str], tuple[int, float]]


class Photo(Workflow[Captured]):
    def __init__(self, source: Path | Picture, values: Values, to: Destination, probe: Probe | None = None) -> None:
        """`values` are those of `options.PHOTO`. `probe` measures a video in this Blender, not a headless one."""
        super().__init__(to)
        self._stopped = threading.Event()
        self.footage: footage.Footage | None = None
        with to.visit():
            self.request = request = CaptureRequest.from_options(source, values)
        if isinstance(source, Path) and footage.is_footage(source):
            self.footage = footage.open_footage(source, request.fps, probe)
            self._frames = video.frame_numbers(self.footage.frames, request.range, request.step)
        elif request.range or request.step != 1:
            raise KinemimeError(f"{source.name} is one photo, and has no frames. Leave the range and the step out.")

    @cached_property
    def job(self) -> Posing | video.Tracking:
        """Making it checks the model and reads the photo, which takes a while if that is large."""
        if self.footage:
            return video.Tracking(replace(self.request, fps=self.footage.fps), len(self._frames), self._stopped)
        return Posing(self.request)

    def check(self, to: Destination) -> None:
        path = self.request.source if isinstance(self.request.source, Path) else None
        to.check_bodies(path, is_video=bool(self.footage), everyone=self.request.everyone)

    def people(self) -> Job[tuple[Picture, list[Box]]]:
        """The photo or the first frame, and everybody in it from left to right."""
        posing = self.job
        if not isinstance(posing, Posing):
            assert self.footage
            yield Progress("Reading the first frame", 0, 0)
            (first,) = self.footage.read(self._frames[:1])
            posing = Posing(CaptureRequest(first, model="draft", compute=self.request.compute))
        return posing.picture, (yield from posing.people())

    def run(self) -> Job[Captured]:
        job, model = self.job, self.request.model
        self.check(self.to)
        behind: Picture | Backdrop
        if isinstance(job, Posing):
            bodies, behind = (yield from job.run()), job.picture
        else:
            assert self.footage
            bodies = yield from job.run(self.footage.read(self._frames, self._stopped.is_set))
            behind = Backdrop(self.footage.name, footage=self.footage, first=self._frames[0])
        self.notes, self.warnings = job.notes, job.warnings
        model = str(Path(model).absolute()) if model and os.path.exists(model) else job.model_name
        return Captured(bodies, behind, model, self.request.level, self.request.everyone)

    def wind_up(self) -> None:
        """End a video after the frame that is being worked on. Any thread may call this."""
        self._stopped.set()

    def deliver(self, made: Captured, to: Destination) -> Result:
        result, origin, camera = to.deliver_bodies(made), made.bodies[0].clip.origin, made.bodies[0].camera
        result.report = {
            **{key: origin.settings[key] for key in ("precision", "backend") if key in origin.settings},
            "model": origin.model,
            "licence": origin.licence,
            "people": max(len(shot) for shot in shots.of(made.bodies)),
            "boxes": [[round(float(edge), 1) for edge in body.box] for body in made.bodies],
            **({"takes": shots.described(made.bodies)} if self.footage else {}),
            "image_size": list(camera.size),
            "focal_length": round(float(camera.focal), 2),
            **result.report,
            "notes": list(self.notes),
        }
        return result
