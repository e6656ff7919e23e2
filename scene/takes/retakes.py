"""Makes some frames of any action anew, or carries on from its end, in a copy of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Action, Object, PoseBone
from mathutils import Quaternion

from ...edits import staging
from ...edits.cues import Cue
from ...edits.staging.shot import StagedShot
from ...motion.clip import Clip
from ...motion.rotations import Array, continuous, from_rotation_vectors, inverse, to_rotation_vectors
from ...motion.splicing import part
from ...motion.warp import Warp
from ...retarget import fitting, floors, placing, report, source
from ...retarget.channels import influences
from ...retarget.fitting import RigGoals
from ...retarget.placing import Place, RootMotion
from ...retarget.roles.anatomy import parent_roles
from ...retarget.solve import Solution
from ...retarget.source import SourceMotion
from ..actions import faces, fcurves, holds, keying, writer
from ..actions.sampling import SampledAction, extent
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..staging.scenery import OpenScenery
from . import add, take_list
from .copying import copied

_OVERLAP = 2  # Kept frames at each seam, which settle both place and speed.
_FADE = 0.33  # s


def splice(
    armature: Object,
    space: CharacterSpace,
    action: Action,
    sampled: SampledAction,
    clip: Clip,
    made: range,
    goals: RigGoals,
    root_motion: RootMotion,
    cues: Sequence[Cue] = (),
) -> add.Take:
    """Assign a copy of `action` in which the frames that were `made` follow `clip`, the sampled action made anew."""
    source.check(clip)
    figure, fps, first, last = space.figure, clip.fps, made[0] - sampled.start, made[-1] - sampled.start
    rows = np.arange(max(first - _OVERLAP, 0), min(last + _OVERLAP + 1, clip.frames))
    kept, frames = np.flatnonzero((rows < first) | (rows > last)), rows + sampled.start
    solution = _solution(space, part(clip, rows), part(sampled.clip, rows.clip(max=sampled.clip.frames - 1)))
    goals = goals.repeated([(-int(frames[0]), np.zeros(3))])
    lowered = goals.lowered(floors.under_rig(figure, solution.source.clip, space.footing[1]))
    fitting.fit(solution.pose, figure, lowered, solution.source.contacts, fps, kept.tolist())
    scenery, contacts, warnings = OpenScenery(armature, space), solution.source.contacts, list[str]()
    shot = StagedShot(
        solution.pose, figure, fps, int(frames[0]), contacts, cues, scenery, warnings.append, True, kept, goals
    )
    staging.run(replace(shot, is_exact=solution.is_exact))
    places, keyed, carriers = _places(space, solution, sampled, rows, kept, root_motion)

    take_list.assign(armature, action)
    collector = _Collector()
    add.key_body(collector, armature, solution, places, keyed)
    ends = (*extent(armature), *action.curve_frame_range)  # Keys may lie beyond a frame range that the user has set.
    span = min(ends), max(ends)
    with copied(armature, " / ".join(filter(None, clip.origin.prompts)) or action.name) as copy:
        _open_ends(armature, copy, made)
        for (name, path), values in collector.values.items():
            if figure.rig.index[name] not in carriers:
                values = np.broadcast_to(values, (len(frames), values.shape[1]))
                _splice_channel(armature, armature.pose.bones[name], path, values, frames, kept, span)
        copy.update_tag()
        scenery.finish()
        holds.refresh(armature)
        measured = report.measure(solution, in_place=root_motion == "in_place")
        measured = replace(measured, warnings=(*warnings, *_overridden(armature, space, places, frames)))
        writer.remember(copy, clip.origin, measured.as_dict())
    return add.Take(copy, measured)


def _solution(space: CharacterSpace, clip: Clip, old: Clip) -> Solution:
    """The clip is on the rig's own skeleton. Bones that it leaves alone, such as fingers and hair, keep their keys."""
    figure = space.figure
    roles = [role for role in ("hips", *parent_roles(figure.bones)) if role.count(".") < 2]
    changed = np.abs(clip.rotations - old.rotations).max((0, 2, 3)) > 1e-4
    body = {figure.bones[role] for role in roles}
    turns = {
        bone: clip.world_rotations[:, joint]
        for joint, bone in enumerate(space.joints)
        if bone in body or changed[joint] or figure.rig.holds[bone, list(body)].any()
    }
    pose = space.pose(turns, clip.root_positions + space.footing)
    return Solution(SourceMotion(clip), figure, pose, frozenset(role for role in roles if not role.endswith("palm")))


