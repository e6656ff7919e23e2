"""Puts the mannequin into a scene."""

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object, Scene

from ..motion import mannequin
from ..motion.mannequin.anatomy import Anatomy
from ..motion.rotations import Array, unit
from ..motion.skeleton import Skeleton, built_in
from . import bodies

NAME = "Mannequin"
TO_BLENDER = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def add(scene: Scene, skeleton: Skeleton, anatomy: Anatomy | None = None) -> Object:
    """Add the figure at the origin, facing -Y, and return its armature. Selection and mode stay as they are."""
    if skeleton is built_in("soma30"):
        skeleton, anatomy = built_in("soma77"), None
    made = figure(skeleton, anatomy)
    to_scene = TO_BLENDER.T / scene.unit_settings.scale_length

    armature = bpy.data.objects.new(NAME, bpy.data.armatures.new(NAME))
    armature.data.display_type = "STICK"
    _add_bones(armature, skeleton, made.joints @ to_scene)

    body = bpy.data.objects.new(f"{NAME} Body", _mesh(made, made.vertices @ to_scene))
    body.parent = armature
    body.modifiers.new("Armature", "ARMATURE").object = armature
    for joint in np.flatnonzero(made.weights.any(0)):
        group, weights = body.vertex_groups.new(name=skeleton.names[joint]), made.weights[:, joint]
        for weight in np.unique(weights[weights > 0]):
            group.add(np.flatnonzero(weights == weight).tolist(), float(weight), "REPLACE")

    scene.collection.objects.link(armature)
    scene.collection.objects.link(body)
    for view_layer in scene.view_layers:
        view_layer.update()
    return armature


def figure(skeleton: Skeleton, anatomy: Anatomy | None = None) -> mannequin.Figure:
    return mannequin.build(skeleton, anatomy or bodies.anatomy(skeleton))


def _add_bones(armature: Object, skeleton: Skeleton, heads: Array) -> None:
    """Bones can be made only in Edit Mode. A spare scene keeps that away from what the user has selected."""
    workshop = bpy.data.scenes.new("Kinemime")
    try:
        workshop.collection.objects.link(armature)
        layer = workshop.view_layers[0]
        layer.update()
        layer.objects.active = armature
        with bpy.context.temp_override(scene=workshop, view_layer=layer, active_object=armature, object=armature):
            bpy.ops.object.mode_set(mode="EDIT")
            bones = [armature.data.edit_bones.new(name) for name in skeleton.names]
            for bone, parent, head, tail in zip(bones, skeleton.parents, heads, _tails(skeleton, heads), strict=True):
                bone.head, bone.tail = head, tail
                bone.parent = bones[parent] if parent >= 0 else None
                bone.align_roll((0, 0, 1) if abs(unit(tail - head)[1]) > 0.7 else (0, -1, 0))
            bpy.ops.object.mode_set(mode="OBJECT")
    finally:
        bpy.data.scenes.remove(workshop)


def _tails(skeleton: Skeleton, heads: Array) -> Array:
    """Point each bone at the child that best carries on its line. Blender deletes a bone of no length."""
    size = max(float(np.ptp(heads, axis=0).max()), 0.1)
    tails = np.empty_like(heads)
    for joint, parent in enumerate(skeleton.parents):
        onward = unit(tails[parent] - heads[parent]) if parent >= 0 else np.array([0.0, 0.0, 1.0])
        if parent >= 0 and np.linalg.norm(heads[joint] - heads[parent]) > 0.003 * size:
            onward = unit(heads[joint] - heads[parent])
        steps = [heads[child] - heads[joint] for child, other in enumerate(skeleton.parents) if other == joint]
        steps = [step for step in steps if np.linalg.norm(step) > 0.003 * size]
        tails[joint] = heads[joint] + (
            steps[np.argmax(unit(np.array(steps)) @ onward)] if steps else 0.01 * size * onward
        )
    return tails


def _mesh(figure: mannequin.Figure, vertices: Array) -> Mesh:
    mesh = bpy.data.meshes.new(NAME)
    mesh.from_pydata(
        vertices.tolist(), [], [face[:3] if face[2] == face[3] else face for face in figure.faces.tolist()]
    )
    for name, colour in mannequin.COLOURS.items():
        mesh.materials.append(bpy.data.materials.get(f"{NAME} {name}") or material(f"{NAME} {name}", colour, 0.42))
    mesh.polygons.foreach_set("material_index", figure.materials.astype(np.int32))
    mesh.shade_smooth()
    return mesh


def material(name: str, colour: tuple[float, float, float], roughness: float) -> Material:
    """Make a plain material that looks the same in the solid viewport, in renders and in exported files."""
    made = bpy.data.materials.new(name)
    made.diffuse_color, made.roughness = (*colour, 1), roughness
    if bpy.app.version < (5, 0):
        made.use_nodes = True
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = made.diffuse_color
    shader.inputs["Roughness"].default_value = roughness
    return made
