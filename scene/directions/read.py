"""Reads a character's directions: as constraints for the model, and as goals for the rig."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...edits.cues import Cue
from ...edits.settings import FARTHEST
from ...errors import KinemimeError, Wording
from ...motion.clip import Clip
from ...motion.constraints import Constraint, KeyPoses, RootPath, Target, along, listed
from ...motion.rotations import Array, to_rotation_vectors, unit
from ...motion.splicing import part
from ...retarget import fitting
from ...retarget.fitting import RigGoals
from ...retarget.floors import FloorMark
from ...retarget.rig import UP
from ..properties.from_options import BLENDER
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace, Proportions
from ..staging import surfaces
from . import key_poses, objects, paths
from .heights import DirectedFloor

_Pace = Callable[[Object, Array, int], Array]


@dataclass(frozen=True)
class FrameMap:
    """Between the scene's frames and those that a request counts."""

    zero: int  # The scene's frame for the request's frame 0.
    rate: float = 1.0  # The request's frames in one of the scene's.
    last: int = 10**9  # The request's.

    def counted(self, frames: Array) -> Array:
        return np.rint((frames - self.zero) * self.rate).astype(int).clip(max=self.last)

    def shown(self, frames: Array) -> Array:
        return self.zero + np.rint(frames / self.rate).astype(int)


@dataclass(frozen=True, eq=False)
class SceneConstraints:
    """The goals and the cues count the scene's frames."""

    frame_map: FrameMap
    constraints: list[Constraint] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # The object of each constraint.
    goals: RigGoals = field(default_factory=RigGoals)
    cues: list[Cue] = field(default_factory=list)

    def wording(self) -> Wording:
        """Show scene frame numbers and object names in a warning."""
        return replace(BLENDER, frame=lambda frame: self.frame_map.shown(np.array(frame)), constraints=self.names)


def check(items: Sequence[Object], first: float, last: float) -> None:
    """Refuse directions that lie outside these frames of the scene."""
    for item in items:
        frames = np.array(objects.frames(item))
        if item.kinemime_direction.kind == "path" and len(frames) < 2:
            raise KinemimeError(f'The path "{item.name}" must end after it starts. Set its End to a later frame.')
        for outside, limit, cure in (
            (frames[frames < first], f"starts at frame {first}", "Lower Take Starts"),
            (frames[frames > last], f"ends at frame {last}", "Make the take longer"),
        ):
            if len(outside):
                raise KinemimeError(
                    f'"{item.name}" is at {listed(outside)}, but the take {limit}. {cure}, change the direction\'s '
                    "frame, or switch it off."
                )


