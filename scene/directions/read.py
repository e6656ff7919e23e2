"""Reads a character's directions: as constraints for the model, and as goals for the rig."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...edits.cues import Cue
from ...edits.settings import FARTHEST
from ...errors import KinemimeError, Wording
from ...motion.constraints import Constraint, KeyPoses, RootPath, Target, along, listed
from ...motion.rotations import Array, to_rotation_vectors, unit
from ...retarget import fitting
from ...retarget.fitting import RigGoals
from ..properties.from_options import BLENDER
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace, Proportions
from . import key_poses, objects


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
) -> SceneConstraints:
    """What is asked of the frames that are `made`. Places are at the model's size, times `scale`."""
    asked = SceneConstraints(frame_map, cues=[_cue(item) for item in items if objects.is_cue(item)])
    items = [item for item in items if not objects.is_cue(item)]
    matrices = _matrices(scene, items, made)
    for item in items:
        frames, kind = np.array(list(matrices[item])), item.kinemime_direction.kind
        if not len(frames):
            continue
        placed = np.array(list(matrices[item].values()))
        points = space.to_stage(placed[:, :3, 3])
        if not (np.isfinite(placed).all() and np.abs(points).max() < FARTHEST):
            raise KinemimeError(f'"{item.name}" is too far from the character. Move it nearer.')
        counted, rows = _spread(frame_map, frames)
        constraint: Constraint
        if kind == "path":
            constraint = _path(item, placed[0], space, sizes, frame_map, counted, scale)
        elif kind == "waypoint":
            headings = _headings(item, placed[rows], space) if item.kinemime_direction.use_heading else None
            constraint = RootPath(counted, scale * sizes.to_model(points[rows])[:, ::2], headings)
        elif kind == "pose":
            poses = [key_poses.read(item, matrix, space) for matrix in placed]
            for frame, (heads, named) in zip(frames.tolist(), poses, strict=True):
                asked.goals.poses.append((frame, heads["hips"], named))
                asked.goals.targets.extend((frame, role, heads[role]) for role in objects.LIMBS if role in heads)
            turns = [fitting.turns_of(space.figure, poses[row][1]) for row in rows]
            stacked = {bone: np.array([each[bone] for each in turns]) for bone in turns[0]}
            clip = space.clip(space.pose(stacked, np.array([poses[row][0]["hips"] for row in rows])))
            constraint = KeyPoses(counted, clip, clip.root_positions[:, ::2])
        else:
            part, when = objects.LIMBS[kind], (frames.tolist(), [kind] * len(frames))
            bone_turns = _turns(item, placed, space)
            asked.goals.targets.extend(zip(*when, points.tolist(), strict=True))
            constraint = Target(counted, part, scale * sizes.to_model(points[rows], for_hand=kind.endswith("hand")))
            if bone_turns is not None:
                asked.goals.turns.extend(zip(*when, to_rotation_vectors(bone_turns).tolist(), strict=True))
                constraint = replace(constraint, turns=bone_turns[rows] @ sizes.rest_turn(part))
        asked.constraints.append(constraint)
        asked.names.append(item.name)
    return asked


def _cue(item: Object) -> Cue:
    """It is about its target, or without one about the object itself."""
    found, frames = item.kinemime_direction, objects.frames(item)
    more = {name: getattr(found, name) for name in objects.CUES[found.kind]}
    return Cue(found.kind, (found.target or item).name, (frames[0], frames[-1]), more)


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
        if item.kinemime_direction.kind != "path" and (item.parent or item.constraints or item.animation_data)
    ]
    if moving:  # Going to a frame would lose a pose that is not keyed.
        with armatures.frame_kept():
            for frame in sorted({frame for item in moving for frame in found[item]}):
                scene.frame_set(frame)
                for item in moving:
                    if frame in found[item]:
                        found[item][frame] = _matrix(item)
    return found


def _matrix(item: Object) -> Array:
    """Blender does not bring a hidden object's `matrix_world` up to date."""
    return np.array(item.matrix_world if item.parent or item.constraints else item.matrix_basis)


def _headings(item: Object, matrices: Array, space: CharacterSpace) -> Array:
    """A single arrow points along Z. Other objects face -Y, as characters do."""
    arrows = unit(matrices[:, :3, 2])
    is_arrow = item.type == "EMPTY" and item.empty_display_type == "SINGLE_ARROW" and np.abs(arrows[:, 2]).max() < 0.9
    ahead = (arrows if is_arrow else -matrices[:, :3, 1]) @ space.axes
    angles = np.arctan2(ahead[:, 0], ahead[:, 2])
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _turns(item: Object, matrices: Array, space: CharacterSpace) -> Array | None:
    """How a target turns the bone of its hand or foot on the stage, if it does."""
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


def _path(
    item: Object,
    matrix: Array,
    space: CharacterSpace,
    sizes: Proportions,
    frame_map: FrameMap,
    counted: Array,
    scale: float,
) -> RootPath:
    """The whole curve is laid over its own frames, and then those that are made are picked out."""
    found = item.kinemime_direction
    line = sizes.to_model(space.to_stage(_line(item) @ matrix[:3, :3].T + matrix[:3, 3]))[:, ::2]
    first, last = frame_map.counted(np.array([found.frame, found.last_frame]))
    path = along(line, first, last)
    points, headings = path.points, path.headings
    if not found.even_speed:
        places = np.linspace(0, len(line) - 1, len(points))
        reached = np.cumsum(np.linalg.norm(np.diff(line, axis=0, prepend=line[:1]), axis=-1))
        shares = np.interp(places, np.arange(len(line)), reached) / max(reached[-1], 1e-9)
        points = np.column_stack([np.interp(places, np.arange(len(line)), values) for values in line.T])
        headings = None if headings is None else headings[np.rint(shares * (len(points) - 1)).astype(int)]
    rows = counted - first
    return RootPath(
        counted, scale * points[rows], headings[rows] if headings is not None and found.use_heading else None
    )


def _line(item: Object) -> Array:
    """[points, 3] along the middle of a curve, whatever its bevel."""
    if item.type != "CURVE":
        raise KinemimeError(f'"{item.name}" is not a curve, so it cannot be a path. Convert it to one, or remove it.')
    if item.mode == "EDIT":
        item.update_from_editmode()
    if len(item.data.splines) != 1:
        raise KinemimeError(
            f'The path "{item.name}" has {len(item.data.splines)} separate lines. In Edit Mode, leave it just one.'
        )
    curve = item.data.copy()
    plain = bpy.data.objects.new("Kinemime", curve)
    try:
        curve.dimensions, curve.bevel_object, curve.taper_object = "3D", None, None
        curve.bevel_depth = curve.extrude = curve.offset = curve.bevel_factor_start = 0
        curve.bevel_factor_end, curve.splines[0].resolution_u = 1, 24
        is_closed, mesh = curve.splines[0].use_cyclic_u, plain.to_mesh()
        points = [vertex.co[:] for vertex in mesh.vertices] if mesh else []
    finally:
        bpy.data.objects.remove(plain)
        bpy.data.curves.remove(curve)
    if len(points) < 2:
        raise KinemimeError(f'The path "{item.name}" has no length. In Edit Mode, give it at least two points.')
    return np.array(points + points[:is_closed])
