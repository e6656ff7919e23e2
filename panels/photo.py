"""The Photo panel: the picture, the model, and what to do with the body."""

from pathlib import Path

from bpy.types import Context, Panel, UILayout

from ..models.catalogue import DRAFT, SAM3D_BODY, Model, size_text
from ..scene.capture import views
from ..scene.properties import photo, status
from . import editing, widgets


class KINEMIME_PT_photo(widgets.SidebarPanel, Panel):
    bl_label = "Photo and Video"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime_photo
        model = photo.chosen_model(context.scene)
        button = layout.column()
        button.scale_y = 1.6
        if model is not DRAFT and model.name not in status.shelf.installed:
            _download(button, model)
            widgets.offline(layout, context)
            widgets.messages(layout, context, "models")
        elif not widgets.progress(button, "motion"):
            button.operator("kinemime.photo_open", text="Open Photo or Video", icon="FILE_IMAGE")
        layout.prop(options, "image")
        if name := options.image.name if options.image else Path(options.filepath).name:
            column = layout.column(align=True)
            column.operator("kinemime.photo_open", text=f"Use {name}", icon="PLAY", translate=False).again = True
            choose = column.operator("kinemime.photo_open", text="Pick a Person or Draw a Box", icon="SELECT_SET")
            choose.again = choose.pick = True
        else:
            widgets.paragraph(layout, context, "Or drop one on the viewport.", "INFO")
        layout.prop(options, "model")
        if model is DRAFT and not status.messages["photo"]:  # Those say it too.
            text = f"The draft gives a rough pose, and no shape. {SAM3D_BODY.title} is recommended."
            widgets.paragraph(layout, context, text, "INFO")
        widgets.messages(layout, context, "photo")
        if photo.chosen(context):
            _person(layout.box(), context)


class KINEMIME_PT_photo_settings(widgets.SubPanel, Panel):
    bl_label = "Settings"
    bl_parent_id = "KINEMIME_PT_photo"

    def draw(self, context: Context) -> None:
        layout = widgets.as_form(self.layout)
        for name in ("people", "lens", "level", "use_selected"):
            layout.prop(context.scene.kinemime_photo, name)


def _download(layout: UILayout, model: Model) -> None:
    if not widgets.progress(layout, "models"):
        text = f"Download ({size_text(model.size)})"
        layout.operator("kinemime.model_download", text=text, icon="IMPORT").model = model.name


def _person(layout: UILayout, context: Context) -> None:
    camera, person = photo.chosen(context) or (None, None)
    assert camera and person
    kept, options = photo.record(camera), context.scene.kinemime_photo
    name = person.armature.name if person.is_body else f"{kept.title} on {person.armature.name}"
    row = layout.row()
    row.label(text=name, icon="ARMATURE_DATA", translate=False)
    is_shown = views.seen_through(context.scene, context.space_data) == camera
    row.operator("kinemime.photo_view", text="", icon="VIEW_CAMERA", depress=is_shown)
    if kept.image:
        row = layout.row(align=True)
        row.operator("kinemime.photo_joints", icon="BONE_DATA")
        row.operator("kinemime.photo_solve", text="", icon="LOOP_BACK").reset = True

    character = photo.character(context)
    layout.prop(options, "character")
    column = layout.column(align=True)
    if character and character != person.armature:
        column.operator("kinemime.photo_pose", text=f"Pose {character.name}", icon="POSE_HLT", translate=False)
        column.use_property_split = False
        column.prop(options, "use_parts")
        if options.use_parts:
            editing.part_buttons(column, context)
    column = layout.column(align=True)
    column.operator("kinemime.photo_key_pose", icon="KEYFRAME_HLT")
    column.operator("kinemime.photo_library", icon="ASSET_MANAGER")
    row = layout.row(align=True)
    for ending in (".glb", ".fbx", ".obj"):
        row.operator("kinemime.photo_export", text=ending[1:].upper(), icon="EXPORT").format = ending


CLASSES = (KINEMIME_PT_photo, KINEMIME_PT_photo_settings)
