"""Shows values on a character for a while, and gives its own back exactly. It needs no numpy.

The character keeps its action, as when it is posed by hand. Each bone holds its own values meanwhile, so they can
also be given back in an undo step, a copy or an autosave that was made in that time.
"""

from collections.abc import Sequence
from typing import Any

import bpy
from bpy.types import Object, PoseBone, ShapeKey

_OWN = "kinemime_borrowed"  # On a bone, and on a mesh's shape keys. On the armature it holds the version.
_VERSION = 1


def is_out(armature: Object) -> bool:
    return armature.get(_OWN) == _VERSION


def begin(armature: Object) -> None:
    armature[_OWN] = _VERSION


def set_channel(bone: PoseBone, name: str, values: Sequence[float]) -> None:
    """`name` is "location" or the like."""
    if name not in (own := _own(bone, "channels")):
        own[name] = getattr(bone, name)[:]
    setattr(bone, name, values)


def set_property(bone: PoseBone, name: str, value: float) -> None:
    if name not in (own := _own(bone, "properties")):
        own[name] = bone[name]
    bone[name] = type(bone[name])(value)


def set_shape(key: ShapeKey, value: float) -> None:
    if key.name not in (own := _own(key.id_data, "values")):
        own[key.name] = key.value
    key.value = value


def _own(holder: Any, kind: str) -> Any:
    if _OWN not in holder:
        holder[_OWN] = {"channels": {}, "properties": {}, "values": {}}
    return holder[_OWN][kind]


def give_back(armature: Object) -> None:
    if not is_out(armature):
        return
    for bone in (bone for bone in armature.pose.bones if _OWN in bone):
        own = bone.pop(_OWN)
        for name, values in own["channels"].items():
            setattr(bone, name, values)
        for name in own["properties"].keys() & bone.keys():
            bone[name] = own["properties"][name]
    del armature[_OWN]
    armature.update_tag()
    _give_shapes_back()


def give_all_back() -> None:
    for armature in bpy.data.objects:
        if armature.type == "ARMATURE" and not armature.library:
            give_back(armature)
    _give_shapes_back()  # Their armature may have been deleted.


def _give_shapes_back() -> None:
    for keys in (keys for keys in bpy.data.shape_keys if _OWN in keys and not keys.library):
        for name, value in keys.pop(_OWN)["values"].items():
            if name in keys.key_blocks:
                keys.key_blocks[name].value = value
