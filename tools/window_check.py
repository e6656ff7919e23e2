"""Press the real buttons in a real window, and keep pictures of it. The bpy module has no window.

    PATH=/usr/bin xvfb-run -a -s "-screen 0 1400x1000x24" timeout 300 blender --factory-startup -noaudio \\
        --enable-event-simulate --python tools/window_check.py -- FOLDER [PHOTO [VIDEO]]

With a photo of two people, it tries the Photo panel instead, and with a video that too.
It takes Kinemime's dependencies from .venv, so that Blender must have Python 3.11. It runs in Debian 12's Blender 3.4,
the only packaged one, by supplying the few things that 3.4 lacks.
"""

import importlib
import math
import os
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d

ROOT = Path(__file__).resolve().parents[1]
FOLDER, *PICTURES = map(Path, sys.argv[sys.argv.index("--") + 1 :])


def supply_what_is_missing() -> None:
    if bpy.app.version >= (4, 2):
        return
    register, unregister = bpy.utils.register_class, bpy.utils.unregister_class
    bpy.types.FileHandler = handler = type("FileHandler", (), {})
    bpy.utils.register_class = lambda each: issubclass(each, handler) or register(each)
    bpy.utils.unregister_class = lambda each: issubclass(each, handler) or unregister(each)
    bpy.utils.register_cli_command = bpy.utils.unregister_cli_command = lambda *_: None
    bpy.types.Window.modal_operators = ()
    bpy.types.Object.session_uid = property(lambda item: hash(item.name))
    bpy.types.Mesh.shade_smooth = lambda mesh: mesh.polygons.foreach_set("use_smooth", [True] * len(mesh.polygons))
    bpy.types.UILayout.progress = lambda layout, factor, text: layout.box().label(text=f"{factor:.0%} {text}")
    known = {name: getattr(bpy.app, name) for name in dir(bpy.app) if not name.startswith("_")}
    bpy.app = SimpleNamespace(**known, online_access=True)


def shot(name: str) -> None:
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        bpy.ops.screen.screenshot(filepath=str(FOLDER / f"{name}.png"))


def until_done() -> Iterator[float]:
    yield 0.3
    while sys.modules["kinemime.scene.status"].running:
        yield 0.1
    yield 1


def check(what: str, holds: object) -> None:
    print("ok    " if holds else "FAILED", what, flush=True)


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

    def press(key: str, from_right: int, from_top: int) -> Iterator[float]:
        place = {"x": area.x + area.width - from_right, "y": area.y + area.height - from_top}
        for kind, value in (("MOUSEMOVE", "NOTHING"), ("MOUSEMOVE", "NOTHING"), (key, "PRESS"), (key, "RELEASE")):
            window.event_simulate(kind, value, **place)
            yield 0.1

    bpy.data.batch_remove(list(bpy.data.objects))
    area.spaces.active.show_region_ui = True
    view = area.spaces.active.region_3d
    view.view_location, view.view_distance = (0.5, -0.8, 0.9), 5
    yield 1
    yield from press("LEFTMOUSE", 10, 175)
    yield 1
    shot("first")
    if PICTURES:
        yield from press("LEFTMOUSE", 150, 70)  # Close the Motion panel, and open the one below.
        yield 1
        yield from press("LEFTMOUSE", 150, 98)
        yield from photo_steps(window, area, *PICTURES)
        os._exit(0)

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


def photo_steps(window: Any, area: Any, photo: Path, video: Path | None = None) -> Iterator[float]:
    region, ops = next(each for each in area.regions if each.type == "WINDOW"), bpy.ops.kinemime
    overlay, points = (sys.modules[f"kinemime.operators.{name}"] for name in ("overlay", "photo_points"))
    messages = sys.modules["kinemime.scene.status"].messages["photo"]

    def inside() -> Any:
        return bpy.context.temp_override(window=window, area=area, region=region)

    def send(kind: str, point: tuple[float, float], *values: str) -> Iterator[float]:
        for each in (("MOUSEMOVE", "NOTHING"), *((kind, value) for value in values or ("PRESS", "RELEASE"))):
            window.event_simulate(*each, x=round(region.x + point[0]), y=round(region.y + point[1]))
            yield 0.2

    def drag(start: tuple[float, float], end: tuple[float, float], name: str) -> Iterator[float]:
        yield from send("LEFTMOUSE", start, "PRESS")
        yield from send("MOUSEMOVE", end, "NOTHING")
        shot(name)
        yield from send("LEFTMOUSE", end, "RELEASE")
        yield from until_done()

    def drop(path: Path) -> Iterator[float]:
        with inside():
            ops.photo_open("INVOKE_DEFAULT", filepath=str(path))
        yield from until_done()

    yield from drop(photo)
    check("with two people it asks", not bpy.data.armatures and "Click a person" in messages[-1][1])
    with inside():
        left, bottom, width, height = overlay.free_space(bpy.context)
    yield from send("MOUSEMOVE", second := (left + 0.75 * width, bottom + height / 2), "NOTHING")
    shot("photo_pick")
    yield from send("LEFTMOUSE", second)
    yield from until_done()
    check("a click takes one", len(bpy.data.armatures) == 1)

    def wrist() -> tuple[float, float]:
        armature = bpy.context.view_layer.objects.active
        place = armature.matrix_world @ armature.pose.bones["LeftHand"].head
        return location_3d_to_region_2d(region, area.spaces.active.region_3d, place)[:]

    sidebar = next(each for each in area.regions if each.type == "UI")
    with bpy.context.temp_override(window=window, area=area, region=sidebar):  # As its button does.
        ops.photo_joints("INVOKE_DEFAULT")
    yield 1
    goal = wrist()[0], wrist()[1] + 50
    yield from drag(wrist(), goal, "photo_joint_held")
    check("a dragged wrist lands under the mouse", math.dist(wrist(), goal) < 6)
    shot("photo_joint_solved")
    yield from send("RET", goal)
    check("Enter ends the correcting", not points.KINEMIME_OT_photo_joints.is_open)
    with inside():
        bpy.ops.ed.undo()
    check("undo takes the drag back, and no more", len(bpy.data.armatures) == 1 and math.dist(wrist(), goal) > 30)

    yield from drop(photo)
    yield from drag(
        (left + 0.05 * width, bottom + 0.85 * height), (left + 0.45 * width, bottom + 0.15 * height), "photo_box"
    )
    check("a box takes the other", len(bpy.data.armatures) == 2)
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.armatures])
    yield from drop(photo)
    yield from send("A", second)
    yield from until_done()
    check("A takes both", len(bpy.data.armatures) == 2)
    shot("photo_all")
    if not video:
        return
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from drop(video)
    shot("video_dialog")
    yield from send("RET", second)
    while not (running := sys.modules["kinemime.scene.status"].running) or running["motion"].progress.done < 12:
        yield 0.05
    shot("video_running")
    yield from send("ESC", second)
    yield from until_done()
    check("Esc keeps the frames that are done", len(bpy.data.actions) == 1 and "Stopped after" in messages[-1][1])
    bpy.context.scene.frame_set(10)
    yield 1
    shot("video_done")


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
