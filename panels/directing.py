"""Generate's sub-panels that direct the next take: directions, the sequence and the loop."""

from typing import Any

from bpy.types import Context, Object, Panel, UILayout, UIList

from ..scene.directions import objects
from ..scene.properties import settings
from ..scene.rigs import selection
from .widgets import ClosedPanel, as_form, ground_field, note, ticks


class _UnderGenerate(ClosedPanel):
    bl_parent_id = "KINEMIME_PT_generate"


class KINEMIME_UL_directions(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Object, icon: int, owner: Any, name: str
    ) -> None:
        found, row = item.kinemime_direction, layout.row(align=True)
        row.active = found.enabled
        row.prop(item, "name", text="", emboss=False, icon=objects.ICONS[found.kind])
        row = row.row(align=True)
        row.alignment = "RIGHT"
        row.label(text=str(found.frame))
        row.prop(found, "enabled", text="")

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        """The character's, in the order of their frames."""
        armature, wanted = selection.character(context), self.filter_name.lower()
        frames = {
            place: item.kinemime_direction.frame
            for place, item in enumerate(data.objects)
            if armature and objects.directed_by(item) == armature and wanted in item.name.lower()
        }
        places = range(len(data.objects))
        ranks = {place: rank for rank, place in enumerate(sorted(places, key=lambda place: frames.get(place, 0)))}
        return [self.bitflag_filter_item * (place in frames) for place in places], [ranks[place] for place in places]


class KINEMIME_PT_directions(_UnderGenerate, Panel):
    bl_label = "Directions"
    bl_description = "The ground, paths, key poses, targets, seats and props of the next take"

    def draw(self, context: Context) -> None:
        layout, directing = self.layout, context.scene.kinemime_directing
        row = layout.row()
        row.template_list("KINEMIME_UL_directions", "", context.scene, "objects", directing, "direction", rows=5)
        tools = row.column(align=True)
        tools.operator_menu_enum("kinemime.direction_add", "kind", text="", icon="ADD")
        tools.operator("kinemime.direction_remove", text="", icon="REMOVE")
        tools.separator()
        tools.operator("kinemime.import_constraints", text="", icon="IMPORT")
        tools.operator("kinemime.export_constraints", text="", icon="EXPORT")
        if item := objects.active(context):
            _direction(as_form(layout.column()), item.kinemime_direction)
        column = layout.column(align=True)
        column.operator_menu_enum("kinemime.direction_use", "kind", icon="RESTRICT_SELECT_OFF")
        column.operator("kinemime.poses_from_keys", icon="KEYFRAME_HLT")
        form = as_form(layout.column())
        ground_field(form, context)
        form.prop(directing, "start_frame")


def _direction(layout: UILayout, found: Any) -> None:
    layout.prop(found, "character")
    if found.kind.endswith(".hand") or found.kind in objects.CUES.keys() - {"turn"}:
        layout.prop(found, "target")
    for name in objects.CUES.get(found.kind, ()):
        layout.prop(found, name)
    frames = layout.column(align=True)
    frames.prop(found, "frame")
    if found.kind == "turn":
        frames.prop(found, "hold", text="Duration")
    else:
        frames.prop(found, "last_frame" if found.kind == "path" else "hold")
    if found.kind in ("path", "waypoint"):
        layout.prop(found, "use_heading")
    if found.kind == "path":
        layout.prop(found, "even_speed")
    if found.kind in objects.TARGETS:
        layout.prop(found, "use_rotation")
    if found.kind in ("pose", "left.foot", "right.foot"):
        layout.prop(found, "height")


class KINEMIME_UL_beats(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Any, icon: int, owner: Any, name: str
    ) -> None:
        row = layout.split(factor=0.75)
        row.label(text=item.prompt, translate=False)
        row.label(text=f"{item.seconds:.1f} s")


class KINEMIME_PT_sequence(_UnderGenerate, Panel):
    bl_label = "Sequence"
    bl_description = "Several prompts, played one after another"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.scene.kinemime_directing, "use_sequence", text="")

    def draw(self, context: Context) -> None:
        if settings.uses_sequence(context.scene):
            note(self.layout, context, "The list is above, in place of the prompt.")
        else:
            beats(self.layout, context)


def beats(layout: UILayout, context: Context) -> None:
    directing, row = context.scene.kinemime_directing, layout.row()
    row.template_list("KINEMIME_UL_beats", "", directing, "beats", directing, "beat", rows=4)
    tools = row.column(align=True)
    tools.operator("kinemime.beat_add", text="", icon="ADD")
    tools.operator("kinemime.beat_remove", text="", icon="REMOVE")
    tools.separator()
    tools.operator("kinemime.beat_move", text="", icon="TRIA_UP").by = -1
    tools.operator("kinemime.beat_move", text="", icon="TRIA_DOWN").by = 1
    if directing.beat < len(directing.beats):
        beat, form = directing.beats[directing.beat], as_form(layout.column())
        form.prop(beat, "prompt", text="")
        form.prop(beat, "seconds")
        row = form.row(align=True)
        row.prop(beat, "seed")
        row.prop(beat, "keep_seed", text="", icon="PINNED" if beat.keep_seed else "UNPINNED")


class KINEMIME_PT_loop(_UnderGenerate, Panel):
    bl_label = "Loop"
    bl_description = "Make the next take a seamless cycle"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.scene.kinemime_directing, "loop", text="")

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        ticks(layout).prop(options, "use_gait")
        column = layout.column()
        column.active = options.use_gait
        column.prop(options, "loop_speed")
        column.prop(options, "loop_direction")
