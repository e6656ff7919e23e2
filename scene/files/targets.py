"""Opens the file of the character that is to be moved. Only `headless` may do that."""

from pathlib import Path

from bpy.types import Object

from ...retarget.roles.bone_map import BoneMap
from ..headless import client
from . import importing, pick_armature


def open_target(path: Path, fps: float, name: str | None, bone_map: BoneMap | None) -> tuple[Object, list[str]]:
    """Return its armature, and warnings. A bare mesh is rigged."""
    importing.open_file(path, fps)
    if name is None and client.solve_rig.get(None) is not None and not pick_armature.candidates():
        from ..rigging import whole_file  # It takes a while to load.

        if whole_file.meshes():
            rigged = whole_file.rig(path, f"{path} has no armature")
            return rigged.armature, [rigged.announcement, *rigged.warnings]
    return importing.bring_forward(pick_armature.choose(path, name, bone_map, is_source=False)), []
