"""The list of takes: what it shows, under which titles, and with which pictures."""

from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from kinemime.motion.clip import Origin
from kinemime.panels import takes
from kinemime.scene.actions import writer
from kinemime.scene.actions.slots import SOURCE_KEY
from kinemime.scene.rigs import selection
from kinemime.scene.takes import outline, sketch, take_list, thumbnails
from support.layouts import draw

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")
LONG = "a person walks forward slowly, looks around the room and then sits down on a chair"


def generate(prompt, seed=1):
    bpy.ops.kinemime.generate(prompt=prompt, frames=6, steps=1, seed=seed)
    return take_list.active(bpy.context)


def shown():
    rows = sorted(outline.rows(selection.character(bpy.context)).values())
    return ["> " * row.is_edit + row.title for row in rows]


def test_it_shows_only_what_fits_the_character():
    generate("a person waves")
    bpy.data.actions.new("A keyed by hand")
    listing = SimpleNamespace(filter_name="", bitflag_filter_item=1)

    assert takes.KINEMIME_UL_takes.filter_items(listing, bpy.context, bpy.data, "actions") == ([0, 1], [1, 0])
    bpy.ops.object.armature_add()
    assert takes.KINEMIME_UL_takes.filter_items(listing, bpy.context, bpy.data, "actions")[0] == [0, 0]


@pytest.mark.parametrize("is_recorded", [True, False], ids=["new", "released"])
def test_edits_stand_under_their_take_with_short_titles(is_recorded):
    own = generate("a person jumps")
    own.id_properties_clear()
    own.name = "hero_idle.001"
    bpy.ops.kinemime.mirror()
    for seed, prompt in enumerate(("a person waves", "a person waves", "a person waves, then bows", LONG, LONG)):
        generate(prompt, seed)
        if seed in (1, 4):
            bpy.ops.kinemime.mirror()
    bpy.ops.kinemime.retime(speed=2)
    for action in () if is_recorded else bpy.data.actions:
        action.pop(SOURCE_KEY, None)

    titles = shown()

    assert "|> Mirrored|> Mirrored, 2x" in "|".join(titles[:4])
    assert [title for title in titles[:4] if title[0] != ">"] == ["Walks forward slowly", "Walks forward slowly 2"]
    assert titles[4:] == ["Waves", "Waves, then bows", "Waves 2", "> Mirrored", "hero_idle.001", "> Mirrored"]


def test_a_retake_stands_under_its_take_also_after_renaming():
    take = generate("a person waves")
    bpy.ops.kinemime.continue_take(prompt="a person bows", frames=6, steps=1)

    take.kinemime_title = "Hello"

    assert shown() == ["Hello", "> Bows"] and take.name == "Hello"


def test_an_edit_of_a_deleted_take_does_not_join_the_next_of_that_name():
    take = generate("a person waves")
    bpy.ops.kinemime.mirror()
    take_list.delete(selection.character(bpy.context), take)

    generate("a person waves", seed=2)

    assert shown() == ["Waves", "Waves, mirrored"]


def test_a_thumbnail_is_drawn_after_the_list_and_again_after_a_change(tmp_path):
    def picture():
        pair = selection.character(bpy.context), take_list.active(bpy.context)
        before = thumbnails.preview(*pair)
        thumbnails.draw_wanted()
        return before, np.array(thumbnails.preview(*pair).image_pixels_float)

    generate("a person kicks")
    before, first = picture()
    assert before is None and first.std() > 0.1

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert np.array_equal(picture()[1], first)

    bone = selection.character(bpy.context).pose.bones["LeftArm"]
    for frame in range(1, 7):
        bone.rotation_quaternion = 1, 0, 0, 0
        bone.keyframe_insert("rotation_quaternion", frame=frame)
    bpy.context.view_layer.update()
    assert not np.array_equal(picture()[1], first)


def test_a_thumbnails_pose_is_the_one_that_blender_plays():
    take, armature = generate("a person kicks"), selection.character(bpy.context)
    names = list(sketch.bones(armature).values())
    bpy.context.scene.frame_set(3)

    heads = sketch.heads(armature, take, [3], names)[0]

    assert len(names) == 15 and np.allclose(heads, [armature.pose.bones[name].head for name in names], atol=1e-4)


@pytest.mark.parametrize(("licence", "is_shown"), [("GPL-3.0-or-later", False), ("CC BY-NC 4.0", True)])
def test_a_licence_shows_only_if_it_may_limit_the_result(licence, is_shown):
    writer.remember(generate("a person waves"), Origin("some", licence), None)

    assert (licence in draw(takes.KINEMIME_PT_takes)) == is_shown
