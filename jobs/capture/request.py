"""What to find in a photo or a video, and the checks that need no picture."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from ...bodies.capture.picture import LENSES, Picture
from ...bodies.person import POINTS, Camera, Pixel
from ...engine.devices import Compute
from ...errors import KinemimeError, refusal
from ...options import PHOTO, Values, fields_from
from ..models import choose


@dataclass(frozen=True, eq=False)
class CaptureRequest:
    """With no box, person or `everyone`, the most prominent person is taken.

    Pixels are the upright picture's. In a video, the box or the person is that of the first frame. After a cut,
    it is whoever looks most like them.
    """

    source: Path | Picture
    _: KW_ONLY
    model: choose.Choice = None
    box: Sequence[float] | None = None
    person: int | None = None  # From the left, counted from 1.
    everyone: bool = False
    mesh: str = "human"  # Or "mannequin". SAM 3D Body has a mesh of its own.
    height: float | None = None  # In metres. With `everyone`, that of the most prominent person.
    lens: float | None = None  # In mm on a full-frame camera. It overrides EXIF.
    level: bool = True  # Tilt the camera so that standing people are upright.
    compute: Compute = field(default_factory=Compute)
    # For a video:
    range: tuple[int, int] | None = None  # Counted from 0.
    step: int = 1
    fps: float = 30.0
    # To solve a person of an earlier result again:
    focal: float | None = None  # The lens in pixels.
    moved: Mapping[str, Pixel] = field(default_factory=dict)  # Where some of POINTS really are.
    camera: Camera | None = None

    @classmethod
    def from_options(cls, source: Path | Picture, values: Values) -> "CaptureRequest":
        found = fields_from(PHOTO, values, cls)
        return cls(source, **found, everyone=bool(values.get("all")), compute=Compute.from_options(values))

    def __post_init__(self) -> None:
        box, person, lens = self.box, self.person, self.lens
        PHOTO["mesh"].check(self.mesh)
        PHOTO["height"].check(self.height)
        if person is not None and person < 1:
            raise KinemimeError(f"There is no person {person}. They are counted from the left, from 1.")
        if box is not None and person is not None:
            raise refusal("{--box} and {--person} both choose somebody. Give one of them.")
        if self.everyone and (box is not None or person or self.moved or self.camera):
            raise KinemimeError("A box, a number and dragged joints are for one person. Do not ask for everyone too.")
        if box is not None and not (
            len(box) == 4 and all(map(math.isfinite, box)) and box[0] < box[2] and box[1] < box[3]
        ):
            raise refusal("{--box} needs four numbers, X0 Y0 X1 Y1, with X0 below X1 and Y0 below Y1. Check them.")
        if lens is not None and not LENSES[0] <= lens <= LENSES[1]:
            raise refusal("{--lens} must be from {} to {} mm, not {:g}. A phone's is about 26.", *LENSES, lens)
        if self.focal is not None and not 1 <= self.focal < 1e7:
            raise KinemimeError(f"A focal length of {self.focal:g} pixels cannot be right. Leave it out.")
        if self.step < 1:
            raise refusal("{--step} must be 1 or more, not {}. 1 takes every frame.", self.step)
        for name, pixel in self.moved.items():
            check_move(name, pixel)


def check_move(name: str, pixel: Pixel) -> None:
    if name not in POINTS:
        raise KinemimeError(f"There is no joint {name!r} to move. Choose from {', '.join(POINTS)}.")
    if len(pixel) != 2 or not all(math.isfinite(value) and abs(value) < 1e6 for value in pixel):
        raise KinemimeError(f"The {name.replace('_', ' ')} is moved far off the picture. Drag it back.")
