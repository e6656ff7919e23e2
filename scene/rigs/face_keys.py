"""Finds the shape keys of a character's face, on all of its meshes, and reads what they show."""

import json
from contextlib import suppress
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Mesh, Object, ShapeKey

from ...motion.face import ARKIT, Face
from ...retarget import face_shapes
from ..actions import shape_drivers
from ..actions.shape_drivers import FACE, PREFIX

EXPRESSIONS = "kinemime_expressions"  # On a VRM file's mesh, in JSON: each expression's keys, with their strengths.
_NOTHING = 1e-4


class FaceKey(NamedTuple):
    key: ShapeKey
    weights: tuple[str, ...]  # ARKit's. It plays their mean.
    strength: float


def of(armature: Object) -> list[FaceKey]:
    below, found = set(armature.children_recursive), list[FaceKey]()
    items = [item for item in bpy.data.objects if item.type == "MESH" and item.data.shape_keys]
    for mesh in dict.fromkeys(item.data for item in items if _belongs(item, armature, item in below)):
        if mesh.shape_keys.use_relative:
            keys = mesh.shape_keys.key_blocks
            shapes = {key.name: {key.name: 1.0} for key in keys[1:]}
            shapes |= {name: binds for name, binds in _expressions(mesh).items() if binds}
            own: dict[str, FaceKey] = {}
            for shape, weights in face_shapes.match(shapes).items():
                for name, strength in shapes[shape].items():
                    own.setdefault(name, FaceKey(keys[name], weights, strength))
            found += own.values()
    return found


def _belongs(item: Object, armature: Object, is_below: bool) -> bool:
    skins = [each.object for each in item.modifiers if each.type == "ARMATURE" and each.object]
    return armature in skins or (is_below and not skins)


def _expressions(mesh: Mesh) -> dict[str, dict[str, float]]:
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # The property is open to editing.
        keys = mesh.shape_keys.key_blocks
        return {
            expression: {name: float(strength) for name, strength in binds.items() if name in keys and strength > 0}
            for expression, binds in json.loads(mesh[EXPRESSIONS]).items()
        }
    return {}


class FaceRecorder:
    """Call `record` on each frame. A take's face is read from its sliders, and any other from the `keys`."""

    def __init__(self, armature: Object, keys: list[FaceKey]) -> None:
        self._bone, self._keys, self._rows = shape_drivers.holder(armature), keys, list[list[float]]()
        self._has_take = False

    def record(self) -> None:
        weights = dict.fromkeys(ARKIT, 0.0)
        if self._bone and self._bone[FACE]:
            weights, self._has_take = {name: self._bone.get(PREFIX + name, 0) for name in ARKIT}, True
        else:
            for key, names, strength in self._keys:
                weights |= {name: max(weights[name], key.value * (not key.mute) / strength) for name in names}
        self._rows.append(list(weights.values()))

    def face(self, *, if_still: bool = False) -> Face:
        """Shape keys that never move are the character's looks and not its motion, unless `if_still` is set."""
        rows = np.nan_to_num(self._rows).clip(0, 1)
        if not (if_still or self._has_take or np.ptp(rows, axis=0).max() > _NOTHING):
            return {}
        return {name: curve for name, curve in zip(ARKIT, rows.T, strict=True) if curve.max() > _NOTHING}


def shown(armature: Object) -> Face:
    """One frame, as it is now."""
    recorder = FaceRecorder(armature, of(armature))
    recorder.record()
    return recorder.face(if_still=True)
