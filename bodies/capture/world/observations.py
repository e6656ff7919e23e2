"""What the world stage takes and gives. A row is one of the evenly spaced frames that were looked at."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ....motion.clip import Clip
from ....motion.rotations import Array
from ....motion.skeleton import Skeleton
from ...person import Body
from ..landmarks import SHOULDERS


@dataclass(frozen=True, eq=False)
class Observations:
    """One person's 33 landmarks, in MediaPipe's order. The values in a row that is not `seen` mean nothing."""

    seen: Array  # [rows], bool
    pixels: Array  # [rows, 33, 2]
    metres: Array  # [rows, 33, 3] from the hips, along the line of sight: x right, y down, z away.
    visibility: Array  # [rows, 33], from 0 to 1.
    heat: Array  # [rows, 33], from 0 to 1. It is low for a guess.
    is_exact: bool = False  # They are the joints of SAM 3D Body, whose depths are good.

    @classmethod
    def of(cls, rows: Sequence[tuple[Array, Array, Array, Array]]) -> "Observations":
        """From the pixels, metres, visibility and heat of rows that were all seen."""
        pixels, metres, visibility, heat = (np.array(each, float) for each in zip(*rows, strict=True))
        return cls(np.ones(len(rows), bool), pixels, metres, visibility, heat)

    @property
    def is_close_up(self) -> Array:
        """[rows]. Only a face or hands are seen, and the other landmarks are those of a plain pose."""
        return ~self.visibility[:, SHOULDERS].any(1) & (self.heat[:, SHOULDERS] == 1).all(1)

    def __len__(self) -> int:
        return len(self.seen)

    def __getitem__(self, rows: slice | Array) -> "Observations":
        arrays = {each.name: getattr(self, each.name)[rows] for each in fields(self) if each.name != "is_exact"}
        return replace(self, **arrays)

    def spread(self, found: Array, rows: int) -> "Observations":
        """These rows become the rows `found` of a longer run, whose other rows are not seen."""
        every = np.arange(rows)
        held = self[(np.searchsorted(found, every, "right") - 1).clip(0)]
        return replace(held, seen=held.seen & np.isin(every, found))


@dataclass(frozen=True, eq=False)
class Subject:
    """All that the world stage needs of one person."""

    seen: Observations
    skeleton: Skeleton  # SOMA's 77 joints with the person's proportions, or that of `poses`.
    poses: Clip | None = None  # SAM 3D Body's, in the camera's axes: one for each row that is seen.
    stands: float | None = None  # The root's height at rest, if it is known.


@dataclass(frozen=True, eq=False)
class Filming:
    """What is known of the camera before anybody is solved, through one shot with no cut."""

    size: tuple[int, int]
    focal: float  # In pixels.
    rate: float  # Rows in a second.
    turns: Array  # [rows, 3, 3]: the camera's axes (columns: right, up, back) in any one fixed frame.
    stays: bool = True  # It does not travel, though it may turn, as on a tripod.
    knows_lens: bool = False  # If not, `focal` is a guess that the world stage improves.

    @classmethod
    def still(cls, size: tuple[int, int], focal: float, rate: float, rows: int, knows_lens: bool = False) -> "Filming":
        return cls(size, focal, rate, np.tile(np.eye(3), (rows, 1, 1)), True, knows_lens)


@dataclass(frozen=True, eq=False)
class Performance:
    """One person in the world, in every frame of the video's range. All people of a shot share the camera and floor."""

    body: Body  # Its camera has the path and the focal length that were found.
    subject: Subject  # With a row for each frame.
    doubt: Array  # [frames], from 0 to 1. Above 0.5 the pose is more guessed than seen.
