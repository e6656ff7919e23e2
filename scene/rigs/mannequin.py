"""Puts the mannequin into a scene."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import Collection, Material, Mesh, Object, Scene

from ...bodies import figures, mannequin
from ...bodies.mannequin.anatomy import Anatomy
from ...motion.rotations import Array, unit
from ...motion.skeleton import Skeleton, built_in

NAME = "Mannequin"
TO_BLENDER = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def add(scene: Scene, skeleton: Skeleton, anatomy: Anatomy | None = None) -> Object:
    """Add the figure at the origin, facing -Y, and return its armature. Selection and mode stay as they are."""
    if skeleton is built_in("soma30"):
        skeleton, anatomy = built_in("soma77"), None
    armature, _ = skinned(scene, scene.collection, skeleton, figure(skeleton, anatomy), NAME)
    return armature


def skinned(
    scene: Scene,
    collection: Collection,
    skeleton: Skeleton,
    made: mannequin.SkinnedMesh,
    name: str,
    tails: Array | None = None,
    materials: Sequence[Material] = (),
) -> tuple[Object, Object]:
    """Add any figure at the origin, and return its armature and its mesh."""
    to_scene = TO_BLENDER.T / scene.unit_settings.scale_length
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    armature.data.display_type = "STICK"
    set_bones(armature, skeleton, made.joints @ to_scene, None if tails is None else tails @ to_scene)
    return armature, add_skin(scene, collection, armature, skeleton, made, name, materials)


def add_skin(
    scene: Scene,
    collection: Collection,
    armature: Object,
    skeleton: Skeleton,
    made: mannequin.SkinnedMesh,
    name: str,
    materials: Sequence[Material] = (),
) -> Object:
    """Give a new armature its mesh, and put both into the collection. By default it has the mannequin's materials."""
    vertices = made.vertices @ TO_BLENDER.T / scene.unit_settings.scale_length
    body = bpy.data.objects.new(f"{name} Body", _mesh(made, vertices, name, materials))
    body.parent = armature
    body.modifiers.new("Armature", "ARMATURE").object = armature
    for joint in np.flatnonzero(made.weights.any(0)):
        group, weights = body.vertex_groups.new(name=skeleton.names[joint]), made.weights[:, joint]
        held = np.flatnonzero(weights)
        for vertex, weight in zip(held.tolist(), weights[held].tolist(), strict=True):
            group.add((vertex,), weight, "REPLACE")

    collection.objects.link(armature)
    collection.objects.link(body)
    for view_layer in scene.view_layers:
        view_layer.update()
    return body


def figure(skeleton: Skeleton, anatomy: Anatomy | None = None) -> mannequin.SkinnedMesh:
    return mannequin.build(skeleton, anatomy or figures.anatomy(skeleton))


def set_bones(
    armature: Object, skeleton: Skeleton, heads: Array, tails: Array | None = None, z_axes: Array | None = None
) -> None:
    """Make the bones, or move those that are there."""
    tails = tails_of(skeleton, heads) if tails is None else tails
    with editing(armature):
        present = armature.data.edit_bones
        bones = [present.get(name) or present.new(name) for name in skeleton.names]
        for bone, parent, head, tail in zip(bones, skeleton.parents, heads, tails, strict=True):
            bone.head, bone.tail = head, tail
            bone.parent = bones[parent] if parent >= 0 else None
            bone.align_roll((0, 0, 1) if abs(unit(tail - head)[1]) > 0.7 else (0, -1, 0))
        for bone, axis in zip(bones, () if z_axes is None else z_axes, strict=False):
            bone.align_roll(axis)


@contextmanager
def editing(armature: Object) -> Iterator[None]:
    """Edit Mode, in a spare scene that keeps it away from what the user has selected."""
    mode, is_hidden, spare = armature.mode, armature.hide_viewport, bpy.data.scenes.new("Kinemime")
    try:
        if is_hidden:
            armature.hide_viewport = False
        spare.collection.objects.link(armature)
        layer = spare.view_layers[0]
        layer.update()
        layer.objects.active = armature
        chosen = {"active_object": armature, "object": armature}
        with bpy.context.temp_override(scene=spare, view_layer=layer, **chosen):
            bpy.ops.object.mode_set(mode="EDIT")
            try:
                yield
            finally:
                bpy.ops.object.mode_set(mode=mode)
    finally:
        bpy.data.scenes.remove(spare)
        if is_hidden:
            armature.hide_viewport = True


def tails_of(skeleton: Skeleton, heads: Array) -> Array:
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


def _mesh(figure: mannequin.SkinnedMesh, vertices: Array, name: str, materials: Sequence[Material]) -> Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(
        vertices.tolist(), [], [face[:3] if face[2] == face[3] else face for face in figure.faces.tolist()]
    )
    for each in materials or [
        bpy.data.materials.get(f"{NAME} {part}") or material(f"{NAME} {part}", colour, 0.42)
        for part, colour in list(mannequin.COLOURS.items())[: figure.materials.max() + 1]
    ]:
        mesh.materials.append(each)
    mesh.polygons.foreach_set("material_index", figure.materials.astype(np.int32))
    mesh.shade_smooth()
    return mesh


def material(name: str, colour: Sequence[float], roughness: float) -> Material:
    """Make a plain material that looks the same in the solid viewport, in renders and in exported files."""
    made = bpy.data.materials.new(name)
    made.diffuse_color, made.roughness = (*colour, 1), roughness
    if bpy.app.version < (5, 0):
        made.use_nodes = True
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = made.diffuse_color
    shader.inputs["Roughness"].default_value = roughness
    return made
