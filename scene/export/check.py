"""Reads an exported file back, and compares it with what the user's scene showed. Only `headless` may use it."""

from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ...motion.rotations import Array
from ..files import animations, importing
from . import character_parts, played_takes
from .bones import ExportedBones
from .played_takes import PlayedTake

_TOLERANCE = 0.01  # Metres that a joint or a vertex may be off before we warn.
_VERTICES = 2000  # Of each mesh, spread over all of it.
_LISTED = 5


@dataclass(frozen=True)
class Sight:
    """One frame of a take, in the file's world and in metres."""

    frame: int  # From 0.
    joints: dict[str, Array]
    meshes: dict[str, Array]


def watch(skeleton: ExportedBones, parts: list[Object], shown: PlayedTake, outward: Array, count: int) -> list[Sight]:
    """Look at `count` frames of the take that is playing. `outward` [frames, 4, 4] leads from the scene to the file."""
    sights = []
    for frame in np.unique(np.linspace(0, len(outward) - 1, count).astype(int)).tolist():
        played_takes.show(shown.frames[frame])
        matrix = outward[frame, :3] * skeleton.unit
        joints = {
            skeleton.names[number]: matrix @ (*joint[0].matrix_world @ joint[0].pose.bones[joint[1]].head, 1)
            for number, joint in enumerate(skeleton.joints)
            if joint and number not in skeleton.unbound
        }
        meshes = {item.name: played_takes.vertices(item) for item in parts if item.type != "EMPTY"}
        meshes = {name: each[:: len(each) // _VERTICES + 1] for name, each in meshes.items() if len(each)}
        sights.append(
            Sight(frame, joints, {name: each @ matrix[:, :3].T + matrix[:, 3] for name, each in meshes.items()})
        )
    return sights


def causes(parts: list[Object]) -> dict[str, str]:
    """For each mesh, what it has that no skin of a GLB or FBX file can follow."""
    found = {}
    for item in parts:
        live, named = [each for each in item.modifiers if each.show_viewport], []
        skins = [each for each in live if each.type == "ARMATURE"]
        named += ["Preserve Volume"] * any(each.use_deform_preserve_volume for each in skins)
        named += ["bone envelopes"] * any(each.use_bone_envelopes for each in skins)
        bones = (bone for owner in character_parts.skins(item) for bone in owner.data.bones if bone.use_deform)
        named += ["bendy bones"] * any(bone.bbone_segments > 1 for bone in bones)
        later = live[live.index(skins[0]) :] if skins else live
        named += [f'the modifier "{each.name}" on a moving mesh' for each in later if each.type != "ARMATURE"]
        found[item.name] = ", ".join(named)
    return found


def compare(
    draft: Path, fps: float, sights: dict[str, list[Sight]], causes: dict[str, str], *, with_meshes: bool
) -> tuple[float, list[str]]:
    """Return how far the file is from the scene at worst, in metres, and warnings. It replaces the open file."""
    from scipy.spatial import KDTree  # It takes a while to load.

    armature, joints, meshes = importing.open_armature(draft, fps), {"": 0.0}, {"": 0.0}
    player, parts = played_takes.Player(armature), [item for item in bpy.data.objects if item.type == "MESH"]
    for name, seen in sights.items():
        animations.choose(draft, armature, name if len(sights) > 1 else "1")
        action = armature.animation_data.action
        player.play(
            played_takes.ExportedTake(action, name, along=played_takes.companions(armature, action), from_rest=True)
        )
        for sight in seen:
            played_takes.show(action.frame_range[0] + sight.frame)
            for bone, wanted in sight.joints.items():
                if found := armature.pose.bones.get(bone):
                    error = float(np.linalg.norm(wanted - armature.matrix_world @ found.head))
                    joints[bone] = max(joints.get(bone, 0), error)
            if with_meshes and sight.meshes:
                cloud = np.concatenate([[armature.location], *map(played_takes.vertices, parts)])
                tree = KDTree(cloud, balanced_tree=False)
                for mesh, wanted in sight.meshes.items():
                    meshes[mesh] = max(meshes.get(mesh, 0), float(tree.query(wanted)[0].max()))
    lost = {bone for seen in sights.values() for bone in seen[0].joints} - {*joints}
    warnings = [f"{draft.name} lacks these bones when it is read back: {', '.join(sorted(lost))}."] * bool(lost)
    worst = [(max(joints, key=joints.__getitem__), joints)]
    worst += [(mesh, meshes) for mesh in sorted(meshes, key=meshes.__getitem__, reverse=True)[:_LISTED]]
    warnings += [
        f'In {draft.name}, "{name}" is up to {100 * errors[name]:.1f} cm from where Blender shows it. The format '
        f"cannot hold {(errors is meshes and causes[name]) or 'bones that stretch or shear'}. A .blend file is exact."
        for name, errors in worst
        if errors[name] > _TOLERANCE
    ]
    return max([*joints.values(), *meshes.values()]), warnings
