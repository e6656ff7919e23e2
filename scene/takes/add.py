"""Puts a clip on an armature as a take: a new action that remembers how it was made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from bpy.types import Action, Object

from ...edits import staging
from ...edits.cues import Cue, named
from ...edits.staging.shot import StagedShot
from ...errors import KinemimeError
from ...motion import loops
from ...motion.clip import Clip, with_fingers
from ...motion.retime import resample
from ...motion.splicing import part, sampled
from ...retarget import fitting, ik_limbs, placing, report, source
from ...retarget.channels import Hierarchy, influences
from ...retarget.figure import HumanoidRig
from ...retarget.fitting import RigGoals
from ...retarget.placing import Place, RootMotion
from ...retarget.report import RetargetReport
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.detect import is_rigify
from ...retarget.solve import Solution, solve
from ...retarget.source import SourceMotion
from ..actions import faces, fcurves, original_state, switching, travel
from ..actions.keying import rotation_name
from ..actions.writer import Writer, remember
from ..rigs import armatures, ik_trials, lookup
from ..rigs.spaces import CharacterSpace
from ..staging.scenery import OpenScenery
from . import modes, overrides

_SETTLING = 2.0  # s of repeats on either side of a loop, after which retargeting no longer feels the ends.
NO_ROOT = "The rig has no root bone, so the hips carry the travel. Add one, or choose it in the bone map."


@dataclass(frozen=True)
class Take:
    action: Action
    report: RetargetReport


def add(
    armature: Object,
    clip: Clip,
    *,
    bone_map: BoneMap | None = None,
    root_motion: RootMotion = "hips",
    name: str | None = None,
    goals: RigGoals | None = None,
    loop: bool = False,
    cues: Sequence[Cue] | None = None,
    first: int = 1,
) -> Take:
    """Assign a new action that starts at frame 1 and plays at the scene's frame rate. Nothing else changes.

    The motion is bent to meet the `goals`, whose frames count from 0. A `loop` closes on a whole frame of the scene.
    With `cues`, even none, it is staged. They count the scene's frames, for a take that will be moved to `first`.
    """
    if root_motion not in get_args(RootMotion):
        raise KinemimeError(f'Root motion cannot be "{root_motion}". Choose from {", ".join(get_args(RootMotion))}.')
    source.check(clip)
    rig, bone_map = lookup.target(armature, bone_map)
    figure, fps, in_place = HumanoidRig(rig, bone_map.bones), armatures.frame_rate(), root_motion == "in_place"
    limb_modes = modes.shown(armature, figure, bone_map)  # Before a change of frame resets what is not keyed.
    clip, goals = with_fingers(clip), RigGoals() if goals is None else goals
    repeats = _Repeats(clip, fps) if loop else None
    solution = solve(SourceMotion(repeats.clip if repeats else resample(clip, fps)), figure, bone_map)
    measured = report.measure(solution, in_place=in_place)
    warnings = list(measured.warnings)  # They blame the bone map, so they are taken before the goals bend the motion.
    goals = repeats.goals(goals, solution.scale) if repeats else goals
    fitting.fit(solution.pose, figure, goals.lowered(), solution.source.contacts, fps)
    scenery = OpenScenery(armature, CharacterSpace.around(armature, figure, bone_map), goes_on=False)
    if cues is not None:
        start, contacts = first - (repeats.before * repeats.period if repeats else 0), solution.source.contacts
        shot = StagedShot(
            solution.pose, figure, fps, start, contacts, cues, scenery, warnings.append, True, goals=goals
        )
        staging.run(replace(shot, is_exact=solution.is_exact))
    places, keyed = placing.places(solution, bone_map, root_motion)
    if repeats:
        solution, places = repeats.middle(solution, places, in_place)
    if repeats or goals or named(cues or ()):
        measured = report.measure(solution, in_place=in_place)
    measured = replace(measured, warnings=tuple(warnings))
    take = _write(armature, solution, bone_map, places, keyed, root_motion, name, measured, limb_modes)
    scenery.finish(first - 1)
    if repeats:
        take.action.use_frame_range = take.action.use_cyclic = True
        take.action.frame_range = 1, repeats.period + 1
        for curve in fcurves.curves_of(armature):
            fcurves.repeat(curve)
    return take


def loop_frames(frames: int, fps: float) -> int:
    """How many frames a loop has in the scene. It is stretched a little, so that it closes on a whole frame."""
    return max(round((frames - 1) * armatures.frame_rate() / fps), 2) + 1


class _Repeats:
    """A loop is solved as the middle one of several repeats, so that its ends are treated like any other frames."""

    def __init__(self, cycle: Clip, fps: float) -> None:
        self.period, self.way = loop_frames(cycle.frames, cycle.fps) - 1, loops.travel(cycle)
        self.before = math.ceil(_SETTLING * fps / self.period)
        times = np.arange((2 * self.before + 1) * self.period + 1) * (cycle.frames - 1) / self.period
        self.clip = sampled(loops.repeated(cycle, self.before), times, fps)

    def goals(self, goals: RigGoals, scale: float) -> RigGoals:
        turns = range(2 * self.before + 1)
        return goals.repeated((turn * self.period, (turn - self.before) * self.way * scale) for turn in turns)

    def middle(self, solution: Solution, places: dict[int, Place], in_place: bool) -> tuple[Solution, dict[int, Place]]:
        rows = self.before * self.period + np.arange(self.period + 1)
        places = {bone: (turn[rows], head[rows]) for bone, (turn, head) in places.items()}
        way = solution.figure.to_world @ self.way * solution.scale * (not in_place)
        for turn, head in places.values():
            turn[-1], head[-1] = turn[0], head[0] + way
        played = SourceMotion(part(solution.source.clip, rows))
        return replace(solution, source=played, pose=fitting.part(solution.pose, rows)), places


def _write(
    armature: Object,
    solution: Solution,
    bone_map: BoneMap,
    places: dict[int, Place],
    keyed: set[int],
    root_motion: RootMotion,
    name: str | None,
    measured: RetargetReport,
    limb_modes: dict[modes.Switch, float],
) -> Take:
    figure, clip = solution.figure, solution.source.clip
    before, held = switching.own(armature), original_state.held(armature)
    writer = Writer(armature, name or " / ".join(clip.origin.prompts) or "Take")
    original_state.store(writer.action, before)
    # The keys must hide both the user's own values and those that the last take left, so those go only afterwards.
    original_state.restore(armature, before, {channel for channel in held if channel[0] in before.values})
    key_body(writer, armature, solution, places, keyed)
    warnings = modes.key(writer, armature, bone_map, limb_modes)
    lacks_fingers = bool(clip.origin.settings.get("fingers")) and all(role.count(".") < 2 for role in figure.bones)
    warnings += faces.lacking(armature, face=bool(clip.face), fingers=lacks_fingers)
    warnings += faces.write(armature, figure, clip.face) if clip.face else []
    warnings += _settle_scales(writer, armature, figure, before) + _uneven_scale(armature) + _misplaced_parts(armature)
    original_state.restore(armature, before, held - original_state.played(armature))
    writer.action.update_tag()
    if root_motion == "root" and not figure.has("root"):
        warnings.append(NO_ROOT)
    warnings += overrides.check(armature, figure, places, keyed, writer, bone_map, limb_modes)
    measured = replace(measured, warnings=(*measured.warnings, *warnings))
    if root_motion == "in_place":
        hips = figure.bones["hips"]
        travel.store(writer.action, 1, solution.pose.head(hips) - places[hips][1] @ figure.to_world)
    remember(writer.action, clip.origin, measured.as_dict())
    switching.note(armature, before)
    return Take(writer.action, measured)


def key_body(writer: Writer, armature: Object, solution: Solution, places: dict[int, Place], keyed: set[int]) -> None:
    limbs = ik_trials.bent(armature, solution.figure, places)
    _key_motion(writer, armature, solution.figure, ik_trials.aimed(places, limbs), keyed)
    modes.key_bends(writer, armature, solution.figure, limbs)
    keyed = keyed | {limb.tweak for limb in limbs if limb.tweak >= 0}
    still = _hold_still(writer, armature, solution.figure, {*keyed, *solution.pose.turns}, keyed)
    for number in sorted((keyed | still) & load_bearing(solution.figure) - {limb.swivel for limb in limbs}):
        bone = armature.pose.bones[solution.figure.rig.names[number]]
        if bone.scale[:] != (1, 1, 1):
            writer.key(bone, ".scale", np.ones((1, 3)))


def load_bearing(figure: HumanoidRig) -> set[int]:
    """The bones whose scale would move a joint, or a sole, from where it was solved. The head and hands are free."""
    rig, bones = figure.rig, figure.bones
    ends = {bone for role, bone in bones.items() if role in ("head", "left.hand", "right.hand")}
    beyond = {bone for role, bone in bones.items() if role.count(".") == 2 or role.endswith(".palm")}
    found = influences(rig, {*bones.values(), *(rig.parents[bone] for bone in ends)} - ends - beyond)
    # Rigify's neck aims at the head control, whatever its size.
    return found - {rig.index.get("head", -1)} if is_rigify(rig) else found


def _settle_scales(
    writer: Writer, armature: Object, figure: HumanoidRig, before: original_state.OriginalState
) -> list[str]:
    """Warn when a take resets a bone scale that the user set by hand, and not one that the user's action keys."""
    animated = {curve.data_path for curve in fcurves.all_curves(before.action)} if before.action else set()
    played, lost = original_state.played(armature), []
    swivels = {figure.rig.names[limb.swivel] for limb in ik_limbs.ik_limbs(figure) if limb.swivel >= 0}
    for bone in armature.pose.bones:
        path = bone.path_from_id("scale")
        if path not in before.values or bone.name in swivels:
            continue
        if path not in animated:
            if (path, 0) in played and not np.allclose(before.values[path], 1, atol=1e-3):
                lost.append(f'"{bone.name}"')
        elif (path, 0) not in played and (bone.path_from_id(rotation_name(bone)), 0) in played:
            writer.key(bone, ".scale", np.ones((1, 3)))
    if not lost:
        return []
    return [
        f"The pose scale of {', '.join(lost)} would spoil the motion, so this take keys it to 1. "
        "To keep that size, use Pose > Apply > Apply Pose as Rest Pose before making a take."
    ]


