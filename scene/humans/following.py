"""Moves meshes and bones by a change of the body's shape. They move by differences, so the user's own work stays."""

import zlib
from dataclasses import dataclass

import numpy as np
from bpy.types import Mesh, Object
from mathutils import Vector, kdtree

from ...motion.rotations import Array, unit
from ..arrays import read_all
from ..rigs.mannequin import editing

_NEIGHBOURS = 4
_ON_BONE = 1e-4  # Of the skeleton's size.
# For the meshes that moved last, by a checksum of their vertices. A slider's next step need not search again.
_bindings: dict[int, tuple[Array, Array]] = {}
_MOST_BINDINGS = 32


@dataclass(frozen=True, eq=False)
class Change:
    """Points [n, 3] before and after, in the armature's space."""

    before: Array
    after: Array


def has_faces(mesh: Mesh, faces: Array) -> bool:
    """Whether its vertices are still those of these faces [faces, 4], in the same order."""
    corners = faces[np.insert(np.ones((len(faces), 3), bool), 3, faces[:, 2] != faces[:, 3], axis=1)]
    present = read_all(mesh.attributes[".corner_vert"].data, "value", dtype=np.int32) if mesh.loops else ()
    return len(mesh.vertices) == faces.max() + 1 and np.array_equal(present, corners)


def move_mesh(mesh: Mesh, to_mesh: Array, skin: Change, is_intact: bool) -> None:
    """`to_mesh` [4, 4] leads from the armature's space. All shape keys move alike.

    A mesh that is not the body's own vertices, such as clothes or a subdivided body, follows the nearest ones.
    """
    if not mesh.vertices:
        return
    vertices, linear = _points(mesh), to_mesh[:3, :3].T
    binding = None if is_intact else _binding(vertices, skin.before @ linear + to_mesh[:3, 3])
    moves = ((skin.after - skin.before) @ linear).astype(np.float32)
    moves = moves if binding is None else np.einsum("vnc,vn->vc", moves[binding[0]], binding[1])
    for key in mesh.shape_keys.key_blocks if mesh.shape_keys else ():
        key.points.foreach_set("co", (read_all(key.points, "co", 3) + moves).ravel())
    mesh.attributes["position"].data.foreach_set("vector", (vertices + moves).ravel())
    mesh.update()
    if binding:
        if len(_bindings) > _MOST_BINDINGS:
            _bindings.clear()
        _bindings[zlib.crc32(_points(mesh).data)] = binding


def _points(mesh: Mesh) -> Array:
    return read_all(mesh.attributes["position"].data, "vector", 3)


def _binding(vertices: Array, body: Array) -> tuple[Array, Array]:
    """For each vertex the nearest of the body's, and their weights."""
    if known := _bindings.pop(zlib.crc32(vertices.data), None):
        return known
    tree = kdtree.KDTree(len(body))
    for index, point in enumerate(body.tolist()):
        tree.insert(point, index)
    tree.balance()
    found = np.array([each[1:] for point in vertices.tolist() for each in tree.find_n(point, _NEIGHBOURS)])
    nearest, distances = found.reshape(-1, _NEIGHBOURS, 2).transpose(2, 0, 1)
    weights = 1 / (distances + 1e-7) ** 2
    return nearest.astype(int), (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def move_bones(armature: Object, heads: Change, tails: Change, may_turn: bool) -> None:
    """Every bone, the user's too, follows the nearest place on the body's own bones.

    It keeps its axes, so that keys mean the same as before. It turns only if it is connected to a child, or if it
    `may_turn` and ends on one of the body's bones, as Rigify's do.
    """
    size, along = np.ptp(heads.before, axis=0).max(), tails.before - heads.before
    growth = np.linalg.norm(tails.after - heads.after, axis=1) / np.linalg.norm(along, axis=1)

    def followed(points: Array) -> tuple[Array, Array, Array]:
        offsets = points[:, None] - heads.before
        shares = np.clip((offsets * along).sum(-1) / (along**2).sum(-1), 0, 1)
        gaps = np.linalg.norm(offsets - shares[..., None] * along, axis=-1)
        nearest = (gaps + _ON_BONE * size * shares / 2).argmin(1)  # At a joint, the bone that begins there.
        share, gap = (each[np.arange(len(points)), nearest][:, None] for each in (shares, gaps))
        moves = (1 - share) * (heads.after - heads.before)[nearest] + share * (tails.after - tails.before)[nearest]
        is_on_bone = gap < _ON_BONE * size
        moves[np.abs(points).max(1) < _ON_BONE * size] = 0  # A root stays at the origin.
        return points + moves, is_on_bone, np.where(is_on_bone, growth[nearest, None], 1)

    with editing(armature):
        bones = armature.data.edit_bones
        old_heads, old_tails = read_all(bones, "head", 3), read_all(bones, "tail", 3)
        new_heads, starts_on_bone, grown = followed(old_heads)
        new_tails, ends_on_bone, _ = followed(old_tails)
        joined = {bone.parent.name for bone in bones if bone.use_connect and bone.parent}
        turns = np.array([[bone.name in joined] for bone in bones]) | (may_turn & starts_on_bone & ends_on_bone)
        new_tails = np.where(turns, new_tails, new_heads + grown * (old_tails - old_heads))
        across = read_all(bones, "matrix", 4, 4)[:, 0, :3]
        bones.foreach_set("head", new_heads.astype(np.float32).ravel())
        bones.foreach_set("tail", new_tails.astype(np.float32).ravel())
        for bone, up in zip(bones, np.cross(across, unit(new_tails - new_heads)).tolist(), strict=True):
            bone.align_roll(Vector(up))
        lengths = np.linalg.norm(new_tails - new_heads, axis=1) / np.linalg.norm(old_tails - old_heads, axis=1)
        stretched = dict(zip(bones.keys(), lengths.tolist(), strict=True))
    for bone in armature.pose.bones:
        for constraint in bone.constraints:
            if constraint.type == "STRETCH_TO":
                constraint.rest_length *= stretched[bone.name]