def read(
    scene: Scene,
    items: Sequence[Object],
    space: CharacterSpace,
    sizes: Proportions,
    frame_map: FrameMap,
    made: range,
    scale: float,
    ends: list[FloorMark],
    ground: str = "",
) -> SceneConstraints:
    """What is asked of the frames that are `made`. Places are at the model's size, times `scale`, on a flat floor.

    `ends` are those of `DirectedFloor`.
    """
    asked = SceneConstraints(frame_map, cues=[_cue(item) for item in items if objects.is_cue(item)])
    matrices = _matrices(scene, [item for item in items if not objects.is_cue(item)], made)
    placed = {item: _placed(item, each, space) for item, each in matrices.items() if each}
    lines = {item: paths.line_of(item, each[2][0], space) for item, each in placed.items() if _kind(item) == "path"}
    leg, surface = space.figure.leg_length, None
    if ground and placed:
        every = np.concatenate([*(each[1] for each in placed.values()), *lines.values()])[:, ::2]
        surface = surfaces.read(ground, space, np.array([every.min(0) - leg, every.max(0) + leg]))
    pace = partial(paths.reached, leg=leg, ground=surface)
    for item, line in lines.items():
        (frames, _, matrix), own = placed[item], objects.frames(item)
        placed[item] = frames, paths.at(line, pace(item, line, len(own))[frames - own[0]]), matrix
    floor = DirectedFloor(space, armatures.frame_rate(), ends, surface)
    if not ground:
        floor.join(placed)
    asked.goals.floor.extend(floor.marks)
    for item, (frames, points, matrix) in placed.items():
        (counted, rows), kind = _spread(frame_map, frames), _kind(item)
        constraint: Constraint
        if kind == "path":
            path = _path(item, lines[item], sizes, frame_map, counted, pace)
            constraint = replace(path, points=scale * path.points)
            asked.goals.waypoints.extend(frames[[0, -1]].tolist())
        elif kind == "waypoint":
            headings = _headings(item, matrix[rows], space) if item.kinemime_direction.use_heading else None
            constraint = RootPath(counted, scale * sizes.to_model(points[rows])[:, ::2], headings)
            asked.goals.waypoints.extend(frames.tolist())
        elif kind == "pose":
            clip = _poses(item, frames, matrix, floor.pose_lifts(item, frames, matrix), space, asked.goals)
            constraint = KeyPoses(counted, part(clip, rows), clip.root_positions[rows, ::2])
        else:
            name, when = objects.TARGETS[kind], (frames.tolist(), [kind] * len(frames))
            bone_turns, lifts = _turns(item, matrix, space), floor.lifts(kind, frames, points)
            asked.goals.targets.extend(zip(*when, points.tolist(), strict=True))
            asked.goals.lifts.extend(each for each in zip(*when, lifts.tolist(), strict=True) if each[2])
            lowered = (points - lifts[:, None] * UP)[rows]
            lowered = (
                sizes.hips_to_model(lowered) if kind == "hips" else sizes.to_model(lowered, for_hand="hand" in kind)
            )
            constraint = Target(counted, name, scale * lowered)
            if bone_turns is not None:
                asked.goals.turns.extend(zip(*when, to_rotation_vectors(bone_turns).tolist(), strict=True))
                constraint = replace(constraint, turns=bone_turns[rows] @ sizes.rest_turn(name))
        asked.constraints.append(constraint)
        asked.names.append(item.name)
    return asked


def _kind(item: Object) -> str:
    return str(item.kinemime_direction.kind)


def _placed(item: Object, matrices: dict[int, Array], space: CharacterSpace) -> tuple[Array, Array, Array]:
    """Its frames, its places on the stage, and its matrices."""
    placed = np.array(list(matrices.values()))
    points = space.to_stage(placed[:, :3, 3])
    if not (np.isfinite(placed).all() and np.abs(points).max() < FARTHEST):
        raise KinemimeError(f'"{item.name}" is too far from the character. Move it nearer.')
    return np.array(list(matrices)), points, placed


def _poses(item: Object, frames: Array, matrices: Array, lifts: Array, space: CharacterSpace, goals: RigGoals) -> Clip:
    """Add a key pose to the goals, and return it on a flat floor, once for each of its frames."""
    poses = [key_poses.read(item, matrix, space) for matrix in matrices]
    for frame, lift, (heads, named) in zip(frames.tolist(), lifts.tolist(), poses, strict=True):
        strayed = [role for role in objects.LIMBS if role in heads]
        goals.poses.append((frame, heads["hips"], named))
        goals.targets.extend((frame, role, heads[role]) for role in strayed)
        goals.lifts.extend((frame, role, lift) for role in ("pose", *strayed) if lift)
    turns = [fitting.turns_of(space.figure, named) for _, named in poses]
    stacked = {bone: np.array([each[bone] for each in turns]) for bone in turns[0]}
    return space.clip(space.pose(stacked, np.array([heads["hips"] for heads, _ in poses]) - lifts[:, None] * UP))


