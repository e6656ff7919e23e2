"""Mixins for operators that open the file browser. Their paths may begin with "//"."""

from pathlib import Path
from typing import Any

from bpy.props import BoolProperty, CollectionProperty, StringProperty
from bpy.types import Context, OperatorFileListElement
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..scene.files.paths import RELATIVE, absolute
from .base import ONCE, Result


def browse(operator: Any, context: Context) -> Result:
    context.window_manager.fileselect_add(operator)
    return {"RUNNING_MODAL"}


class _JsonFile:
    """Comes before Blender's helper among the bases, to replace its `filepath`."""

    filename_ext = ".json"
    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", *RELATIVE}, description="The .json file")
    filter_glob: StringProperty(default="*.json", description="Show only JSON files", options={"HIDDEN"})


class OpensJson(_JsonFile, ImportHelper): ...


class SavesJson(_JsonFile, ExportHelper): ...


class OpensFiles:
    filepath: StringProperty(subtype="FILE_PATH", options=ONCE | RELATIVE, description="The file")
    directory: StringProperty(subtype="DIR_PATH", options=ONCE | RELATIVE, description="The folder of `files`")
    files: CollectionProperty(type=OperatorFileListElement, options=ONCE, description="Several files")

    def paths(self) -> list[Path]:
        names = [Path(absolute(self.directory), file.name) for file in self.files if file.name]
        return names or [absolute(self.filepath)]


class SavesInFormat:
    """The operator adds `format`, an enum of file endings."""

    properties: Any
    format: Any
    filepath: StringProperty(
        subtype="FILE_PATH", options=ONCE | RELATIVE, description="The file; its ending picks the format"
    )
    check_existing: BoolProperty(default=True, options={"HIDDEN"}, description="Ask before overwriting")

    def check(self, context: Context) -> bool:
        """Keep the name in the file browser in step with the chosen format."""
        before, endings = self.filepath, self.properties.bl_rna.properties["format"].enum_items.keys()
        old = max((len(ending) for ending in endings if before.lower().endswith(ending)), default=0)
        self.filepath = before[: len(before) - old] + self.format
        return bool(self.filepath != before)
