"""A body from a photo as an armature at rest with a skinned mesh, posed as in the photo."""

import numpy as np
from bpy.types import Collection, Object, Scene
from mathutils import Matrix

from ...bodies.human.data import MATERIALS, topology
from ...bodies.person import Body
from ...motion.rotations import Array, angles_between
from ..export.shown_meshes import points
from ..humans import looks
from ..rigs import mannequin, twist_bones
from ..rigs.mannequin import TO_BLENDER

CORRECTIVES = "Pose Correctives"
_WATCHED = [f"{side}_{bone}" for side in "lr" for bone in ("uparm", "lowarm", "upleg", "lowleg")]
_FADE = 2.0  # Radians, summed over those joints, after which the correctives are gone.


def add(scene: Scene, collection: Collection, body: Body, name: str) -> tuple[Object, Object]:
    """Return the armature and the mesh, at rest at the origin."""
    rig = twist_bones.as_rig(body.clip.skeleton)
    tails = twist_bones.tails(rig, body.figure.joints)
    metres = scene.unit_settings.scale_length
    materials = looks.materials(name, MATERIALS, metres, body.texture) if body.is_human else ()
    armature, mesh = mannequin.skinned(scene, collection, rig, body.figure, name, tails, materials)
    armature.show_in_front = True
    twist_bones.constrain(armature, rig)
    if body.is_human:
        looks.finish(mesh, topology(), TO_BLENDER.T / metres)
    elif body.uvs is not None:
        mesh.data.uv_layers.new().data.foreach_set("uv", body.uvs.astype(np.float32).ravel())
    return armature, mesh


def can_become(armature: Object, mesh: Object | None, body: Body) -> bool:
    """Whether these are still the bones and the vertices of such a body. The user may have edited either."""
    has_bones = all(name in armature.data.bones for name in body.clip.skeleton.names)
    return has_bones and mesh is not None and len(mesh.data.vertices) == len(body.figure.vertices)


def reshape(scene: Scene, armature: Object, mesh: Object, body: Body) -> None:
    """Give the same objects another estimate's proportions, so that materials, modifiers and names stay."""
    rig, to_scene = twist_bones.as_rig(body.clip.skeleton), TO_BLENDER.T / scene.unit_settings.scale_length
    tails = twist_bones.tails(rig, body.figure.joints)
    mannequin.set_bones(armature, rig, body.figure.joints @ to_scene, tails @ to_scene)
    change = body.figure.vertices @ to_scene - points(mesh.data.vertices)
    keys = mesh.data.shape_keys.key_blocks if mesh.data.shape_keys else ()
    for vertices in (mesh.data.vertices, *(key.points for key in keys)):
        vertices.foreach_set("co", (points(vertices) + change).astype(np.float32).ravel())
    mesh.data.update()
    if body.texture:
        looks.replace_texture(mesh, body.texture)


def pose(scene: Scene, armature: Object, mesh: Object, body: Body) -> None:
    """Show the first frame, with no keys, so that the user can go on posing."""
    rig, metres = twist_bones.as_rig(body.clip.skeleton), scene.unit_settings.scale_length
    turns, heads = twist_bones.followed(rig, body.clip.world_rotations[0]), body.clip.positions[0]
    bones = [armature.pose.bones[name] for name in rig.names]
    rest = np.array([bone.bone.matrix_local for bone in bones])
    posed = rest.copy()
    posed[:, :3, :3] = TO_BLENDER @ turns @ TO_BLENDER.T @ rest[:, :3, :3]
    posed[:, :3, 3] = heads @ TO_BLENDER.T / metres
    followers = twist_bones.followers(rig)
    for joint, (bone, parent) in enumerate(zip(bones, rig.parents, strict=True)):
        carried = posed[parent] @ np.linalg.inv(rest[parent]) @ rest[joint] if parent >= 0 else rest[joint]
        basis = np.eye(4) if bone.name in followers else np.linalg.solve(carried, posed[joint])
        bone.matrix_basis = Matrix(basis.tolist())
        bone.scale = 1, 1, 1
        if parent >= 0:
            bone.location = 0, 0, 0
    keys = mesh.data.shape_keys.key_blocks if mesh.data.shape_keys else {}
    for name in (name for name in body.clip.face if name in keys):
        keys[name].value = body.clip.face[name][0]
    if followers or (body.correctives is not None and not body.is_human):  # A human's are its expression.
        # Solved for, since the constraints twist a little otherwise than the model's own angles do.
        skinning = body.figure.skinning(turns, heads).astype(float)
        unposed = np.linalg.solve(skinning[..., :3], (body.vertices - skinning[..., 3])[..., None])[..., 0]
        _correct(mesh, unposed @ TO_BLENDER.T / metres)
        if followers:
            _fade(armature, mesh, dict(zip(rig.names, posed[:, :3, :3], strict=True)))


def _correct(mesh: Object, vertices: Array) -> None:
    if not mesh.data.shape_keys:
        mesh.shape_key_add(name="Basis")
    key = mesh.data.shape_keys.key_blocks.get(CORRECTIVES) or mesh.shape_key_add(name=CORRECTIVES, from_mix=False)
    key.data.foreach_set("co", vertices.astype(np.float32).ravel())
    key.value = 1
    mesh.data.update()


def _fade(armature: Object, mesh: Object, axes: dict[str, Array]) -> None:
    """The correctives suit one pose, so they fade as the body leaves it. The expression needs no Python."""
    key = mesh.data.shape_keys.key_blocks[CORRECTIVES]
    key.driver_remove("value")
    driver, terms = key.driver_add("value").driver, []
    for letter, name in zip("abcdfghi", _WATCHED, strict=True):
        variable, parent = driver.variables.new(), armature.data.bones[name].parent.name
        variable.name, variable.type = letter, "ROTATION_DIFF"
        for target, bone in zip(variable.targets, (name, parent), strict=True):
            target.id, target.bone_target = armature, bone
        terms.append(f"abs({letter} - {angles_between(axes[name], axes[parent]):.3f})")
    driver.expression = f"min(1, max(0, 1.05 - ({' + '.join(terms)}) / {_FADE:g}))"
