"""Carries a change of a body's pose over to the action that it plays.

Each control is moved by as much as its part of the body has, from where it was. So the user's IK, tweaks and
offsets go on working, and a channel or a frame that the change does not reach keeps its keys.
"""

from collections.abc import Collection

import numpy as np
from bpy.types import Object

from ...motion.rotations import Array, angles_between, inverse, rotate
from ...retarget import placing
from ...retarget.channels import Hierarchy, influences
from ...retarget.figure import HumanoidRig
from ...retarget.placing import Place, RootMotion
from ...retarget.pose import Pose
from ...retarget.roles.anatomy import LIMBS, POLES, main_roles
from ...retarget.roles.detect import is_rigify
from ...retarget.solve import Solution
from ...retarget.source import SourceMotion
from ..rigs import armatures, ik_trials
from ..rigs.spaces import CharacterSpace
from . import fcurves
from .keying import Channel, rotation_name
from .sampling import SampledAction

_NOISE = 2e-5  # Of an entry of a rotation's matrix, and of a place in legs' lengths.


def rekey(
    armature: Object,
    space: CharacterSpace,
    sampled: SampledAction,
    pose: Pose,
    *,
    root_motion: RootMotion | None = None,
    always: Collection[int] = (),
) -> None:
    """Change the assigned action, all of which is in `sampled`, so that the body has this pose.

    With no `root_motion`, what carries the travel stays as it is. Bones in `always` get keys even if they have not
    moved: the user may have posed them without keying them.
    """
    rig, frames = space.figure.rig, sampled.start + np.arange(pose.frames)
    old, new, keyed, growths = _places(armature, space, sampled, pose, root_motion, always)
    hierarchies = Hierarchy(rig, old, pose.frames), Hierarchy(rig, new, pose.frames)
    roles = {bone: role for role, bone in space.figure.bones.items()}
    controls = {space.bone_map.controls.get(roles.get(bone, ""), rig.names[bone]) for bone in always}
    ends = np.array([turn[[0, -1]] for turn in pose.turns.values()])
    keys = _Keys(armature, frames, ends_meet=bool(angles_between(ends[:, 0], ends[:, 1]).max() < 0.01))
    for number in sorted(keyed):
        bone = armature.pose.bones[rig.names[number]]
        options = {"inherits_rotation": bone.bone.use_inherit_rotation, "local_location": bone.bone.use_local_location}
        (turn, place), (new_turn, new_place) = (each.local(number, **options) for each in hierarchies)
        turned = np.abs(new_turn - turn).max((1, 2)) > _NOISE
        if turned.any() or bone.name in controls:
            channel = Channel(armature, bone, rotation_name(bone))
            values = keys.read(channel)
            own = channel.turns(values)
            # IK bends a swivel after its keys have turned it, so its change comes before both.
            own = new_turn @ inverse(turn) @ own if number in _swivels(space.figure) else own @ inverse(turn) @ new_turn
            wanted = channel.numbers(own, values[0])
            keys.write(channel, values, wanted, turned if turned.any() else ~turned)
        moved = np.abs(new_place - place).max(1) > _NOISE * space.figure.leg_length
        if moved.any() and number not in rig.connected:
            values = keys.read(channel := Channel(armature, bone, "location"))
            keys.write(channel, values, values + (new_place - place) / armatures.placement(armature)[1], moved)
    for number, growth in growths.items():
        channel = Channel(armature, armature.pose.bones[rig.names[number]], "scale")
        if any(channel.curves()) and (grown := np.abs(growth - 1).max(1) > _NOISE).any():
            values = keys.read(channel)
            keys.write(channel, values, values * growth, grown)
    keys.finish()


