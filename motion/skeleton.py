"""Joint hierarchies, and the four that the motion models use."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .rotations import Array, inverse, rotate

BUILT_IN = ("soma30", "soma77", "g1", "smplx")


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Joints with parents before children. At rest, every joint's axes are the world's."""

    name: str
    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for joint 0, the root.
    offsets: Array  # [joints, 3], from each joint's parent at rest.

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_built_in(self) -> bool:
        """A scaled or re-posed copy may have the name of one, and is none."""
        return self.name in BUILT_IN and self is built_in(self.name)

    @cached_property
    def rest_positions(self) -> Array:
        """[joints, 3], relative to the root."""
        return self.positions(np.broadcast_to(np.eye(3), (len(self), 3, 3)), np.zeros(3))

    @cached_property
    def _generations(self) -> list[tuple[Array, Array]]:
        """The joints at each depth below the root, with their parents."""
        depths, parents = np.zeros(len(self), int), np.array(self.parents)
        for joint, parent in enumerate(self.parents[1:], 1):
            depths[joint] = depths[parent] + 1
        found = (np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1))
        return [(joints, parents[joints]) for joints in found]

    def lineage(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line[::-1]

    def world_rotations(self, local: Array) -> Array:
        """Chain local rotations [..., joints, 3, 3] down the hierarchy."""
        world = np.array(local)
        for joints, parents in self._generations:
            world[..., joints, :, :] = world[..., parents, :, :] @ local[..., joints, :, :]
        return world

    def local_rotations(self, world: Array) -> Array:
        """The inverse of `world_rotations`."""
        local = np.array(world)
        local[..., 1:, :, :] = inverse(world[..., self.parents[1:], :, :]) @ world[..., 1:, :, :]
        return local

    def positions(self, world: Array, root: Array) -> Array:
        """Place the joints [..., joints, 3] from world rotations and the root's position [..., 3]."""
        positions = np.repeat(np.asarray(root, float)[..., None, :], len(self), axis=-2)
        steps = rotate(world[..., self.parents, :, :], self.offsets)
        for joints, parents in self._generations:
            positions[..., joints, :] = positions[..., parents, :] + steps[..., joints, :]
        return positions


@cache
def _tables() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("skeletons.json").read_bytes())


def table(name: str) -> dict[str, Any]:
    """Return all that skeletons.json holds on a built-in skeleton: contact, hand, foot and hip joints, hinges."""
    return _tables()[name]


@cache
def built_in(name: str) -> Skeleton:
    """Return one of BUILT_IN. There is one object for each, so compare them with `is`."""
    figures = table(name)
    return Skeleton(name, tuple(figures["names"]), tuple(figures["parents"]), np.array(figures["offsets"]))
