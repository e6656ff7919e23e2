"""Lets a take's limbs arrive in IK or in FK, as the animator has them, with the same pose in both."""

import numpy as np
from bpy.types import FCurve, Object
from bpy.utils import escape_identifier

from ...motion.rotations import about
from ...retarget.channels import influences
from ...retarget.figure import HumanoidRig
from ...retarget.ik_limbs import BentLimb, IkLimb
from ...retarget.roles.anatomy import LIMBS, POLES
from ...retarget.roles.bone_map import BoneMap
from ..actions import fcurves
from ..actions.writer import Writer
from ..rigs import armatures

Switch = tuple[str, str]  # A bone's name, and that of its custom property.
_UNSEEN = 1e-3  # Of a leg, and in radians.
_SPACES = ("IK_parent", "pole_parent")  # Rigify's. The keys of the IK controls hold only while these stay.


def shown(armature: Object, figure: HumanoidRig, bone_map: BoneMap) -> dict[Switch, float]:
    """The present values of those of the map's switches that turn on IK whose control is in the map too."""
    drivers = armature.animation_data.drivers if armature.animation_data and bone_map.switches else ()
    blends = _blends(armature, figure) if drivers else set()
    read = {path for curve in drivers if curve.data_path in blends for path in _inputs(curve)}
    bones = armature.pose.bones
    return {
        (name, switch): float(bones[name][switch])
        for name, switches in bone_map.switches.items()
        for switch in switches
        if bones[name].path_from_id() + _path(switch) in read and isinstance(bones[name].get(switch), int | float)
    }


def key(writer: Writer, armature: Object, bone_map: BoneMap, modes: dict[Switch, float]) -> list[str]:
    """Key every switch of the map, to its value in `modes` or else to the map's. Return warnings."""
    warnings = []
    for name, switches in bone_map.switches.items():
        bone = armature.pose.bones[name]
        spaces = {space: bone[space] for space in _SPACES if isinstance(bone.get(space), int)}
        for switch, value in (spaces | switches).items():
            if switch in bone:
                writer.key(bone, _path(switch), np.full((1, 1), modes.get((name, switch), value)))
            else:
                warnings.append(f'"{name}" has no property "{switch}" to key. Correct the switches in the bone map.')
    return warnings


def key_bends(writer: Writer, armature: Object, figure: HumanoidRig, limbs: dict[IkLimb, BentLimb]) -> None:
    """A swivel's scale keeps IK from shortening a bent limb, as in Rigify's own snapping. A tweak bows the limb."""
    bones, names, metres = armature.pose.bones, figure.rig.names, armatures.placement(armature)[1]
    for limb, bent in limbs.items():
        if limb.swivel >= 0:
            scales = bent.scales
            writer.key(bones[names[limb.swivel]], ".scale", scales if np.ptp(scales) > 1e-5 else scales[:1])
        if limb.tweak >= 0:
            bone, (rolls, shifts) = bones[names[limb.tweak]], bent.tweaks()
            writer.key_rotation(bone, about(np.eye(3)[1], rolls if np.ptp(rolls) > _UNSEEN else rolls[:1]))
            is_needed = np.linalg.norm(shifts, axis=-1).max() > _UNSEEN * figure.leg_length
            writer.key(bone, ".location", shifts / metres if is_needed else np.zeros((1, 3)))


def set_key(armature: Object, switch: Switch, value: float) -> None:
    curve = fcurves.channels_of(armature).fcurves.find(armature.pose.bones[switch[0]].path_from_id() + _path(switch[1]))
    curve.keyframe_points[0].co.y = value
    curve.update()
    armature.animation_data.action.update_tag()


def _blends(armature: Object, figure: HumanoidRig) -> set[str]:
    """The data paths by which drivers hand a limb over to its IK: those of its solver, or of what copies its chain."""
    rig, ends = figure.rig, set[int]()
    for upper in POLES.values():
        lower = LIMBS[upper]
        ends |= {figure.bones[f"{side}.{lower}"] for side in figure.sides_with(lower, f"{LIMBS[lower]}_ik")}
    links = [(bone, link) for bone in influences(rig, ends) for link in rig.links.get(bone, ())]
    solved = {bone for bone, link in links if link.kind == "ik"}
    return {
        armature.pose.bones[rig.names[bone]].constraints[link.name].path_from_id("influence")
        for bone, link in links
        if link.kind == "ik" or link.target in solved
    }


def _inputs(curve: FCurve) -> list[str]:
    return [target.data_path for variable in curve.driver.variables for target in variable.targets]


def _path(switch: str) -> str:
    return f'["{escape_identifier(switch)}"]'
