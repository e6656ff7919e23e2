"""The Retarget panel: existing motion onto the character, with the bone map and the report."""

from typing import Any

from bpy.types import Context, Panel

from ..errors import KinemimeError
from ..scene.properties.bone_map import ROLES, field_name, label
from ..scene.properties.from_options import BLENDER
from ..scene.rigging import choosing
from ..scene.rigs import bone_maps, selection
from .widgets import ClosedPanel, as_form, ground_reminder, has_character, large, messages, note, paragraph

_FIGURES = (
    ("Rest Correction", "rest_correction_deg", "{:.0f}°"),
    ("Limb Match", "limb_match", "{:.1%}"),
    ("Lowest Toe", "lowest_toe_cm", "{:.1f} cm"),
    ("Foot Slide", "foot_slide_cm_s", "{:.1f} cm/s"),
    ("Slide in Source", "source_foot_slide_cm_s", "{:.1f} cm/s"),
    ("Distance", "distance_m", "{:.2f} m"),
)


def _report(context: Context) -> dict[str, Any] | None:
    from ..scene.actions import writer

    return writer.report(selection.character(context))


class KINEMIME_PT_retarget(ClosedPanel, Panel):
    bl_label = "Retarget"
    bl_description = "Put the motion of a file or of another armature on the character"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.kinemime_transfer
        layout.row().prop(settings, "source_kind", expand=True)
        if settings.source_kind == "FILE":
            layout.prop(settings, "clip", text="", placeholder="FBX, BVH, GLB and more")
        else:
            layout.prop(settings, "source", text="", placeholder="An animated armature")
        large(layout).operator("kinemime.retarget", text="Retarget", icon="ARMATURE_DATA")
        if not choosing.bare_selection(context):
            has_character(layout, context)
        messages(layout, context, "retarget")
        ground_reminder(layout, context)


class KINEMIME_PT_bone_map(ClosedPanel, Panel):
    bl_label = "Bone Map"
    bl_description = "Which bone of the character plays which role"
    bl_parent_id = "KINEMIME_PT_retarget"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.kinemime_transfer
        row = layout.row(align=True)
        row.operator("kinemime.detect_map", icon="VIEWZOOM")
        row.operator("kinemime.load_map", text="", icon="FILEBROWSER")
        row.operator("kinemime.save_map", text="", icon="FILE_TICK")
        row.operator("kinemime.clear_map", text="", icon="X")
        armature = selection.character(context)
        if armature is None:
            return
        try:
            bone_map = bone_maps.stored(armature)
        except KinemimeError as error:
            paragraph(layout, context, BLENDER.text(error), "ERROR")
            return
        if bone_map is None:
            note(layout, context, "Bones are found automatically. Detect them to see and change the map.")
            return

        column = as_form(layout.column())
        column.enabled = armature.library is None
        column.prop(settings, "arm_spacing")
        column.prop(settings, "part")
        table = "bones" if settings.part == "CONTROLS" else settings.table
        if settings.part != "CONTROLS":
            column.prop(settings, "table")
        column.separator()
        for role in ROLES[settings.part]:
            # Spines and necks show one empty field more than they fill.
            stem, _, place = role.partition(".")
            is_next = table == "bones" and (
                not place.isdigit() or place == "1" or f"{stem}.{int(place) - 1}" in bone_map.bones
            )
            if role not in bone_map.bones and not is_next:
                continue
            row = column.row(align=True)
            if table == "offsets":
                row.prop(settings, field_name(table, role), text=_short(role))
            else:
                name = getattr(bone_map, table).get(role)
                row.alert = bool(name) and name not in armature.data.bones
                row.prop_search(settings, field_name(table, role), armature.data, "bones", text=_short(role))


def _short(role: str) -> str:
    """With the side as a letter, as in "Upper Arm L", to leave room for the bone's name."""
    side, _, part = role.partition(".")
    return f"{label(part)} {side[0].upper()}" if side in ("left", "right") else label(role)


class KINEMIME_PT_report(ClosedPanel, Panel):
    bl_label = "Report"
    bl_description = "How well the take fits the character's rig"
    bl_parent_id = "KINEMIME_PT_retarget"

    def draw_header(self, context: Context) -> None:
        if (_report(context) or {}).get("warnings"):
            self.layout.label(icon="ERROR")

    def draw(self, context: Context) -> None:
        layout, report = self.layout, _report(context)
        if report is None:
            note(layout, context, "Generate or retarget a take to see how it fits the rig.")
            return
        for warning in report["warnings"]:
            paragraph(layout, context, warning, "ERROR")
        column = layout.column(align=True)
        for name, key, form in _FIGURES:
            if report[key] is not None:
                row = column.row()
                row.label(text=name)
                row.label(text=form.format(report[key]))
        note(layout, context, f"Mapped: {', '.join(report['mapped'])}.")
        if report["at_rest"]:
            note(layout, context, f"Left at rest: {', '.join(report['at_rest'])}.")
        layout.operator("kinemime.save_report", icon="FILE_TICK")
