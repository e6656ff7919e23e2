"""Every panel draws in every state, and says what the animator needs to know."""

import re
from types import SimpleNamespace

import bpy
import pytest
from kinemime import addon as registration
from kinemime.operators.base import JobOperator
from kinemime.operators.photo.base import viewport
from kinemime.panels import character, generate, polish, preferences, retarget, takes
from kinemime.progress import Progress
from kinemime.scene.properties import status
from kinemime.scene.registering import classes_of
from support.layouts import draw

pytestmark = pytest.mark.usefixtures("store", "addon")


def everything():
    classes = [each for module in registration._modules() for each in classes_of(module)]
    shown = [each for each in classes if issubclass(each, (bpy.types.Panel, bpy.types.Menu))]
    shown = [each for each in shown if hasattr(each, "tab") or not hasattr(each, "poll") or each.poll(bpy.context)]
    stand_in = SimpleNamespace(bl_rna=preferences.KINEMIME_AP_preferences.bl_rna)
    return " ".join([*map(draw, shown), draw(preferences.KINEMIME_AP_preferences, stand_in)])


def top():
    everything()
    return draw(generate.KINEMIME_PT_generate)


def panels():
    return [
        each for module in registration._modules() for each in classes_of(module) if issubclass(each, bpy.types.Panel)
    ]


def test_at_first_it_generates_with_the_starter_and_offers_the_full_model():
    text = top()

    assert text.index("<prompt>") < text.index("<seconds>") < text.index("[kinemime.generate]")
    assert "starter model" in text and "Get the Full Model" in text
    assert "8.1 GB: not installed" in everything()


def test_there_is_a_panel_for_each_job_and_three_start_open():
    jobs = [each.bl_label for each in panels() if not hasattr(each, "bl_parent_id")]
    opened = [each.bl_label for each in panels() if "DEFAULT_CLOSED" not in getattr(each, "bl_options", ())]

    assert jobs == ["Character", "Generate", "Capture", "Retarget", "Takes", "Polish", "Export"]
    assert opened == ["Character", "Human", "Generate", "Takes"]  # Human shows only for a human.


def test_every_edit_is_in_one_of_polishs_short_tabs():
    edits = [each for each in panels() if getattr(each, "bl_parent_id", "") == "KINEMIME_PT_polish"]
    tabs = []
    for tab in ("scene", "body", "time"):
        bpy.context.window_manager.kinemime_polish_tab = tab
        tabs.append([each.bl_label for each in edits if each.poll(bpy.context)])

    assert sorted(label for tab in tabs for label in tab) == sorted(each.bl_label for each in edits)
    assert max(map(len, tabs)) <= 4


def test_a_chosen_ground_shows_beside_the_buttons_that_use_it(addon):
    assert "Ground" not in top()

    addon.ground = "Stairs"

    assert "Ground: Stairs" in top() and "Ground: Stairs" in draw(retarget.KINEMIME_PT_retarget)


def test_travel_is_set_in_one_place():
    bpy.ops.kinemime.generate(frames=4, steps=1)

    found = [each for each in panels() if re.search("<root_motion>|<in_place>|set_travel", draw(each))]

    assert found == [character.KINEMIME_PT_character]


def test_jargon_is_only_in_advanced_settings():
    bpy.ops.kinemime.generate(frames=4, steps=1)

    text = " ".join(draw(each, tooltips=True) for each in panels() if each.bl_label != "Advanced")

    assert "How long" in text and not re.findall(r"(?i)\b(SOMA|DDIM|DPM|Q8_0|GPL|GGUF|MHR|denois|EXIF|numpy)", text)


def test_a_model_that_is_not_installed_has_a_download_button(addon):
    addon.model = "soma-rp"

    assert "[kinemime.model_download]" in top() and "[kinemime.generate]" not in top()
    assert "Download (9.3 GB)" in top()
    assert "Blender is offline" in top() and "<use_online_access>" in top()


