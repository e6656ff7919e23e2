"""Press the real buttons in a real window, and keep pictures of it. The bpy module has no window.

    PATH=/usr/bin xvfb-run -a -s "-screen 0 1400x1000x24" timeout 300 blender --factory-startup -noaudio \\
        --enable-event-simulate --python tools/window_check.py -- FOLDER

It takes Kinemime's dependencies from .venv, so that Blender must have Python 3.11. It runs in Debian 12's Blender 3.4,
the only packaged one, by supplying the few things that 3.4 lacks.
"""

import importlib
import os
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bpy

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(sys.argv[-1])


def supply_what_is_missing() -> None:
    if bpy.app.version >= (4, 2):
        return
    register, unregister = bpy.utils.register_class, bpy.utils.unregister_class
    bpy.types.FileHandler = handler = type("FileHandler", (), {})
    bpy.utils.register_class = lambda each: issubclass(each, handler) or register(each)
    bpy.utils.unregister_class = lambda each: issubclass(each, handler) or unregister(each)
    bpy.utils.register_cli_command = bpy.utils.unregister_cli_command = lambda *_: None
    bpy.types.Object.session_uid = property(lambda item: hash(item.name))
    bpy.types.Mesh.shade_smooth = lambda mesh: mesh.polygons.foreach_set("use_smooth", [True] * len(mesh.polygons))
    bpy.types.UILayout.progress = lambda layout, factor, text: layout.box().label(text=f"{factor:.0%} {text}")
    known = {name: getattr(bpy.app, name) for name in dir(bpy.app) if not name.startswith("_")}
    bpy.app = SimpleNamespace(**known, online_access=True)


def steps() -> Iterator[float]:
    """Yields the seconds to wait before going on."""
    import addon_utils

    module = importlib.import_module("kinemime")
    vars(module)["bl_info"] = {"name": "Kinemime", "blender": (3, 4, 0), "category": "Animation"}
    addon_utils.modules = lambda *_, **__: [module]
    addon_utils.enable("kinemime", default_set=True, persistent=True)
    status = sys.modules["kinemime.scene.status"]
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")

    def shot(name: str) -> None:
        with bpy.context.temp_override(window=window):
            bpy.ops.screen.screenshot(filepath=str(FOLDER / f"{name}.png"))

    def press(key: str, from_right: int, from_top: int) -> Iterator[float]:
        place = {"x": area.x + area.width - from_right, "y": area.y + area.height - from_top}
        for kind, value in (("MOUSEMOVE", "NOTHING"), ("MOUSEMOVE", "NOTHING"), (key, "PRESS"), (key, "RELEASE")):
            window.event_simulate(kind, value, **place)
            yield 0.1

    def until_done() -> Iterator[float]:
        while status.running:
            yield 0.1
        yield 1

    def check(what: str, holds: object) -> None:
        print("ok    " if holds else "FAILED", what, flush=True)

    bpy.data.batch_remove(list(bpy.data.objects))
    area.spaces.active.show_region_ui = True
    view = area.spaces.active.region_3d
    view.view_location, view.view_distance = (0.5, -0.8, 0.9), 5
    yield 1
    yield from press("LEFTMOUSE", 10, 175)
    yield 1
    shot("first")

    button = (125, 168)
    bpy.context.scene.kinemime.steps = 1000
    yield from press("LEFTMOUSE", *button)
    yield 3
    check("the button starts a job, and timers go on", status.running)
    shot("running")
    started = time.monotonic()
    window.event_simulate("ESC", "PRESS", x=600, y=400)
    while status.running:
        yield 0.01
    check(f"Esc cancels it, in {time.monotonic() - started:.2f} s", not bpy.data.actions)
    yield 1

    bpy.context.scene.kinemime.steps = 20
    yield from press("LEFTMOUSE", *button)
    yield from until_done()
    check("the next job makes one take", len(bpy.data.actions) == 1)
    bpy.context.scene.frame_set(30)
    yield 1
    shot("done")

    bpy.context.scene.kinemime.steps = 100
    yield from press("LEFTMOUSE", *button)
    with bpy.context.temp_override(window=window):
        bpy.ops.ed.undo()
    yield from until_done()
    check("undo during a job does no harm", status.messages["motion"][0][0] == "INFO")

    for panel in (each for each in bpy.types.Panel.__subclasses__() if each.__name__.startswith("KINEMIME")):
        if getattr(panel, "bl_parent_id", "") == "KINEMIME_PT_motion":
            opened = type(f"{panel.__name__}_shot", (bpy.types.Operator,), _popup(panel))
            bpy.utils.register_class(opened)
            with bpy.context.temp_override(window=window, area=area, region=area.regions[-1]):
                getattr(bpy.ops.shot, panel.__name__.lower())("INVOKE_DEFAULT")
            yield 1
            shot(panel.__name__.removeprefix("KINEMIME_PT_"))
            yield from press("ESC", 700, 100)

    area.type = "PREFERENCES"
    bpy.context.preferences.active_section, bpy.context.window_manager.addon_search = "ADDONS", "Kinemime"
    addon_utils.module_bl_info(module)["show_expanded"] = True
    yield 1
    shot("preferences")

    area.type = "VIEW_3D"
    bpy.context.scene.kinemime.steps = 1000
    yield 1
    yield from press("LEFTMOUSE", *button)
    check("a job runs as Blender is told to quit", status.running)
    with bpy.context.temp_override(window=window):
        bpy.ops.wm.quit_blender()


def _popup(panel: Any) -> dict[str, Any]:
    """An operator that shows a closed panel's contents."""
    return {
        "bl_idname": f"shot.{panel.__name__.lower()}",
        "bl_label": panel.bl_label,
        "draw": lambda self, context: panel.draw(self, context),
        "execute": lambda self, context: {"FINISHED"},
        "invoke": lambda self, context, event: context.window_manager.invoke_popup(self, width=260),
    }


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    sys.path[:0] = [str(ROOT / ".venv" / "src"), *map(str, ROOT.glob(".venv/lib/python3.11/site-packages"))]
    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.view.use_save_prompt = False
    supply_what_is_missing()
    sequence = steps()

    def advance() -> float | None:
        try:
            return next(sequence, None)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    bpy.app.timers.register(advance, first_interval=1, persistent=True)


if __name__ == "__main__":
    main()