def _cue(item: Object) -> Cue:
    """It is about its target, or without one about the object itself. A turn is about nothing."""
    found, frames = item.kinemime_direction, objects.frames(item)
    if found.kind not in objects.CUES:
        more = {"hand": found.kind.partition(".")[0], "follows": True}
        return Cue("shake_hands", found.target.name, (frames[0], frames[-1]), more)
    more = {name: getattr(found, name) for name in objects.CUES[found.kind]}
    return Cue(found.kind, "" if found.kind == "turn" else (found.target or item).name, (frames[0], frames[-1]), more)


def _spread(frame_map: FrameMap, frames: Array) -> tuple[Array, Array]:
    """Every frame of the request over these of the scene, and which of those is nearest to each."""
    start, end = frame_map.counted(frames[[0, -1]])
    counted = np.arange(start, end + 1)
    return counted, (frame_map.shown(counted) - frames[0]).clip(0, len(frames) - 1)


def _matrices(scene: Scene, items: Sequence[Object], made: range) -> dict[Object, dict[int, Array]]:
    """Each object's place on each of its frames, since a target may ride on a moving prop. A path stays put."""
    bpy.context.view_layer.update()
    found = {
        item: dict.fromkeys((frame for frame in objects.frames(item) if frame in made), _matrix(item)) for item in items
    }
    moving = [
        item
        for item in items
        if _kind(item) != "path" and ((own := _followed(item)).parent or own.constraints or own.animation_data)
    ]
    if moving:  # Going to a frame would lose a pose that is not keyed.
        with armatures.frame_kept():
            for frame in sorted({frame for item in moving for frame in found[item]}):
                scene.frame_set(frame)
                for item in moving:
                    if frame in found[item]:
                        found[item][frame] = _matrix(item)
    return found


def _followed(item: Object) -> Object:
    """A hand may go to another object than the direction itself."""
    return (_kind(item).endswith(".hand") and item.kinemime_direction.target) or item


def _matrix(item: Object) -> Array:
    """Blender does not bring a hidden object's `matrix_world` up to date."""
    item = _followed(item)
    return np.array(item.matrix_world if item.parent or item.constraints else item.matrix_basis)


def _headings(item: Object, matrices: Array, space: CharacterSpace) -> Array:
    """A single arrow points along Z. Other objects face -Y, as characters do."""
    arrows = unit(matrices[:, :3, 2])
    is_arrow = item.type == "EMPTY" and item.empty_display_type == "SINGLE_ARROW" and np.abs(arrows[:, 2]).max() < 0.9
    ahead = (arrows if is_arrow else -matrices[:, :3, 1]) @ space.axes
    angles = np.arctan2(ahead[:, 0], ahead[:, 2])
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _turns(item: Object, matrices: Array, space: CharacterSpace) -> Array | None:
    """How a target turns the bone of its hand, foot or hips on the stage, if it does."""
    found, figure = item.kinemime_direction, space.figure
    if not fitting.can_reach(figure, found.kind):
        raise KinemimeError(
            f'"{item.name}" is a target for a limb that "{figure.rig.name}" has no bones for. Choose them in the bone '
            "map, or switch it off."
        )
    if not (found.use_rotation and figure.has(found.kind)):
        return None
    if not np.linalg.det(matrices[:, :3, :3]).all():
        raise KinemimeError(f'"{item.name}" is scaled to nothing, so it has no rotation. Give it a size.')
    return space.bone_turns(figure.bones[found.kind], matrices[:, :3, :3])


def _path(item: Object, line: Array, sizes: Proportions, frame_map: FrameMap, counted: Array, pace: _Pace) -> RootPath:
    """The whole curve is laid over its own frames, and then those that are made are picked out."""
    found = item.kinemime_direction
    first, last = frame_map.counted(np.array([found.frame, found.last_frame]))
    reached = pace(item, line, last + 1 - first)
    path, rows = along(sizes.to_model(line)[:, ::2], first, last, sizes.ratio * reached), counted - first
    return RootPath(
        counted, path.points[rows], path.headings[rows] if path.headings is not None and found.use_heading else None
    )
