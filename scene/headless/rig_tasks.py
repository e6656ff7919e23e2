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

_MOST_READ_BACK = 200_000  # Vertices. Above that, checking the file takes longer than rigging.


def write(source: str, temp_path: str, output: str, **options: Any) -> dict[str, Any]:
    """Rig the mesh and write `temp_path`, which is to become `output`. Returns the report."""
    importing.open_file(Path(source))
    rigged = whole_file.rig(Path(source), f"Cannot rig {source}", **options)
    count = sum(len(item.data.vertices) for item in rigged.meshes)
    report = {
        "armature": rigged.armature.name,
        "meshes": [item.name for item in rigged.meshes],
        "vertices": count,
        "bones": len(rigged.armature.data.bones),
        "doubtful": rigged.doubts,
    }
    client.tell(Progress(f"Writing {Path(output).name}", 0, 0))
    with importing.writing(output):
        if not output.lower().endswith(".blend"):
            is_checked = count <= _MOST_READ_BACK
            warnings = exporters.export_still([rigged.armature], Path(temp_path), Origin(), is_checked=is_checked)
            return report | {"warnings": rigged.warnings + warnings}
        objects.select_only(bpy.context, rigged.armature)
        saving.save_blend(Path(temp_path), Path(output))
    return report | {"warnings": rigged.warnings}
