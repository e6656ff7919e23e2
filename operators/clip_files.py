"""Clip files in File > Import and Export, and dropped on the viewport."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, FileHandler, Menu, Operator, OperatorFileListElement

from .. import inputs
from ..scene.actions.slots import TAKE_KEY
from ..scene.files.paths import RELATIVE, absolute
from ..scene.properties.from_options import BLENDER
from ..scene.takes import take_list
from ..workflows.batch.names import safe
from .base import Result, conclude, reporting, show

_DROPPED = (".npz", ".bvh", ".csv", ".f32", ".vrma")
_FORMATS = [
    (".npz", "Kimodo (.npz)", "Kimodo's own format, which also keeps the prompt, seed and licence"),
    (".bvh", "BVH (.bvh)", "For other animation programs"),
    (".csv", "MuJoCo (.csv)", "Joint angles of the G1 robot; for its motion only"),
    (".amass.npz", "AMASS (.amass.npz)", "For SMPL-X motion only"),
    (".f32", "kimodo.cpp (folder)", "Two .f32 files; for SOMA, G1 and SMPL-X motion only"),
    (".gif", "Preview (.gif)", "The motion on the mannequin, to show someone"),
]


class KINEMIME_OT_import_clip(Operator):
    """Add clip files as takes of the selected character, or else of a new mannequin"""

    bl_idname = "kinemime.import_clip"
    bl_label = "Import as Take"
    bl_options = {"UNDO"}

    filepath: StringProperty(
        subtype="FILE_PATH", options={"SKIP_SAVE", "HIDDEN", *RELATIVE}, description="The clip file"
    )
    directory: StringProperty(subtype="DIR_PATH", options={"SKIP_SAVE", "HIDDEN"}, description="The folder of `files`")
    files: CollectionProperty(type=OperatorFileListElement, options={"SKIP_SAVE", "HIDDEN"}, description="Several")
    filter_glob: StringProperty(
        default="*.npz;*.bvh;*.csv;*.f32;*.fbx;*.glb;*.gltf;*.vrma", options={"HIDDEN"}, description="The files to show"
    )

    animation: StringProperty(
        name="Animation",
        description="Which animation of an FBX or glTF file that has several: its name or number. Else the first",
        options={"SKIP_SAVE"},
    )
    armature: StringProperty(
        name="Armature", description="Which armature of a file that has several humanoids", options={"SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> Result:
        if self.filepath or self.files:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Context) -> Result:
        from ..scene.files.output import NamedClip
        from ..workflows.retarget import Retarget
        from ..workflows.to_character import ToCharacter

        names = [Path(self.directory, file.name) for file in self.files if file.name] or [self.filepath]
        paths = [absolute(name) for name in names]
        paths = [path.parent if path.suffix.lower() == ".f32" and path.is_file() else path for path in paths]
        to, warnings = ToCharacter(take_list.character(context), context.scene.kinemime.root_motion), list[str]()
        with reporting(self):
            sources = [NamedClip(self.animation or path.stem, path) for path in paths]
            values = {"animation": self.animation, "source_armature": self.armature}
            warnings = Retarget(sources, values, to).complete().warnings
        if to.added:
            show(context, to.added)
            conclude(self, "Added a take." if len(to.added) == 1 else f"Added {len(to.added)} takes.", warnings)
        return {"FINISHED"} if to.added else {"CANCELLED"}


class KINEMIME_OT_export_clip(Operator):
    """Write the selected character's animation as a clip file"""

    bl_idname = "kinemime.export_clip"
    bl_label = "Export Clip"

    filepath: StringProperty(
        subtype="FILE_PATH", options={"HIDDEN", *RELATIVE}, description="The file; its ending picks the format"
    )
    check_existing: BoolProperty(default=True, options={"HIDDEN"}, description="Ask before overwriting")
    format: EnumProperty(name="Format", items=_FORMATS, description="The kind of file")

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Select an animated character")
        return take_list.character(context) is not None

    def invoke(self, context: Context, event: Event) -> Result:
        action = take_list.active(context)
        self.filepath = safe(action.name if action else "clip") + self.format
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Context) -> bool:
        """Keep the name in the file browser in step with the chosen format."""
        before, endings = self.filepath, sorted((ending for ending, *_ in _FORMATS), key=len, reverse=True)
        self.filepath = (
            next((before.removesuffix(end) for end in endings if before.endswith(end)), before) + self.format
        )
        return self.filepath != before

    def execute(self, context: Context) -> Result:
        from ..scene.actions import writer
        from ..scene.files import links
        from ..scene.files.output import Output
        from ..scene.rigs import lookup

        with reporting(self), inputs.guarded(links.of_open_file()):
            armature = take_list.character(context)
            action = writer.assigned(armature)  # A strip below a take, such as a tail's, may last far longer.
            span = action.frame_range[:] if action and TAKE_KEY in action else None
            written = Output(absolute(self.filepath)).write(lookup.read_clip(armature, span=span))
            self.report({"INFO"}, f"Wrote {written['output']}")
            for warning in written["warnings"]:
                self.report({"WARNING"}, BLENDER.text(warning))
            return {"FINISHED"}
        return {"CANCELLED"}


class KINEMIME_FH_clips(FileHandler):
    bl_idname = "KINEMIME_FH_clips"
    bl_label = "Kinemime Take"
    bl_import_operator = KINEMIME_OT_import_clip.bl_idname
    bl_file_extensions = ";".join(_DROPPED)

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return context.area is not None and context.area.type == "VIEW_3D"


def _import_entry(menu: Menu, context: Context) -> None:
    menu.layout.operator(KINEMIME_OT_import_clip.bl_idname, text="Kinemime Take (.npz, .bvh, .csv, .fbx, .glb, .vrma)")


def _export_entry(menu: Menu, context: Context) -> None:
    menu.layout.operator(KINEMIME_OT_export_clip.bl_idname, text="Kinemime Clip (.npz, .bvh, .csv, .gif)")


CLASSES = (KINEMIME_OT_import_clip, KINEMIME_OT_export_clip, KINEMIME_FH_clips)


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_import_entry)
    bpy.types.TOPBAR_MT_file_export.append(_export_entry)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_export_entry)
    bpy.types.TOPBAR_MT_file_import.remove(_import_entry)
