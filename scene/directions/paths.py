"""Reads a path's curve, and lays it over its frames."""

import bpy
import numpy as np
from bpy.types import Object

from ...errors import KinemimeError
from ...motion.environment import Surface
from ...motion.root_path import efforts
from ...motion.rotations import Array
from ..rigs.spaces import CharacterSpace

_PIECE = 0.1  # Legs' lengths between the points at which a path's slope is looked at.


def line_of(item: Object, matrix: Array, space: CharacterSpace) -> Array:
    """[points, 3] on the stage."""
    return space.to_stage(_line(item) @ matrix[:3, :3].T + matrix[:3, 3])


def lengths(line: Array) -> Array:
    """How far each point is along the line, seen from above."""
    return np.cumsum(np.linalg.norm(np.diff(line[:, ::2], axis=0, prepend=line[:1, ::2]), axis=-1))


def reached(item: Object, line: Array, count: int, leg: float, ground: Surface | None) -> Array:
    """How far along the line the character is on each of so many frames. At an even speed it slows for a climb."""
    along = lengths(line)
    if not item.kinemime_direction.even_speed:
        return np.interp(np.linspace(0, len(line) - 1, count), np.arange(len(line)), along)
    fine = np.linspace(0, along[-1], 2 + min(int(along[-1] / (_PIECE * leg)), 10_000))
    points = at(line, fine)
    if ground:
        points[:, 1] = ground.followed(points[:, ::2], points[0, 1], leg)
    effort = efforts(points, leg)
    return np.interp(np.linspace(0, effort[-1], count), effort, fine)


def at(line: Array, distances: Array) -> Array:
    return np.column_stack([np.interp(distances, lengths(line), values) for values in line.T])


def _line(item: Object) -> Array:
    """[points, 3] along the middle of a curve, whatever its bevel."""
    if item.type != "CURVE":
        raise KinemimeError(f'"{item.name}" is not a curve, so it cannot be a path. Convert it to one, or remove it.')
    if item.mode == "EDIT":
        item.update_from_editmode()
    if len(item.data.splines) != 1:
        raise KinemimeError(
            f'The path "{item.name}" has {len(item.data.splines)} separate lines. In Edit Mode, leave it just one.'
        )
    curve = item.data.copy()
    plain = bpy.data.objects.new("Kinemime", curve)
    try:
        curve.dimensions, curve.bevel_object, curve.taper_object = "3D", None, None
        curve.bevel_depth = curve.extrude = curve.offset = curve.bevel_factor_start = 0
        curve.bevel_factor_end, curve.splines[0].resolution_u = 1, 24
        is_closed, mesh = curve.splines[0].use_cyclic_u, plain.to_mesh()
        points = [vertex.co[:] for vertex in mesh.vertices] if mesh else []
    finally:
        bpy.data.objects.remove(plain)
        bpy.data.curves.remove(curve)
    if len(points) < 2:
        raise KinemimeError(f'The path "{item.name}" has no length. In Edit Mode, give it at least two points.')
    return np.array(points + points[:is_closed])
