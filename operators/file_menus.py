"""The entries in File > Import and File > Export, and the files that can be dropped on the viewport."""

import bpy
from bpy.types import Context, FileHandler, Menu

from ..scene.capture.footage import PHOTO_ENDINGS, VIDEO_ENDINGS


class _OnViewport:
    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return context.area is not None and context.area.type == "VIEW_3D"


class KINEMIME_FH_clips(_OnViewport, FileHandler):
    bl_label = "Kinemime Take"
    bl_import_operator = "kinemime.import_clip"
    bl_file_extensions = ".npz;.bvh;.csv;.f32;.vrma"


class KINEMIME_FH_photos(_OnViewport, FileHandler):
    bl_label = "Kinemime: Body from Photo or Video"
    bl_import_operator = "kinemime.photo_open"
    bl_file_extensions = ";".join((*PHOTO_ENDINGS, *VIDEO_ENDINGS))


def _import_entries(menu: Menu, context: Context) -> None:
    menu.layout.operator("kinemime.import_clip", text="Kinemime Take (.npz, .bvh, .csv, .fbx, .glb, .vrma)")
    menu.layout.operator("kinemime.photo_open", text="Kinemime Body (photo, video)")


def _export_entries(menu: Menu, context: Context) -> None:
    menu.layout.operator("kinemime.export_clip", text="Kinemime Clip (.npz, .bvh, .csv, .gif)")
    menu.layout.operator("kinemime.export_game", text="Kinemime for Unity, Unreal, Godot (.fbx, .glb)")


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_import_entries)
    bpy.types.TOPBAR_MT_file_export.append(_export_entries)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_export_entries)
    bpy.types.TOPBAR_MT_file_import.remove(_import_entries)
