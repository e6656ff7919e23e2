"""The task for bare meshes that `headless` runs. It replaces the open file."""

from pathlib import Path
from typing import Any

import bpy

from ...motion.clip import Origin
from ...progress import Progress
from ..directions import objects
from ..export import exporters, saving
from ..files import importing
from ..rigging import whole_file
from . import client


def write(source: str, temp_path: str, output: str, **options: Any) -> dict[str, Any]:
    """Rig the mesh and write `temp_path`, which is to become `output`. Returns the report."""
    importing.open_file(Path(source))
    rigged = whole_file.rig(Path(source), f"Cannot rig {source}", **options)
    report = {
        "armature": rigged.armature.name,
        "meshes": [item.name for item in rigged.meshes],
        "vertices": sum(len(item.data.vertices) for item in rigged.meshes),
        "bones": len(rigged.armature.data.bones),
        "doubtful": rigged.doubts,
    }
    client.tell(Progress(f"Writing {Path(output).name}", 0, 0))
    with importing.writing(output):
        if not output.lower().endswith(".blend"):
            return report | {
                "warnings": rigged.warnings + exporters.export_still([rigged.armature], Path(temp_path), Origin())
            }
        objects.select_only(bpy.context, rigged.armature)
        saving.save_blend(Path(temp_path), Path(output))
    return report | {"warnings": rigged.warnings}
