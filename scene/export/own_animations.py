"""The animations that a rig's file has of its own. Only `headless` may use it."""

from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Key, Object

from ...errors import Problem
from ...motion.names import listed
from ..actions import fcurves, shape_drivers, writer
from ..files import animations, importing
from ..rigs import armatures
from . import played_takes
from .played_takes import ExportedTake


def change_rate(fps: float) -> None:
    """Set the scene's frame rate. Every action lasts as long as it did."""
    ratio = fps / armatures.frame_rate()
    importing.set_rate(bpy.context.scene, fps)
    for action in bpy.data.actions if abs(ratio - 1) > 1e-6 else ():
        for curve in fcurves.all_curves(action):
            for name in ("co", "handle_left", "handle_right"):
                curve.keyframe_points.foreach_set(name, (fcurves.column(curve, name) * [ratio, 1]).ravel())
            curve.update()
        if action.use_frame_range:
            action.frame_range = action.frame_range * ratio


def set_aside(path: Path, armature: Object) -> list[ExportedTake]:
    """Return the file's animations as takes. They give up their names, and no longer play along with a new take."""
    is_imported = path.suffix.lower() != ".blend"
    takes = [
        ExportedTake(action, name, along=played_takes.companions(armature, action), from_rest=is_imported)
        for action, name in animations.names_of(path, armature).items()
    ]
    along = {playing[0] for take in takes for playing in take.along.values()}
    for holder in played_takes.animated(armature):
        if is_imported or holder.animation_data.action in along:
            _stop(holder)
    for number, action in enumerate([action for action in bpy.data.actions if not action.library]):
        action.name = f"{number}|"
    return takes


def bring_shapes(armature: Object) -> None:
    """Let shape keys play what belongs to the armature's action, and nothing else."""
    if not (action := writer.assigned(armature)):
        return
    along = played_takes.companions(armature, action)
    for keys in (holder for holder in played_takes.animated(armature) if isinstance(holder, Key)):
        _stop(keys)
        keys.animation_data.use_nla = False
        keys.animation_data.action, slot = along.get(keys, (None, None))
        if slot:
            keys.animation_data.action_slot = slot
    shape_drivers.catch_up()


def _stop(holder: ID) -> None:
    """Unassign its action. Animated shape keys go back to neutral, so that no half smile stays."""
    for curve in fcurves.curves_of(holder) if isinstance(holder, Key) else ():
        values = fcurves.column(curve, "co")[:, 1]
        if curve.data_path.endswith(".value") and len(values):
            with suppress(ValueError):  # The mesh may have lost that key.
                holder.path_resolve(curve.data_path.removesuffix(".value")).value = np.clip(0, min(values), max(values))
    holder.animation_data.use_tweak_mode, holder.animation_data.action = False, None


def left_out(takes: list[ExportedTake], output: Path) -> list[str]:
    """A warning that names these animations, if there are any."""
    names = listed([take.name for take in takes])
    counted = f"{len(takes)} animations" if takes[1:] else "animation"
    text = "{} leaves out the rig's own {}: {}. Add {--keep-animations}."
    return [Problem(text, output.name, counted, names)] if takes else []
