"""Finds where a character stands to pick a prop up, and a way there round the furniture."""

import numpy as np

from ...edits.staging.props.cloud import Cloud
from ...edits.staging.props.reaching import arm_length
from ...motion.rotations import Array
from ...retarget import floors
from ...retarget.curves import smooth
from ..actions import holds
from ..rigs.spaces import CharacterSpace
from . import surfaces

# Lengths are in legs, or for a character with short legs in what they would be for its arms.
_CELL, _MOST_CELLS, _MARGIN = 0.07, 160, 2.5
_LOWEST, _HIGHEST = 0.12, 1.7  # Of what is in the way, over the floor.
_STANDING, _PASSING = 0.33, 0.5  # The room that the hips keep.
_HANDY = 0.5  # From the hips to the prop.
_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (2, -1), (1, -2))


def line_to(space: CharacterSpace, name: str, begin: Array, ground: str) -> tuple[Array, float]:
    """Points [n, 2] from `begin` on the stage, and the heading that faces the prop at their end."""
    from scipy.ndimage import distance_transform_edt  # It takes a while to load.

    figure = space.figure
    size = max([figure.leg_length, *(1.55 * arm_length(figure, x) for x in figure.sides_with("upper_arm", "forearm"))])
    with holds.ignored(None):
        prop = surfaces.read(name, space).corners
        middle = (prop.min((0, 1)) + prop.max((0, 1))) / 2 if len(prop) else begin
        box = np.array(
            [np.minimum(begin, middle)[::2] - _MARGIN * size, np.maximum(begin, middle)[::2] + _MARGIN * size]
        )
        others = surfaces.around([name, *filter(None, [ground])], space, box).corners
    cell = max(_CELL * size, float(np.ptp(box, axis=0).max()) / _MOST_CELLS)
    places = np.stack(np.meshgrid(*(np.arange(low, high, cell) for low, high in box.T), indexing="ij"), -1)
    levels = np.full(places.shape[:2], floors.at_rest(figure))
    if ground:
        levels = np.nan_to_num(
            surfaces.read(ground, space, box).heights(places, max(begin[1], middle[1]) + size / 4), nan=levels[0, 0]
        )

    centre = np.insert(box.mean(0), 1, middle[1])
    points = Cloud.of(np.concatenate([others, prop]), cell / 2, centre, float(np.ptp(box, axis=0).max()) / 2).points
    x, z = np.rint((points[:, ::2] - box[0]) / cell).astype(int).clip(0, np.array(levels.shape) - 1).T
    heights, is_free = (points[:, 1] - levels[x, z]) / size, np.ones(levels.shape, bool)
    is_free[tuple(each[(heights > _LOWEST) & (heights < _HIGHEST)] for each in (x, z))] = False
    is_free[tuple(np.rint((middle[::2] - box[0]) / cell).astype(int))] = False
    room = distance_transform_edt(is_free) * cell / size
    start = int(np.linalg.norm(places - begin[::2], axis=-1).argmin())
    walks, before = _walks(1 + 40 * (1 - room / _PASSING).clip(0) ** 2, start)
    far = np.linalg.norm(places - middle[::2], axis=-1) / size
    end = int((walks * cell / size + (8 * (far - _HANDY).clip(0) + 100 * (_STANDING - room).clip(0)).ravel()).argmin())
    cells = [end]
    while cells[-1] != start:
        cells.append(int(before[cells[-1]]))
    line = np.array([begin[::2], *places.reshape(-1, 2)[cells[-2::-1] or [start]]])
    x, z = middle[::2] - line[-1]
    return smooth(line, min(3, len(line) / 4), keep_ends=True), float(np.arctan2(x, z))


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
