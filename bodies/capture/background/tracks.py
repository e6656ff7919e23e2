"""Where the points of a background were in each frame."""

from dataclasses import dataclass, replace

import numpy as np

from ....motion.rotations import Array, unit

SLOTS = 80  # The most points that are followed at a time.
FEWEST = 6  # With fewer points, a frame says nothing of the camera.
NOISE = 0.4  # Of a point's place, in grains.
SIDE = 320  # Points are followed in a picture with about this many pixels along its longer edge.


@dataclass(frozen=True, eq=False)
class Tracks:
    """A point keeps its slot and its name while it is followed. It may be hidden for a while."""

    size: tuple[int, int]  # Of the footage, in pixels.
    rate: float  # Frames in a second.
    names: Array  # [frames, SLOTS]: a number for each point, or -1 where none is seen.
    pixels: Array  # [frames, SLOTS, 2] in the footage, from its middle: to the right and down.

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, frames: slice | Array) -> "Tracks":
        return replace(self, names=self.names[frames], pixels=self.pixels[frames])

    @property
    def grain(self) -> float:
        """The footage's pixels in one of those in which the points were followed."""
        return max(max(self.size) / SIDE, 1)

    def shared(self, first: int | Array, second: int | Array) -> Array:
        """[..., SLOTS], bool: the points that both frames show."""
        return (self.names[first] == self.names[second]) & (self.names[first] >= 0)

    def rays(self, frames: int | Array, focal: float) -> Array:
        """[..., SLOTS, 3], of length 1, in the camera's axes: right, up and back."""
        return unit(np.insert(self.pixels[frames].astype(float) * (1, -1), 2, -focal, -1))

    def keys(self, share: float, most_seconds: float) -> Array:
        """Frames with enough points, each as late as it can be while it shows this share of the last one's."""
        usable = np.flatnonzero((self.names >= 0).sum(1) >= FEWEST)
        keys, reach = [0], max(round(most_seconds * self.rate), 1)
        while keys[-1] < len(usable) - 1:
            key, later = usable[keys[-1]], usable[keys[-1] + 1 : keys[-1] + 1 + reach]
            enough = self.shared(key, later).sum(1) >= max(share * (self.names[key] >= 0).sum(), FEWEST)
            keys.append(keys[-1] + 1 + np.flatnonzero(enough).max(initial=0))
        return usable[keys] if len(usable) else usable
