"""The command line: its results, and one clear message with status 2 for each bad input."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import PORTABLE
from kinemime.cli import main


def program(*arguments, **options):
    command = [sys.executable, "-m", "kinemime.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_prompt_gives_a_character_that_walks(tmp_path):
    import bpy

    done = program("generate", "a person walks forward", "--seconds", 3, "-o", "walk.glb", "--json", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["model"], report["frames"]) == ("starter", 90)
    assert "small model for first tries" in report["notes"][0]
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "walk.glb"))
    (armature,) = (item for item in bpy.data.objects if item.type == "ARMATURE")
    bpy.context.scene.frame_set(89)
    hips = armature.matrix_world @ armature.pose.bones["Hips"].head
    assert hips.y < -1.5 and 0.8 < hips.z < 1.1  # Blender's characters face -Y.


def test_the_same_seed_gives_the_same_clip_whatever_the_paths_and_threads(tmp_path):
    odd = tmp_path / "Модели 模型"

    def joints(path, seed, threads, home):
        arguments = ("generate", "a person jumps", "--frames", 20, "--steps", 4, "--seed", seed, "--threads", threads)
        assert program(*arguments, "-o", path, env=os.environ | {"KINEMIME_HOME": str(home)}).returncode == 0
        return np.load(path)["posed_joints"]

    first = joints(tmp_path / "a.npz", 7, 1, tmp_path)

    assert np.array_equal(joints(odd / "шаг.npz", 7, 2, odd), first)
    assert np.abs(joints(tmp_path / "c.npz", 8, 1, tmp_path) - first).max() > 0.01


def test_a_given_embedding_and_noise_reproduce_upstream(tiny_model, tmp_path):
    golden = np.load(PORTABLE / "text.npz")
    for name in ("embedding", "noise"):
        np.save(tmp_path / f"{name}.npy", golden[name])
    given = ("--embedding", "embedding.npy", "--noise", "noise.npy", "--steps", 10, "--precision", "exact")

    done = program("generate", "--model", tiny_model, *given, "--no-cleanup", "-o", "out.npz", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert np.abs(np.load(tmp_path / "out.npz")["posed_joints"] - golden["posed_joints_77"]).max() < 5e-5


def test_encode_gives_the_vector_that_generate_uses(tiny_pair, tmp_path, monkeypatch):
    model, encoder = map(str, tiny_pair)
    common = ["--model", model, "--frames", "5", "--steps", "2", "--precision", "exact"]
    monkeypatch.chdir(tmp_path)

    assert main(["encode", "a person waves", "--encoder", encoder, "--precision", "exact", "-o", "text.npy"]) == 0
    assert main(["generate", "a person waves", "--encoder", encoder, *common, "-o", "a.npz"]) == 0
    assert main(["generate", "--embedding", "text.npy", *common, "-o", "b.npz"]) == 0

    assert np.array_equal(np.load("a.npz")["posed_joints"], np.load("b.npz")["posed_joints"])


def test_without_the_native_library_it_runs_on_numpy_and_says_why(tmp_path):
    (tmp_path / "kinemime_native.py").write_text("LIBRARY = 'no-such-library.so'")
    arguments = ("generate", "a person waves", "--frames", 8, "--steps", 2, "-o", "out.npz", "--json")

    report = json.loads(program(*arguments, cwd=tmp_path).stdout)

    assert report["backend"] == "numpy" and "no-such-library.so" in report["warnings"][0]
    assert program(*arguments, "--device", "cpu", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "The prompt is empty"),
        (["  \t"], "The prompt is empty"),
        (["x" * 20_000], "20,000 characters"),
        (["walk \udcff"], "not text"),
        (["walk", "--seconds", "0"], "--seconds must be"),
        (["walk", "--seconds", "-1"], "--seconds must be"),
        (["walk", "--seconds", "nan"], "--seconds must be"),
        (["walk", "--seconds", "1e9"], "--seconds must be"),
        (["walk", "--seconds", "four"], "--seconds: invalid"),
        (["walk", "--seconds", "2", "--frames", "60"], "not both"),
        (["walk", "--seconds", "2", "3"], "2 values"),
        (["walk", "--frames", "1"], "--frames must be"),
        (["walk", "--steps", "0"], "--steps must be"),
        (["walk", "--steps", "1001"], "--steps must be"),
        (["walk", "--seed", "-1"], "--seed must be"),
        (["walk", "--guidance", "inf", "2"], "--guidance must be"),
        (["walk", "--threads", "0"], "--threads must be"),
        (["walk", "--model", "gone.gguf"], "there is no file gone.gguf"),
        (["walk", "--model", "somarp"], "Did you mean soma-rp?"),
        (["walk", "--model", "soma-rp"], "kinemime models download soma-rp"),
        (["walk", "--model", "minilm"], "minilm is a text encoder"),
        (["walk", "--model", "cut.gguf"], "cut.gguf is cut short"),
        (["walk", "--model", "notes.txt"], "notes.txt is not a GGUF file"),
        (["walk", "--model", "ENCODER"], "is a text encoder, not a motion model"),
        (["walk", "--model", "MODEL"], "kinemime models download llama-"),
        (["walk", "--model", "MODEL", "--encoder", "minilm"], "minilm does not fit the model"),
        (["walk", "--encoder", "ENCODER"], "does not fit the model starter"),
        (["walk", "--encoder", "MODEL"], "is a motion model, not a text encoder"),
        (["--embedding", "gone.npy"], "--embedding: cannot read gone.npy"),
        (["--embedding", "notes.txt"], "not a whole .npy file"),
        (["--embedding", "short.npy"], "--embedding has the shape"),
        (["walk", "--noise", "short.npy"], "--noise has the shape"),
        (["walk", "-o", "notes.txt/out.npz"], "Cannot write notes.txt/out.npz"),
        (["walk", "-o", "folder.npz"], "it is a folder"),
        (["walk", "-o", "out.mp3"], "Cannot write out.mp3"),
        (["walk", "--rig", "gone.fbx", "-o", "out.glb"], "gone.fbx"),
    ],
)
def test_bad_input_gives_one_message_before_any_work(
    tiny_model, tiny_pair, tmp_path, monkeypatch, capfd, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.gguf").write_bytes(tiny_model.read_bytes()[:-1000])
    (tmp_path / "notes.txt").write_text("not what was asked for")
    (tmp_path / "folder.npz").mkdir()
    np.save(tmp_path / "short.npy", np.ones(3))
    before, files = set(tmp_path.iterdir()), {"MODEL": str(tiny_model), "ENCODER": str(tiny_pair[1])}

    status = main(["generate", "-o", "out.npz", *(files.get(argument, argument) for argument in arguments)])

    output, errors = capfd.readouterr()
    assert status == 2 and not output
    assert message in errors and errors.count("\n") == 1  # Progress would have added lines.
    assert set(tmp_path.iterdir()) == before


def test_help_and_unknown_commands(capfd):
    assert main(["--help"]) == main(["generate", "--help"]) == main(["--version"]) == 0
    assert "--precision" in capfd.readouterr().out
    assert main([]) == main(["dance"]) == 2


def test_doctor_reports_a_broken_model_and_does_not_fail(store, capfd):
    (store / "models" / "soma-rp").mkdir(parents=True)
    (store / "models" / "soma-rp" / "kimodo-soma-rp-v1.1-f32.gguf").write_bytes(b"GGUF\3\0\0\0")

    assert main(["doctor", "--json"]) == 0

    report = json.loads(capfd.readouterr().out)
    assert report["models"]["starter"].startswith("ok") and report["models"]["minilm"].startswith("ok")
    assert report["models"]["soma-rp"].startswith("FAILED") and "cut short" in report["models"]["soma-rp"]
    assert "for a prompt" in report["store"]["disk"]
