"""Run by test_zip.py in a real window, through tools/window_driver.py. Its folder holds person.png.

With camera.mjpeg there too, Chromium shows the address that is written into live-address, and plays that as its camera.
"""

import math
import webbrowser
from pathlib import Path

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d


def steps(window):
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from window.open_sidebar()
    for part in (generate, human, photo, live, every_panel):
        yield from part(window)
    yield from start_long_job(window)  # Blender must still quit.
    print("The journey is over")


def start_long_job(window):
    bpy.context.scene.kinemime.steps = 1000
    yield from window.press("kinemime.generate")
    yield from window.until(lambda: window.module("scene.properties.status").running)


def generate(window):
    yield from start_long_job(window)
    yield from window.screenshot("running")
    yield from window.send("ESC")
    yield from window.until_done()
    assert not bpy.data.actions

    options = bpy.context.scene.kinemime
    options.prompt, options.seconds, options.steps = "a person walks forward", 3, 10
    yield from window.press("Generate")
    yield from window.until_done()
    yield from window.screenshot("generated")
    (take,), places = bpy.data.actions, []
    for frame in take.frame_range:
        bpy.context.scene.frame_set(round(frame))
        places.append(joint("Hips"))
    assert math.dist(*places) > 1.5

    with window.inside():
        bpy.ops.ed.undo()
    assert not bpy.data.actions


def human(window):
    def height():
        return bpy.data.objects["Human Body"].dimensions.z

    yield from window.press("Add Human")
    yield from window.redraw()
    average = height()
    yield from window.slide("kinemime_human.height", 40)
    yield from window.screenshot("human")
    assert height() > average + 0.05 and abs(height() - bpy.data.objects["Human"].kinemime_human.height) < 0.01

    with window.inside():
        bpy.ops.ed.undo()
    yield from window.redraw()
    assert abs(height() - average) < 0.001
    with window.inside():
        bpy.ops.ed.undo()
    assert "Human" not in bpy.data.objects


def joint(name):
    armature = bpy.context.view_layer.objects.active
    return armature.matrix_world @ armature.pose.bones[name].head


def photo(window):
    def wrist():
        region = window.region()
        x, y = location_3d_to_region_2d(region, window.area.spaces.active.region_3d, joint("LeftHand"))
        return region.x + x, region.y + y

    def drag(start, end):
        yield from window.send("LEFTMOUSE", "PRESS", at=start)
        yield from window.send("MOUSEMOVE", at=end)
        yield from window.screenshot("dragging")
        yield from window.send("LEFTMOUSE", "RELEASE")
        yield from window.until_done()

    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.armatures])
    yield from window.open_sidebar("Capture")
    yield from window.drop(Path("person.png"), "Body from Photo or Video")
    yield from window.until_done()
    yield from window.screenshot("photo")
    assert bpy.context.view_layer.objects.active.name == "person (draft)"

    yield from window.press("kinemime.photo_joints")
    yield from window.redraw()
    goal = wrist()[0], wrist()[1] + 50
    yield from drag(wrist(), goal)
    assert math.dist(wrist(), goal) < 6
    yield from window.send("RET")
    with window.inside():
        bpy.ops.ed.undo()
    yield from window.redraw()
    assert len(bpy.data.armatures) == 1 and math.dist(wrist(), goal) > 30

    yield from window.press("Pick a Person or Draw a Box")
    yield from window.until_done()
    with window.inside():
        left, bottom, width, height = window.module("operators.photo.overlay").free_space(bpy.context)
    left, bottom = left + window.region().x, bottom + window.region().y
    yield from drag((left + 0.2 * width, bottom + 0.9 * height), (left + 0.8 * width, bottom + 0.1 * height))
    assert len(bpy.data.armatures) == 2


def live(window):
    """The last photo's body follows a person whose left arm is raised, until the browser goes."""

    class Browser(webbrowser.BaseBrowser):
        def open(self, address, *_):
            return Path("live-address").write_text(address)

    def is_arm_raised():
        return joint("LeftHand").z > joint("LeftArm").z

    if not Path("camera.mjpeg").exists():
        return
    webbrowser.register("camera", None, Browser(), preferred=True)
    shown, own, options = (
        window.module("scene.properties.live").shown,
        joint("LeftHand"),
        bpy.context.scene.kinemime_live,
    )
    options.countdown, options.seconds = 0, 0.4
    assert not is_arm_raised()
    yield from window.press("Live")
    yield from window.until(is_arm_raised)
    yield from window.screenshot("live")
    for mesh in bpy.context.view_layer.objects.active.children:  # Each move of the pointer would wait for its drawing.
        mesh.hide_set(True)
    yield from window.press("Record")
    yield from window.until(lambda: shown.phase in ("over", "off"))
    Path("live-address").unlink()
    yield from window.until_done()
    yield from window.screenshot("recorded")
    assert bpy.context.view_layer.objects.active.animation_data.action.name == "Live" and is_arm_raised()

    with window.inside():
        bpy.ops.ed.undo()
    yield from window.redraw()
    assert "Live" not in bpy.data.actions and joint("LeftHand") == own


def every_panel(window):
    """An error in a panel's drawing shows as a traceback in Blender's output."""
    titles = [panel.bl_label for panel in window.panels]
    yield from window.open_sidebar(*titles)
    for tab in ("time", "scene", "body"):
        bpy.context.window_manager.kinemime_polish_tab = tab
        yield from window.screenshot(f"panels-{tab}")

    window.area.type = "PREFERENCES"
    with window.inside():
        bpy.context.preferences.active_section = "ADDONS"
        bpy.context.window_manager.addon_search = "Kinemime"
        bpy.ops.preferences.addon_expand(module=window.module("addon").__package__)
    yield from window.screenshot("preferences")
    window.area.type = "VIEW_3D"
    yield from window.open_sidebar("Generate")
