"""Retargeting from the panel and from scripts."""

import json

import bpy
import numpy as np
import pytest
from kinemime.motion import formats
from kinemime.panels.retarget import KINEMIME_PT_bone_map, KINEMIME_PT_report, KINEMIME_PT_retarget
from kinemime.retarget.roles import bone_map
from kinemime.scene.rigs import bone_maps
from kinemime.scene.takes import add
from numpy.testing import assert_allclose
from support.layouts import draw
from support.rig_builders import Body, assert_walks, humanoid, play, walk

WALK, BODY = walk(), humanoid("A")


@pytest.fixture
def settings(addon):
    bpy.context.scene.render.fps = 30
    return bpy.context.scene.kinemime_transfer


@pytest.fixture
def clip(tmp_path):
    formats.write(WALK, tmp_path / "walk.npz")
    return str(tmp_path / "walk.npz")


def test_the_button_puts_the_panels_clip_on_a_selected_meshs_armature(settings, clip):
    armature, mesh = BODY.armature(), bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    bpy.context.scene.collection.objects.link(mesh)
    mesh.modifiers.new("Armature", "ARMATURE").object = armature
    bpy.context.view_layer.objects.active, settings.clip = mesh, clip

    assert bpy.ops.kinemime.retarget() == {"FINISHED"}

    assert_walks(play(armature, BODY.names), WALK)
    assert armature.animation_data.action.name == "a person walks"


def test_a_scripts_arguments_override_the_panel(addon, settings, clip):
    armature = BODY.armature()
    addon.root_motion, settings.clip = "in_place", "elsewhere.npz"

    bpy.ops.kinemime.retarget(clip=clip, in_place=False)
    assert_walks(play(armature, BODY.names), WALK)

    bpy.ops.kinemime.retarget(clip=clip)
    assert np.abs(play(armature, BODY.names).head["hips"][:, 2]).max() < 0.05


@pytest.mark.parametrize("by_script", [False, True])
def test_another_armature_is_a_source(settings, by_script):
    add.add(source := humanoid().armature(), WALK)
    armature = BODY.armature()

    if by_script:
        bpy.ops.kinemime.retarget(source=source.name)
    else:
        settings.source_kind, settings.source = "ARMATURE", source
        bpy.ops.kinemime.retarget()

    assert_walks(play(armature, BODY.names), WALK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no motion to transfer"),
        ({"source": "Nobody"}, 'no object named "Nobody"'),
        ({"clip": "missing.npz"}, r"missing\.npz"),
        ({"clip": "missing.npz", "map": "none.json"}, r"none\.json"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(settings, arguments, message):
    BODY.armature()

    with pytest.raises(RuntimeError, match=message):
        bpy.ops.kinemime.retarget(**arguments)

    assert not bpy.data.actions


def test_without_a_character_the_button_says_why(settings):
    with pytest.raises(RuntimeError, match="Select a character"):
        bpy.ops.kinemime.retarget()


def test_the_map_is_edited_kept_saved_and_loaded(settings, clip, tmp_path):
    BODY.armature()
    bpy.ops.kinemime.detect_map()
    assert settings.bones_left_forearm == BODY.names["left.forearm"]

    settings.bones_head, settings.offsets_left_hand, settings.arm_spacing = "", (0, np.pi / 2, 0), np.radians(10)
    bpy.ops.kinemime.save_map(filepath=str(tmp_path / "map.json"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rig.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rig.blend"))

    kept, saved = bpy.data.objects["Rig"], bone_map.load(tmp_path / "map.json")
    assert ("head" in saved.bones, saved.offsets, saved.arm_spacing) == (False, {"left.hand": (0, 90, 0)}, 10)
    assert bone_maps.stored(kept) == saved
    bpy.ops.kinemime.retarget(clip=clip)
    other = BODY.armature()
    bpy.ops.kinemime.retarget(clip=clip, map=str(tmp_path / "map.json"))
    assert_allclose(play(other, BODY.names).joints(), play(kept, BODY.names).joints(), atol=1e-6)
    assert bone_maps.stored(other) is None
    bpy.ops.kinemime.load_map(filepath=str(tmp_path / "map.json"))
    assert bone_maps.stored(other) == saved
    bpy.ops.kinemime.clear_map()
    assert bone_maps.stored(other) is None


def test_a_rig_that_is_no_humanoid_is_mapped_in_the_panel(settings, clip):
    carrot = Body()
    carrot.chain("spine", None, np.linspace([0, 0, 0], [0, 1, 0], 5))
    armature = carrot.armature()
    with pytest.raises(RuntimeError, match="Roles not found: hips"):
        bpy.ops.kinemime.retarget(clip=clip)

    bpy.ops.kinemime.detect_map()
    assert "<bones_hips>" in draw(KINEMIME_PT_bone_map)
    settings.bones_hips, settings.bones_spine_1, settings.bones_head = list(carrot.names.values())[:3]
    bpy.ops.kinemime.retarget(clip=clip)

    assert play(armature, carrot.names).head["spine.1"][-1, 2] > 0.5
    assert "is not mapped" in draw(KINEMIME_PT_report)


def test_the_map_panel_shows_every_part(settings):
    assert "Choose a character" in draw(KINEMIME_PT_retarget)
    armature = BODY.armature()
    assert "Detect them" in draw(KINEMIME_PT_bone_map)
    bpy.ops.kinemime.detect_map()

    text = ""
    for settings.part in ("TRUNK", "ARMS", "LEGS", "FINGERS", "CONTROLS"):
        for settings.table in ("bones", "controls", "offsets"):
            text += draw(KINEMIME_PT_bone_map)

    for field in ("bones_spine_4", "offsets_right_toe", "controls_left_thumb_3", "bones_left_knee_pole", "arm_spacing"):
        assert f"<{field}>" in text
    assert "<bones_spine_5>" not in text
    armature["kinemime_bone_map"] = "{"
    assert "Cannot read" in draw(KINEMIME_PT_bone_map)


def test_the_report_shows_and_saves(settings, clip, tmp_path):
    BODY.armature()
    assert "[kinemime.retarget]" in draw(KINEMIME_PT_retarget)
    assert "to see how" in draw(KINEMIME_PT_report)

    bpy.ops.kinemime.retarget(clip=clip)
    bpy.ops.kinemime.save_report(filepath=str(tmp_path / "report.json"))

    assert "Rest Correction 45°" in draw(KINEMIME_PT_report)
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (report["version"], report["frames"], report["warnings"]) == (1, 45, [])
