"""What the user has posed by hand since a photo was solved, so that solving again keeps it."""

import json
from collections.abc import Collection
from contextlib import suppress

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..actions.keying import rotation_name
from ..rigs.spaces import CharacterSpace

Bones = dict[str, list[list[float]]]  # Each one's own transform, by name.
# The limb up to each joint. A dragged joint could not reach its pixel if these kept their pose.
_CHAINS = (
    {"shoulder": "shoulder", "elbow": "upper_arm", "wrist": "forearm"},
    {"knee": "thigh", "ankle": "shin", "toe": "foot"},
)


def shown(armature: Object) -> Bones:
    return {bone.name: np.round(bone.matrix_basis, 6).tolist() for bone in armature.pose.bones}


def to_text(armature: Object) -> str:
    """The pose as it was solved, and the name of the take that holds it, if any."""
    bpy.context.view_layer.update()
    action = armature.animation_data and armature.animation_data.action
    return json.dumps({"take": action.name if action else "", "bones": shown(armature)})


def from_text(text: str) -> tuple[str, Bones]:
    with suppress(ValueError, TypeError, KeyError):
        data = json.loads(text)
        return data["take"], data["bones"]
    return "", {}


def changed(armature: Object, now: Bones, solved: Bones, joint: str, slack: float = 1e-3) -> Bones:
    """The bones that differ from how they were solved, but for those that must move the dragged `joint`."""
    posed = {
        name: now[name] for name in now.keys() & solved if np.abs(np.subtract(now[name], solved[name])).max() > slack
    }
    if not (posed and joint):
        return posed
    roles = CharacterSpace.of(armature).bone_map.bones
    moving = {roles[role] for role in _roles_up_to(joint, roles)}
    return {name: basis for name, basis in posed.items() if name not in moving}


def _roles_up_to(joint: str, roles: Collection[str]) -> list[str]:
    side, _, point = joint.partition("_")
    if joint == "nose":
        return [role for role in roles if role == "head" or role.startswith("neck.")]
    parts = next((list(chain.values())[: list(chain).index(point) + 1] for chain in _CHAINS if point in chain), [])
    return [role for part in parts if (role := f"{side}.{part}") in roles]


def put_back(armature: Object, posed: Bones, *, key: bool) -> None:
    for name, basis in posed.items():
        bone = armature.pose.bones[name]
        bone.matrix_basis = Matrix(basis)
        for channel in ("location", rotation_name(bone), "scale") if key else ():
            bone.keyframe_insert(channel, frame=1, group=name)
