"""Checks that an armature really does what its new keys say."""

import numpy as np
from bpy.types import Object

from ...motion.rotations import Array, angles_between
from ...retarget.channels import influences
from ...retarget.figure import HumanoidRig
from ...retarget.placing import Place
from ...retarget.roles.anatomy import LIMBS, main_roles, parent_roles
from ...retarget.roles.bone_map import BoneMap
from ..actions.writer import Writer
from ..rigs import armatures, ik_trials
from . import modes

_FRAMES = 12
# How far a bone may be off, in degrees and as a share of a leg.
_FOR_IK = 0.5, 0.002
_FOR_A_WARNING = 12.0, 0.015


def check(
    armature: Object,
    figure: HumanoidRig,
    places: dict[int, Place],
    keyed: set[int],
    writer: Writer,
    bone_map: BoneMap,
    limb_modes: dict[modes.Switch, float],
) -> list[str]:
    """Return warnings. Live IK that spoils the motion is switched off for this take."""
    rig, animation = figure.rig, armature.animation_data
    if armature.data.pose_position == "REST":
        return [f'"{rig.name}" shows its rest position, so it will not move. Switch it to Pose Position.']
    body = [figure.bones[role] for role in main_roles(figure.bones)]
    if influences(rig, body).isdisjoint(rig.links) and not animation.drivers and not animation.nla_tracks:
        return []
    frames = np.unique(np.linspace(0, len(places[body[0]][0]) - 1, _FRAMES).astype(int))

    limbs = {bone for role, bone in figure.bones.items() if role.partition(".")[2] in LIMBS}

    # A hinge cannot bow sideways, and few rigs have a control that makes up for it.
    bent = ik_trials.bent(armature, figure, places)
    bowed = {limb.joints[1]: np.linalg.norm(each.miss, axis=-1).max() for limb, each in bent.items() if limb.tweak < 0}

    def errors() -> Array:
        turns, heads = armatures.sample(armature, rig, (frames + 1).tolist(), with_object=False)
        angles = [angles_between(turns[:, bone], places[bone][0][frames]).max() for bone in body]
        # A rig that spreads a limb's twist by itself turns the limb's first bone less, and rightly.
        angles = [0 if bone in limbs and bone not in keyed else angle for bone, angle in zip(body, angles, strict=True)]
        gaps = [np.linalg.norm(heads[:, bone] - places[bone][1][frames], axis=-1).max() for bone in body]
        gaps = [gap - bowed.get(bone, 0) for bone, gap in zip(body, gaps, strict=True)]
        return np.column_stack([np.degrees(angles), np.array(gaps) / figure.leg_length])

    warnings, found = [], errors()
    for (name, switch), mode in limb_modes.items():
        if mode != (usual := bone_map.switches[name][switch]) and (faults := (found > _FOR_A_WARNING).sum()):
            modes.set_key(armature, (name, switch), usual)
            if ((tried := errors()) > _FOR_A_WARNING).sum() < faults:
                found = tried
                warnings.append(
                    f'A limb does not follow its controls while "{switch}" of "{name}" is {mode:g}, so this take keys '
                    f"it to {usual:g}. Check that limb's IK control and pole in the bone map."
                )
            else:
                modes.set_key(armature, (name, switch), mode)
    with_ik = [bone for bone in body if bone in keyed and any(link.kind == "ik" for link in rig.links.get(bone, ()))]
    if any((error > _FOR_IK).any() for bone, error in zip(body, found, strict=True) if bone in with_ik):
        for bone in with_ik:
            pose_bone = armature.pose.bones[rig.names[bone]]
            for link in rig.links[bone]:
                path = pose_bone.constraints[link.name].path_from_id("influence")
                writer.key(pose_bone, path.removeprefix(pose_bone.path_from_id()), np.zeros((1, 1)))
        writer.action.update_tag()
        names = ", ".join(f'"{rig.names[bone]}"' for bone in with_ik)
        warnings.append(
            f"The IK constraints of {names} would override the keys, so this take keys their influence to 0."
        )
        found = errors()

    off = {bone: error for bone, error in zip(body, found, strict=True) if (error > _FOR_A_WARNING).any()}
    parents = {figure.bones[role]: figure.bones[parent] for role, parent in parent_roles(figure.bones).items()}
    for bone, (angle, gap) in off.items():
        if parents.get(bone) not in off:  # Only the first of a chain is at fault.
            size = f"{angle:.0f} degrees and {100 * gap * figure.leg_length:.1f} cm"
            warnings.append(f'"{rig.names[bone]}" ends up to {size} off its keys. {_cause(figure, bone)}')
    return warnings


def _cause(figure: HumanoidRig, bone: int) -> str:
    rig = figure.rig
    ik_below = (each for each in rig.below(bone) if any(link.kind == "ik" for link in rig.links.get(each, ())))
    for suspect in (bone, *ik_below, *reversed(rig.path(-1, bone))):
        if names := [f'"{link.name}"' for link in rig.links.get(suspect, ()) if link.influence]:
            return (
                f'The constraint {" or ".join(names)} of "{rig.names[suspect]}" overrides them. '
                "Switch it off, or put its control in the bone map."
            )
    return "A driver or an NLA track overrides them. Switch that off."
