"""Writes the selected character and its takes for a game engine."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Context, Event, Operator

from ..scene.export import game_export
from ..scene.export.game_engines import ENGINES
from ..scene.files.paths import RELATIVE, absolute
from ..scene.properties.export import ENGINE_ITEMS
from ..scene.rigs import selection
from ..workflows.batch.names import safe
from .base import NeedsArmature, Result, report_done
from .file_dialogs import browse

_TAKES = [
    ("ticked", "Ticked", "The actions that are ticked in the panel, or with none the one that is playing"),
    ("active", "Active", "The action that is playing"),
    ("all", "All", "Every action of the file that fits the character's bones"),
]


class KINEMIME_OT_export_game(NeedsArmature, Operator):
    """Write the character and its takes as one file for a game engine, with their speeds and footfalls beside it"""

    bl_idname = "kinemime.export_game"
    bl_label = "Export for Game"

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN", *RELATIVE}, description="The .fbx or .glb file")
    filter_glob: StringProperty(default="*.fbx;*.glb", options={"HIDDEN"}, description="The files to show")
    check_existing: BoolProperty(default=True, options={"HIDDEN"}, description="Ask before overwriting")
    # What is left unset comes from the panel.
    engine: EnumProperty(name="Engine", description="The game engine", items=ENGINE_ITEMS, options={"SKIP_SAVE"})
    in_place: BoolProperty(name="In Place", description="Take the travel out", options={"SKIP_SAVE"})
    takes: EnumProperty(name="Takes", description="What goes into the file", items=_TAKES, options={"SKIP_SAVE"})
    fps: FloatProperty(name="Frame Rate", description="That of the file. With 0, the scene's", min=0, soft_max=120)
    animation_only: BoolProperty(name="Animation Only", description="Write the skeleton and takes without the meshes")

    def invoke(self, context: Context, event: Event) -> Result:
        self._fill_in(context)
        armature = selection.character(context)
        assert armature  # `poll` has checked that.
        name = safe(armature.name) + ENGINES[self.engine].ending
        self.filepath = str(Path(self.filepath).with_name(name)) if self.filepath else name
        return browse(self, context)

    def check(self, context: Context) -> bool:
        """A name that is typed without an ending gets the one that the engine prefers."""
        before = self.filepath
        if Path(before).name and Path(before).suffix.lower() not in (".fbx", ".glb"):
            self.filepath += ENGINES[self.engine].ending
        return bool(self.filepath != before)

    def act(self, context: Context) -> None:
        self._fill_in(context)
        armature = selection.character(context)
        takes = game_export.ticked(armature) or None if self.takes == "ticked" else None
        if self.takes == "all":
            takes = [action for action in bpy.data.actions if game_export.plays(armature, action)]
        options = self.in_place, self.fps or None, self.animation_only
        written = game_export.export(armature, absolute(self.filepath), self.engine, takes, *options)
        names = ", ".join(clip["name"] for clip in written["clips"])
        report_done(self, f"Wrote {names} to {written['output']}", written["warnings"])

    def _fill_in(self, context: Context) -> None:
        for name in ("engine", "in_place"):
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.scene.kinemime_delivery, name))
