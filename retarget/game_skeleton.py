"""The skeleton that a game engine wants of a rig: one tree under a root that carries the travel."""

from collections.abc import Collection

import numpy as np

from ..motion.formats.upright import FROM_Z_UP
from ..motion.rotations import Array, about, inverse, rotate, twist_angles, unit
from ..motion.splicing import LEVEL
from ..motion.travel import trend
from . import gait
from .figure import HumanoidRig
from .heading import Facing, bones_of
from .rig import UP
from .roles.anatomy import parent_roles
from .roles.detect import deform_parents, is_rigify

# Unreal's mannequins have these outside the body, and its animation nodes expect them on the limbs.
_FOLLOWERS = {
    "ik_foot_l": "left.foot",
    "ik_foot_r": "right.foot",
    "ik_hand_l": "left.hand",
    "ik_hand_r": "right.hand",
    "ik_hand_gun": "right.hand",
}
# m. Blender's FBX importer ties a bone to a parent that points straight at it, and then drops its location keys.
_ASIDE = 2e-5


class GameSkeleton:
    """Matrices are Y up and in metres, with the body over the origin and facing +Z. The root is the first bone."""

    def __init__(self, figure: HumanoidRig, is_control_rig: bool, sockets: Collection[int], height: float, z_up: bool):
        """`sockets` are bones that carry objects, and `height` is that of the rig's object in its scene."""
        rig, self.figure = figure.rig, figure
        parents = deforming(figure, sockets) if is_control_rig else dict(enumerate(rig.parents))
        root = figure.bones.get("root", -1)
        if root < 0 or not (is_control_rig or rig.parents[root] < 0):
            root = rig.path(-1, figure.bones["hips"])[0]
        is_root = root != figure.bones["hips"] and (is_control_rig or figure.has("root") or _is_low(figure, root))
        self._root = root if is_root else -1
        parents = {bone: self._root if parent < 0 else parent for bone, parent in parents.items() if bone != self._root}
        self.bones = [self._root]  # The rig's own, or -1 for a root that it lacks.
        for above in self.bones:
            self.bones += [bone for bone, parent in parents.items() if parent == above]
        self.parents = [-1, *(self.bones.index(parents[bone]) for bone in self.bones[1:])]
        self.names = [rig.names[bone] for bone in self.bones]
        keeps_root = is_root and not is_control_rig  # The skeleton may be in use in an engine already.
        if not keeps_root:
            taken = {name.casefold() for name in self.names[1:]}
            self.names[0] = next(name for name in ("root", "root_motion", "kinemime_root") if name not in taken)

        self.from_rest = _matrices(_squared(figure.to_stage, rig.object_axes), np.zeros(3))
        self._from_pose = _matrices(_squared(figure.to_world.T, rig.object_axes), np.zeros(3))
        lowest = float(figure.heads[list(figure.body.values()), 1].min())
        # The floor is the scene's if the character stands on it, or else under the feet: an origin may be at the hips.
        levels = (lift for lift in (height, 0.0) if -0.03 < (lowest + lift) / figure.leg_length < 0.3)
        self.from_rest[1, 3] = self._from_pose[1, 3] = next(levels, 0.03 * figure.leg_length - lowest)
        self._mirror = np.array([np.sign(np.linalg.det(rig.object_axes)), 1, 1])
        self.rest = self.from_rest @ _matrices(rig.axes[self.bones] * self._mirror, rig.heads[self.bones])
        self._own_root = self.rest[0].copy()
        if not keeps_root:
            self.rest[0] = _matrices(FROM_Z_UP if z_up else np.eye(3), np.zeros(3))
        for joint, parent in enumerate(self.parents[1:], 1):
            offset = (np.linalg.inv(self.rest[parent]) @ self.rest[joint])[:3, 3]
            if (is_control_rig or self.bones[joint] == figure.bones["hips"]) and np.abs(offset[::2]).max() < _ASIDE / 2:
                self.rest[joint, :3, 3] += _ASIDE * self.rest[parent, :3, 0]
        lengths = np.linalg.norm(rig.tails - rig.heads, axis=-1)[self.bones]
        self.lengths = np.array([0.3 * figure.leg_length, *lengths[1:]]).clip(min=0.01 * figure.leg_length)

    def heading(self, sampled: Array, metres: float, fps: float, steps: gait.MeasuredGait, *, is_loop: bool) -> float:
        """The angle to the left of +Z in which a take starts, as when it was captured from the side."""
        return self._facing(self._moved(sampled, metres), fps).start(steps, is_loop)

    def posed(
        self, sampled: Array, metres: float, fps: float, *, is_loop: bool, in_place: bool, heading: float = 0.0
    ) -> Array:
        """From all the rig's bones [frames, bones, 4, 4] to ours. One of the rig's units is `metres` at rest.

        The whole take is turned back by its `heading`, and moved so that it starts at the origin.
        """
        figure, moved = self.figure, self._moved(sampled, metres)
        old = moved[:, 0] if self._root >= 0 else np.tile(np.eye(4), (len(moved), 1, 1))
        start = (old[0] @ self._own_root)[:3, 3] - self._own_root[:3, 3]
        if not _travels(old, figure.leg_length):
            start = self._path(moved[:1])[0]
        start *= not gait.stays(np.stack([0 * start, start]) / figure.leg_length)  # Leaning is not an offset.
        ahead = _matrices(about(UP, -heading), np.zeros(3)) @ _matrices(np.eye(3), -start * LEVEL)
        moved, old = ahead @ moved, ahead @ old
        world, new = moved @ [self._own_root, *self.rest[1:]], self._root_motion(moved, old, fps, is_loop)
        body = figure.rig.holds[list(figure.body.values())].any(0)
        on_root = np.linalg.inv(old)[:, None] @ moved
        idle = (np.ptp(on_root, axis=0).max((1, 2)) < 1e-3) & ~body[self.bones]  # These ride along with the root.
        on_root[:, 0] = np.eye(4)
        for joint, parent in enumerate(self.parents):
            idle[joint] = parent < 0 or (idle[joint] and idle[parent])
        if in_place:
            shift = _matrices(np.eye(3), (self._own_root[:3, 3] - (new @ self._own_root)[:, :3, 3]) * [1, 0, 1])
            world, moved, new = shift[:, None] @ world, shift[:, None] @ moved, np.eye(4)[None]
        world[:, idle] = new[:, None] @ on_root[0, idle] @ self.rest[idle]
        for joint, name in enumerate(self.names):
            if (limb := figure.bones.get(_FOLLOWERS.get(name.lower(), ""), -1)) >= 0 and limb in self.bones:
                world[:, joint] = moved[:, self.bones.index(limb)] @ self.rest[joint]
                world[:, joint, :3, 3] = world[:, self.bones.index(limb), :3, 3]
        return world

    def _moved(self, sampled: Array, metres: float) -> Array:
        """How each of our bones has moved from rest [frames, bones, 4, 4].

        Bones keep their places and turns, and only an even scale, since no engine's skeleton can shear.
        """
        sampled = self._from_pose @ sampled[:, self.bones]
        linear = sampled[..., :3, :3] * self._mirror / metres
        left, _, right = np.linalg.svd(inverse(unit(inverse(linear))))
        scales = np.cbrt(np.abs(np.linalg.det(linear))).clip(min=1e-3)
        scales[np.abs(scales - 1) < 0.01] = 1
        world = _matrices(left @ right * scales[..., None, None], sampled[..., :3, 3])
        return world @ np.linalg.inv([self._own_root, *self.rest[1:]])

    def _facing(self, moved: Array, fps: float) -> Facing:
        joints = {part: self.bones.index(bone) for part, bone in bones_of(self.figure).items()}
        return Facing({part: unit(moved[:, joint, :3, :3]) for part, joint in joints.items()}, fps)

    def _path(self, moved: Array) -> Array:
        """[frames, 3]: the hips over the floor, from where they rest."""
        hips = self.bones.index(self.figure.bones["hips"])
        return ((moved[:, hips] @ self.rest[hips])[:, :3, 3] - self.rest[hips, :3, 3]) * LEVEL

    def _root_motion(self, moved: Array, old: Array, fps: float, is_loop: bool) -> Array:
        """How the root moves [frames, 4, 4]. What the rig's own root does is kept; the rest is the body's trend."""
        leg, own = self.figure.leg_length, np.unwrap(twist_angles(unit(old[:, :3, :3]), UP))
        angles = own - own[0] if np.ptp(own) > 0.01 else self._facing(moved, fps).turning(is_loop)
        turns, places = about(UP, angles), (old @ self._own_root)[:, :3, 3]
        if not _travels(old, leg):
            hips = self.rest[self.bones.index(self.figure.bones["hips"]), :3, 3] * LEVEL
            path = self._path(moved) + hips
            path -= rotate(turns, path[0])  # So a take that ends in its first pose stands on the root as it did.
            if is_loop and not angles.any():  # At an even pace, or else the cycle would jerk where it closes.
                path = np.linspace(0, 1, len(path))[:, None] * path[-1]
            elif angles.any() or not gait.stays(path / leg):
                path = trend(path, fps, is_loop)
            else:
                path *= 0
            return _matrices(turns, path)
        return _matrices(turns, places - rotate(turns, self._own_root[:3, 3]))


