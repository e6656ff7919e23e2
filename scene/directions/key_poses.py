"""A key pose is kept as a ghost of the posed rig: a mesh that can be moved, turned, copied and deleted."""

import json

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene

from ...errors import KinemimeError
from ...motion.rotations import Array, from_rotation_vectors, from_two_columns, inverse, to_rotation_vectors
from ...retarget.pose import Pose
from ...retarget.roles.anatomy import parent_roles
from ..actions import fcurves, writer
from ..arrays import read_all
from ..rigs import armatures
from ..rigs.mannequin import TO_BLENDER, material
from ..rigs.spaces import CharacterSpace
from . import objects

_KEY, _VERSION = "kinemime_pose", 1
_MATERIAL = "Kinemime Key Pose"
_MOST_BLOCKED = 100
_SPINDLE = np.array([[0, 0, 0], [0.2, 1, 0], [0.2, 0, 1], [0.2, -1, 0], [0.2, 0, -1], [1, 0, 0]])
_FACES = np.array([face for a, b in ((1, 2), (2, 3), (3, 4), (4, 1)) for face in ((0, b, a), (5, a, b))])


def present(armature: Object, space: CharacterSpace) -> Pose:
    """The pose that the armature shows now, keyed or not. Going to a frame would lose one that is not keyed."""
    bpy.context.view_layer.update()
    rig, world = space.figure.rig, armature.matrix_world
    matrices = np.array([world @ armature.pose.bones[name].matrix for name in rig.names])
    if not np.isfinite(matrices).all():
        raise KinemimeError(f'The pose of "{rig.name}" holds NaN or infinity. Remove the broken keys.')
    turns = armatures.turns_of(TO_BLENDER.T @ matrices[:, :3, :3]) @ inverse(rig.axes)
    heads = (matrices[:, :3, 3] - space.location) @ TO_BLENDER * space.metres
    pose = space.staged(turns[None], heads[None])
    pose.heads |= {bone: heads[None, bone] @ space.figure.to_world for bone in space.joints}
    return pose


def add(scene: Scene, armature: Object, space: CharacterSpace, pose: Pose, frame: int) -> Object:
    """Keep a pose of one frame. It replaces the character's key pose at that frame."""
    same = (item for item in objects.of(scene, armature) if item.kinemime_direction.kind == "pose")
    objects.remove(item for item in same if item.kinemime_direction.frame == frame)
    hips = pose.head(space.figure.bones["hips"])[0]
    location = space.to_scene(np.array([hips[0], space.footing[1], hips[2]]))
    ghost = objects.new(scene, armature, "pose", frame, frame, _mesh(space, pose, location))
    ghost.location, ghost.show_in_front = location, False
    turns = {space.figure.rig.names[bone]: space.axes @ pose.turn(bone)[0] for bone in space.joints}
    vectors = to_rotation_vectors(np.array(list(turns.values()))).round(7).tolist()
    heads = {"hips": hips} | _strayed_ends(space, pose)
    stored = {
        "heads": {role: (space.to_scene(head) - location).tolist() for role, head in heads.items()},
        "turns": dict(zip(turns, vectors, strict=True)),
    }
    ghost[_KEY] = json.dumps({"version": _VERSION} | stored, ensure_ascii=False)
    return ghost


def read(ghost: Object, matrix: Array, space: CharacterSpace) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Return heads by role and turns by bone on the stage, as `RigGoals` has them. `matrix` [4, 4] is the ghost's."""
    figure, cure = space.figure, "Pose the character and add the key pose again."
    try:
        stored = json.loads(ghost[_KEY])
        names, turns = list(stored["turns"]), from_rotation_vectors(list(stored["turns"].values()))
        heads = {role: space.to_stage(matrix[:3, :3] @ at + matrix[:3, 3]) for role, at in stored["heads"].items()}
        is_readable = stored["version"] == _VERSION and "hips" in heads
    except (KeyError, TypeError, ValueError, AttributeError):
        is_readable = False
    if not is_readable:
        raise KinemimeError(f'"{ghost.name}" holds no key pose that this Kinemime can read. {cure}')
    body = (figure.rig.names[bone] for role, bone in figure.bones.items() if role.count(".") < 2)
    if missing := [name for name in body if name in space.skeleton.names and name not in names]:
        raise KinemimeError(f'"{ghost.name}" was posed on another rig: it has no bone "{missing[0]}". {cure}')
    if not np.linalg.det(matrix[:3, :3]) > 0:
        raise KinemimeError(f'"{ghost.name}" is mirrored or flat. Clear its scale.')
    vectors = to_rotation_vectors(space.axes.T @ armatures.turns_of(matrix[:3, :3]) @ turns)
    return {role: head.tolist() for role, head in heads.items()}, dict(zip(names, vectors.tolist(), strict=True))


