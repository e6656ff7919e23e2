"""Reads armatures: their bones at rest, and where those are on given frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Constraint, Object

from ...errors import KinemimeError
from ...motion.limits import MOST_BONES, check_animation
from ...motion.rotations import Array, inverse, unit
from ...retarget.rig import Link, LinkKind, Rig
from ..arrays import read_all

_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_KINDS: dict[str, LinkKind] = {
    "COPY_TRANSFORMS": "transform",
    "COPY_ROTATION": "rotation",
    "COPY_LOCATION": "location",
    "DAMPED_TRACK": "track",
}


def read(armature: Object) -> Rig:
    if armature.type != "ARMATURE":
        raise KinemimeError(f'"{armature.name}" is not an armature. Select the character\'s armature or its mesh.')
    if armature.mode == "EDIT":
        raise KinemimeError(f'"{armature.name}" is in Edit Mode, where it cannot be posed. Leave Edit Mode first.')
    bones = armature.data.bones
    if len(bones) > MOST_BONES:
        raise KinemimeError(
            f'"{armature.name}" has {len(bones):,} bones, and the limit is {MOST_BONES:,}. '
            "Give the hair and cloth an armature of their own."
        )
    bpy.context.view_layer.update()
    index = {name: bone for bone, name in enumerate(bones.keys())}
    object_axes, metres = placement(armature)
    matrices = read_all(bones, "matrix_local", 4, 4).astype(float).swapaxes(1, 2)
    return Rig(
        name=armature.name,
        names=tuple(index),
        parents=tuple(index[bone.parent.name] if bone.parent else -1 for bone in bones),
        heads=metres * matrices[:, :3, 3] @ object_axes.T,
        tails=metres * read_all(bones, "tail_local", 3).astype(float) @ object_axes.T,
        axes=object_axes @ _nearest_orthogonal(matrices[:, :3, :3]),
        object_axes=object_axes,
        controls=frozenset(number for number, bone in enumerate(bones) if not bone.use_deform),
        connected=frozenset(number for number, bone in enumerate(bones) if bone.use_connect and bone.parent),
        links={
            index[bone.name]: links
            for bone in armature.pose.bones
            if (links := tuple(_link(each, armature, index) for each in bone.constraints if each.enabled))
        },
    )


def check_posed(armature: Object) -> None:
    if armature.type == "ARMATURE" and armature.data.pose_position == "REST":
        raise KinemimeError(f'"{armature.name}" shows its rest position. Switch it to Pose Position in its data tab.')


def placement(armature: Object) -> tuple[Array, float]:
    """Return the object's axes in a Y-up world, and how many metres one of its units is."""
    linear = _Y_UP @ np.array(armature.matrix_world)[:3, :3]
    scale = float(np.cbrt(abs(np.linalg.det(linear))))
    if not scale > 0:
        raise KinemimeError(f'"{armature.name}" has a scale of zero. Give it a size.')
    return _nearest_orthogonal(linear), scale * bpy.context.scene.unit_settings.scale_length


def frame_rate() -> float:
    render = bpy.context.scene.render
    return render.fps / render.fps_base


def sample(
    armature: Object, rig: Rig, frames: Sequence[float], *, with_object: bool, also: Callable[[], None] = lambda: None
) -> tuple[Array, Array]:
    """Evaluate the scene, and return each bone's turn from rest [frames, bones, 3, 3] and head [frames, bones, 3].

    They are in the rig's world. With `with_object`, the object's own motion since `rig` was read counts too. `also`
    is called on each frame.
    """
    check_animation(rig.name, len(frames), len(rig))
    scene, bones = bpy.context.scene, armature.pose.bones
    order = [bones.find(name) for name in rig.names]
    origin, metres = np.array(armature.matrix_world.translation), placement(armature)[1]
    turns, heads = [], []
    with evaluated(armature):
        for frame in frames:
            go_to(frame)
            also()
            matrices = read_all(bones, "matrix", 4, 4).astype(float).swapaxes(1, 2)[order]
            axes, size = placement(armature) if with_object else (rig.object_axes, metres)
            shift = _Y_UP @ (np.array(armature.matrix_world.translation) - origin) if with_object else 0
            turns.append(axes @ matrices[:, :3, :3])
            heads.append(size * matrices[:, :3, 3] @ axes.T + shift * scene.unit_settings.scale_length)
    return turns_of(np.array(turns)) @ inverse(rig.axes), np.array(heads)


def turns_of(matrices: Array) -> Array:
    """Matrices [..., 3, 3] without their scale and shear."""
    return _nearest_orthogonal(inverse(unit(inverse(matrices))))


def go_to(frame: float) -> None:
    bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


@contextmanager
def frame_kept() -> Iterator[None]:
    """Go back to the current frame afterwards."""
    scene = bpy.context.scene
    frame, subframe = scene.frame_current, scene.frame_subframe
    try:
        yield
    finally:
        scene.frame_set(frame, subframe=subframe)


@contextmanager
def evaluated(armature: Object) -> Iterator[None]:
    """Blender does not pose an object that is hidden, or whose collection is. Everything is put back afterwards."""
    scene, hidden = bpy.context.scene, armature.hide_viewport
    borrowed = not armature.visible_get() and armature not in scene.collection.objects[:]
    if borrowed:
        scene.collection.objects.link(armature)
    if hidden:
        armature.hide_viewport = False
    try:
        with frame_kept():
            yield
    finally:
        if hidden:
            armature.hide_viewport = True
        if borrowed:
            scene.collection.objects.unlink(armature)


def _nearest_orthogonal(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(np.nan_to_num(matrices))
    return left @ right


def _link(constraint: Constraint, armature: Object, index: dict[str, int]) -> Link:
    def bone(owner: Any, prefix: str = "") -> int:
        is_own = getattr(owner, f"{prefix}target", None) == armature
        return index.get(getattr(owner, f"{prefix}subtarget", ""), -1) if is_own else -1

    name, influence = constraint.name, constraint.influence
    if constraint.type == "IK":
        return Link(name, "ik", bone(constraint), influence, bone(constraint, "pole_"))
    if constraint.type == "CHILD_OF":
        return Link(name, "transform", bone(constraint), influence)
    if constraint.type == "ARMATURE":
        heaviest = max(constraint.targets, key=lambda target: target.weight, default=None)
        return Link(name, "transform", bone(heaviest) if heaviest and heaviest.weight else -1, influence)
    kind, spaces = _KINDS.get(constraint.type, "other"), {constraint.owner_space, constraint.target_space}
    is_whole = all(getattr(constraint, f"use_{axis}", True) for axis in "xyz")
    if not is_whole or getattr(constraint, "mix_mode", "REPLACE") != "REPLACE":
        kind = "other"
    elif not spaces <= {"WORLD", "POSE"}:
        kind = "local" if kind in ("transform", "rotation") and spaces == {"LOCAL"} else "other"
    return Link(name, kind, bone(constraint), influence)
