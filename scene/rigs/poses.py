"""Where Blender itself puts bones, scale and all: in a Y-up world, in metres."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import Action, Object

from ...motion.limits import check_animation
from ...motion.rotations import Array
from ..actions import travel
from ..arrays import read_all
from . import armatures
from .mannequin import TO_BLENDER


def origin_of(armature: Object) -> Array:
    return np.array(armature.matrix_world.translation) @ TO_BLENDER * bpy.context.scene.unit_settings.scale_length


def from_scene(origin: Array) -> Array:
    """[4, 4], from the scene to a world whose zero is at `origin`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = TO_BLENDER.T * bpy.context.scene.unit_settings.scale_length, -origin
    return matrix


def sample(armature: Object, names: Sequence[str], frames: Sequence[float], origin: Array) -> Array:
    """[frames, bones, 4, 4]. The columns are as long as one of the bone's units is in metres."""
    check_animation(armature.name, len(frames), len(names))
    bones, found = armature.pose.bones, []
    order = [bones.find(name) for name in names]
    with armatures.evaluated(armature), without_skin(armature):
        for frame in frames:
            armatures.go_to(frame)
            matrices = read_all(bones, "matrix", 4, 4)[order].swapaxes(1, 2)
            found.append(from_scene(origin) @ np.array(armature.matrix_world) @ matrices)
    return np.array(found)


def travelling(action: Action, frames: range | Array, heads: Array) -> Array:
    """Give heads [frames, bones, 3] on the stage the travel that was taken out of a take that is in place."""
    removed = travel.stored(action)
    return heads + removed.at(np.array(frames))[:, None] if removed else heads


@contextmanager
def without_skin(armature: Object) -> Iterator[None]:
    """Deforming the meshes would take most of the time."""
    modifiers = (each for item in bpy.context.scene.objects if not item.library for each in item.modifiers)
    live = [each for each in modifiers if each.type == "ARMATURE" and each.object == armature and each.show_viewport]
    for modifier in live:
        modifier.show_viewport = False
    try:
        yield
    finally:
        for modifier in live:
            modifier.show_viewport = True