def blocked_frames(armature: Object) -> list[int]:
    """The frames that have keys. Of an action with keys on nearly every frame, the selected ones."""
    curves = [curve for curve in fcurves.curves_of(armature) if not curve.mute]
    action = writer.assigned(armature)
    if not action or not any(len(curve.keyframe_points) for curve in curves):
        raise KinemimeError(f'"{armature.name}" has no keyframes. Pose it and key it first, or use Add > Key Pose.')
    every = np.rint(np.concatenate([fcurves.column(curve, "co")[:, 0] for curve in curves])).astype(int)
    selected = [read_all(curve.keyframe_points, "select_control_point", dtype=bool) for curve in curves]
    for frames in (np.unique(every), np.unique(every[np.concatenate(selected)])):
        if 0 < len(frames) <= _MOST_BLOCKED and (len(frames) < 8 or np.median(np.diff(frames)) > 1):
            return frames.tolist()
    raise KinemimeError(
        f'"{action.name}" has keys on too many frames for each to be a key pose. In the Timeline, select only those '
        "that are."
    )


def _strayed_ends(space: CharacterSpace, pose: Pose) -> dict[str, Array]:
    """The wrists and ankles that turns alone would not put where they are, since IK squashes and stretches limbs."""
    figure = space.figure
    rigid = space.pose(pose.turns, pose.head(figure.bones["hips"]))
    ends = {role: figure.bones[role] for role in objects.LIMBS if figure.has(role)}
    gaps = {role: np.linalg.norm(pose.head(bone) - rigid.head(bone)) for role, bone in ends.items()}
    return {role: pose.head(bone)[0] for role, bone in ends.items() if gaps[role] > 0.002 * figure.leg_length}


def _mesh(space: CharacterSpace, pose: Pose, location: Array) -> Mesh:
    """A spindle from each joint of the body to the next, and one more for the head and each hand."""
    figure, parents = space.figure, parent_roles(space.figure.bones)
    heads = {role: pose.head(figure.bones[role])[0] for role in ("hips", *parents)}
    lines = [(heads[parent], heads[role]) for role, parent in parents.items()]
    for role in {"head", "left.hand", "right.hand"}.intersection(parents).difference(parents.values()):
        onward = np.array([0, 1.0, 0]) if role == "head" else figure.hand_axes(role.partition(".")[0])[:, 0]
        length = figure.leg_length * (0.25 if role == "head" else 0.15)
        lines.append((heads[role], heads[role] + pose.turn(figure.bones[role])[0] @ onward * length))
    vertices = []
    for start, end in lines:
        length = float(np.linalg.norm(end - start))
        width = min(0.2 * length, 0.045 * figure.leg_length)
        axes = from_two_columns(end - start, np.eye(3)[np.abs(end - start).argmin()])
        vertices.append(start + (_SPINDLE * [length, width, width]) @ axes.T)
    faces = _FACES + len(_SPINDLE) * np.arange(len(lines))[:, None, None]
    mesh = bpy.data.meshes.new("Key Pose")
    points = space.to_scene(np.reshape(vertices, (-1, 3))) - location
    mesh.from_pydata(points.tolist(), [], faces.reshape(-1, 3).tolist())
    mesh.materials.append(bpy.data.materials.get(_MATERIAL) or material(_MATERIAL, (0.1, 0.5, 1.0), 0.6))
    return mesh
