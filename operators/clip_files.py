"""Clip files in File > Import and Export, and dropped on the viewport."""

from itertools import chain

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event, Operator

from .. import inputs
from ..progress import finish
from ..scene.actions.slots import TAKE_KEY
from ..scene.files.paths import absolute
from ..scene.rigs import selection
from ..scene.takes import take_list
from ..workflows.batch.names import safe
from .base import QuickOperator, Result, conclude, report_done, reporting, requires, show
from .file_dialogs import OpensFiles, SavesInFormat, browse
from .rigging import RigsFirst

_FORMATS = [
    (".npz", "Kimodo (.npz)", "Kimodo's own format, which also keeps the prompt, seed and licence"),
    (".bvh", "BVH (.bvh)", "For other animation programs"),
    (".csv", "MuJoCo (.csv)", "Joint angles of the G1 robot; for its motion only"),
    (".amass.npz", "AMASS (.amass.npz)", "For SMPL-X motion only"),
    (".f32", "kimodo.cpp (folder)", "Two .f32 files; for SOMA, G1 and SMPL-X motion only"),
    (".gif", "Preview (.gif)", "The motion on the mannequin, to show someone"),
]


class KINEMIME_OT_import_clip(OpensFiles, Operator):
    """Add clip files as takes of the selected character, or else of a new mannequin"""

    bl_idname = "kinemime.import_clip"
    bl_label = "Import as Take"
    bl_options = {"UNDO"}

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
        return self.execute(context) if self.filepath or self.files else browse(self, context)

    def execute(self, context: Context) -> Result:
        from ..scene.files.output import NamedClip
        from ..workflows.retarget import Retarget
        from ..workflows.to_character import ToCharacter

        paths = [path.parent if path.suffix.lower() == ".f32" and path.is_file() else path for path in self.paths()]
        to, warnings = ToCharacter(selection.character(context), context.scene.kinemime.root_motion), list[str]()
        with reporting(self):
            sources = [NamedClip(self.animation or path.stem, path) for path in paths]
            values = {"animation": self.animation, "source_armature": self.armature}
            workflow, rigs = Retarget(sources, values, to), RigsFirst(context)
            clips = finish(rigs.before(workflow.run()))
            warnings = [*chain(*rigs.finish(context, to)), *workflow.finish(clips).warnings]
        if to.added:
            show(context, to.added)
            conclude(self, "Added a take." if len(to.added) == 1 else f"Added {len(to.added)} takes.", warnings)
        return {"FINISHED"} if to.added else {"CANCELLED"}


class KINEMIME_OT_export_clip(SavesInFormat, QuickOperator, Operator):
    """Write the selected character's animation as a clip file"""

    bl_idname = "kinemime.export_clip"
    bl_label = "Export Clip"

    format: EnumProperty(name="Format", items=_FORMATS, description="The kind of file")

    poll = requires("Select an animated character", selection.character)

    def invoke(self, context: Context, event: Event) -> Result:
        action = take_list.active(context)
        self.filepath = safe(action.name if action else "clip") + self.format
        return browse(self, context)

    def act(self, context: Context) -> None:
        from ..scene.actions import writer
        from ..scene.files import links
        from ..scene.files.output import Output
        from ..scene.rigs import lookup

        with inputs.guarded(links.of_open_file()):
            armature = selection.character(context)
            action = writer.assigned(armature)  # A strip below a take, such as a tail's, may last far longer.
            span = action.frame_range[:] if action and TAKE_KEY in action else None
            written = Output(absolute(self.filepath)).write(lookup.read_clip(armature, span=span))
            report_done(self, f"Wrote {written['output']}", written["warnings"])
