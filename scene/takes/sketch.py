"""Poses a character's joints from an action's curves alone, for its thumbnail.

The scene is not evaluated, so nothing in it changes. Constraints are left out: an IK limb shows its FK controls.
"""

from collections.abc import Iterable

import numpy as np
from bpy.types import Action, Bone, FCurve, Object
from mathutils import Matrix, Quaternion

from ...bodies.preview import thumbnail
from ...motion.rotations import Array
from ...retarget.roles.detect import detect
from ..actions import fcurves, keying
from ..actions.original_state import REST
from ..rigs import armatures, bone_maps

_FRAMES = 12
_NEEDED = {f"{side}.{part}" for side in ("left", "right") for part in ("upper_arm", "thigh")}
_Curves = dict[tuple[str, int], FCurve]


def bones(armature: Object) -> dict[str, str]:
    """The bone that takes the keys for each role that is drawn. Empty if the rig lacks a limb."""
    bone_map = bone_maps.stored(armature) or detect(armatures.read(armature))
    names = bone_map.bones | bone_map.controls
    found = {role: names[role] for role in thumbnail.ROLES if names.get(role, "") in armature.data.bones}
    return found if found.keys() >= _NEEDED else {}


def picture(armature: Object, action: Action, roles: dict[str, str]) -> Array:
    first, last = action.frame_range
    frames = np.linspace(first, last, _FRAMES + 2)[1:-1]  # A capture often begins in a T-pose.
    world = np.array(armature.matrix_world.to_3x3()).T
    places = heads(armature, action, frames, list(roles.values())) @ world
    floor = (np.array([armature.data.bones[name].head_local for name in roles.values()]) @ world)[:, 2].min()
    return thumbnail.draw(dict(zip(roles, places.swapaxes(0, 1), strict=True)), floor)


def heads(armature: Object, action: Action, frames: Iterable[float], names: list[str]) -> Array:
    """Of these bones [frames, bones, 3], in the armature's space."""
    curves = {(each.data_path, each.array_index): each for each in fcurves.all_curves(action)}
    return np.array([_heads(armature, curves, frame, names) for frame in frames])


def _heads(armature: Object, curves: _Curves, frame: float, names: list[str]) -> list[tuple[float, ...]]:
    posed: dict[str, Matrix] = {}
    for name in names:
        end: Bone = armature.data.bones[name]
        for bone in (each for each in (*reversed(end.parent_recursive), end) if each.name not in posed):
            parent = bone.parent
            above = {"parent_matrix": posed[parent.name], "parent_matrix_local": parent.matrix_local} if parent else {}
            basis = _basis(armature, bone, curves, frame)
            posed[bone.name] = bone.convert_local_to_pose(basis, bone.matrix_local, **above)
    return [posed[name].translation[:] for name in names]


def _basis(armature: Object, bone: Bone, curves: _Curves, frame: float) -> Matrix:
    posed = armature.pose.bones[bone.name]

    def values(name: str) -> Array:
        found = (curves.get((posed.path_from_id(name), index)) for index in range(len(REST[name])))
        return np.array([curve.evaluate(frame) if curve else at for curve, at in zip(found, REST[name], strict=True)])

    rotation = Quaternion(keying.quaternion(values(keying.rotation_name(posed)), posed.rotation_mode))
    return Matrix.LocRotScale(None if bone.use_connect else values("location"), rotation, None)