def _places(
    armature: Object,
    space: CharacterSpace,
    sampled: SampledAction,
    pose: Pose,
    root_motion: RootMotion | None,
    always: Collection[int],
) -> tuple[dict[int, Place], dict[int, Place], set[int], dict[int, Array]]:
    """Where the bones that matter are, where they must be, which of them take keys, and how IK's swivels grow."""
    figure, rig, recorded = space.figure, space.figure.rig, sampled.pose(space)
    body = [figure.bones[role] for role in main_roles(figure.bones)]
    # Without a role, a bone that the rig moves by itself is left to do so.
    free = set(figure.bones.values()) | (set() if is_rigify(rig) else set(range(len(rig))) - rig.links.keys())
    turned = {
        bone
        for bone in free.intersection(pose.turns)
        if rig.holds[bone, body].any() or np.abs(pose.local(bone) - recorded.local(bone)).max() > _NOISE
    }
    was, source = sampled.root_motion(space), SourceMotion(sampled.clip)

    def places(of: Pose, root_motion: RootMotion) -> tuple[dict[int, Place], set[int]]:
        some = space.pose({bone: of.turn(bone) for bone in {*body, *turned, *always}}, of.head(figure.bones["hips"]))
        solution = Solution(source, figure, some, frozenset())
        found, keyed = placing.places(solution, space.bone_map, root_motion)
        for bone, limb in _swivels(figure).items():
            found[bone] = figure.to_world @ placing.plane(solution, *limb) @ figure.to_stage, found[bone][1]
        return sampled.without_carriage(found, slice(None)), keyed

    before, _ = places(recorded, was)
    after, keyed = places(pose, was if root_motion is None else "root" if root_motion == "root" else "hips")
    old_limbs, limbs = (ik_trials.bent(armature, figure, each) for each in (before, after))
    before, after = ik_trials.aimed(before, old_limbs), ik_trials.aimed(after, limbs)
    poles = {bone for role, bone in figure.bones.items() if role.partition(".")[2] in POLES}
    old = {bone: (sampled.turns[:, bone], sampled.heads[:, bone]) for bone in {*before, *after}}
    new = {}
    for bone in before.keys() & after.keys():
        change, offset = after[bone][0] @ inverse(before[bone][0]), old[bone][1] - before[bone][1]
        new[bone] = change @ old[bone][0], after[bone][1] + (rotate(change, offset) if bone in poles else offset)
    if (root := figure.bones.get("root")) in old and root_motion is not None:
        first = np.zeros(pose.frames, int)
        new[root] = after[root] if root_motion == "root" else (old[root][0][first], old[root][1][first])
        keyed.add(root)
    carriers = (bone for bone in influences(rig, keyed) - old.keys() if influences(rig, [bone]).isdisjoint(old))
    kept = {bone: (sampled.turns[:, bone], sampled.heads[:, bone]) for bone in carriers}
    growths = {limb.swivel: limbs[limb].scales / each.scales for limb, each in old_limbs.items() if limb.swivel >= 0}
    return old | kept, old | new | kept, keyed, growths


def _swivels(figure: HumanoidRig) -> dict[int, tuple[str, str]]:
    """The controls at the top of IK limbs, each with its side and part. They only turn the plane of their limb."""
    limbs = [(side, part) for part in POLES.values() for side in figure.sides_with(part, LIMBS[part], f"{part}_ik")]
    return {figure.bones[f"{side}.{part}_ik"]: (side, part) for side, part in limbs}


class _Keys:
    """Writes channels. A cycle stays one if its ends still meet."""

    def __init__(self, armature: Object, frames: Array, ends_meet: bool) -> None:
        self._armature, self._frames, self._ends_meet = armature, frames, ends_meet
        self._action = armature.animation_data.action
        self._repeats = any(map(fcurves.repeats, fcurves.curves_of(armature)))
        self._closed = self._action.use_cyclic or self._repeats
        self._span = (
            min(frames[0], self._action.curve_frame_range[0]),
            max(frames[-1], self._action.curve_frame_range[1]),
        )

    def read(self, channel: Channel) -> Array:
        for curve in filter(None, channel.curves()):
            fcurves.unroll(curve, *self._frames[[0, -1]].tolist())
        return channel.values(self._frames)

    def write(self, channel: Channel, old: Array, new: Array, changed: Array) -> None:
        first, last = np.flatnonzero(changed)[[0, -1]].tolist()
        start, (low, high) = int(self._frames[first]), self._span
        before, after = bool(low < start), bool(high > self._frames[last])
        leaps = last + 1 < len(new) and bool(np.abs(new - old)[last + 1].max() > 0.01)
        for curve, values in zip(channel.keyed(start), new[first : last + 1].T, strict=True):
            fcurves.splice(curve, start, values, before=before, after=after, leaps=leaps, thinned=True)
            if self._repeats and self._ends_meet:
                fcurves.crop(curve, *self._frames[[0, -1]].tolist())
                fcurves.repeat(curve)

    def finish(self) -> None:
        if self._closed and not self._ends_meet:
            self._action.use_cyclic = False
            for curve in fcurves.curves_of(self._armature):
                fcurves.unroll(curve, *self._frames[[0, -1]].tolist())
        self._action.update_tag()
