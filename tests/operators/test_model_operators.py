"""The model manager's buttons, and Doctor."""

import bpy
import pytest
from kinemime.scene.properties import status

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


def test_downloading_respects_blenders_online_setting(store):
    assert not bpy.app.online_access

    with pytest.raises(RuntimeError, match="Allow Online Access"):
        ops.model_download(model="soma-rp")

    assert not store.exists()


def test_the_model_buttons_and_doctor(store, tmp_path, tiny_model):
    (tmp_path / "kimodo-soma-seed-v1.1-f32.gguf").symlink_to(tiny_model)

    ops.model_use(directory=str(tmp_path))
    assert "soma-seed" in status.shelf.installed
    ops.model_verify(model="soma-seed")
    ops.doctor()
    ops.model_remove(model="soma-seed")

    assert "soma-seed: ok" in bpy.data.texts["Kinemime Doctor"].as_string()
    assert "soma-seed" not in status.shelf.installed and tiny_model.exists()
    with pytest.raises(RuntimeError, match="not installed"):
        ops.model_verify(model="soma-seed")
