"""The task for humans that `headless` runs. It replaces the open file."""

from pathlib import Path
from typing import Any

import bpy
from mathutils import Euler

from ...bodies.human.design import Design
from ...motion.clip import Origin
from ..export import exporters, saving
from ..files import importing
from ..humans import adding


def write(values: dict[str, Any], name: str | None, temp_path: str, output: str) -> list[str]:
    """Build the human and write `temp_path`, which is to become `output`. Returns warnings."""
    scene = importing.start_empty(30)
    armature = adding.add(scene, scene.collection, Design.from_options(values), name)
    with importing.writing(output):
        if not output.lower().endswith(".blend"):
            return exporters.export_still([armature], Path(temp_path), Origin())
        armature.select_set(True)
        bpy.context.view_layer.objects.active = armature
        for area in (area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D"):
            view = area.spaces.active.region_3d
            view.view_location, view.view_distance = (0, 0, 0.9), 3.5
            view.view_rotation = Euler((1.45, 0, 0.4)).to_quaternion()
        saving.save_blend(Path(temp_path), Path(output))
    return []
