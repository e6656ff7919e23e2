"""Makes a rig's bone map: its roles, and on a control rig the controls that move them."""

import re
from collections.abc import Collection

import numpy as np

from ..rig import Link, Rig
from .anatomy import SIDES, numbered, trunk_roles
from .bone_map import BoneMap
from .find import find_roles

_SUFFIX = re.compile(r"([._-][LR])?(\.\d+)?$")
_LIMBS = (("upper_arm", "forearm", "hand", "elbow_pole"), ("thigh", "shin", "foot", "knee_pole"))


def detect(rig: Rig) -> BoneMap:
    """Raise NoHumanoidError if the rig is not a humanoid."""
    if is_rigify(rig):
        return _rigify(rig)
    bones = find_roles(rig)
    controls = {
        role: rig.names[control] for role, name in bones.items() if (control := _fk(rig, name, bones.values())) >= 0
    }
    for side in SIDES:
        for _, lower, end, pole in _LIMBS:
            if link := _ik(rig, bones[f"{side}.{lower}"]):
                _add(bones, f"{side}.{end}_ik", rig, link.target)
                _add(bones, f"{side}.{pole}", rig, link.pole)
        if f"{side}.foot" in bones and (link := _ik(rig, bones[f"{side}.foot"])):
            _add(bones, f"{side}.toe_ik", rig, link.target)
    return BoneMap(bones, controls)


def is_rigify(rig: Rig) -> bool:
    """Whether Rigify generated it. Its deform bones alone, as they come back from a game engine, do not count."""
    constrained = (rig.names[bone] for bone in rig.links)
    return any(name.startswith("DEF-") and f"ORG-{name[4:]}" in rig.index for name in constrained)


def _copied(rig: Rig, name: str) -> list[int]:
    """The bones in the same place whose rotation this one copies, directly or through others."""
    found = [rig.index[name]]
    near = 0.2 * np.linalg.norm(rig.tails[found[0]] - rig.heads[found[0]])
    for bone in found:
        for link in rig.links.get(bone, ()):
            is_new = link.kind in ("transform", "rotation", "local") and link.target not in (-1, *found)
            if is_new and np.linalg.norm(rig.heads[link.target] - rig.heads[bone]) <= near:
                found.append(link.target)
    return found[1:]


def _fk(rig: Rig, name: str, taken: Collection[str]) -> int:
    """The free bone that this one copies, or -1."""
    free = (bone for bone in _copied(rig, name) if bone not in rig.links and rig.names[bone] not in taken)
    return next((bone for bone in free if not _in_ik_chain(rig, bone)), -1)


def _in_ik_chain(rig: Rig, bone: int) -> bool:
    return any(link.kind == "ik" for child in rig.children[bone] for link in rig.links.get(child, ()))


def _ik(rig: Rig, name: str) -> Link | None:
    bones = [rig.index[name], *_copied(rig, name)]
    return next((link for bone in bones for link in rig.links.get(bone, ()) if link.kind == "ik"), None)


def _add(bones: dict[str, str], role: str, rig: Rig, bone: int) -> None:
    if bone >= 0 and rig.names[bone] not in bones.values():
        bones[role] = rig.names[bone]


def _rigify(rig: Rig) -> BoneMap:
    """The roles are among the deform bones, and Rigify names each control after the bone that it was made from."""
    bones = find_roles(rig.part(deform_parents(rig)))

    def named(role: str, *suffixes: str) -> str | None:
        stem = bones.get(role, "")[4:]
        names = (_SUFFIX.sub(rf"{suffix}\g<0>", stem, count=1) for suffix in suffixes)
        return next((name for name in names if stem and name in rig.index), None)

    # One control bends the whole neck.
    bones = {role: name for role, name in bones.items() if role not in numbered(bones, "neck")[1:]}
    chest = trunk_roles(bones)[-1]
    fixed = {"hips": "hips", chest: "chest", "neck.1": "neck", "head": "head"}
    controls = {role: named(role, "_fk", "") or fixed.get(role) for role in bones}
    extra: dict[str, str | None] = {"root": "root", "torso": "torso"}
    switches = {}
    for side in SIDES:
        extra[f"{side}.toe_ik"] = named(f"{side}.toe", "_ik")
        for upper, _, end, pole in _LIMBS:
            extra[f"{side}.{upper}_ik"] = named(f"{side}.{upper}", "_ik")
            extra[f"{side}.{end}_ik"] = named(f"{side}.{end}", "_ik")
            extra[f"{side}.{pole}"] = named(f"{side}.{upper}", "_ik_target")
            if holder := named(f"{side}.{upper}", "_parent"):
                switches[holder] = {"IK_FK": 1.0}
    found = {role: name for role, name in controls.items() if name and name in rig.index}
    bones = {role: name for role, name in bones.items() if role in found or role == "hips"}
    bones |= {role: name for role, name in extra.items() if name and name in rig.index}
    return BoneMap(bones, found, switches=switches)


def deform_parents(rig: Rig) -> dict[int, int]:
    """Rigify hangs deform bones from ORG- bones. Hang each from the deform twin of such a bone instead."""
    parents = {}
    for bone, name in enumerate(rig.names):
        if name.startswith("DEF-"):
            above = (rig.names[other] for other in reversed(rig.path(-1, bone)))
            twins = (rig.index.get(f"DEF-{other[4:]}", bone) for other in above if other[:4] in ("DEF-", "ORG-"))
            parents[bone] = next((twin for twin in twins if not rig.holds[bone, twin]), -1)
    return parents
