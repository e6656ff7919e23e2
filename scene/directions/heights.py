"""What the heights of directions say about the floor. They are taken down to a flat one for the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from bpy.types import Object

from ...motion.environment import Surface
from ...motion.rotations import Array, unit
from ...retarget import fitting, floors
from ...retarget.floors import FloorMark, MarkedFloor
from ...retarget.rig import UP
from ..rigs.spaces import CharacterSpace
from . import key_poses

# Lengths are in legs.
_SAME = 0.04  # Two heights that differ by less are one floor.
_RAISED = 0.1
_STEEPEST = 1.2  # A foot that is higher than this for its distance from the last is in the air.
_HALF_FOOT, _STRIDE = 0.17, 1.0
_LEVEL_SOLE = np.cos(np.radians(20))
_HELD, _JUMP = 0.25, 1.0  # s: a pose that lasts so long is not in the air, nor is one that has so long to come down.
_PATH_MARKS = 6  # A second.


@dataclass(frozen=True)
class _Pad:
    """A level piece of the floor."""

    first: int
    last: int
    point: Array
    kind: str  # That of its direction.
    radius: float = 0.0
    is_sure: bool = True


class DirectedFloor:
    """On a ground it is that. Without one, it joins up the directions that stand on something."""

    def __init__(self, space: CharacterSpace, fps: float, ends: list[FloorMark], ground: Surface | None) -> None:
        """`ends` are where the take begins, and for a retake where it ends."""
        self._space, self._fps, self._ground, self._leg = space, fps, ground, space.figure.leg_length
        self._rest = floors.at_rest(space.figure)
        self._ends = [_Pad(frame, frame, self._snapped(np.array(at)), "end", 0.3 * self._leg) for frame, at in ends]
        self.marks: list[FloorMark] = []

    def join(self, placed: Mapping[Object, tuple[Array, Array, Array]]) -> None:
        """Each direction has its frames, its places [frames, 3] on the stage, and its matrices."""
        pads = [pad for item, each in placed.items() for pad in self._pads(item, *each)]
        feet = {pad.kind for pad in pads if pad.kind.endswith("foot") and self._is_raised(pad)}
        pads = [pad for pad in pads if pad.is_sure or pad.kind == "pose" or len(feet) == 2]  # One foot alone kicks.
        begins = any(pad.first == self._ends[0].first for pad in pads)
        pads = self._standing(sorted([*self._ends[begins:], *pads], key=lambda pad: pad.first))
        feet_pads = [pad for pad in pads if pad.radius and pad.kind != "end" and self._is_raised(pad)]
        if feet_pads:  # A path that was drawn flat only shows the way.
            is_flat = not any(self._is_raised(pad) for pad in pads if pad.kind == "path")
            pads = [pad for pad in pads if pad.kind != "path" or not (is_flat or self._is_near(pad, feet_pads))]
        if any(self._is_raised(pad) if pad.kind == "end" else pad.point[1] != self._rest for pad in pads):
            self.marks = self._marks(pads)

    def lifts(self, kind: str, frames: Array, places: Array) -> Array:
        """[frames]: how far the floor under an ankle, a wrist or the hips is above the flat one."""
        if self._ground:
            ceilings = places[:, 1] - (0 if kind.endswith("foot") else 0.3 * self._leg)
            return np.nan_to_num(self._ground.heights(places[:, ::2], ceilings) - self._rest)
        return MarkedFloor(self.marks).heights(places[:, ::2], frames) - self._rest if self.marks else 0.0 * frames

    def pose_lifts(self, item: Object, frames: Array, matrices: Array) -> Array:
        """The same for a key pose, which goes by its lower foot."""
        ankles = np.array([[ankle for ankle, _ in self._feet(item, matrix)] for matrix in matrices])
        lifts = [self.lifts("foot", frames, each) for each in ankles.swapaxes(0, 1)] if ankles.size else [0.0 * frames]
        return np.min(lifts, axis=0)

    def _pads(self, item: Object, frames: Array, places: Array, matrices: Array) -> list[_Pad]:
        found, figure, first, last = item.kinemime_direction, self._space.figure, int(frames[0]), int(frames[-1])
        if found.kind == "path":
            rows = np.union1d(np.arange(0, len(frames), max(round(self._fps / _PATH_MARKS), 1)), len(frames) - 1)
            return [_Pad(int(frames[row]), int(frames[row]), self._snapped(places[row]), "path") for row in rows]
        if found.kind == "waypoint":
            return [_Pad(first, last, self._snapped(places[0]), "waypoint", 0.2 * self._leg)]
        if found.height == "air" or not (found.kind == "pose" or found.kind.endswith("foot")):
            return []
        is_sure = found.height == "floor"
        if found.kind == "pose":
            feet = self._feet(item, matrices[0])
        elif figure.has(found.kind) and np.ptp(places, axis=0).max() < _SAME * self._leg:
            turn = self._space.bone_turns(figure.bones[found.kind], matrices[0, :3, :3])
            feet = [(places[0], turn if found.use_rotation else np.eye(3))]
        else:
            return []
        lowest = min((ankle[1] for ankle, _ in feet), default=0)
        side = figure.sides_with("thigh", "shin")[0] if feet else ""
        return [
            _Pad(first, last, self._under(ankle, turn, side), found.kind, _HALF_FOOT * self._leg, is_sure)
            for ankle, turn in feet
            if (turn[1, 1] > _LEVEL_SOLE or is_sure) and ankle[1] < lowest + _SAME * self._leg
        ]

    def _feet(self, item: Object, matrix: Array) -> list[tuple[Array, Array]]:
        """A key pose's ankles, each with its foot's turn."""
        figure, (heads, named) = self._space.figure, key_poses.read(item, matrix, self._space)
        turns = {bone: turn[None] for bone, turn in fitting.turns_of(figure, named).items()}
        pose = self._space.pose(turns, np.array([heads["hips"]]))
        bones = [figure.bones[f"{side}.foot"] for side in figure.sides_with("thigh", "shin", "foot")]
        return [(pose.head(bone)[0], pose.turn(bone)[0]) for bone in bones]

    def _under(self, ankle: Array, turn: Array, side: str) -> Array:
        """The middle of the sole."""
        height = self._space.figure.end(f"{side}.shin")[1] - self._rest
        return self._snapped(ankle - height * UP + 0.08 * self._leg * turn[:, 2] * [1, 0, 1])

    def _snapped(self, point: Array) -> Array:
        is_flat = abs(point[1] - self._rest) < _SAME * self._leg
        return np.array([point[0], self._rest if is_flat else point[1], point[2]])

    def _is_raised(self, pad: _Pad) -> bool:
        return bool(abs(pad.point[1] - self._rest) > _RAISED * self._leg)

    def _is_near(self, pad: _Pad, others: list[_Pad]) -> bool:
        soon = (other for other in others if other.first - self._fps < pad.first < other.last + self._fps)
        return any(np.linalg.norm((other.point - pad.point)[::2]) < _STRIDE * self._leg for other in soon)

    def _standing(self, pads: list[_Pad]) -> list[_Pad]:
        """Without those in the air: too steep to have been climbed to, or at the top of a jump."""
        kept: list[_Pad] = []
        for pad in pads:
            if kept and not pad.is_sure and pad.last - pad.first < _HELD * self._fps and pad.first > kept[-1].first:
                way, later = pad.point - kept[-1].point, [each for each in pads if each.first > pad.last][:1]
                falls = [each for each in later if each.point[1] < pad.point[1] - _RAISED * self._leg]
                is_jump = any(each.first - pad.last < _JUMP * self._fps for each in falls)
                if way[1] > _SAME * self._leg and (is_jump or way[1] > _STEEPEST * np.hypot(*way[::2])):
                    continue
            if kept and (pad.kind, pad.first) == ("pose", kept[-1].first) and kept[-1].kind == "pose":
                other = kept.pop()
                radius = pad.radius + float(np.linalg.norm(pad.point - other.point)) / 2
                pad = replace(pad, point=(pad.point + other.point) / 2, radius=radius)
            kept.append(pad)
        return kept

    def _marks(self, pads: list[_Pad]) -> list[FloorMark]:
        """Between two feet, the higher tread may begin anywhere, so it is taken to begin at once."""
        marks = [(pads[0].first, pads[0].point)]
        for before, pad in pairwise(pads):
            way = (pad.point - before.point) * [1, 0, 1]
            length = float(np.linalg.norm(way))
            start = before.point + unit(way) * min(before.radius, 0.48 * length)
            end = pad.point - unit(way) * min(pad.radius, 0.48 * length)
            marks.append((min(before.last, pad.first), start))
            if pad.kind.endswith("foot") and before.radius and length < _STRIDE * self._leg:
                low, high = sorted((start, end), key=lambda point: point[1])
                marks.append((pad.first, (low + 0.3 * (high - low)) * [1, 0, 1] + high[1] * UP))
            marks.append((pad.first, end))
        return [(int(frame), point.tolist()) for frame, point in marks]
