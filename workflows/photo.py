"""From a photo or a video to bodies, and those to files. The command line, job files and the operator share it."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..body.capture.picture import Picture
from ..body.person import Body, Box
from ..errors import KinemimeError
from ..jobs.capture import video
from ..jobs.capture.photo import Posing
from ..jobs.capture.request import CaptureRequest
from ..progress import Job, Progress
from ..scene.capture import footage
from ..scene.capture.backdrops import Backdrop
from ..scene.files import photo_output
from ..scene.files.output import Output


class Capture:
    """Making one checks the order and opens its source. `run` does the work."""

    def __init__(self, order: CaptureRequest, probe: Callable[[str], tuple[int, float]] | None = None) -> None:
        self.order, self._stopped, source = order, threading.Event(), order.source
        self.footage: footage.Footage | None = None
        self._job: Posing | video.Tracking
        if isinstance(source, Path) and footage.is_footage(source):
            if order.everyone:
                raise KinemimeError(f"One person is followed through {source.name}. Choose one by number or box.")
            self.footage = footage.open_footage(source, order.fps, probe)
            self._numbers = video.frame_numbers(self.footage.frames, order.range, order.step)
            frames, fps = len(self._numbers), self.footage.fps
            self._job = video.Tracking(replace(order, fps=fps), frames)
        elif order.range or order.step != 1:
            raise KinemimeError(f"{source.name} is one photo, and has no frames. Leave the range and the step out.")
        else:
            self._job = Posing(order)

    @property
    def model(self) -> str:
        """What finds the same model again, from any folder."""
        chosen = self.order.model
        return str(Path(chosen).absolute()) if chosen and os.path.exists(chosen) else self._job.model_name

    @property
    def notes(self) -> list[str]:
        return self._job.notes

    @property
    def warnings(self) -> list[str]:
        return self._job.warnings

    @cached_property
    def backdrop(self) -> Backdrop:
        if isinstance(self._job, Posing):
            return Backdrop.of(self._job.picture)
        assert self.footage
        return Backdrop(self.footage.name, footage=self.footage, first=self._numbers[0])

    def people(self) -> Job[tuple[Picture, list[Box]]]:
        """The photo or the first frame, and everybody in it from left to right."""
        posing = self._job
        if not isinstance(posing, Posing):
            assert self.footage
            yield Progress("Reading the first frame", 0, 0)
            (first,) = self.footage.read(self._numbers[:1])
            posing = Posing(CaptureRequest(first, model="draft", compute=self.order.compute))
        return posing.picture, (yield from posing.people())

    def run(self) -> Job[list[Body]]:
        if isinstance(self._job, Posing):
            return (yield from self._job.run())
        assert self.footage
        return [(yield from self._job.run(self.footage.read(self._numbers, self._stopped.is_set)))]

    def wind_up(self) -> None:
        """End a video after the frame that is being worked on. Any thread may call this."""
        self._stopped.set()

    def check(self, output: Output) -> None:
        source = self.order.source
        if (
            isinstance(source, Path)
            and os.path.exists(output.path)
            and source.exists()
            and source.samefile(output.path)
        ):
            raise KinemimeError(f"Cannot write {output.path}: it is the photo's own file. Choose another name.")
        photo_output.check(output, is_video=bool(self.footage), everyone=self.order.everyone)

    def write(self, bodies: Sequence[Body], output: Output) -> dict[str, Any]:
        """Return the report. A result can be written any number of times."""
        written = photo_output.write(output, bodies, self.backdrop, self.model, self.order.level)
        origin, camera = bodies[0].clip.origin, bodies[0].camera
        return {
            **{key: origin.settings[key] for key in ("precision", "backend") if key in origin.settings},
            "model": origin.model,
            "licence": origin.licence,
            "people": len(bodies),
            "boxes": [[round(float(edge), 1) for edge in body.box] for body in bodies],
            "image_size": list(camera.size),
            "focal_length": round(float(camera.focal), 2),
            **written,
            "notes": list(self.notes),
            "warnings": list(dict.fromkeys([*self.warnings, *written["warnings"]])),
        }
