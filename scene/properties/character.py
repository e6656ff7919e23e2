"""The Character field. It follows the selection from one armature to another, and stays when a prop is selected."""

import threading

import bpy
from bpy.app.handlers import persistent
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Scene

from ..rigs import selection

_NOBODY = ("NEW_MANNEQUIN", "New Mannequin", "Generate adds a mannequin at the 3D cursor", "ADD", 0)
_items = [_NOBODY]  # Blender does not copy the texts of a changing menu, so they are kept here.


def _choices(scene: Scene, _: Context | None) -> list[tuple[str, str, str, str, int]]:
    rigs = sorted(selection.armatures(scene), key=lambda item: item.name)
    _items[:] = [*((item.name, item.name, "", "OUTLINER_OB_ARMATURE", item.session_uid) for item in rigs), _NOBODY]
    return _items


def _get(scene: Scene) -> int:
    armature = selection.character(bpy.context) if scene == bpy.context.scene else selection.remembered(scene)
    return armature.session_uid if armature else 0


def _set(scene: Scene, number: int) -> None:
    armature = next((item for item in selection.armatures(scene) if item.session_uid == number), None)
    if scene == bpy.context.scene:
        selection.choose(bpy.context, armature)
    else:
        selection.remember(scene, armature)


@persistent
def _follow_selection(*_: object) -> None:
    context = bpy.context
    if threading.current_thread() is threading.main_thread() and context.view_layer:  # Not in a render's thread.
        selection.remember(context.scene, selection.character(context))


_HANDLERS = ("depsgraph_update_post", "load_post")


def register() -> None:
    Scene.kinemime_character_name = StringProperty(options={"HIDDEN"}, description="The character that was chosen last")
    Scene.kinemime_character = EnumProperty(
        name="Character",
        description="The character that Kinemime animates. Selecting another armature, or its mesh, changes it too",
        items=_choices,
        get=_get,
        set=_set,
        options=set(),
    )
    for name in _HANDLERS:
        getattr(bpy.app.handlers, name).append(_follow_selection)
    bpy.app.timers.register(_follow_selection, persistent=True)


def unregister() -> None:
    if bpy.app.timers.is_registered(_follow_selection):
        bpy.app.timers.unregister(_follow_selection)
    for name in _HANDLERS:
        getattr(bpy.app.handlers, name).remove(_follow_selection)
    del Scene.kinemime_character, Scene.kinemime_character_name
