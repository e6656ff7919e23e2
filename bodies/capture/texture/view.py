"""Where each vertex of a posed human is in the photo, and how far the colour there can be trusted."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ....motion.rotations import Array, unit
from ....motion.warp import smoothstep
from ...human.data import topology
from ...person import Body
from ...preview import raster
from ..face_model import face_model
from ..outline import sampled

_CELL = 0.01  # Metres: a pixel of the depth buffer.
_MISFIT = 2  # In cells: how far beside its place in the photo a limb may lie.
_BEHIND = 0.07  # Metres behind the nearest surface around it, from which a vertex counts as hidden.
_GRAZING, _FACING = 0.2, 0.5  # Cosines between the normal and the line of sight.
_FACE_REACH = 0.008  # Metres over which a landmark's pull on the face fades.


@dataclass(frozen=True, eq=False)
class PhotoView:
    pixels: Array  # [vertices, 2]
    trust: Array  # [vertices], from 0 to 1.


def pixels_per_metre(body: Body) -> float:
    return body.camera.focal / max(float(np.linalg.norm(body.clip.root_positions[0] - body.camera.position)), 0.2)


def view_of(body: Body, outline: Array, face: Array | None, guessed: Collection[int]) -> PhotoView:
    """`outline` is the probability of the person over the whole photo, at any size. `face` has 478 landmarks.

    The limbs below the `guessed` joints are not seen, so whatever the photo has in their place is not theirs.
    """
    mesh, camera = topology(), body.camera
    moves = mesh.expression({name: weights[0] for name, weights in body.clip.face.items()})
    vertices = replace(body, correctives=moves).vertices
    pixels, depths = camera.project(vertices), (camera.position - vertices) @ camera.axes[:, 2]
    a, b, c, d = vertices[mesh.faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, mesh.faces, np.cross(c - a, d - b)[:, None])
    trust = _between((unit(normals) * unit(camera.position - vertices)).sum(1), _GRAZING, _FACING)
    trust *= _is_unhidden(body, pixels, depths) * mesh.region("suit", "head", "hands", "feet")
    skeleton = body.clip.skeleton
    trust *= body.figure.weights @ [set(skeleton.lineage(joint)).isdisjoint(guessed) for joint in range(len(skeleton))]

    on_face = np.zeros(len(pixels))
    if face is not None:
        pixels, on_face = _lined_up(body, pixels, face)
    inside = sampled(_eroded(outline, 1)[..., None], pixels * len(outline) / camera.size[1] - 0.5)[:, 0]
    trust *= np.maximum(_between(inside, 0.6, 0.95), on_face) * ((pixels > 1) & (pixels + 1 < camera.size)).all(1)
    return PhotoView(pixels, trust)


def _between(values: Array, low: float, high: float) -> Array:
    return smoothstep((values - low) / (high - low))


def _is_unhidden(body: Body, pixels: Array, depths: Array) -> Array:
    """A vertex just beside a nearer limb counts as hidden too, or it could take that limb's colour."""
    size, triangles = body.camera.size, body.figure.triangles()
    corner, far = pixels.min(0).clip(0, size), pixels.max(0).clip(0, size)
    cell = _CELL * pixels_per_metre(body)
    width, height = ((far - corner) / cell).astype(int) + 1
    places, millimetres = (pixels - corner) / cell, (1000 * (depths - depths.min())).clip(0, 4000)
    in_front = depths > 0.05
    triangles = triangles[in_front[triangles].all(1)]
    nearest = raster.draw(np.column_stack([places, depths]), millimetres, triangles, (width, height))
    nearest = _eroded(np.where(nearest < 0, 4000, nearest), _MISFIT)
    columns, rows = places.clip(0, (width - 1, height - 1)).astype(int).T
    return in_front & (millimetres < nearest[rows, columns] + 1000 * _BEHIND)


def _eroded(image: Array, reach: int) -> Array:
    """The least value within that many pixels."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, reach, "edge"), image.shape)
    return windows.min((0, 1))


def _lined_up(body: Body, pixels: Array, face: Array) -> tuple[Array, Array]:
    """Slide the head's pixels so that its eyes, nose and mouth take the photo's. Also give the face as a mask."""
    model, rest = face_model(), body.figure.vertices
    head = np.flatnonzero(topology().region("head"))
    misses = face - model.on_mesh(np.column_stack([pixels, np.zeros(len(pixels))]))[:, :2]
    squares = squared_distances(rest[head], model.on_mesh(rest))
    pulls, nearest = (squares + _FACE_REACH**2) ** -3, np.sqrt(squares.min(1))
    moved, on_face = pixels.copy(), np.zeros(len(pixels))
    moved[head] += pulls @ misses / pulls.sum(1, keepdims=True) * (1 - _between(nearest, 0.04, 0.14))[:, None]
    on_face[head] = 1 - _between(nearest, 0.005, 0.015)
    return moved, on_face


def squared_distances(first: Array, second: Array) -> Array:
    """[first, second]"""
    first, second = ((each - second.mean(0)).astype(np.float32) for each in (first, second))
    return ((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T).clip(0)
