"""What VRM 0.x, VRM 1.0 and VRM Animation add to glTF: a table of the humanoid's bones, and the way that it faces."""

import math

import bpy
from mathutils import Matrix

from ...retarget.roles.anatomy import SIDES
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.names import FINGERS
from ..rigs import bone_maps
from .gltf_files import Document
from .loose_joints import add_skin

_OLD = "VRM"  # The extension of 0.x.
_EXTENSIONS = ("VRMC_vrm", "VRMC_vrm_animation", _OLD)
_MARK = "kinemime_role"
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
            entry = document["nodes"][node]
            entry["extras"] = (entry["extras"] if isinstance(entry.get("extras"), dict) else {}) | {_MARK: role}
    return True


def settle(document: Document) -> None:
    """After the import: keep the roles as the armature's bone map, and let a 0.x character face as all others do."""
    for armature in (item for item in bpy.data.objects if item.type == "ARMATURE"):
        roles = {bone.pop(_MARK): bone.name for bone in armature.data.bones if _MARK in bone}
        for bone in armature.pose.bones:
            bone.pop(_MARK, None)
        if "hips" in roles:
            above = armature.data.bones[roles["hips"]].parent_recursive
            bone_maps.store(armature, BoneMap(roles | ({"root": above[-1].name} if above else {})))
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
