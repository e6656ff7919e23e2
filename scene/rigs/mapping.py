"""Reads an armature together with its roles, which its meshes help to settle."""

from dataclasses import replace

from bpy.types import Object

from ...retarget import facing
from ...retarget.figure import HumanoidRig
from ...retarget.rig import Rig
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.detect import detect
from . import armatures, skins


def read(armature: Object, given: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    """With no map the roles are found: by the bones, and once more if the mesh of the feet faces the other way."""
    rig = armatures.read(armature)
    bone_map = given or detect(rig)
    bone_map.check(rig)
    figure = HumanoidRig(rig, bone_map.bones)
    rig = replace(rig, skin=skins.of_feet(armature, figure))
    if not given and not facing.looks_right(rig, figure.bones, figure.to_stage[1]):
        bone_map = detect(rig)
    return rig, bone_map
