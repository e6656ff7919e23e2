"""No file of the user's is lost: not one that is read, not one that was edited, and not its rights."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import bpy
import kinemime
import pytest
from kinemime import cli, files
from kinemime.bodies import figures
from kinemime.errors import KinemimeError
from kinemime.models import catalogue, store
from kinemime.motion.skeleton import built_in
from kinemime.scene.rigs import mannequin
from kinemime.workflows.batch import receipts
from PIL import Image
from support.sample_clips import sway

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and signals")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """shot.blend links its character from hero.blend, which has the texture skin.png."""
    folder = tmp_path_factory.mktemp("original")
    bpy.ops.wm.read_homefile(use_empty=True)
    clip, anatomy = figures.fitted(sway(built_in("soma30"), frames=3))
    kinemime.save(clip, folder / "walk.npz")
    armature = mannequin.add(bpy.context.scene, clip.skeleton, anatomy)
    Image.new("RGB", (4, 4), "red").save(folder / "skin.png")
    tree = armature.children[0].data.materials[0].node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(folder / "skin.png"))
    tree.links.new(texture.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.data.collections.new("Hero").use_fake_user = True
    for part in (armature, *armature.children):
        bpy.data.collections["Hero"].objects.link(part)

    def save(name):
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / name))
        bpy.ops.file.make_paths_relative()
        bpy.ops.wm.save_mainfile()
        (folder / f"{name}1").unlink()

    save("hero.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(folder / "hero.blend"), link=True) as (_, linked):
        linked.collections = ["Hero"]
    linked.collections[0].override_hierarchy_create(bpy.context.scene, bpy.context.view_layer, do_fully_editable=True)
    save("shot.blend")
    return folder


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(original, tmp_path / "secret_project"))
    return folder


def bake(*jobs, **options):
    Path("jobs.toml").write_text("".join(f'[[job]]\nclip = "walk.npz"\n{job}\n' for job in jobs))
    return kinemime.bake("jobs.toml", **options)


def statuses(report):
    return [row["status"] for row in report["jobs"]]


@pytest.mark.filterwarnings("ignore:A toe")
def test_a_linked_library_is_never_written_over(project, addon, capfd):
    before = Path("hero.blend").read_bytes()

    assert cli.main(["retarget", "walk.npz", "--rig", "shot.blend", "-o", "hero.blend"]) == 2
    assert "a file that shot.blend links to" in capfd.readouterr().err
    with pytest.raises(KinemimeError, match="links to"):
        kinemime.save("walk.npz", "hero.blend", rig="shot.blend")
    with pytest.raises(KinemimeError, match="links to"):
        bake('output = "hero.blend"', 'rig = "shot.blend"', force=True)
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))
    bpy.context.view_layer.objects.active = hero = next(each for each in bpy.context.scene.objects if each.pose)
    hero.select_set(True)
    kinemime.animate(hero, "walk.npz")
    for operator in (bpy.ops.kinemime.export_clip, bpy.ops.kinemime.save_map, bpy.ops.kinemime.save_report):
        with pytest.raises(RuntimeError, match="open file links to"):
            operator(filepath="//hero.blend")

    assert Path("hero.blend").read_bytes() == before


@posix
def test_an_input_is_known_under_another_name(project):
    Path("alias.npz").symlink_to("walk.npz")

    with pytest.raises(KinemimeError, match="clip's own file"):
        kinemime.save("walk.npz", "alias.npz")
    with pytest.raises(KinemimeError, match="it is the clip of the job"):
        bake('output = "alias.npz"', force=True)


@posix
def test_a_replaced_file_keeps_its_mode_its_link_and_its_blend1(project):
    (real := project / "library" / "take.blend").parent.mkdir()
    real.write_bytes(b"earlier")
    real.chmod(0o600)
    Path("take.blend").symlink_to(real)

    kinemime.save("walk.npz", "take.blend", rig="shot.blend")

    assert Path("take.blend").is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert real.with_suffix(".blend1").read_bytes() == b"earlier" and len(list(real.parent.iterdir())) == 2
    for name in (real, project / "take.blend"):
        bpy.ops.wm.open_mainfile(filepath=str(name))
        assert [len(mesh.vertices) > 0 for mesh in bpy.data.meshes] == [True]


@posix
def test_sigterm_leaves_the_old_file_and_no_temporary_file(tmp_path):
    (path := tmp_path / "a.blend").write_bytes(b"earlier")
    script = (
        "import pathlib, signal, sys; from kinemime import files\n"
        "with files.written_whole(pathlib.Path(sys.argv[1])) as temp_path:\n"
        "    temp_path.touch(); files.temp_blend(temp_path).touch(); signal.raise_signal(signal.SIGTERM)"
    )

    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"earlier"


def test_no_file_to_pass_on_names_a_folder_of_this_machine(project):
    Path("bad.bvh").write_text("HIERARCHY")
    Path("jobs.toml").write_text(
        '[[job]]\nclip = "walk.npz"\nrig = "hero.blend"\nformat = ["fbx", "glb", "npz"]\n[[job]]\nclip = "bad.bvh"'
    )

    assert statuses(kinemime.bake("jobs.toml")) == ["done", "done", "done", "failed"]

    for name in ("walk.fbx", "walk.glb", "walk.npz", "jobs.gallery.html"):
        assert b"secret_project" not in Path("out", name).read_bytes(), name
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.fbx(filepath="out/walk.fbx")
    assert [tuple(image.size) for image in bpy.data.images] == [(4, 4)]


def test_a_batch_keeps_what_was_edited_and_what_it_never_made(project):
    jobs = [f'output = "out/{name}.bvh"' for name in ("edited", "reworded", "theirs")]
    bake(*jobs[:2])
    mine = [Path("out", name) for name in ("edited.bvh", "reworded.bvh", "theirs.bvh", "jobs.gallery.html")]
    for file in mine:
        file.write_text("my work")
    jobs[1] += "\nmirror = true"

    report = bake(*jobs)

    assert statuses(report) == ["skipped", "failed", "failed"] and report["jobs"][0]["edited"]
    assert "changed since it was baked" in report["jobs"][1]["error"] and "no batch" in report["jobs"][2]["error"]
    assert "edited.bvh" in str(report["warnings"]) and "jobs.gallery.html is kept" in str(report["warnings"])
    assert {file.read_text() for file in mine} == {"my work"}
    assert statuses(bake(*jobs, force=True)) == ["done"] * 3 and "my work" not in {file.read_text() for file in mine}


def test_a_file_that_is_saved_while_the_batch_runs_is_kept(project):
    def save(progress):
        if progress.label == "Baking":
            Path("a.bvh").write_text("my work")

    assert statuses(bake('output = "a.bvh"', on_progress=save)) == ["failed"]
    assert Path("a.bvh").read_text() == "my work"


def test_an_output_is_the_batchs_own_after_a_stop_before_its_receipt(project, monkeypatch):
    def stop(path):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(receipts, "status", stop)
        bake('output = "a.bvh"')

    assert Path("a.bvh").exists()
    assert statuses(bake('output = "a.bvh"')) == ["done"]


def test_a_batch_is_stale_after_a_texture_or_a_library_has_changed(project, monkeypatch):
    job = 'rig = "shot.blend"\noutput = "a.glb"'
    bake(job)
    receipt = json.loads((place := Path(".kinemime/a.glb.json")).read_text())
    place.write_text(json.dumps({key: receipt[key] for key in receipt.keys() - {"links", "made"}}))  # As at first.
    assert statuses(bake(job)) == ["skipped"]
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert statuses(bake(job)) == ["skipped"]

    Image.new("RGB", (4, 4), "blue").save("skin.png")
    assert statuses(bake(job)) == ["done"] and Path("skin.png").read_bytes() in Path("a.glb").read_bytes()
    bpy.ops.wm.open_mainfile(filepath=str(Path("hero.blend").absolute()))
    bpy.data.meshes[0].vertices[0].co.z += 0.01
    bpy.ops.wm.save_mainfile()
    assert statuses(bake(job)) == ["done"]


def test_a_collection_goes_into_the_output_folder_and_shows_its_progress(project):
    told, jobs = [], ('name = "one"', 'name = "two"')

    bake(*jobs, output="moves", collect="a.glb", rig="hero.blend", on_progress=told.append)

    assert Path("moves/a.glb").exists() and not Path("a.glb").exists()
    assert {(each.done, each.total) for each in told if each.label == "Collecting a.glb"} == {(0, 2), (1, 2)}
    assert statuses(bake(*jobs, output="moves", collect="moves/a.glb", rig="hero.blend")) == ["skipped"] * 2
    with pytest.raises(KinemimeError, match="leads out of moves"):
        bake(*jobs, output="moves", collect="../a.glb")
    assert not files.temp_folders


def test_a_job_keeps_its_model_when_others_come_and_go(project, monkeypatch):
    Path("jobs.txt").write_text("a person walks")
    options = {"frames": 4, "steps": 1, "threads": 1, "precision": "exact", "format": "npz"}
    first, second = (replace(catalogue.STARTER, name=name, file=str(project / name)) for name in ("first", "second"))
    installed = [catalogue.STARTER]
    monkeypatch.setattr(store, "best_motion_model", lambda: installed[-1])
    weights = store.locate(catalogue.STARTER).read_bytes()

    found = []
    for models in ([], [first], [first, second], [], [first]):
        installed[1:] = models
        for model in (first, second):
            monkeypatch.setitem(catalogue.MODELS, model.name, model)
            Path(model.file).unlink(missing_ok=True)
        for model in models:
            Path(model.file).write_bytes(weights + model.name.encode())
        found += statuses(kinemime.bake("jobs.txt", **options))

    assert found == ["done", "done", "skipped", "failed", "skipped"]
