"""Where the furniture leaves a character room to walk, and the easiest way through it."""

import numpy as np

from ...edits.staging.props.cloud import Cloud
from ...motion.rotations import Array
from ...retarget import floors
from ...retarget.curves import smooth
from ..rigs.spaces import CharacterSpace
from . import surfaces

# Lengths are in the plan's `size`.
_CELL, _MOST_CELLS, _MARGIN = 0.07, 160, 2.5
_LOWEST, _HIGHEST = 0.12, 1.7  # Of what is in the way, over the floor.
_PASSING = 0.5  # The room that the hips keep.
_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (2, -1), (1, -2))


class FloorPlan:
    """A grid over the stage around two places [3]. `size` is the length of a leg, or what stands in for it."""

    def __init__(self, space: CharacterSpace, begin: Array, goal: Array, size: float, ground: str) -> None:
        self._begin, self._goal, self._size = begin, goal, size
        self.box = np.array(
            [np.minimum(begin, goal)[::2] - _MARGIN * size, np.maximum(begin, goal)[::2] + _MARGIN * size]
        )
        self._cell = max(_CELL * size, float(np.ptp(self.box, axis=0).max()) / _MOST_CELLS)
        lines = (np.arange(low, high, self._cell) for low, high in self.box.T)
        self.places = np.stack(np.meshgrid(*lines, indexing="ij"), -1)
        self._levels = np.full(self.places.shape[:2], floor := floors.at_rest(space.figure))
        if ground:
            heights = surfaces.read(ground, space, self.box).heights(self.places, max(begin[1], goal[1]) + size / 4)
            self._levels = np.nan_to_num(heights, nan=floor)
        self.is_free = np.ones(self._levels.shape, bool)

    def cells(self, places: Array) -> tuple[Array, Array]:
        """The index of `places` [..., 2] into the grid."""
        x, z = np.rint((places - self.box[0]) / self._cell).astype(int).clip(0, np.array(self.is_free.shape) - 1).T
        return x, z

    def furnish(self, corners: Array) -> None:
        """Add triangles [n, 3, 3]. Those at the height of the body are in the way."""
        centre, radius = np.insert(self.box.mean(0), 1, self._goal[1]), float(np.ptp(self.box, axis=0).max()) / 2
        points = Cloud.of(corners, self._cell / 2, centre, radius).points
        heights = (points[:, 1] - self._levels[self.cells(points[:, ::2])]) / self._size
        self.is_free[self.cells(points[(heights > _LOWEST) & (heights < _HIGHEST), ::2])] = False

    def room(self) -> Array:
        """For each cell, how far away the nearest thing is."""
        from scipy.ndimage import distance_transform_edt  # It takes a while to load.

        if self.is_free.all():
            return np.full(self.is_free.shape, np.inf)
        return distance_transform_edt(self.is_free) * self._cell / self._size

    def line(self, ending: Array) -> Array:
        """Points [n, 2] of the best walk. `ending` has what it costs to end in each cell, as a length of walking."""
        start = int(np.ravel_multi_index(self.cells(self._begin[::2]), self.is_free.shape))
        walks, before = _walks(1 + 40 * (1 - self.room() / _PASSING).clip(0) ** 2, start)
        cells = [int((walks * self._cell / self._size + ending.ravel()).argmin())]
        while cells[-1] != start:
            cells.append(int(before[cells[-1]]))
        line = np.array([self._begin[::2], *self.places.reshape(-1, 2)[cells[-2::-1] or [start]]])
        return smooth(line, min(3, len(line) / 4), keep_ends=True)


def _walks(costs: Array, start: int) -> tuple[Array, Array]:
    """Over a grid of `costs`: the cheapest walk to each cell, and the cell before it on that walk."""
    from scipy.sparse import coo_array, csgraph

    cells, edges = np.indices(costs.shape).reshape(2, -1).T, []
    for step in _STEPS:
        inside = np.flatnonzero(((cells + step >= 0) & (cells + step < costs.shape)).all(1))
        ends = (cells[inside] + step) @ [costs.shape[1], 1]
        edges.append((np.hypot(*step) * (costs.flat[inside] + costs.flat[ends]) / 2, inside, ends))
    weights, rows, columns = map(np.concatenate, zip(*edges, strict=True))
    graph = coo_array((weights, (rows.astype(np.int32), columns.astype(np.int32))), (costs.size, costs.size))
    walks, before = csgraph.dijkstra(graph.tocsr(), directed=False, indices=start, return_predecessors=True)
    return walks, before
