"""Puts a clip, or another armature's motion, on the selected character."""

import json
from typing import TYPE_CHECKING

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Operator

from .. import inputs
from ..errors import KinemimeError
from ..files import written_whole
from ..options import CONVERT, OUTPUT, SOURCE, STAGING
from ..progress import finish
from ..retarget.roles import bone_map
from ..scene.files.paths import absolute
from ..scene.properties.from_options import panel_values, with_options
from ..scene.properties.settings import ROOT_MOTION_ITEMS
from ..scene.rigging import choosing
from ..scene.rigs import selection
from .base import QuickOperator, conclude, given, requires, show
from .file_dialogs import SavesJson
from .rigging import RigsFirst

if TYPE_CHECKING:
    from ..retarget.placing import RootMotion
    from ..scene.files.output import NamedClip


@with_options(CONVERT)
@with_options(SOURCE | OUTPUT, "animation", "armature", "reduce")
class KINEMIME_OT_retarget(QuickOperator, Operator):
    """Put the motion of a clip file or of another armature on the selected character, as a new action"""

    bl_idname = "kinemime.retarget"
    bl_label = "Transfer Motion"
    bl_options = {"UNDO"}
    poll = requires(
        "Select a character's armature or its mesh",
        lambda context: selection.character(context) or choosing.bare_selection(context),
    )

    # For scripts. What is left unset comes from the panel.
    clip: StringProperty(name="Clip", description="A motion file", options={"SKIP_SAVE"})
    source: StringProperty(name="Source", description="The name of an animated armature", options={"SKIP_SAVE"})
    map: StringProperty(name="Map", description="A bone map file, for this transfer only", options={"SKIP_SAVE"})
    root_motion: EnumProperty(
        name="Travel",
        description="Which bone carries the character along",
        items=ROOT_MOTION_ITEMS,
        options={"SKIP_SAVE"},
    )

    def act(self, context: Context) -> None:
        from ..workflows.retarget import Retarget
        from ..workflows.to_character import ToCharacter

        armature, values = selection.character(context), panel_values(context.scene, STAGING) | given(self)
        chosen = bone_map.load(absolute(self.map)) if self.map else None
        to = ToCharacter(armature, self._root_motion(context), bone_map=chosen, reduce=values.get("reduce"))
        values |= {"rig": armature, "in_place": None, "source_armature": self.armature}
        workflow, rigs = Retarget([self._source(context)], values, to), RigsFirst(context)
        clips = finish(rigs.before(workflow.run()))
        notes, warnings = rigs.finish(context, to, is_needed=True)
        result = workflow.finish(clips)
        show(context, result.made)
        (action,) = result.made
        done = f'Added "{action.name}", frames 1 to {round(action.frame_range[1])}.'
        conclude(self, " ".join([*notes, done]), warnings + result.warnings, "retarget")

    def _source(self, context: Context) -> "NamedClip":
        from ..scene.actions import writer
        from ..scene.files.output import NamedClip
        from ..scene.rigs import lookup

        settings, path, source = context.scene.kinemime_transfer, self.clip, None
        if self.clip and self.source:
            raise KinemimeError("Both a clip and a source armature are given. Give one of them.")
        if self.source:
            source = context.scene.objects.get(self.source)
            if source is None:
                raise KinemimeError(f'The scene has no object named "{self.source}". Give the name of an armature.')
        elif not path:
            path, source = (settings.clip, None) if settings.source_kind == "FILE" else ("", settings.source)
        if source:
            return NamedClip((writer.assigned(source) or source).name, lookup.read_clip(source))
        if not path:
            raise KinemimeError("There is no motion to transfer. Choose a clip file or a source armature.")
        return NamedClip(absolute(path).stem, absolute(path))

    def _root_motion(self, context: Context) -> "RootMotion":
        if self.in_place:
            return "in_place"
        if self.properties.is_property_set("root_motion"):
            return self.root_motion
        in_panel = context.scene.kinemime.root_motion
        return "hips" if in_panel == "in_place" and self.properties.is_property_set("in_place") else in_panel


class KINEMIME_OT_save_report(QuickOperator, Operator, SavesJson):
    """Save the report on the selected character's take as JSON"""

    bl_idname = "kinemime.save_report"
    bl_label = "Save Report"

    @classmethod
    def poll(cls, context: Context) -> bool:
        from ..scene.actions import writer

        cls.poll_message_set("Select a character whose action Kinemime made")
        return writer.report(selection.character(context)) is not None

    def act(self, context: Context) -> None:
        from ..scene.actions import writer
        from ..scene.files import links

        with inputs.guarded(links.of_open_file()), written_whole(absolute(self.filepath)) as temp_path:
            report = writer.report(selection.character(context))
            temp_path.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
