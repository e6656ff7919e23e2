"""What a person from a video remembers in the .blend, so that their take can be solved again or go to a character."""

import base64
import json
import tempfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...bodies.capture import correcting, files, shots
from ...bodies.person import Body, Pixel
from ...errors import KinemimeError
from ...motion.clip import Clip
from ...motion.rotations import Array

VERSION = 1
Pins = dict[int, dict[str, Pixel]]  # Where the user has put joints, by the clip's frame.


@dataclass(frozen=True, eq=False)
class Filmed:
    captured: Body  # In the world that all people of the shot share, with how well each joint was seen.
    body: Body  # The same after the corrections.
    pins: Pins
    turn: Array  # These two lead from that world to the clip that the armature plays.
    shift: Array
    fps: float  # The scene's, when the take was made.

    @classmethod
    def of(cls, person: Any) -> "Filmed":
        if not person.filmed:
            raise KinemimeError("An older Kinemime captured this person. Drop the video again.")
        return _read(person.filmed, person.corrected, person.solved)

    def store(self, person: Any) -> None:
        person.filmed = person.filmed or _packed(self.captured, correcting.TRUST)
        person.corrected = "" if not self.pins else _packed(self.body)
        places = {"turn": self.turn.tolist(), "shift": self.shift.tolist()}
        person.solved = json.dumps({"version": VERSION, "pins": self.pins, "fps": self.fps, **places})

    @cached_property
    def clip(self) -> Clip:
        """For the armature."""
        return self.body.moved(self.turn, self.shift).clip

    def with_pin(self, frame: int, joint: str, pixel: Pixel) -> "Filmed":
        pins = self.pins | {frame: self.pins.get(frame, {}) | {joint: pixel}}
        body = replace(self.body, estimate=self.captured.estimate)
        return replace(self, body=correcting.corrected(body, pins, frame, joint), pins=pins)

    def without_pins(self) -> "Filmed":
        return replace(self, body=self.captured, pins={})

    def scene_frame(self, frame: int) -> int:
        """Of a frame of the video. The take starts at the scene's frame 1."""
        return 1 + round((frame - shots.first_frame(self.body)) * self.fps / self.body.clip.fps)

    def clip_frame(self, scene_frame: int) -> int | None:
        """The frame that the camera's background shows then, if it is one of the clip's."""
        frame = round((scene_frame - 1) * self.body.clip.fps / self.fps)
        return frame if 0 <= frame < self.body.clip.frames else None


@lru_cache(32)
def _read(filmed: str, corrected: str, solved: str) -> Filmed:
    """Cached, since the joints are drawn from it in every redraw."""
    try:
        data = json.loads(solved)
        if data["version"] > VERSION:
            raise KinemimeError("A newer Kinemime captured this person. Update Kinemime.")
        pins = {int(frame): {name: (x, y) for name, (x, y) in each.items()} for frame, each in data["pins"].items()}
        captured, places = _unpacked(filmed), (np.array(data["turn"]), np.array(data["shift"]))
        return Filmed(captured, _unpacked(corrected) if corrected else captured, pins, *places, data["fps"])
    except (ValueError, TypeError, KeyError, zlib.error) as error:
        raise KinemimeError("What the video's camera holds is damaged. Drop the video again.") from error


def _packed(body: Body, *keys: str) -> str:
    """A body's .npz as text, with these arrays of its estimate. It holds no picture."""
    body = replace(body, estimate={key: body.estimate[key] for key in keys})
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        files.write([replace(body, texture=None, uvs=None)], path := Path(folder, "body.npz"))
        return base64.b64encode(zlib.compress(path.read_bytes(), 1)).decode()


def _unpacked(text: str) -> Body:
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        (path := Path(folder, "body.npz")).write_bytes(zlib.decompress(base64.b64decode(text)))
        return files.read(path)[0]
