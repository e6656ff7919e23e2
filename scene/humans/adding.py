"""Builds a human in a scene: one armature, and one mesh that it deforms."""

from dataclasses import asdict

import bpy
from bpy.types import Collection, Object, Scene

from ...bodies.human.design import Design
from ..rigs import mannequin
from . import looks, rigify, stored


def add(scene: Scene, collection: Collection, design: Design, name: str | None = None) -> Object:
    """At the origin, facing -Y. Return the armature. Selection and mode stay as they are."""
    human, is_rigify, metres = design.human, design.asked["skeleton"] == "rigify", scene.unit_settings.scale_length
    to_scene, name = mannequin.TO_BLENDER.T / metres, name or "Human"
    if is_rigify:
        rigify.enable()
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    armature.data.display_type, armature.show_in_front = "STICK", True
    if is_rigify:
        rigify.fill(armature, human.names)
    heads, tails, z_axes = (each @ to_scene for each in (human.joints, design.tails, human.z_axes))
    mannequin.set_bones(armature, human.skeleton, heads, tails, z_axes)
    materials = looks.materials(armature.name, design.palette(), metres)
    body = mannequin.add_skin(scene, collection, armature, human.skeleton, human.figure, armature.name, materials)
    looks.finish(body, human.topology, to_scene)
    stored.write(body, stored.StoredHuman(design.asked, asdict(design.physique)))
    return armature
