"""The Capture panel: a photo, a video or a live camera, and what to do with the body that it gives."""

from pathlib import Path

from bpy.types import Context, Object, Panel, UILayout

from ..models.catalogue import DRAFT, SAM3D_BODY
from ..scene.capture import doubt_markers, views
from ..scene.properties import live, photo, status
from . import widgets


class KINEMIME_PT_capture(widgets.ClosedPanel, Panel):
    bl_label = "Capture"
    bl_description = "Take a pose from a photo, or motion from a video or a live camera"

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime_photo
        if live.shown.phase != "off":
            _live(layout, context)
            return
        model = photo.chosen_model(context.scene)
        button = widgets.large(layout)
        if model is not DRAFT and model.name not in status.shelf.installed:
            if not widgets.progress(button, "models"):
                widgets.download(button, "Download", model)
            widgets.offline(layout, context)
            widgets.messages(layout, context, "models")
        elif not widgets.progress(button, "motion"):
            button.operator("kinemime.photo_open", text="Open Photo or Video", icon="FILE_IMAGE")
        widgets.note(layout, context, "Or drop a file on the viewport.")
        widgets.large(layout).operator("kinemime.live", icon="OUTLINER_OB_CAMERA")
        layout.prop(options, "height")
        widgets.ticks(layout).prop(options, "use_selected", text="Onto Character")
        if name := options.image.name if options.image else Path(options.filepath).name:
            widgets.note(layout, context, name)
            column = layout.column(align=True)
            column.operator("kinemime.photo_open", text="Use This Picture", icon="PLAY").again = True
            choose = column.operator("kinemime.photo_open", text="Pick a Person or Draw a Box", icon="SELECT_SET")
            choose.again = choose.pick = True
        widgets.messages(layout, context, "photo")
        if doubt_markers.ours(context.scene) or not options.mark_doubts:
            widgets.ticks(layout).prop(options, "mark_doubts")
        if photo.chosen(context):
            _person(layout.box(), context)
        if model is DRAFT and options.model == "auto":
            widgets.note(layout, context, "Using the small draft model.")
            widgets.offer(layout, context, SAM3D_BODY)


class KINEMIME_PT_capture_advanced(widgets.ClosedPanel, Panel):
    bl_label = "Advanced"
    bl_parent_id = "KINEMIME_PT_capture"

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime_photo
        layout.prop(options, "model", text="")
        if photo.chosen_model(context.scene) is DRAFT:
            layout.prop(options, "mesh")
        for name in ("image", "people", "lens", "level"):
            layout.prop(options, name)


def _live(layout: UILayout, context: Context) -> None:
    phase, options = live.shown.phase, context.scene.kinemime_live
    if phase in ("starting", "over") and (running := status.running.get("motion")):
        layout.progress(factor=running.progress.fraction, text=running.text)
        layout.operator("kinemime.live_stop", text="Keep What Is Done" if phase == "over" else "Stop", icon="X")
        return
    is_recording, row = phase in ("countdown", "recording"), widgets.large(layout).row(align=True)
    if is_recording:
        row.alert = phase == "recording"
        row.operator("kinemime.live_stop", icon="SNAP_FACE")
    else:
        row.operator("kinemime.live_stop", text="Live", icon="OUTLINER_OB_CAMERA", depress=True)
        row.operator("kinemime.live_record", icon="REC")
    widgets.paragraph(layout, context, live.shown.message, "ERROR" if live.shown.has_trouble else "INFO")
    column = layout.column()
    column.enabled = not is_recording
    column.prop(options, "countdown")
    column.prop(options, "seconds")
    column.operator("kinemime.live_page", icon="URL")


def _video(layout: UILayout, context: Context, camera: Object) -> None:
    kept, shots = photo.record(camera), photo.shots_of(context.scene, camera)
    if len(shots) > 1:
        grid = layout.grid_flow(row_major=True, columns=3, even_columns=True, align=True)
        for number in (photo.record(each).shot for each in shots):
            grid.operator("kinemime.photo_shot", text=f"Shot {number}", depress=number == kept.shot).shot = number
    column = layout.column(align=True)
    for number, person in enumerate(kept.people, 1):
        if person.armature:
            column.prop(person, "character", text=f"Person {number}" if len(kept.people) > 1 else "Person")
    column.operator("kinemime.photo_cast", text="Put on Characters" if len(kept.people) > 1 else "Put on Character")
    layout.separator()


def _person(layout: UILayout, context: Context) -> None:
    camera, person = photo.chosen(context) or (None, None)
    assert camera and person
    kept, options = photo.record(camera), context.scene.kinemime_photo
    name = person.armature.name if person.is_body else f"{kept.title} on {person.armature.name}"
    row = layout.row()
    row.label(text=name, icon="ARMATURE_DATA", translate=False)
    is_shown = views.seen_through(context.scene, context.space_data) == camera
    row.operator("kinemime.photo_view", text="", icon="VIEW_CAMERA", depress=is_shown)
    if kept.image or person.filmed:
        row = layout.row(align=True)
        row.operator("kinemime.photo_joints", icon="BONE_DATA")
        row.operator("kinemime.photo_solve", text="", icon="LOOP_BACK").reset = True
    if person.filmed:
        _video(layout, context, camera)

    character = photo.character(context)
    layout.prop(options, "character", text="Pose Onto")
    column = layout.column(align=True)
    if character and character != person.armature:
        column.operator("kinemime.photo_pose", text=f"Pose {character.name}", icon="POSE_HLT", translate=False)
        column.use_property_split = False
        column.prop(options, "use_parts")
        if options.use_parts:
            widgets.part_buttons(column, context)
    column = layout.column(align=True)
    column.operator("kinemime.photo_key_pose", icon="KEYFRAME_HLT")
    column.operator("kinemime.photo_library", icon="ASSET_MANAGER")
    row = layout.row(align=True)
    for ending in (".glb", ".fbx", ".obj"):
        row.operator("kinemime.photo_export", text=ending[1:].upper(), icon="EXPORT").format = ending
