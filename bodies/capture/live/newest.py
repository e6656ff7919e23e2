"""Reads the newest frame with the world network, from the frames of the last second."""

from collections import deque
from dataclasses import replace

import numpy as np

from ....motion.clip import Clip, with_fingers
from ....motion.rotations import Array
from ...person import Camera
from ..world.observations import Filming, Observations
from ..world.reading import Network, Reading, read
from ..world.refining import SOMA, Poses, refined

_RATE, _ROWS = 20, 16  # The network takes evenly spaced rows.


class RecentLandmarks:
    def __init__(self, network: Network, knows_lens: bool) -> None:
        self._network, self._knows_lens = network, knows_lens
        self._recent = deque[tuple[float, tuple[Array, Array, Array, Array]]](maxlen=2 * _ROWS)
        self._size = (0, 0)

    def add(self, time: float, camera: Camera, pixels: Array, metres: Array, visibility: Array, heat: Array) -> Reading:
        """What the network says of this frame, in the camera's axes."""
        if camera.size != self._size:
            self._recent.clear()
        self._recent.append((time, (pixels, metres, visibility, heat)))
        by_age = {round((time - then) * _RATE): row for then, row in self._recent}  # Of two in one row, the later.
        ages = sorted((age for age in by_age if 0 <= age < _ROWS), reverse=True)
        rows, self._size = min(max(by_age) + 1, _ROWS), camera.size
        self._seen = Observations.of([by_age[age] for age in ages]).spread(rows - 1 - np.array(ages), rows)
        self._filming = Filming.still(camera.size, camera.focal, _RATE, rows, self._knows_lens)
        return read(self._network, self._seen, self._filming)[-1:]

    def pose(self, reading: Reading) -> Clip:
        """The last `reading`, bent towards its landmarks. It is on SOMA's 77 joints."""
        filming = replace(self._filming, turns=self._filming.turns[-1:])
        poses = refined(Poses.of(reading, SOMA), reading, self._seen[-1:], filming, rounds=1)
        return with_fingers(replace(poses.clip(_RATE), skeleton=SOMA))
