"""Makes the manual's pictures of the panel, in a real window:

    python -m kinemime.tools.window tools/panel_pictures.py FOLDER --zip ZIP

Then copy FOLDER/panel*.png and FOLDER/photo.jpg into docs/images.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
from mathutils import Euler
from PIL import Image, ImageChops

Steps = Iterator[float]
_PROMPTS = ("a person waves hello", "a person sidesteps to the left", "a person kicks")
_OPEN = {
    "character": ("Character",),
    "generate": ("Generate",),
    "directions": ("Generate", "Directions"),
    "retarget": ("Retarget", "Report"),
    "bone-map": ("Retarget", "Bone Map"),
    "takes": ("Takes",),
    "polish": ("Polish", "Trim and Retime"),
    "scene": ("Polish", "Ground and Seat", "Look and Reach"),
    "export": ("Export",),
    "sequence": ("Generate",),
}


def steps(window: Any) -> Steps:
    yield from window.open_sidebar()
    with window.inside():
        make_takes()
        look(window)
    yield from settle(window)
    yield from window.screenshot("panel")
    shot = Image.open("panel.png").convert("RGB")
    shot.crop((380, 200, 980, 800)).save("kick.png")  # The character alone, as a photo to capture.
    shrink("panel", shot)
    bpy.context.preferences.system.use_region_overlap = False  # A plain background shows where the panels end.
    for name, titles in _OPEN.items():
        yield from prepare(window, name)
        yield from picture(window, f"panel-{name}", *titles)
    yield from capture(window)


def make_takes() -> None:
    scene, ops = bpy.context.scene, bpy.ops.kinemime
    bpy.data.batch_remove(list(bpy.data.objects))
    scene.kinemime.seconds, scene.kinemime.new_seed, scene.kinemime.seed = 3, False, 1
    for scene.kinemime.prompt in _PROMPTS:
        ops.generate()
    kick = bpy.data.actions[_PROMPTS[-1]]
    ops.mirror()
    scene.kinemime.take = list(bpy.data.actions).index(kick)
    scene.frame_end = round(kick.frame_range[1])


def look(window: Any) -> None:
    """At the character, on the frame where a foot is highest."""
    scene, space = bpy.context.scene, window.area.spaces.active
    armature = window.module("scene.rigs.selection").character(bpy.context)
    roles = window.module("scene.takes.sketch").bones(armature)

    def place(role: str, frame: int) -> Any:
        scene.frame_set(frame)
        return armature.matrix_world @ armature.pose.bones[roles[role]].head

    frame = max(
        range(1, scene.frame_end), key=lambda each: max(place(f"{side}.foot", each).z for side in ("left", "right"))
    )
    view = space.region_3d
    view.view_location, view.view_distance = place("left.thigh", frame), 2.7 * place("head", frame).z
    view.view_rotation = Euler((1.4, 0, -0.9)).to_quaternion()
    space.overlay.show_bones = space.overlay.show_cursor = space.overlay.show_outline_selected = False
    window.module("scene.properties.status").forget_results()


def prepare(window: Any, name: str) -> Steps:
    with window.inside():
        if name == "directions":
            bpy.ops.kinemime.direction_add(kind="right.hand")
            bpy.ops.kinemime.direction_add(kind="path")
        elif name == "bone-map":
            bpy.ops.kinemime.detect_map()
            bpy.context.scene.kinemime_transfer.part = "ARMS"
        elif name == "sequence":
            directing = bpy.context.scene.kinemime_directing
            for prompt in ("a person runs forward", "a person jumps", "a person waves hello"):
                directing.beats.add().prompt = prompt
            directing.use_sequence = True
        elif name == "scene":
            bpy.context.window_manager.kinemime_polish_tab = "scene"
        elif name == "export":
            for prompt in _PROMPTS[1:]:
                bpy.data.actions[prompt].kinemime_export = True
    yield from window.redraw()


def capture(window: Any) -> Steps:
    with window.inside():
        bpy.data.batch_remove(list(bpy.data.objects))
        bpy.ops.kinemime.photo_open(filepath=str(Path("kick.png").absolute()))
    yield from window.until_done()
    yield from picture(window, "panel-capture", "Capture")
    yield from window.press("kinemime.photo_joints")
    yield from window.screenshot("joints")
    Image.open("joints.png").convert("RGB").crop((0, 28, 1322, 976)).save("photo.jpg", quality=80)
    yield from window.send("ESC")


def settle(window: Any) -> Steps:
    """Wait for the thumbnails."""
    yield from window.redraw()
    yield from window.until(
        lambda: not bpy.app.timers.is_registered(window.module("scene.takes.thumbnails").draw_wanted)
    )


def picture(window: Any, name: str, *titles: str) -> Steps:
    """The sidebar down to its last panel, with these open."""
    yield from window.open_sidebar(*titles)
    yield from settle(window)
    yield from window.screenshot(name)
    whole, sidebar = Image.open(f"{name}.png").convert("RGB"), window.region("UI")
    top = whole.height - sidebar.y - sidebar.height
    column = whole.crop((sidebar.x, top, sidebar.x + sidebar.width, top + sidebar.height - 30))
    plain = column.crop((0, column.height - 1, column.width, column.height)).resize(column.size)
    bottom = (ImageChops.difference(column, plain).getbbox() or (0, 0, 0, column.height))[3]
    shrink(name, column.crop((0, 0, column.width, min(bottom + 6, column.height))))


def shrink(name: str, image: Image.Image) -> None:
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(f"{name}.png", optimize=True)
