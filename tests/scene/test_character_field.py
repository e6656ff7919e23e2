"""The character stays chosen while props are selected, and a selected armature still wins."""

import bpy
import pytest
from kinemime.scene.directions.objects import select_only

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")


def generate():
    bpy.ops.kinemime.generate(frames=4, steps=1)


def rigs():
    return sorted(item.name for item in bpy.data.objects if item.type == "ARMATURE")


def test_selecting_a_cup_keeps_the_character_also_after_renaming_and_reopening(tmp_path):
    generate()
    bpy.ops.mesh.primitive_cylinder_add()
    bpy.data.objects["Mannequin"].name = "Hero"
    assert bpy.ops.kinemime.pin_hand.poll()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))

    generate()

    assert rigs() == ["Hero"] and bpy.context.scene.kinemime_character == "Hero" and len(bpy.data.actions) == 2


def test_the_field_and_the_selection_both_choose():
    scene = bpy.context.scene
    generate()
    scene.kinemime_character = "NEW_MANNEQUIN"
    generate()
    first, second = (bpy.data.objects[name] for name in rigs())
    assert scene.kinemime_character == second.name

    for choose, acted_on, other in (
        (lambda: setattr(scene, "kinemime_character", first.name), first, second),
        (lambda: select_only(bpy.context, second), second, first),
    ):
        before = acted_on.animation_data.action, other.animation_data.action
        choose()
        generate()
        assert acted_on.animation_data.action != before[0] and other.animation_data.action == before[1]


def test_a_deleted_character_leaves_the_file_and_the_field():
    generate()
    bpy.ops.object.select_all(action="SELECT")

    bpy.ops.object.delete()

    assert not rigs() and bpy.context.scene.kinemime_character == "NEW_MANNEQUIN"
