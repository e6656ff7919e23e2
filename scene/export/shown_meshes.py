"""A mesh as Blender shows it: its modifiers applied, and its shape keys kept. Only `headless` may use it."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object, ShapeKey

from ...motion.rotations import Array
from . import character_parts

_SMALL_VALUE = 1 / 64


def shape_keys(item: Object) -> list[ShapeKey]:
    """All but the basis."""
    keys = item.data.shape_keys if item.type == "MESH" else None
    return list(keys.key_blocks)[1:] if keys and keys.use_relative else []


def points(vertices: Any) -> Array:
    """The places of a mesh's `vertices` or of a shape key's `data`."""
    vertices.foreach_get("co", (found := np.empty((len(vertices), 3), np.float32)).ravel())
    return found


def applied(item: Object) -> Mesh:
    """A new mesh in the object's space, not moved by any armature. It changes the object's own mesh and modifiers."""
    for modifier in item.modifiers:
        modifier.show_viewport &= modifier.type != "ARMATURE"
    if cage := character_parts.cage(item):
        _take_weights(item, cage)
    keys, is_shaped = shape_keys(item), any(modifier.show_viewport for modifier in item.modifiers)
    is_absolute = item.type == "MESH" and item.data.shape_keys and not keys  # No format has those, so they are applied.
    if item.type == "MESH" and not (is_shaped or is_absolute) and not any(key.vertex_group or key.mute for key in keys):
        mesh = item.data.copy()
        if mesh.shape_keys:
            mesh.shape_keys.animation_data_clear()
    else:
        mesh = _with_keys(item) if keys else _evaluated(item)
    for number, slot in enumerate(item.material_slots):
        if slot.link == "OBJECT" and number < len(mesh.materials):
            mesh.materials[number] = slot.material
    return mesh


def _take_weights(item: Object, cage: Object) -> None:
    item.data = item.data.copy()
    for group in cage.vertex_groups:
        if group.name not in item.vertex_groups:
            item.vertex_groups.new(name=group.name)
    transfer = item.modifiers.new("Weights", "DATA_TRANSFER")
    transfer.object, transfer.use_vert_data, transfer.vert_mapping = cage, True, "POLYINTERP_NEAREST"
    transfer.data_types_verts = {"VGROUP_WEIGHTS"}


def _evaluated(item: Object) -> Mesh:
    graph = bpy.context.evaluated_depsgraph_get()
    return bpy.data.meshes.new_from_object(item.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)


def _with_keys(item: Object) -> Mesh:
    """Blender applies no modifier to a mesh with shape keys, so the modifiers are run once for each key."""
    item.data = item.data.copy()
    item.data.shape_keys.animation_data_clear()
    keys = shape_keys(item)
    settings = [(key.slider_min, key.slider_max, key.value * (not key.mute)) for key in keys]
    for key in keys:
        key.slider_min, key.slider_max, key.value, key.mute = 0, 1, 0, False
    holder = bpy.data.objects.new("Applied", mesh := _evaluated(item))
    holder.shape_key_add(name=item.data.shape_keys.reference_key.name, from_mix=False)
    for key, setting in zip(keys, settings, strict=True):
        made = holder.shape_key_add(name=key.name, from_mix=False)
        made.data.foreach_set("co", (points(mesh.vertices) + _offsets(item, key, mesh)).ravel())
        made.slider_min, made.slider_max, made.value = setting
    bpy.data.objects.remove(holder)
    return mesh


def _offsets(item: Object, key: ShapeKey, basis: Mesh) -> Array:
    # A key may part vertices that Mirror or Weld joins. A little of it does not, and shows where it leads.
    for share in (1.0, _SMALL_VALUE):
        key.value = share
        shaped, key.value = _evaluated(item), 0
        fits, moved = np.array_equal(corners(shaped), corners(basis)), points(shaped.vertices)
        bpy.data.meshes.remove(shaped)
        if fits and len(moved) == len(basis.vertices):
            return (moved - points(basis.vertices)) / share
    # Decimate answers any change with other faces, but it carries attributes over.
    name = (carried := item.data.attributes.new("Offsets", "FLOAT_VECTOR", "POINT")).name
    carried.data.foreach_set("vector", (points(key.data) - points(key.relative_key.data)).ravel())
    item.data.update()
    shaped, found = _evaluated(item), np.zeros_like(points(basis.vertices))
    if name in shaped.attributes and len(shaped.attributes[name].data) == len(found):
        shaped.attributes[name].data.foreach_get("vector", found.ravel())
    item.data.attributes.remove(item.data.attributes[name])
    bpy.data.meshes.remove(shaped)
    return found


def corners(mesh: Mesh) -> Array:
    mesh.loops.foreach_get("vertex_index", found := np.empty(len(mesh.loops), np.int32))
    return found
