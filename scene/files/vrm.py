"""What VRM 0.x, VRM 1.0 and VRM Animation add to glTF: tables of bones and of expressions, and which way it faces."""

import json
import math
from typing import Any

import bpy
from bpy.types import Mesh
from mathutils import Matrix

from ...motion.face import Face, looking
from ...motion.rotations import Array
from ...retarget import face_shapes
from ...retarget.roles.anatomy import SIDES
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.names import FINGERS
from ..actions import writer
from ..actions.keying import Channel
from ..rigs import bone_maps
from ..rigs.face_keys import EXPRESSIONS
from ..rigs.mannequin import TO_BLENDER
from .gltf_files import Document
from .loose_joints import add_skin

_OLD = "VRM"  # The extension of 0.x.
_EXTENSIONS = ("VRMC_vrm", "VRMC_vrm_animation", _OLD)
_MARK = "kinemime_role"
_EXPRESSION, _LOOK = "kinemime_expression", "kinemime_look"  # On the nodes that carry a VRM Animation's face.
_LIMBS = {
    "UpperArm": "upper_arm",
    "LowerArm": "forearm",
    "Hand": "hand",
    "UpperLeg": "thigh",
    "LowerLeg": "shin",
    "Foot": "foot",
}
_OPTIONAL = {"Shoulder": "shoulder", "Toes": "toe"}


def mark(document: Document) -> bool:
    """Make the table's nodes joints, and note their roles where the importer hands them on. Return if there is one."""
    if not (extension := _extension(document)):
        return False
    # Materials and spring bones are not read, and the importer refuses a file that insists on them.
    required = document.pop("extensionsRequired", ())
    if others := [name for name in required if not name.startswith(_OLD)]:
        document["extensionsRequired"] = others
    table = document["extensions"][extension].get("humanoid", {}).get("humanBones", {})
    entries = {entry.get("bone"): entry for entry in table} if extension == _OLD else table
    nodes = range(len(document.get("nodes", ())))
    roles = _roles({name: entry["node"] for name, entry in entries.items() if entry and entry.get("node") in nodes})
    needed = {"hips", *(f"{side}.{part}" for side in SIDES for part in _LIMBS.values())}
    if needed <= roles.keys():  # Or else they are looked for as on any rig.
        add_skin(document, list(roles.values()))
        for role, node in roles.items():
            _note(document["nodes"][node], _MARK, role)
    _mark_face(document, document["extensions"][extension])
    return True


def _note(entry: dict[str, Any], name: str, value: str) -> None:
    entry["extras"] = (entry["extras"] if isinstance(entry.get("extras"), dict) else {}) | {name: value}


def _mark_face(document: Document, extension: dict[str, Any]) -> None:
    """A character binds each expression to morph targets of any name. An animation has a node for each."""
    nodes, meshes = (dict(enumerate(document.get(kind, ()))) for kind in ("nodes", "meshes"))
    binds = []  # Each with its expression, mesh, morph target and strength.
    for group in extension.get("blendShapeMaster", {}).get("blendShapeGroups", ()):
        name = group.get("name") if group.get("presetName", "unknown") == "unknown" else group["presetName"]
        binds += [(name, b.get("mesh"), b.get("index"), b.get("weight", 100) / 100) for b in group.get("binds", ())]
    for kind in ("custom", "preset"):
        for name, expression in extension.get("expressions", {}).get(kind, {}).items():
            if expression.get("node") in nodes:
                _note(nodes[expression["node"]], _EXPRESSION, name)
            for bind in expression.get("morphTargetBinds", ()):
                mesh = nodes.get(bind.get("node"), {}).get("mesh")
                binds.append((name, mesh, bind.get("index"), bind.get("weight", 1)))
    if (node := extension.get("lookAt", {}).get("node")) in nodes:
        _note(nodes[node], _LOOK, "both")
    for number, mesh in meshes.items():
        if own := [(str(name), index, strength) for name, owner, index, strength in binds if owner == number]:
            _note(mesh, EXPRESSIONS, json.dumps(own))


def _name_targets(mesh: Mesh) -> None:
    """The file numbers its morph targets, and the user may put shape keys in another order."""
    keys, table = dict(enumerate(mesh.shape_keys.key_blocks[1:])), dict[str, dict[str, float]]()
    for name, index, strength in json.loads(mesh[EXPRESSIONS]):
        if isinstance(index, int) and index in keys:
            table.setdefault(name, {})[keys[index].name] = strength
    mesh[EXPRESSIONS] = json.dumps(table)


def face(frames: Array) -> Face:
    """That of an imported VRM Animation: an expression is its node's place along X, and the gaze a node's turn."""
    nodes, found = [item for item in bpy.data.objects if writer.assigned(item)], dict[str, Array]()
    expressions = {item[_EXPRESSION]: item for item in nodes if _EXPRESSION in item}
    for name, weights in face_shapes.match(expressions).items():
        values = Channel(expressions[name], expressions[name], "location").values(frames)[:, 0]
        found |= dict.fromkeys(weights, values.clip(0, 1))
    for item in (item for item in nodes if _LOOK in item):
        channel = Channel(item, item, "rotation_quaternion")
        sight = channel.turns(channel.values(frames)) @ TO_BLENDER[:, 2] @ TO_BLENDER
        found |= {name: curve for side in SIDES for name, curve in looking(sight, side).items()}
    return {name: curve for name, curve in found.items() if curve.any()}


def settle(document: Document) -> None:
    """After the import: keep the roles as the armature's bone map, and let a 0.x character face as all others do."""
    for armature in (item for item in bpy.data.objects if item.type == "ARMATURE"):
        roles = {bone.pop(_MARK): bone.name for bone in armature.data.bones if _MARK in bone}
        for bone in armature.pose.bones:
            bone.pop(_MARK, None)
        if "hips" in roles:
            above = armature.data.bones[roles["hips"]].parent_recursive
            bone_maps.store(armature, BoneMap(roles | ({"root": above[-1].name} if above else {})))
    for mesh in bpy.data.meshes if _extension(document) else ():
        if EXPRESSIONS in mesh and mesh.shape_keys:
            _name_targets(mesh)
    if _extension(document) == _OLD:
        for item in (item for item in bpy.data.objects if not item.parent):
            item.matrix_basis = Matrix.Rotation(math.pi, 4, "Z") @ item.matrix_basis


def _extension(document: Document) -> str | None:
    return next((name for name in _EXTENSIONS if name in document.get("extensions", ())), None)


def _roles(nodes: dict[str, int]) -> dict[str, int]:
    names = {"hips": "hips", "head": "head"}
    chains = {"spine": ["spine", "chest", "upperChest"], "neck": ["neck"]}
    for side in SIDES:
        names |= {f"{side}.{part}": side + name for name, part in (_LIMBS | _OPTIONAL).items()}
        for finger in FINGERS:
            # The thumb's joints are Proximal, Intermediate and Distal in 0.x, and Metacarpal, Proximal, Distal in 1.0.
            joints = ("Metacarpal", "Proximal", "Intermediate", "Distal")
            chains[f"{side}.{finger}"] = [side + finger.title() + joint for joint in joints]
    for stem, chain in chains.items():
        present = [name for name in chain if name in nodes][:3]
        names |= {f"{stem}.{place}": name for place, name in enumerate(present, 1)}
    first_roles = {nodes[name]: role for role, name in reversed(names.items()) if name in nodes}
    return {role: node for node, role in reversed(first_roles.items())}