def _uneven_scale(armature: Object) -> list[str]:
    sizes = np.linalg.svd(np.array(armature.matrix_world)[:3, :3], compute_uv=False)
    if sizes[0] <= 1.01 * sizes[-1]:
        return []
    return [
        f'"{armature.name}" is scaled {sizes[0] / sizes[-1] - 1:.0%} more along one axis than another, so its limbs '
        "stretch as they turn. Apply the scale, and that of any parent, with Object > Apply > Scale."
    ]


def _misplaced_parts(armature: Object) -> list[str]:
    """Blender's glTF importer divides bones' lengths by the armature's scale, which shifts the parts on them."""
    scale = max(armature.scale)
    parts = [each for each in armature.children if each.type == "MESH" and each.parent_type == "BONE"]
    if abs(scale - 1) < 0.1 or sum(each.matrix_parent_inverse.is_identity for each in parts) < 2:
        return []
    links = [bone for bone in armature.data.bones if len(bone.children) == 1]
    gaps = [(bone.children[0].head_local - bone.head_local).length / (scale * bone.length) for bone in links]
    if not gaps or np.isclose(gaps, 1, atol=0.01).mean() < 0.25:  # It makes many bones end at their child, not all.
        return []
    return [
        f'Blender\'s glTF importer has misplaced the rigid parts of "{armature.name}". For a whole character, run '
        "kinemime retarget CLIP --rig FILE.glb -o FILE.blend, and open that file."
    ]


def _key_motion(
    writer: Writer, armature: Object, figure: HumanoidRig, places: dict[int, Place], keyed: set[int]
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


def still_bones(figure: HumanoidRig, moving: set[int], keyed: set[int]) -> set[int]:
    """Those that could move the body, but are not posed."""
    rig = figure.rig
    machinery = ("ORG-", "MCH-", "DEF-") if is_rigify(rig) else ()
    free = influences(rig, moving) - keyed - rig.links.keys()
    return {number for number in free if not rig.names[number].startswith(machinery)}


def _hold_still(writer: Writer, armature: Object, figure: HumanoidRig, moving: set[int], keyed: set[int]) -> set[int]:
    """Give one key at rest to each bone that could move the body, or what another take left there would show."""
    rig, still = figure.rig, still_bones(figure, moving, keyed)
    for number in sorted(still):
        bone = armature.pose.bones[rig.names[number]]
        writer.key_rotation(bone, np.eye(3)[None])
        writer.key(bone, ".location", np.zeros((1, 3)))
    return still
