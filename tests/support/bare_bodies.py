"""The generated human with no skeleton, in Blender's axes, and its true joints."""

from functools import cache

import numpy as np
from kinemime.bodies.human.design import Design
from kinemime.bodies.rigging import bones
from kinemime.bodies.rigging.joints.layout import BodyJoints
from kinemime.bodies.rigging.joints.plain import Z_UP, plain_joints


@cache
def bare_human(detail="low", fingers=False):
    """Vertices, triangles, joints, and each vertex's true weights by role."""
    human = Design.from_options({"detail": detail}).human
    vertices, faces = human.vertices @ Z_UP.T, human.topology.faces
    triangles = np.concatenate([faces[:, :3], faces[faces[:, 2] != faces[:, 3]][:, [0, 2, 3]]])
    number = {role: human.names.index(name) for role, name in bones.bone_names("mixamo", "mixamorig:").items()}
    plain = plain_joints(vertices)
    roles = list(number if fingers else plain.heads)
    heads = {role: Z_UP @ human.joints[number[role]] for role in roles}
    tips = {role: Z_UP @ human.tails[number[role]] for role in roles if role in plain.tips or role.endswith(".3")}
    del tips["spine.3"]
    tips |= {f"{side}.hand": Z_UP @ human.tails[number[f"{side}.middle.3"]] for side in ("left", "right")}
    weights = {role: human.figure.weights[:, bone] for role, bone in number.items()}
    return vertices, triangles, BodyJoints(Z_UP, heads, tips, plain.palms), weights


def add_mesh(name, vertices, faces):
    import bpy

    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(np.asarray(vertices).tolist(), [], np.asarray(faces).tolist())
    bpy.context.scene.collection.objects.link(item := bpy.data.objects.new(name, mesh))
    return item