def deforming(figure: HumanoidRig, sockets: Collection[int]) -> dict[int, int]:
    """The bones of a control rig that matter to its meshes, each with its new parent or -1."""
    rig, roles = figure.rig, parent_roles(figure.bones)
    body = {figure.bones[role]: figure.bones[parent] for role, parent in roles.items()}
    kept = {*range(len(rig))} - rig.controls | {*sockets, *body, figure.bones["hips"]}
    kept |= {bone for bone, name in enumerate(rig.names) if name.lower().startswith(("ik_foot_", "ik_hand_"))}
    twins = deform_parents(rig) if is_rigify(rig) else {}

    def holders(bone: int) -> list[int]:
        """Nearest first. Rigify's DEF-hand stands for ORG-hand, which is where a socket hangs."""
        above = rig.path(-1, bone)[:-1][::-1]
        if twins and bone not in twins:
            above = [rig.index.get(rig.names[each].replace("ORG-", "DEF-", 1), each) for each in above]
        return [each for each in (twins.get(bone, -1), *above) if each in kept and not rig.holds[bone, each]]

    parents = {bone: next(iter(holders(bone)), -1) for bone in sorted(kept)}

    def line(bone: int) -> list[int]:
        return [bone, *line(parents[bone])] if bone >= 0 else []

    for bone, parent in body.items():  # Such as a foot that hangs from its IK control.
        if parent not in line(bone) and bone not in line(parent):
            parents[bone] = parent
    trunk = [figure.bones["hips"], *body]
    for bone in sorted(kept - {*line(trunk[0]), figure.bones.get("root")}):
        if parents[bone] < 0 and bone in twins:  # Rigify's face, whose parents are all mechanism bones.
            gaps = {joint: np.linalg.norm(rig.heads[joint] - rig.heads[bone]) for joint in trunk}
            parents[bone] = min((joint for joint in trunk if bone not in line(joint)), key=gaps.__getitem__)
    return parents


def _is_low(figure: HumanoidRig, bone: int) -> bool:
    return bool(figure.heads[bone, 1] < figure.pelvis[1] - 0.7 * figure.leg_length)


def _squared(turn: Array, object_axes: Array) -> Array:
    """A body is never quite symmetric, so snap its axes to the nearest of the world's or of its object's."""
    for axes in (np.eye(3), object_axes):
        rounded = np.rint(turn @ axes)
        if np.abs(rounded - turn @ axes).max() < 0.1:
            return rounded @ axes.T
    return turn


def _matrices(linear: Array, places: Array) -> Array:
    matrices = np.tile(np.eye(4), (*places.shape[:-1], 1, 1))
    matrices[..., :3, :3], matrices[..., :3, 3] = linear, places
    return matrices


def _travels(root: Array, leg: float) -> bool:
    return bool(np.ptp(root[:, :3, 3], axis=0).max() >= 0.02 * leg)
