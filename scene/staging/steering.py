"""Looks at a seat or a prop before a take is generated, so that the model can be led there."""

from typing import Any

import numpy as np

from ...edits.cues import Cue
from ...edits.staging import seat_shape, terrain
from ...motion.environment import Surface
from ...motion.root_path import efforts
from ...motion.rotations import Array
from ...motion.warp import blurred
from ...retarget import floors
from ..rigs.spaces import CharacterSpace
from . import approach, scenery, surfaces
from .floor_plan import FloorPlan

# Lengths are in legs.
_HEEL = 0.08  # From the ankle.
_BERTH = 0.45  # That the way gives the seat, and other furniture.
_PIECE = 0.05
_MOST_PIECES = 20_000


def survey(space: CharacterSpace, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
    """The fields of `jobs.generate.sitting.SeatRoute`, as JSON. `kind` is that of the cue."""
    leg = space.figure.leg_length
    begin = space.footing + leg * np.insert(start, 1, 0)
    scenery.check([Cue(kind, name), Cue("ground", ground)])
    if kind == "pick_up":
        line, heading = approach.line_to(space, name, begin, ground)
        return _route(space, np.insert(line, 1, 0, axis=1), ground) | {"heading": heading}
    surface = surfaces.read(name, space)
    x, _, z = begin - (surface.corners.mean((0, 1)) if len(surface) else 0)
    shape = seat_shape.found(surface, begin, float(np.arctan2(x, z)), space.figure, bool(ground))
    corners = shape.own(surface.corners.reshape(-1, 3))
    height = -float(corners[:, 1].min())
    stand = np.array([0, seat_shape.heel_room(height, leg) + _HEEL * leg])
    line = _round(shape.own(begin)[::2], stand, corners[:, ::2], leg)
    way = shape.edge + np.insert(line, 1, 0, axis=1) @ shape.axes.T
    way = _past_furniture(space, way, surface, ground)
    route = _route(space, way, ground)
    return route | {"heading": float(shape.heading), "height": min(height, float(shape.edge[1] - way[-1, 1])) / leg}


def _past_furniture(space: CharacterSpace, way: Array, seat: Surface, ground: str) -> Array:
    """The `way` [n, 3] as it is, or another to the same place if something stands in it."""
    leg = space.figure.leg_length
    if np.linalg.norm(way[-1] - way[0]) < 2 * _BERTH * leg:  # It is there already, or on the seat.
        return way
    plan = FloorPlan(space, np.insert(way[0, ::2], 1, space.footing[1]), way[-1], leg, ground)
    if not len(others := surfaces.around([seat.name, *filter(None, [ground])], space, plan.box)):
        return way
    plan.furnish(others.corners)
    if plan.room()[plan.cells(way[:, ::2])].min() >= _BERTH:
        return way
    plan.furnish(seat.corners)
    ending = np.full(plan.is_free.shape, np.inf)
    ending[plan.cells(way[-1, ::2])] = 0
    line = plan.line(ending)
    line += np.linspace(0, way[-1, ::2] - line[-1], len(line))
    return np.insert(line, 1, 0, axis=1)


def _route(space: CharacterSpace, way: Array, ground: str) -> dict[str, Any]:
    """It also lays the `way` [n, 3] on the floor."""
    leg = space.figure.leg_length
    way[:, 1] = floors.at_rest(space.figure)
    if ground:
        box = np.array([way.min(0)[::2] - leg, way.max(0)[::2] + leg])
        way[:, 1] = surfaces.read(ground, space, box).followed(way[:, ::2], way[0, 1], terrain.CLIMB * leg)
    return {
        "way": ((way - space.footing)[:, ::2] / leg).tolist(),
        "efforts": (efforts(way, leg) / leg + 1e-9 * np.arange(len(way))).tolist(),
    }


def _round(start: Array, end: Array, corners: Array, leg: float) -> Array:
    """Evenly spaced points [n, 2] in the seat's space, which go round its side if the `start` is behind it."""
    (left, back), (right, _) = corners.min(0) - _BERTH * leg, corners.max(0) + _BERTH * leg
    knots = [start]
    is_on_it = left + _BERTH * leg < start[0] < right - _BERTH * leg and start[1] > back + _BERTH * leg
    if start[1] < 0 and not is_on_it:
        side = left if abs(start[0] - left) - left < abs(start[0] - right) + right else right
        knots += [np.array([side, back + 0.5 * _BERTH * leg])] * bool(left < start[0] < right and start[1] < back)
        knots.append(np.array([side, end[1]]))
    line = np.array([*knots, end])
    along = np.cumsum(np.linalg.norm(np.diff(line, axis=0, prepend=line[:1]), axis=-1))
    even = np.linspace(0, along[-1], 2 + min(int(along[-1] / (_PIECE * leg)), _MOST_PIECES))
    points = np.column_stack([np.interp(even, along, values) for values in line.T])
    straight = np.linspace(start, end, len(points))
    bends = points - straight  # Mirrored and negated at both ends, so that rounding the corners moves neither.
    return (
        straight
        + blurred(np.concatenate([-bends[:0:-1], bends, -bends[-2::-1]]), 4)[len(bends) - 1 : 2 * len(bends) - 1]
    )