def _places(
    space: CharacterSpace,
    solution: Solution,
    sampled: SampledAction,
    rows: Array,
    kept: Array,
    root_motion: RootMotion,
) -> tuple[dict[int, Place], set[int], set[int]]:
    """Also return the bones that carry the whole rig. They and the object keep their motion; the body makes up."""
    rig, fps = space.figure.rig, sampled.clip.fps
    rows = rows.clip(max=sampled.clip.frames - 1)
    places, keyed = placing.places(solution, space.bone_map, root_motion)
    places = sampled.without_carriage(places, rows)
    old_turns, old_heads = sampled.turns[rows], sampled.heads[rows]
    if (root := space.figure.bones.get("root", -1)) in keyed and root_motion == "root":
        turn, head = places[root]
        misses = np.hstack([to_rotation_vectors(old_turns[:, root] @ inverse(turn)), old_heads[:, root] - head])
        change = Warp(len(rows), 6, fps, 10.0).pin(kept, misses[kept]).solve()
        places[root] = from_rotation_vectors(change[:, :3]) @ turn, head + change[:, 3:]
    carriers = {bone for bone in influences(rig, keyed) - places.keys() if influences(rig, [bone]).isdisjoint(places)}
    return places | {bone: (old_turns[:, bone], old_heads[:, bone]) for bone in carriers}, keyed, carriers


class _Collector(writer.Writer):
    """Notes the values that a take would key."""

    def __init__(self) -> None:
        self.values: dict[tuple[str, str], Array] = {}

    def key(self, bone: PoseBone, path: str, values: Array) -> None:
        self.values[bone.name, path] = values


def _open_ends(armature: Object, copy: Action, made: range) -> None:
    """A cycle stays one only if both its ends are kept."""
    start, end = extent(armature)
    for curve in fcurves.curves_of(armature):
        if len(curve.modifiers) and not curve.range()[0] < made[0] <= made[-1] < curve.range()[1]:
            fcurves.unroll(curve, start, end)
            copy.use_cyclic = False
    if made[-1] > end:
        faces.relax(armature, end, made[-1])
    if made[-1] > end and copy.use_frame_range:
        copy.frame_end = made[-1]


def _splice_channel(
    armature: Object, bone: PoseBone, path: str, values: Array, frames: Array, kept: Array, span: tuple[float, float]
) -> None:
    """Whatever the new values miss at the seams, where the user may pose with other controls, fades inside the range.

    `span` is the first and the last frame that the old action has anything on.
    """
    fps = armatures.frame_rate()
    channel = keying.Channel(armature, bone, path[1:])
    old = channel.values(frames)
    new = np.setdiff1d(np.arange(len(frames)), kept)
    before, after = bool(new[0] > 0), bool(new[-1] < len(frames) - 1)
    if path.startswith(".rotation"):
        values = _joined_turns(values, old, kept, bone.rotation_mode, fps, backwards=after and not before)
    else:
        values = values + Warp(len(values), values.shape[1], fps, _FADE).pin(kept, old[kept] - values[kept]).solve()
    if np.abs(values - old).max() < 1e-5 * max(np.abs(old).max(), 1) and (after or not any(channel.curves())):
        return
    leaps = bool(after and np.abs(values - old)[new[-1] + 1].max() > 0.01)
    (start, end), (first, last) = span, frames[new[[0, -1]]].tolist()
    for index, curve in enumerate(channel.keyed(frames[0])):
        fcurves.splice(curve, first, values[new, index], before=start < first, after=end > last, leaps=leaps)


def _joined_turns(values: Array, old: Array, kept: Array, mode: str, fps: float, backwards: bool) -> Array:
    """One turn has several sets of numbers. Carry on from those that the action has at the seam."""
    new, wanted = (np.array([keying.quaternion(row, mode) for row in each]) for each in (values, old[kept]))
    new = continuous(new)
    if len(kept):
        wanted *= np.where((wanted * new[kept]).sum(-1, keepdims=True) < 0, -1, 1)
        new += Warp(len(new), 4, fps, _FADE).pin(kept, wanted - new[kept]).solve()
    order = np.arange(len(new))[:: -1 if backwards else 1]
    joined, near = np.empty_like(old), old[order[0]]
    for row in order:
        joined[row] = near = keying.nearest(Quaternion(new[row]).normalized(), near, mode)
    return joined


def _overridden(armature: Object, space: CharacterSpace, places: dict[int, Place], frames: Array) -> list[str]:
    """A retake leaves the rig's constraints and switches alone, so one of them may hold a limb where it was."""
    figure, rows = space.figure, np.unique(np.linspace(0, len(frames) - 1, 5).astype(int))
    heads = armatures.sample(armature, figure.rig, frames[rows].tolist(), with_object=False)[1]
    gaps = {
        figure.rig.names[bone]: np.linalg.norm(heads[:, bone] - places[bone][1][rows], axis=-1).max()
        for role, bone in figure.bones.items()
        if role.rpartition(".")[2] in ("hips", "hand", "foot") and bone in places
    }
    return [
        f'"{name}" ends up to {100 * gap:.0f} cm off its new keys. If a constraint or a driver holds it, switch that '
        "off over the range."
        for name, gap in gaps.items()
        if gap > 0.15 * figure.leg_length
    ]
