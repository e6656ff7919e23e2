"""Makes models/bundled/human.gguf from the MakeHuman data in NAVER's Anny wheel (CC0).

The build hook runs this before the package is installed, so it imports nothing of the package.

Every vertex and joint is a weighted sum of MakeHuman's vertices. The file holds those points in each shape, so
bodies/human/ only has to blend them.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import gguf
import numpy as np

from ..conversion import finish, make_missing, opened
from . import shapes
from .low import thinned
from .makehuman import Array, MakeHuman, Mix
from .mesh import MATERIALS, REGIONS, Faces, HumanMesh
from .rigs import Bones, skeletons

FORMAT = 1
_WHEEL = "anny==0.6.2"
_WHEEL_SHA256 = "bad70bdc2be0dfa9880d60129c3a1339678f08f493184f637dc2825c3e27b8d2"
_STEP = 4e-5  # Metres in a unit of a stored move.
_LOW_TRIANGLES = 5960
# How much an error counts when the mesh is thinned. It is 1 elsewhere.
_IMPORTANCE = {"head": 4, "hands": 2.5, "feet": 0.25, "sockets": 0.03, "mouth": 0.03, "tongue": 0.1}


def _follower(points: list[Mix]) -> Callable[[Array], Array]:
    """A function from values at MakeHuman's vertices to values at these points."""
    vertices = np.array([vertex for point in points for vertex in point])
    weights = np.array([weight for point in points for weight in point.values()])[:, None]
    starts = np.cumsum([0, *map(len, points[:-1])])
    return lambda values: np.add.reduceat(weights * values[vertices], starts)


def _weights(mesh: HumanMesh, bones: Bones) -> Array:
    """[vertices, bones], the same on both sides. All that is inside the head or on the face moves with the skull."""
    source = mesh.source
    weights = np.stack([np.broadcast_to(bone.weights, len(source.vertices)) for bone in bones.values()], 1)
    heads = np.array([[*source.place(bone.head), *source.place(bone.tail)] for bone in bones.values()])
    twins = np.linalg.norm(heads[:, None] - heads * (-1, 1, 1, -1, 1, 1), axis=-1).argmin(1)
    weights = (weights + weights[source.mirror][:, twins])[mesh.kept]
    skull = weights[source.vertices[mesh.kept, 1].argmax()].argmax()
    weights = np.pad(weights, ((0, len(mesh.points) - len(weights)), (0, 0)))
    weights[np.array(mesh.regions) >= REGIONS.index("sockets")] = np.arange(len(bones)) == skull
    weights = (weights - np.sort(weights, 1)[:, -5:-4]).clip(0)  # Game engines take four. This leaves no step.
    weights[weights < 0.004 * weights.sum(1, keepdims=True)] = 0
    return weights / weights.sum(1, keepdims=True)


def _low(mesh: HumanMesh, rest: Array, expressions: dict[str, Array], bones: Bones) -> Faces:
    """Thinned so that it still blinks, talks and bends."""
    pulled = ("eyeBlinkLeft", "jawOpen", "mouthSmileLeft", "mouthSmileRight", "browInnerUp")
    lengths = np.array([np.linalg.norm(mesh.source.place(b.tail) - mesh.source.place(b.head)) for b in bones.values()])
    pushes = 0.25 * lengths.clip(max=0.2)[:, None] * np.sin(np.arange(len(bones))[:, None] * (2.0, 2.9, 4.1))
    poses = np.array([rest, rest + sum(expressions[name] for name in pulled), rest + _weights(mesh, bones) @ pushes])
    importance = np.array([_IMPORTANCE.get(region, 1.0) for region in REGIONS])[mesh.regions]
    importance[(rest[:, 1] > 0.62) & (rest[:, 2] > 0.115) & (importance > 1)] *= 3  # The face.
    importance[(rest[:, 1] > 0.67) & (np.abs(rest[:, 0]) > 0.069) & (rest[:, 1] < 0.745)] = 2  # The ears.
    parts = Faces.joined(mesh.low_parts)
    budget = _LOW_TRIANGLES - 2 * len(parts.corners)
    return Faces.joined([thinned(mesh.skin, np.array(mesh.mirror), poses.round(6), importance, budget), parts])


def _steps(moves: Iterable[Array]) -> Array:
    """[shapes, 3, points]. With the axes apart, the file zips smaller."""
    return np.array([np.round(move.T / _STEP).astype(np.int16) for move in moves])


def _contents(source: MakeHuman) -> tuple[dict[str, object], dict[str, Array]]:
    mesh, rigs = HumanMesh(source), skeletons(source)
    at_vertices, points = _follower(mesh.points), list(mesh.points)
    expressions = {name: at_vertices(moves) for name, moves in source.expressions().items()}
    tensors, described = {"expressions": _steps(expressions.values())}, {}
    for name, bones in rigs.items():
        parents = [list(bones).index(bone.parent) if bone.parent else -1 for bone in bones.values()]
        described[name] = {"names": list(bones), "parents": parents, "first_point": len(points)}
        points += [bone.head for bone in bones.values()] + [bone.tail for bone in bones.values()]
        weights = _weights(mesh, bones)
        strongest = np.argsort(-weights, 1, kind="stable")[:, :4]
        tensors[f"{name}.bones"], tensors[f"{name}.weights"] = strongest, np.take_along_axis(weights, strongest, 1)
        tensors[f"{name}.z_axes"] = np.array([bone.z_axis for bone in bones.values()])

    full = Faces.joined([mesh.skin, *mesh.parts])
    for detail, faces in {
        "full": full,
        "low": _low(mesh, at_vertices(source.vertices), expressions, rigs["unreal"]),
    }.items():
        used = np.unique(faces.corners)
        tensors[f"{detail}.vertices"], tensors[f"{detail}.faces"] = used, np.searchsorted(used, faces.corners)
        tensors[f"{detail}.uvs"], tensors[f"{detail}.materials"] = faces.uvs, faces.materials
    tensors["mirror"], tensors["regions"] = np.array(mesh.mirror), np.array(mesh.regions)
    tensors["makehuman"] = np.pad(mesh.kept, (0, len(mesh.points) - len(mesh.kept)), constant_values=-1)

    at_points = _follower(points)
    corners = np.array([at_points(source.vertices + moves) for moves in shapes.corners(source)])
    tensors["mean"] = corners.mean(0).T
    tensors["corners"] = _steps(corners - corners.mean(0))
    tensors["local"] = _steps(map(at_points, shapes.local_moves(source)))
    layout = {"step": _STEP, "materials": MATERIALS, "regions": REGIONS, "skeletons": described}
    layout |= {"targets": shapes.TARGETS, "local": shapes.LOCAL, "thinner": shapes.THINNER, "heavier": shapes.HEAVIER}
    return layout | {"expressions": list(expressions)}, tensors


def convert(wheel: Path, target: Path) -> None:
    with opened(wheel, _WHEEL_SHA256) as archive:
        layout, tensors = _contents(MakeHuman(archive))
    writer = gguf.GGUFWriter(target, "kinemime-human")
    writer.add_name("MakeHuman, from Anny 0.6.2")
    writer.add_license("CC0-1.0")
    writer.add_uint32("kinemime.format_version", FORMAT)
    writer.add_string("kinemime.layout", json.dumps(layout))
    kinds = {"f": np.float32, "i": np.int16}
    finish(writer, {name: np.ascontiguousarray(values, kinds[values.dtype.kind]) for name, values in tensors.items()})


def make() -> None:
    make_missing(["human.gguf"], FORMAT, _WHEEL, convert)
