"""Adds the normals of a human's shape keys to a GLB file. Blender's exporter takes several times as long for them.

It holds for a smooth, skinned mesh that is not stretched or mirrored, and whose keys are relative to the basis.
"""

import struct
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...motion.rotations import Array
from ..arrays import read_all
from ..files.gltf_files import Document
from ..rigs.mannequin import TO_BLENDER

_FLOAT, _UNSIGNED = 5126, 5125  # glTF's component types.
_HEADER = 8  # The bytes of a chunk's length and type.


def added(document: Document, chunks: bytes, humans: Sequence[Object]) -> bytes:
    """Change the document, and return its new binary chunk."""
    from scipy.spatial import KDTree  # It takes a while to load.

    data, accessors, views = bytearray(chunks[_HEADER:]), document["accessors"], document["bufferViews"]

    def read(number: int) -> Array:
        accessor = accessors[number]
        start = _HEADER + views[accessor["bufferView"]].get("byteOffset", 0)
        return np.frombuffer(chunks, "<f4", 3 * accessor["count"], start).reshape(-1, 3)

    def stored(values: Array) -> dict[str, Any]:
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes})
        data.extend(values.tobytes())
        return {"bufferView": len(views) - 1}

    meshes = {node["name"]: document["meshes"][node["mesh"]] for node in document["nodes"] if "mesh" in node}
    for item in humans:
        mesh, world = meshes[item.name], np.array(item.matrix_world)
        turn = np.array(item.matrix_world.to_quaternion().to_matrix()).T @ TO_BLENDER
        basis, *shaped = _normals(item, [item.data.shape_keys.reference_key.name, *mesh["extras"]["targetNames"]])
        places = (read_all(item.data.vertices, "co", 3) @ world[:3, :3].T + world[:3, 3]) @ TO_BLENDER
        tree = KDTree(np.hstack([places, basis @ turn]), balanced_tree=False)  # Vertices in one place differ in normal.
        for primitive in mesh["primitives"]:
            vertices = tree.query(np.hstack([read(primitive["attributes"][key]) for key in ("POSITION", "NORMAL")]))[1]
            for target, normals in zip(primitive["targets"], shaped, strict=True):
                changes = normals[vertices] - basis[vertices]
                changed = np.union1d(np.flatnonzero(changes.any(1)), 0)  # A sparse accessor may not be empty.
                sparse = {
                    "count": len(changed),
                    "indices": stored(changed.astype("<u4")) | {"componentType": _UNSIGNED},
                    "values": stored((changes[changed] @ turn).astype("<f4")),
                }
                target["NORMAL"] = len(accessors)
                accessors.append({"componentType": _FLOAT, "count": len(vertices), "type": "VEC3", "sparse": sparse})
    document["buffers"][0]["byteLength"] = len(data)
    return struct.pack("<I4s", len(data), b"BIN") + data


def _normals(item: Object, keys: list[str]) -> list[Array]:
    """Of each vertex, with each of these keys alone."""
    mesh, found = item.data.copy(), []
    for key in keys:
        places = read_all(item.data.shape_keys.key_blocks[key].points, "co", 3)
        mesh.attributes["position"].data.foreach_set("vector", places.ravel())
        mesh.update()
        found.append(read_all(mesh.vertex_normals, "vector", 3))
    bpy.data.meshes.remove(mesh)
    return found
