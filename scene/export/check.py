"""Reads an exported file back, and compares it with what the user's scene showed. Only `headless` may use it."""

from dataclasses import dataclass
from heapq import nlargest
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ...motion.rotations import Array
from ..actions.slots import channel_bags
from ..files import animations, importing
from . import character_parts, played_takes
from .bones import ExportedBones
from .played_takes import ExportedTake, PlayedTake

_TOLERANCE = 0.01  # Metres that a joint or a vertex may be off before we warn.
_VERTICES = 2000  # Of each mesh, spread over all of it.
_LISTED = 5


@dataclass(frozen=True)
class Snapshot:
    """One frame of a take, in the file's world and in metres."""

    frame: int  # From 0.
    joints: dict[str, Array]
    meshes: dict[str, Array]


def sample(
    skeleton: ExportedBones, parts: list[Object], shown: PlayedTake, outward: Array, count: int
) -> list[Snapshot]:
    """Sample `count` frames of the take that is playing. `outward` [frames, 4, 4] leads from the scene to the file."""
    samples = []
    for frame in np.unique(np.linspace(0, len(outward) - 1, count).astype(int)).tolist():
        played_takes.show(shown.frames[frame])
        matrix = outward[frame, :3] * skeleton.unit
        joints = {
            skeleton.names[number]: matrix @ (*joint[0].matrix_world @ joint[0].pose.bones[joint[1]].head, 1)
            for number, joint in enumerate(skeleton.joints)
            if joint and number not in skeleton.unbound
        }
        meshes = {name: each @ matrix[:, :3].T + matrix[:, 3] for name, each in shown_vertices(parts).items()}
        samples.append(Snapshot(frame, joints, meshes))
    return samples


def shown_vertices(parts: list[Object]) -> dict[str, Array]:
    """Some of each mesh's, in the world."""
    meshes = {item.name: played_takes.vertices(item) for item in parts if item.type != "EMPTY"}
    return {name: each[:: len(each) // _VERTICES + 1] for name, each in meshes.items() if len(each)}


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
        keys = getattr(item.data, "shape_keys", None)
        named += ["absolute shape keys"] * bool(keys and not keys.use_relative)
        action = item.animation_data and item.animation_data.action
        paths = [curve.data_path for bag in (channel_bags(action) if action else ()) for curve in bag.fcurves]
        named += ["keys that hide an object"] * any(path.startswith("hide_") for path in paths)
        found[item.name] = ", ".join(named)
    return found


def compare(
    temp_path: Path, fps: float, samples: dict[str, list[Snapshot]], causes: dict[str, str], *, with_meshes: bool
) -> tuple[float, list[str]]:
    """Return how far the file is from the scene at worst, in metres, and warnings. It replaces the open file."""
    armature, joints, meshes = importing.open_armature(temp_path, fps), dict[str, float](), dict[str, float]()
    for key in (key for keys in bpy.data.shape_keys for key in keys.key_blocks):
        key.slider_min, key.slider_max = -10, 10  # The importer's range would clamp values that the file does hold.
    player = played_takes.Player(armature)
    for name, seen in samples.items():
        animations.choose(temp_path, armature, name if len(samples) > 1 else "1")
        action = armature.animation_data.action
        player.play(ExportedTake(action, name, along=played_takes.companions(armature, action), from_rest=True))
        for expected in seen:
            played_takes.show(action.frame_range[0] + expected.frame)
            for bone, wanted in expected.joints.items():
                if found := armature.pose.bones.get(bone):
                    error = float(np.linalg.norm(wanted - armature.matrix_world @ found.head))
                    joints[bone] = max(joints.get(bone, 0), error)
            if with_meshes and expected.meshes:
                meshes |= {mesh: max(gap, meshes.get(mesh, 0)) for mesh, gap in _gaps(expected.meshes).items()}
    lost = {bone for seen in samples.values() for bone in seen[0].joints} - {*joints}
    warnings = [f"{temp_path.name} lacks these bones when it is read back: {', '.join(sorted(lost))}."] * bool(lost)
    warnings += _warnings(temp_path, joints, {}, 1) + _warnings(temp_path, meshes, causes, _LISTED)
    return max([0.0, *joints.values(), *meshes.values()]), warnings


def compare_still(temp_path: Path, wanted: dict[str, Array], causes: dict[str, str]) -> list[str]:
    """Return warnings for a file that has a pose and no animation. It replaces the open file."""
    importing.open_file(temp_path)
    return _warnings(temp_path, _gaps(wanted), causes, _LISTED)


def _gaps(wanted: dict[str, Array]) -> dict[str, float]:
    """How far each mesh's vertices are from the nearest ones of the open file, at worst."""
    from scipy.spatial import KDTree  # It takes a while to load.

    found = (played_takes.vertices(item) for item in bpy.data.objects if item.type == "MESH")
    tree = KDTree(np.concatenate([np.zeros((1, 3)), *found]), balanced_tree=False)
    return {name: float(tree.query(each)[0].max()) for name, each in wanted.items()}


def _warnings(temp_path: Path, errors: dict[str, float], causes: dict[str, str], most: int) -> list[str]:
    return [
        f'In {temp_path.name}, "{name}" is up to {100 * errors[name]:.1f} cm from where Blender shows it. The format '
        f"cannot hold {causes.get(name) or 'bones that stretch or shear'}. A .blend file is exact."
        for name in nlargest(most, errors, errors.__getitem__)
        if errors[name] > _TOLERANCE
    ]
