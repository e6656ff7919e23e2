"""Works Blender's window as a user does. tools/window.py starts it inside Blender, with a script such as this:

    def steps(window):
        yield from window.open_sidebar("Generate", "Takes")
        yield from window.press("Generate")
        yield from window.until_done()
        yield from window.screenshot("generated")

Blender handles events and draws only while the script yields, a number of seconds. An exception ends it with status 1.
"""

import importlib
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy

Steps = Iterator[float]
Point = tuple[float, float]  # In the window's pixels, from the bottom left.
_PACKAGE = "bl_ext.user_default.kinemime"
_TAB = "Kinemime"
_BUTTON = 16  # Pixels: a little less than the smallest button's side.


class Window:
    def __init__(self) -> None:
        self.pointer: Point = (400, 400)
        self.panels = [
            each
            for name in self.module("addon").MODULES
            for each in self.module("scene.registering").classes_of(self.module(name))
            if issubclass(each, bpy.types.Panel) and getattr(each, "bl_category", "") == _TAB
        ]
        self._drawn: dict[type, Any] = {}
        for panel in self.panels:
            panel.append(lambda shown, _: self._drawn.update({type(shown): shown.layout.introspect()}))

    @staticmethod
    def module(name: str) -> Any:
        return importlib.import_module(f"{_PACKAGE}.{name}")

    @property
    def window(self) -> Any:
        return bpy.context.window_manager.windows[0]

    @property
    def area(self) -> Any:
        """The largest, which is the viewport unless the script has changed its type."""
        return max(self.window.screen.areas, key=lambda area: area.width * area.height)

    def region(self, kind: str = "WINDOW") -> Any:
        return next(region for region in self.area.regions if region.type == kind)

    def inside(self, kind: str = "WINDOW") -> Any:
        """A context for operators. Do not yield within it."""
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region(kind))

    def redraw(self) -> Steps:
        self._drawn.clear()
        self.area.tag_redraw()
        yield from (0.05, 0.05, 0.05)

    def open_sidebar(self, *titles: str) -> Steps:
        """Show Kinemime's tab. With titles, only those panels are open, so name a sub-panel's parent too."""
        if titles:
            if unknown := set(titles) - {panel.bl_label for panel in self.panels}:
                raise LookupError(f"No panel is called {unknown}")
            for panel in reversed(self.panels):
                bpy.utils.unregister_class(panel)
            for panel in self.panels:  # Blender remembers by its name whether a panel is open, so each gets a new one.
                panel.bl_idname = getattr(panel, "bl_idname", panel.__name__) + "x"
                if getattr(panel, "bl_parent_id", ""):
                    panel.bl_parent_id += "x"
                closed = set() if panel.bl_label in titles else {"DEFAULT_CLOSED"}
                panel.bl_options = getattr(panel, "bl_options", set()) - {"DEFAULT_CLOSED"} | closed
                bpy.utils.register_class(panel)
        self.area.spaces.active.show_region_ui = True
        yield from self.redraw()
        self.region("UI").active_panel_category = _TAB
        yield from self.redraw()

    def items(self) -> list[dict[str, Any]]:
        """What the open panels last drew. Each has its label as "draw_string", and a button has an "operator"."""

        def leaves(items: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
            for item in items:
                yield from leaves(item["items"]) if "items" in item else [item]

        return [item for layout in self._drawn.values() for item in leaves(layout)]

    def send(self, kind: str, *values: str, at: Point | None = None) -> Steps:
        """Move the pointer, then press and release a key or a mouse button, or do only what `values` say."""
        self.pointer = x, y = at or self.pointer
        presses = [] if kind == "MOUSEMOVE" else [(kind, value) for value in values or ("PRESS", "RELEASE")]
        moves = [("MOUSEMOVE", "NOTHING")] * 3  # The last button takes a while to let go of the pointer.
        for event in (*moves, *presses):
            self.window.event_simulate(*event, x=round(x), y=round(y))
            yield 0.001

    def press(self, name: str) -> Steps:
        """Click the sidebar's button that has this label, or this operator, such as "kinemime.generate"."""
        yield from self.redraw()
        buttons = {item["operator"]: item["draw_string"] for item in self.items() if "operator" in item}
        wanted = [call for call, label in buttons.items() if label == name or call.startswith(f"bpy.ops.{name}(")]
        if not wanted:
            raise LookupError(f"No open panel has the button {name}. They have {buttons}")
        yield from self._point_at(name, lambda: self._hovered("copy_python_command_button") in wanted)
        yield from self.send("LEFTMOUSE")

    def slide(self, path: str, pixels: int) -> Steps:
        """Drag the sidebar's slider with this data path, such as "kinemime_human.height", to the right."""
        yield from self.redraw()
        yield from self._point_at(path, lambda: self._hovered("copy_data_path_button") == path)
        x, y = self.pointer
        yield from self.send("LEFTMOUSE", "PRESS")
        for step in range(1, 5):
            yield from self.send("MOUSEMOVE", at=(x + pixels * step / 4, y))
        yield from self.send("LEFTMOUSE", "RELEASE")

    def _point_at(self, name: str, is_there: Callable[[], bool]) -> Steps:
        """Blender tells no script where a button is, so the pointer goes down the sidebar and asks what lies there."""
        sidebar = self.region("UI")
        columns = range(sidebar.x + _BUTTON, sidebar.x + sidebar.width - _BUTTON, _BUTTON)
        for x in sorted(columns, key=lambda x: (columns.index(x) % 4 != 2, -x)):  # A few find all but the icons.
            for y in range(sidebar.y + sidebar.height - _BUTTON, sidebar.y, -_BUTTON):
                yield from self.send("MOUSEMOVE", at=(x, y))
                if is_there():
                    return
        raise LookupError(f"The button {name} is below the window's edge. Close the panels above it")

    def _hovered(self, copier: str) -> str | None:
        with self.inside("UI"):
            if not getattr(bpy.ops.ui, copier).poll():
                return None
            getattr(bpy.ops.ui, copier)()
        return bpy.context.window_manager.clipboard

    def drop(self, path: Path, entry: str) -> Steps:
        """Hand a file to Blender's handler of drops on the viewport, and choose from its menu by the first letter."""
        region = self.region()
        yield from self.send("MOUSEMOVE", at=(region.x + region.width / 3, region.y + region.height / 2))
        with self.inside():
            files = [{"name": path.name}]
            result = bpy.ops.wm.drop_import_file("INVOKE_DEFAULT", directory=str(path.absolute().parent), files=files)
        if "INTERFACE" in result:
            yield from self.redraw()
            yield from self.send(entry[0])

    def until(self, holds: Callable[[], object], seconds: float = 180) -> Steps:
        deadline = time.monotonic() + seconds
        while not holds():
            if time.monotonic() > deadline:
                yield from self.screenshot("timeout")
                messages = self.module("scene.properties.status").messages
                raise TimeoutError(f"Waited {seconds} s in vain. The panel says {messages}")
            yield 0.05

    def until_done(self) -> Steps:
        yield from self.redraw()
        yield from self.until(lambda: not self.module("scene.properties.status").running)
        yield from self.redraw()

    def screenshot(self, name: str) -> Steps:
        """Taken from the X server, since Blender's own is black with Mesa's software driver."""
        from PIL import ImageGrab

        yield from self.redraw()
        ImageGrab.grab().save(f"{name}.png")


def _journey(script: str) -> Steps:
    window = Window()
    yield from runpy.run_path(script)["steps"](window)
    with window.inside():
        bpy.ops.wm.quit_blender()


def main() -> None:
    preferences = bpy.context.preferences
    preferences.view.show_splash = preferences.view.use_save_prompt = preferences.use_preferences_save = False
    preferences.view.show_tooltips, preferences.view.smooth_view, preferences.system.viewport_aa = False, 0, "OFF"
    journey = _journey(sys.argv[-1])

    def advance() -> float | None:
        try:
            return next(journey, None)
        except Exception:
            traceback.print_exc()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1)

    bpy.app.timers.register(advance, first_interval=0.5, persistent=True)


if __name__ == "__main__":
    main()
