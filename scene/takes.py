"""Puts a clip on an armature as a take: a new action that remembers how it was made."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from bpy.types import Action, Object
from bpy.utils import escape_identifier

from ..errors import KinemimeError
from ..motion.clip import Clip, with_fingers
from ..motion.retime import resample
from ..retarget import placing, report, source
from ..retarget.bone_map import BoneMap
from ..retarget.channels import Hierarchy, influences
from ..retarget.detect import is_rigify
from ..retarget.figure import Figure
from ..retarget.placing import Place, RootMotion
from ..retarget.report import Report
from ..retarget.solve import Solution, solve
from . import actions, armatures, overrides, rigs


@dataclass(frozen=True)
class Take:
    action: Action
    report: Report


def add(
    armature: Object,
    clip: Clip,
    *,
    bone_map: BoneMap | None = None,
    root_motion: RootMotion = "hips",
    name: str | None = None,
) -> Take:
    """Assign a new action that starts at frame 1 and plays at the scene's frame rate. Nothing else changes."""
    if root_motion not in get_args(RootMotion):
        raise KinemimeError(f'Root motion cannot be "{root_motion}". Choose from {", ".join(get_args(RootMotion))}.')
    source.check(clip)
    clip = with_fingers(clip)
    rig, bone_map = rigs.target(armature, bone_map)
    figure = Figure(rig, bone_map.bones)
    solution = solve(source.Source(resample(clip, armatures.frame_rate())), figure, bone_map)
    return write(armature, solution, bone_map, *placing.places(solution, bone_map, root_motion), root_motion, name)


def write(
    armature: Object,
    solution: Solution,
    bone_map: BoneMap,
    places: dict[int, Place],
    keyed: set[int],
    root_motion: RootMotion,
    name: str | None = None,
    unchanged: Report | None = None,
) -> Take:
    """The second half of `add`, for motion that is changed after it is solved.

    Warnings blame the bone map, so they are those of the report on the `unchanged` solution.
    """
    figure, clip = solution.figure, solution.source.clip
    measured = report.measure(solution, in_place=root_motion == "in_place")

    writer = actions.Writer(armature, name or " / ".join(clip.origin.prompts) or "Take")
    key_body(writer, armature, solution, places, keyed)
    warnings = _key_switches(writer, armature, bone_map)
    writer.action.update_tag()
    if root_motion == "root" and not figure.has("root"):
        warnings.append(
            "The rig has no root bone, so the hips carry the travel. Add one, or choose it in the bone map."
        )
    warnings += overrides.check(armature, figure, places, keyed, writer)
    measured = replace(measured, warnings=(*(unchanged or measured).warnings, *warnings))
    actions.remember(writer.action, clip.origin, measured.as_dict())
    return Take(writer.action, measured)


def key_body(
    writer: actions.Writer, armature: Object, solution: Solution, places: dict[int, Place], keyed: set[int]
) -> None:
    _key_motion(writer, armature, solution.figure, places, keyed)
    _hold_still(writer, armature, solution.figure, {*keyed, *solution.pose.turns}, keyed)


def _key_motion(
    writer: actions.Writer, armature: Object, figure: Figure, places: dict[int, Place], keyed: set[int]
) -> None:
    rig, metres = figure.rig, armatures.placement(armature)[1]
    hierarchy = Hierarchy(rig, places, len(places[figure.bones["hips"]][0]))
    longest = figure.bones["hips"] if figure.bones["hips"] in keyed else min(keyed)
    for number in sorted(keyed):
        bone = armature.pose.bones[rig.names[number]]
        rotations, locations = hierarchy.local(
            number, inherits_rotation=bone.bone.use_inherit_rotation, local_location=bone.bone.use_local_location
        )
        # One key is easier to edit than the same on every frame. One bone has all, to mark the take's length.
        is_still = number != longest and np.abs(rotations - rotations[0]).max() < 1e-5
        writer.key_rotation(bone, rotations[:1] if is_still else rotations)
        if number not in rig.connected and np.abs(locations).max() > 1e-5 * figure.leg_length:
            writer.key(bone, ".location", locations / metres)
        elif any(bone.location) or number == figure.bones["hips"]:
            writer.key(bone, ".location", np.zeros((1, 3)))
        if bone.scale[:] != (1, 1, 1):
            writer.key(bone, ".scale", np.ones((1, 3)))


def _hold_still(writer: actions.Writer, armature: Object, figure: Figure, moving: set[int], keyed: set[int]) -> None:
    """Give one key at rest to each bone that could move the body, or what another take left there would show."""
    rig = figure.rig
    machinery = ("ORG-", "MCH-", "DEF-") if is_rigify(rig) else ()
    for number in sorted(influences(rig, moving) - keyed - rig.links.keys()):
        if not rig.names[number].startswith(machinery):
            bone = armature.pose.bones[rig.names[number]]
            writer.key_rotation(bone, np.eye(3)[None])
            writer.key(bone, ".location", np.zeros((1, 3)))
            if bone.scale[:] != (1, 1, 1):
                writer.key(bone, ".scale", np.ones((1, 3)))


def _key_switches(writer: actions.Writer, armature: Object, bone_map: BoneMap) -> list[str]:
    warnings = []
    for name, switches in bone_map.switches.items():
        bone = armature.pose.bones[name]
        for switch, value in switches.items():
            if switch in bone:
                writer.key(bone, f'["{escape_identifier(switch)}"]', np.full((1, 1), value))
            else:
                warnings.append(f'"{name}" has no property "{switch}" to key. Correct the switches in the bone map.')
    return warnings
