"""Turns Kimodo's constraints into directions."""

from collections.abc import Iterator, Sequence

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...motion.clip import Clip, with_fingers
from ...motion.constraints import Constraint, KeyPoses, RootPath, Target, along, joints_of
from ...motion.rotations import Array
from ...motion.splicing import headings, part
from ...retarget.solve import solve
from ...retarget.source import SourceMotion
from ..rigs.spaces import CharacterSpace, Proportions
from . import key_poses, objects
from .read import FrameMap

_SHORTEST_PATH = 8  # Frames in a row.
_HEADING_EVERY = 10  # Frames, for a path along which the character does not face the way of travel.
_KINDS = {name: kind for kind, name in objects.TARGETS.items()}


class Importer:
    def __init__(
        self, scene: Scene, armature: Object, space: CharacterSpace, sizes: Proportions, frame_map: FrameMap
    ) -> None:
        self._scene, self._armature, self._space, self._sizes, self._frame_map = (
            scene,
            armature,
            space,
            sizes,
            frame_map,
        )
        self._leg = space.figure.leg_length / space.metres
        self._placed: set[int] = set()

    def add(self, constraints: Sequence[Constraint]) -> None:
        """A key of a hand or a foot becomes a turned target, with a waypoint where nothing else places the body."""
        limbs = [each for each in constraints if isinstance(each, KeyPoses) and each.parts]
        for each in constraints:
            if isinstance(each, Target):
                self._target(each)
            elif isinstance(each, RootPath):
                self._root(each.frames, each.points, each.headings)
            elif each.parts is None:
                self._poses(each.frames, each.poses)
        for each in limbs:
            for name in _KINDS.keys() & set(each.parts or ()) - {"Hips"}:
                joint = joints_of(each.poses.skeleton, name)[0]
                self._target(
                    Target(each.frames, name, each.poses.positions[:, joint], each.poses.world_rotations[:, joint])
                )
            free, angles = ~np.isin(each.frames, list(self._placed)), headings(each.poses)
            self._root(each.frames[free], each.points[free], np.column_stack([np.cos(angles), np.sin(angles)])[free])

    def _new(self, kind: str, frames: Array, data: object = None) -> Object:
        first, last = self._frame_map.shown(frames[[0, -1]]).tolist()
        return objects.new(self._scene, self._armature, kind, first, last, data)

    def _poses(self, frames: Array, poses: Clip) -> None:
        space = self._space
        self._placed.update(frames.tolist())
        for frame, row in dict(zip(self._frame_map.shown(frames).tolist(), range(len(frames)), strict=True)).items():
            source = SourceMotion(with_fingers(part(poses, slice(row, row + 1))))
            pose = solve(source, space.figure, space.bone_map).pose
            key_poses.add(self._scene, self._armature, space, pose, frame).kinemime_direction.height = "air"

    def _target(self, target: Target) -> None:
        space, frames, kind = self._space, target.frames, _KINDS[target.part]
        staged = self._sizes.from_model(target.positions, for_hand=kind.endswith("hand"))
        places = space.to_scene(self._sizes.hips_from_model(target.positions) if kind == "hips" else staged)
        axes = np.tile(np.eye(3), (len(frames), 1, 1))
        if target.turns is not None and space.figure.has(kind):
            axes = space.bone_axes(space.figure.bones[kind], target.turns @ self._sizes.rest_turn(target.part).T)
        for rows in _runs(frames):
            item = self._new(kind, frames[rows])
            item.kinemime_direction.height = "air"  # The model's floor is flat.
            item.kinemime_direction.use_rotation = target.turns is not None and space.figure.has(kind)
            if max(np.ptp(values[rows], axis=0).max() for values in (target.positions, axes)) > 1e-3:
                for frame, row in zip(self._frame_map.shown(frames[rows]).tolist(), rows, strict=True):
                    item.location, item.rotation_euler = places[row], objects.euler(axes[row], item.rotation_euler)
                    item.keyframe_insert("location", frame=frame)
                    item.keyframe_insert("rotation_euler", frame=frame)
            item.rotation_euler = objects.euler(axes[rows[0]])
            objects.shape_empty(item, places[rows[0]].tolist(), self._leg)

    def _root(self, frames: Array, points: Array, facing: Array | None) -> None:
        self._placed.update(frames.tolist())
        places = self._space.to_scene(self._sizes.from_model(np.insert(points, 1, 0, axis=1)))
        for rows in _runs(frames):
            if len(rows) >= _SHORTEST_PATH:
                onward = along(points[rows], 0, len(rows) - 1).headings
                faces_on = facing is not None and onward is not None and (onward * facing[rows]).sum(-1).min() > 0.94
                self._path(frames[rows], places[rows]).kinemime_direction.use_heading = bool(faces_on)
                rows = rows[:0] if faces_on or facing is None else np.union1d(rows[::_HEADING_EVERY], rows[-1:])
            for row in rows:
                item = self._new("waypoint", frames[[row]])
                cosine, sine = (1, 0) if facing is None else facing[row]
                objects.shape_empty(item, places[row].tolist(), self._leg, self._space.axes @ [sine, 0, cosine])
                item.kinemime_direction.use_heading = facing is not None

    def _path(self, frames: Array, places: Array) -> Object:
        curve = bpy.data.curves.new("Path", "CURVE")
        curve.dimensions = "3D"
        spline = curve.splines.new("POLY")
        spline.points.add(len(places) - 1)
        spline.points.foreach_set("co", np.insert(places - places[0], 3, 1, axis=1).ravel().tolist())
        item = self._new("path", frames, curve)
        item.location, item.kinemime_direction.even_speed = places[0], False
        return item


def _runs(frames: Array) -> Iterator[Array]:
    """The rows of each stretch of frames that follow one another. Of two rows for one frame, the later counts."""
    rows = len(frames) - 1 - np.unique(frames[::-1], return_index=True)[1]
    yield from filter(len, np.split(rows, np.flatnonzero(np.diff(frames[rows]) > 1) + 1))
