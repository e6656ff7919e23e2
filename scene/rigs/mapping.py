"""Reads an armature together with its roles, which its meshes help to settle."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import bpy
from bpy.types import Object

from ...retarget import facing
from ...retarget.figure import HumanoidRig
from ...retarget.rig import Rig
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.detect import detect
from . import armatures, skins

_known: ContextVar[list[tuple[object, tuple[Rig, BoneMap]]] | None] = ContextVar("known", default=None)


@contextmanager
def read_once() -> Iterator[None]:
    """For a block that changes no bones and no meshes: `read` gives what it found before."""
    token = _known.set([])
    try:
        yield
    finally:
        _known.reset(token)


def read(armature: Object, given: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    known = _known.get()
    if known is None or armature.type != "ARMATURE":
        return _read(armature, given)
    bpy.context.view_layer.update()
    # Another frame or a new action can move the object, or flip an IK switch. Then it is read again.
    constraints = [(each.enabled, each.influence) for bone in armature.pose.bones for each in bone.constraints]
    state = armature.session_uid, armature.matrix_world.copy(), constraints, given
    found = next((found for seen, found in known if seen == state), None)
    if not found:
        known.append((state, found := _read(armature, given)))
    return found


def _read(armature: Object, given: BoneMap | None) -> tuple[Rig, BoneMap]:
    """With no map the roles are found: by the bones, and once more if the mesh of the feet faces the other way."""
    rig = armatures.read(armature)
    bone_map = given or detect(rig)
    bone_map.check(rig)
    figure = HumanoidRig(rig, bone_map.bones)
    rig = replace(rig, skin=skins.of_feet(armature, figure), girth=skins.girth(armature, figure))
    if not given and not facing.looks_right(rig, figure.bones, figure.to_stage[1]):
        bone_map = detect(rig)
    return rig, bone_map
