"""The pictures in the list of takes. The list asks for those that it shows, and a timer draws them afterwards.

They are kept in memory only, so they add nothing to the file and every action of any age gets one.
"""

from contextlib import suppress
from typing import Any

import bpy
import bpy.utils.previews
from bpy.app.handlers import persistent
from bpy.types import Action, Depsgraph, Object, Scene

from ...errors import KinemimeError
from ..properties import status

_Key = tuple[int, int]  # The session numbers of an armature and an action.
_DELAY = 0.2  # s. While keys are dragged, the picture follows no faster than this.
_AT_A_TIME = 6
_previews: list[Any] = []
_wanted: set[_Key] = set()
_current: set[_Key] = set()


def preview(armature: Object, action: Action) -> Any:
    """None until it is drawn, and for a rig that is no humanoid. After a change, the old one shows meanwhile."""
    key = armature.session_uid, action.session_uid
    if key not in _current and armature.mode != "EDIT":
        _wanted.add(key)
        if not bpy.app.timers.is_registered(draw_wanted):
            bpy.app.timers.register(draw_wanted, first_interval=_DELAY, persistent=True)
    return _previews[0].get(str(key))


def draw_wanted() -> float | None:
    from . import sketch

    found = {each.session_uid: each for each in (*bpy.data.objects, *bpy.data.actions)}
    roles: dict[int, dict[str, str]] = {}
    for key in sorted(_wanted)[:_AT_A_TIME]:
        _wanted.remove(key)
        _current.add(key)
        armature, action = map(found.get, key)
        with suppress(KinemimeError):
            if armature and action and roles.setdefault(key[0], roles.get(key[0]) or sketch.bones(armature)):
                _keep(str(key), sketch.picture(armature, action, roles[key[0]]))
    status.redraw()
    return 0.01 if _wanted else None


def _keep(name: str, pixels: Any) -> None:
    made = _previews[0].get(name) or _previews[0].new(name)
    made.image_size = pixels.shape[:2]
    made.image_pixels_float.foreach_set(pixels.astype("float32").ravel())


@persistent
def _after_update(_: Scene, depsgraph: Depsgraph) -> None:
    if _current and depsgraph.id_type_updated("ACTION"):
        changed = {update.id.original.session_uid for update in depsgraph.updates}
        _current.difference_update([key for key in _current if key[1] in changed])


@persistent
def _after_undo(*_: object) -> None:
    _current.clear()


@persistent
def _after_loading(*_: object) -> None:
    _current.clear()
    _previews[0].clear()


_HANDLERS = {
    "depsgraph_update_post": _after_update,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "load_post": _after_loading,
}


def register() -> None:
    _previews.append(bpy.utils.previews.new())
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).remove(handler)
    if bpy.app.timers.is_registered(draw_wanted):
        bpy.app.timers.unregister(draw_wanted)
    _current.clear()
    bpy.utils.previews.remove(_previews.pop())
