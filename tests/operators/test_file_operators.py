"""The operators that read and write files."""

import tempfile
from types import SimpleNamespace

import bpy
import kinemime
import pytest
from kinemime.cli import main
from kinemime.operators.file_dialogs import SavesInFormat
from kinemime.scene.takes import take_list
from kinemime.workflows.to_character import ToCharacter
from numpy.testing import assert_allclose
from support.selected import character, pose

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


def test_a_missing_texture_that_blender_cannot_pack_does_not_stop_an_export(tmp_path):
    ops.generate(frames=4, steps=1)
    image = bpy.data.images.new("Skin", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", str(tmp_path / "gone.png"), True
    bpy.data.use_autopack = True

    ops.export_game(filepath=str(tmp_path / "hero.glb"), engine="godot")

    assert (tmp_path / "hero.glb").stat().st_size > 1000


def test_no_folder_for_temporary_files_is_a_message(tmp_path, monkeypatch, capsys):
    kinemime.save(kinemime.generate("a person waves", frames=4, steps=1), clip := tmp_path / "wave.npz")
    ops.import_clip(filepath=str(clip))
    (tmp_path / "rig.glb").write_bytes(b"glTF")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))

    assert main(["convert", str(clip), "-o", str(tmp_path / "wave.glb")]) == 2
    assert "gone" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match=r"^Error: \[.*gone.*try again"):
        ops.import_clip(filepath=str(tmp_path / "rig.glb"))


@pytest.mark.parametrize("ending", [".npz", ".bvh"])
def test_an_exported_take_can_be_dropped_back_in(tmp_path, ending):
    bpy.context.scene.render.fps = 30
    ops.generate(seed=1)
    expected = pose(20)
    ops.export_clip(filepath=str(tmp_path / f"take{ending}"))
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])

    ops.import_clip(directory=str(tmp_path), files=[{"name": f"take{ending}"}])

    assert_allclose(pose(20), expected, atol=1e-3)
    with pytest.raises(RuntimeError, match="gone"):
        ops.import_clip(filepath=str(tmp_path / "gone.bvh"))


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="older versions take // in every path")
def test_every_path_argument_may_begin_with_the_files_folder():
    fields = [(name, each) for name in dir(ops) for each in getattr(ops, name).get_rna_type().properties]
    paths = [(name, each) for name, each in fields if each.subtype in ("FILE_PATH", "DIR_PATH")]

    assert len(paths) > 10 and not [name for name, each in paths if not each.is_path_supports_blend_relative]


def test_a_clip_is_read_from_beside_the_open_file(tmp_path):
    ops.generate(frames=8, steps=1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    ops.export_clip(filepath="//wave.npz")

    assert ToCharacter(character()).plain({"layer": "//wave.npz"}) == {"layer": tmp_path / "wave.npz"}
    assert ops.layer(layer="//wave.npz", parts="left_arm") == {"FINISHED"}
    assert kinemime.animate(character(), "//wave.npz") == take_list.active(bpy.context)


@pytest.mark.parametrize(("typed", "kept"), [("a.amass.npz", "a.bvh"), ("a.NPZ", "a.bvh"), ("a.b", "a.b.bvh")])
def test_the_name_in_the_file_browser_follows_the_format(typed, kept):
    properties = bpy.context.window_manager.operator_properties_last("kinemime.export_clip")
    dialog = SimpleNamespace(properties=properties, filepath=typed, format=".bvh")

    assert SavesInFormat.check(dialog, bpy.context) and dialog.filepath == kept
