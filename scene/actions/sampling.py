"""Reads an action as it plays on its rig."""

import math
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import FCurve, Object

from ...errors import KinemimeError
from ...motion.clip import Clip
from ...motion.rotations import Array, inverse, rotate
from ...retarget.channels import influences
from ...retarget.placing import Place, RootMotion
from ...retarget.pose import Pose
from ...retarget.source import SourceMotion
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from . import fcurves, keying, writer

_SURROUNDINGS = 2.0  # s on either side of a range that the model is shown.


def extent(armature: Object) -> tuple[int, int]:
    """The first and the last frame of the armature's action. Refuses one that cannot be spliced."""
    animation, name = armature.animation_data, armature.name
    if not animation or not animation.action:
        raise KinemimeError(f'"{name}" plays no action to change. Generate a take, or assign an action to it.')
    if animation.use_tweak_mode or animation.action_blend_type != "REPLACE" or animation.action_influence < 1:
        raise KinemimeError(
            f'The action of "{name}" is blended or tweaked in the NLA. Leave Tweak Mode and set its blending to '
            "Replace, or bake the animation into one action."
        )
    armatures.check_posed(armature)
    writer.bind_slot(animation)
    if not fcurves.curves_of(armature):
        raise KinemimeError(f'"{animation.action.name}" has no keys for "{name}". Key a pose first.')
    first, last = animation.action.frame_range
    return math.floor(first + 1e-3), math.ceil(last - 1e-3)


def _check_tracks(armature: Object, space: CharacterSpace) -> None:
    """New keys would hide, on every frame, what NLA strips do to a bone that the action leaves to them."""

    def owners(curves: list[FCurve]) -> set[str]:
        return {curve.data_path.rpartition(".")[0] for curve in curves}

    animation, own, rig = armature.animation_data, owners(fcurves.curves_of(armature)), space.figure.rig
    body = influences(rig, [bone for role, bone in space.figure.bones.items() if role.count(".") < 2])
    unkeyed = {armature.pose.bones[rig.names[bone]].path_from_id() for bone in body} - own
    for track in (each for each in animation.nla_tracks if animation.use_nla and not each.mute):
        if any(
            each.action and not each.mute and unkeyed & owners(fcurves.all_curves(each.action)) for each in track.strips
        ):
            raise KinemimeError(
                f'The NLA track "{track.name}" moves bones that "{animation.action.name}" has no keys for. Mute the '
                "track, or bake both into one action."
            )


@dataclass(frozen=True, eq=False)
class SampledAction:
    """An action as it plays around the frames to be made. It holds nothing of Blender's."""

    clip: Clip
    start: int  # The scene's frame for the clip's first.
    turns: Array  # [frames, bones, 3, 3] in the rig's world, without the object's own motion.
    heads: Array
    carriage: Place  # The object's own motion.

    @classmethod
    def of(cls, armature: Object, space: CharacterSpace, first: int, last: int | None) -> "SampledAction":
        """With no `last`, it ends just before `first`."""
        (start, end), rig, fps = extent(armature), space.figure.rig, armatures.frame_rate()
        _check_tracks(armature, space)
        margin = math.ceil(_SURROUNDINGS * fps)
        frames = range(max(start, first - margin), first if last is None else min(end, last + margin) + 1)
        in_world = turns, heads = armatures.sample(armature, rig, frames, with_object=False)
        own = (curve for curve in fcurves.curves_of(armature) if not curve.data_path.startswith("pose."))
        if (
            armature.parent
            or armature.constraints
            or any(np.ptp(keying.evaluated(curve, frames)) > 1e-6 for curve in own)
        ):
            in_world = armatures.sample(armature, rig, frames, with_object=True)
        if not np.isfinite(in_world[1]).all():
            raise KinemimeError(f'The animation of "{rig.name}" holds NaN or infinity. Remove the broken keys.')
        hips = space.figure.bones["hips"]
        turn = in_world[0][:, hips] @ inverse(turns[:, hips])
        clip = space.clip(space.staged(*in_world), fps)
        clip = replace(clip, contacts=SourceMotion(clip).contacts, origin=writer.origin(writer.assigned(armature)))
        return cls(clip, frames[0], turns, heads, (turn, in_world[1][:, hips] - rotate(turn, heads[:, hips])))

    @classmethod
    def whole(cls, armature: Object, space: CharacterSpace) -> "SampledAction":
        return cls.of(armature, space, *extent(armature))

    def pose(self, space: CharacterSpace) -> Pose:
        return space.pose_of(self.clip)

    def place(self, space: CharacterSpace, role: str) -> Place:
        """Where a bone really is on the stage. The clip has it where it would be if no bone slid or stretched."""
        figure, bone, (turn, shift) = space.figure, space.figure.bones[role], self.carriage
        head = rotate(turn, self.heads[:, bone]) + shift
        return figure.to_world.T @ turn @ self.turns[:, bone] @ figure.to_stage.T, head @ figure.to_world

    def without_carriage(self, places: dict[int, Place], rows: Array | slice) -> dict[int, Place]:
        """Take the object's own motion out of places in the rig's world."""
        back, shift = inverse(self.carriage[0][rows]), self.carriage[1][rows]
        return {bone: (back @ turn, rotate(back, head - shift)) for bone, (turn, head) in places.items()}

    def root_motion(self, space: CharacterSpace) -> RootMotion:
        root = space.figure.bones.get("root")
        travels = root is not None and np.ptp(self.heads[:, root], axis=0).max() > 0.02 * space.figure.leg_length
        return "root" if travels else "hips"