def test_the_research_model_has_its_warning(addon):
    addon.model = "smplx-rp"

    assert "For research only" in top() and "[kinemime.model_convert]" in top()


def test_beyond_ten_seconds_it_offers_a_sequence(addon):
    addon.seconds = 14

    assert "Generate as Sequence" in top()


@pytest.mark.parametrize("lane", ["motion", "models"])
def test_while_running_it_shows_progress_and_cancel(monkeypatch, lane):
    monkeypatch.setitem(status.running, lane, status.Running(Progress("Working", 5, 20), 300))

    assert "Working, 5 min left [kinemime.cancel]" in everything()
    assert ("[kinemime.generate]" in top()) == (lane == "models")


def test_a_failure_stays_in_the_panel_until_the_next_take():
    with pytest.raises(RuntimeError):
        bpy.ops.kinemime.generate(prompt="")
    assert "The prompt is empty" in top()

    bpy.ops.kinemime.generate(prompt="a person waves", seed=12)

    assert "The prompt is empty" not in top() and "Added a take" in top()
    assert "a person waves (seed 12)" in draw(takes.KINEMIME_PT_takes)


def test_undo_and_delete_take_the_message_away():
    bpy.ops.ed.undo_push()
    for remove in (bpy.ops.ed.undo, bpy.ops.kinemime.take_delete):
        bpy.ops.kinemime.generate("EXEC_DEFAULT", True, frames=4, steps=1)
        assert "Added a take" in top()
        remove()
        assert "Added a take" not in top()


def test_a_pins_warning_reaches_the_panel():
    bpy.ops.kinemime.generate(frames=4, steps=1)

    bpy.ops.kinemime.pin_hand(pin_left="5 5 5")

    assert "left hand's pin is up to" in draw(polish.KINEMIME_PT_polish)


@pytest.mark.parametrize(
    ("is_playing", "is_repeat", "ends"), [(False, False, True), (True, False, False), (False, True, False)]
)
def test_esc_cancels_and_says_so_unless_it_stops_playback(is_playing, is_repeat, ends):
    """The bpy module has no event loop, so this hands the key over."""

    class Endless(JobOperator):
        report = _close = staticmethod(lambda *_: None)

        def start(self, context):
            while True:
                yield Progress("Generating", 0, 0)

    job, screen = Endless(), SimpleNamespace(is_animation_playing=is_playing)
    job._begin(bpy.context, threaded=True)

    job.modal(
        SimpleNamespace(screen=screen, mode="OBJECT"), SimpleNamespace(type="ESC", value="PRESS", is_repeat=is_repeat)
    )

    assert (not status.running, bool(status.messages["motion"])) == (ends, ends)
    job._worker.cancel()
    assert ("Cancelled" in top()) == ends


def test_a_length_shows_its_fraction(addon):
    addon.seconds = 12.5
    bpy.ops.kinemime.beat_add()
    for owner in (addon, bpy.context.scene.kinemime_directing.beats[0]):
        digits = owner.bl_rna.properties["seconds"].precision
        shown = [bpy.utils.units.to_string("METRIC", "TIME", each, precision=digits) for each in (2.5, 12.5, 4)]
        assert shown == ["2.5 s", "12.5 s", "4 s"]


def test_a_native_library_that_cannot_load_is_named(monkeypatch):
    monkeypatch.setattr(status.shelf, "engine_problem", "The native engine cannot be loaded (GLIBC_2.99 not found).")

    assert "GLIBC_2.99" in top()


def test_a_viewport_follows_the_scenes_camera_again_once_the_photos_is_deleted(skier):
    bpy.ops.kinemime.photo(filepath=str(skier))
    space = viewport(bpy.context).spaces.active
    assert space.use_local_camera

    bpy.data.objects.remove(space.camera)
    bpy.context.view_layer.update()

    assert not space.use_local_camera and space.region_3d.view_perspective == "PERSP"
