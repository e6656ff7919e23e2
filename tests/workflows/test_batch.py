"""Baking: results, failures, resuming, collections, workers and the gallery."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.engine.cpu.native_backend import NativeBackend
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.kimodo import sequence
from kinemime.engine.text.minilm import MiniLMEncoder
from kinemime.jobs.models import loaded
from kinemime.motion import formats
from kinemime.scene.headless import client
from kinemime.workflows.batch import workers
from numpy.testing import assert_array_equal
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = '[defaults]\nframes = 12\nsteps = 2\nthreads = 1\nprecision = "exact"\nformat = "npz"\n'
ALONE = {"frames": 12, "steps": 2, "threads": 1, "precision": "exact"}
COMMAND = [sys.executable, "-m", "kinemime.cli", "batch"]


@pytest.fixture
def jobs(tmp_path):
    def written(*jobs, defaults=""):
        (path := tmp_path / "jobs.toml").write_text(
            QUICK + defaults + "".join(f"\n[[job]]\n{job}" for job in jobs), "utf-8"
        )
        return path

    return written


@pytest.fixture
def rig(tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "hero.glb"
    if not path.exists():
        kinemime.save(kinemime.generate("a person stands", **ALONE), path)
    return path


def statuses(report):
    return {row["name"]: row["status"] for row in report["jobs"]}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same(path, clip):
    kinemime.save(clip, alone := path.parents[1] / "alone.npz")
    assert_array_equal(np.load(path)["posed_joints"], np.load(alone)["posed_joints"])


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_jobs_share_the_encoder_and_the_denoiser_and_give_what_they_give_alone(jobs, store, monkeypatch, precision):
    loaded.free()
    batches, passes, sample, encode = [], [], sequence.sample_together, MiniLMEncoder.encode
    monkeypatch.setattr(
        sequence, "sample_together", lambda *given, **more: batches.append(len(given[1])) or sample(*given, **more)
    )
    monkeypatch.setattr(
        MiniLMEncoder, "encode", lambda *given, **more: passes.append(len(given[2])) or encode(*given, **more)
    )
    for backend in (NativeBackend, NumpyBackend):
        monkeypatch.setattr(backend, "batch_tokens", property(lambda _: 1000, lambda *_: None), raising=False)
    prompts = [
        "a person walks",
        "a person jumps up high",
        ["a person runs", "a person sits"],
        ["a man waves", "a man kicks"],
    ]

    report = kinemime.bake(
        jobs(*(f"prompt = {json.dumps(each)}\nseed = [1, 2]" for each in prompts)), precision=precision
    )

    assert (batches, passes) == ([4, 4, 4], [6])
    loaded.free()
    shutil.rmtree(store, ignore_errors=True)
    for row in report["jobs"]:
        assert_same(
            Path(row["output"]), kinemime.generate(row["prompts"], seed=row["seed"], **ALONE | {"precision": precision})
        )


def test_the_same_command_does_only_what_is_missing_or_has_changed(jobs, tmp_path):
    (way := tmp_path / "way.json").write_text(
        '[{"type": "root2d", "frame_indices": [11], "smooth_root_2d": [[0, 0.3]]}]'
    )
    names = ["same", "deleted", "cut", "reworded", "redirected", "forgotten"]
    listed = [f'name = "{name}"\nprompt = "a person walks"' for name in names]
    listed[4] += '\nconstraints = "way.json"'
    listed += [f'name = "from {name}"\nclip = "out/{name}.npz"\nmirror = true' for name in ("cut", "reworded")]
    assert kinemime.bake(jobs(*listed))["done"] == 8

    out = tmp_path / "out"
    os.utime(out / "same.npz", (1, 1))
    (out / "deleted.npz").unlink()
    (out / "cut.npz").write_bytes(b"")
    (out / "forgotten.npz").unlink()
    (out / ".kinemime" / "forgotten.npz.json").write_text("[")
    listed[3] = listed[3].replace("walks", "runs")
    way.write_text(way.read_text().replace("0.3", "0.4"))
    report = kinemime.bake(jobs(*listed))

    assert [name for name, status in statuses(report).items() if status != "done"] == ["same", "from cut"]
    assert json.loads((out / "jobs.report.json").read_text()) == report
    shutil.copytree(tmp_path, moved := tmp_path.with_name(f"{tmp_path.name} Модели"))
    with pytest.raises(kinemime.KinemimeError, match="scheduler"):  # It is refused before any receipt goes.
        kinemime.bake(moved / "jobs.toml", force=True, scheduler="nonsense://127.0.0.1")
    assert kinemime.bake(moved / "jobs.toml")["skipped"] == 8
    assert kinemime.bake(moved / "jobs.toml", force=True)["done"] == 8


def test_a_failed_job_stops_only_those_that_need_it(jobs, tmp_path, capfd):
    (tmp_path / "bad.bvh").write_text("HIERARCHY")
    path = jobs('clip = "bad.bvh"', 'clip = "out/bad.npz"\nname = "next"', 'prompt = "a person walks"\nname = "good"')

    assert cli.main(["batch", str(path), "--json"]) == 1

    report = json.loads(capfd.readouterr().out)
    assert statuses(report) == {"bad": "failed", "next": "failed", "good": "done"}
    assert "bad.bvh" in report["jobs"][0]["error"] and "bad.npz, which failed" in report["jobs"][1]["error"]
    assert [file.name for file in (tmp_path / "out").glob("*.npz")] == ["good.npz"]


def test_a_full_disk_leaves_no_part_of_a_file_and_the_next_run_mends_it(jobs, tmp_path, monkeypatch):
    path, room = jobs('prompt = "a person walks"\ntakes = 3'), iter(range(3))
    kinemime.generate("a person walks", **ALONE)  # So that no cache takes the room.

    def fill(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill)
        report = kinemime.bake(path)

    assert (report["done"], report["failed"], report["report"]) == (1, 2, None)
    assert "No space left" in report["jobs"][2]["error"]
    assert len([file for file in (tmp_path / "out").rglob("*") if file.is_file()]) == 2  # One clip and its receipt.
    assert list(statuses(kinemime.bake(path)).values()) == ["skipped", "done", "done"]


def test_a_blend_file_that_the_disk_cut_short_is_not_taken_for_done(jobs, tmp_path, rig):
    resource = pytest.importorskip("resource")
    path = jobs(f"prompt = 'a person walks'\nrig = '{rig}'\noutput = 'out/walk.blend'")
    size = Path(kinemime.bake(path)["jobs"][0]["output"]).stat().st_size
    shutil.rmtree(tmp_path / "out")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    client.stop()  # The next Blender inherits the limit.
    resource.setrlimit(resource.RLIMIT_FSIZE, (size * 9 // 10, limits[1]))
    try:
        report = kinemime.bake(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        client.stop()

    assert report["failed"] == 1 and "walk.blend" in report["jobs"][0]["error"]
    assert not [*(tmp_path / "out").rglob("*.blend*")]


def test_shards_and_a_last_run_make_the_collection(jobs, tmp_path, rig):
    listed = [f'name = "{name}"\nprompt = "a person {name}s"' for name in ("walk", "jump", "wave")]
    path = jobs(*listed, defaults=f"rig = '{rig}'\ncollect = 'out/hero.glb'")

    shards = [kinemime.bake(path, shard=shard) for shard in ("0/2", "1/2")]
    assert [report["done"] for report in shards] == [1, 2] and not (tmp_path / "out/hero.glb").exists()
    report = kinemime.bake(path)

    glb = (tmp_path / "out/hero.glb").read_bytes()
    document = json.loads(glb[20 : 20 + int.from_bytes(glb[12:16], "little")])
    assert sorted(each["name"] for each in document["animations"]) == ["jump", "walk", "wave"]
    assert [row["retarget"]["limb_match"] > 0.95 for row in report["jobs"] if row["status"] == "done"] == [True] * 3
    assert kinemime.bake(path)["collections"][0]["status"] == "skipped"


def test_the_operator_bakes_onto_a_rig_and_fails_only_a_damaged_one(addon, jobs, tmp_path, rig, capsys):
    import bpy

    (tmp_path / "bad.fbx").write_text("no rig")
    path = jobs(f"prompt = 'a person jumps'\nrig = ['{rig}', 'bad.fbx']\noutput = 'out/jump.blend'")

    with pytest.raises(RuntimeError, match="1 baked, 1 failed"):
        bpy.ops.kinemime.batch(jobs=str(path), seed=5)

    assert not bpy.data.objects and re.search("Failed .*jump-bad.*\nWrote .*jump-hero", capsys.readouterr().err)
    good, bad = json.loads((tmp_path / "out/jobs.report.json").read_text())["jobs"]
    assert (good["seed"], good["retarget"]["frames"]) == (5, 12) and "bad.fbx" in bad["error"]
    assert kinemime.load(tmp_path / "out/jump-hero.blend", animation="a person jumps").frames == 12


def test_photos_are_jobs_too(jobs, tmp_path, skier):
    shutil.copy(skier, tmp_path)
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "wall.png")

    report = kinemime.bake(jobs('photo = "skier.png"\nformat = ["npz", "obj"]', 'photo = "wall.png"'))

    assert [row["status"] for row in report["jobs"]] == ["done", "done", "failed"]
    assert report["jobs"][0]["model"] == "draft" and "pred_vertices" in np.load(tmp_path / "out/skier.npz")
    assert kinemime.bake(tmp_path / "jobs.toml")["skipped"] == 2


def test_the_examples_have_no_mistakes(tmp_path):
    for name in ("jobs.toml", "locomotion.toml", "character.csv", "prompts.txt"):
        assert cli.main(["batch", str(EXAMPLES / name), "-o", str(tmp_path / "out"), "--check"]) == 0
    assert not [*tmp_path.iterdir()]


def test_no_more_workers_start_than_there_is_room_for(monkeypatch):
    assert 1e8 < workers.free_memory() < 1e14
    monkeypatch.setattr(workers, "free_memory", lambda: 8e9)
    monkeypatch.setattr(workers, "processors", lambda: 4)

    assert [workers.allowed(9, size)[0] for size in (1e8, 3e9, 1e11)] == [4, 2, 1]
    assert "memory" in workers.allowed(9, 3e9)[1] and workers.allowed(3, 1e8) == (3, "")


@pytest.mark.skipif(workers.processors() < 2, reason="needs two processors")
def test_workers_outlive_each_other_but_not_their_parent(jobs, tmp_path):
    psutil = pytest.importorskip("psutil")
    path, out = jobs('prompt = "a person walks"\ntakes = 60'), tmp_path / "out"
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(("HOME", "KINEMIME_HOME"), str(tmp_path / "file" / "no folder"))
    parent = psutil.Popen([*COMMAND, path, "--workers", "2"], env=os.environ | nowhere)
    try:
        wait_for(lambda: len([*out.glob("*.npz")]) > 2 or parent.poll() is not None)
        assert parent.poll() is None
        first = parent.children()
        first[0].kill()
        wait_for(lambda: len(set(parent.children()) - set(first)) == 1)
        children = parent.children()
    finally:
        parent.kill()
        parent.wait()

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, children)))
    assert all(formats.read(file).frames == 12 for file in out.glob("*.npz"))
    report = kinemime.bake(path, workers=2)
    assert len(first) == report["workers"] == 2 and report["skipped"] and report["done"] + report["skipped"] == 60
    assert not [*out.rglob(".kinemime-*")]
    assert_same(out / "a-person-walks-seed59.npz", kinemime.generate("a person walks", seed=59, **ALONE))


@pytest.mark.skipif(sys.platform == "win32" or workers.processors() < 2, reason="needs sh and two processors")
def test_inside_blender_the_command_starts_more_blenders(addon, jobs, tmp_path, capfd):
    """The bpy module has no program and dispatches no --command, so a script takes the program's arguments."""
    import bpy
    from kinemime.addon import _command

    (program := tmp_path / "blender").write_text(
        f'#!/bin/sh\necho "$@" >> "$0.log"\nwhile [ "$1" != --python ]; do shift; done\nshift\n'
        f'exec "{sys.executable}" -P "$@"\n'
    )
    program.chmod(0o755)
    bpy.app.binary_path = str(program)
    try:
        status = _command(["batch", str(jobs('prompt = "a person walks"\ntakes = 2')), "--workers", "2", "--json"])
    finally:
        bpy.app.binary_path = ""

    assert (status, json.loads(capfd.readouterr().out)["done"]) == (0, 2)
    assert (tmp_path / "blender.log").read_text().count("--background --factory-startup --disable-autoexec") == 2


def test_a_cluster_loses_no_job_when_a_worker_is_killed(jobs, tmp_path):
    distributed = pytest.importorskip("distributed")
    path, out, note = jobs('prompt = "a person walks"\ntakes = 24'), tmp_path / "out", tmp_path / "scheduler.json"
    # Neither has a web page, and the addresses are given, so that nothing looks beyond this machine.
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", note]
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    started = [
        subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", "0", *common], **quiet)
    ]
    try:
        wait_for(lambda: note.exists() and note.read_text().endswith("}"))
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1", *common]
        started += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        address = json.loads(note.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=300)
        started.append(batch := subprocess.Popen([*COMMAND, path, "--scheduler", address], **quiet))
        wait_for(lambda: [*out.glob("*.npz")] or batch.poll() is not None)
        started[1].kill()
        assert len([*out.glob("*.npz")]) < 24
        assert batch.wait(300) == 0
    finally:
        for process in started:
            process.kill()
            process.wait()

    report = json.loads((out / "jobs.report.json").read_text())
    assert (report["done"], report["workers"]) == (24, 2) and not [*out.rglob(".kinemime-*")]
    assert_same(out / "a-person-walks-seed23.npz", kinemime.generate("a person walks", seed=23, **ALONE))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_gallery_moves_in_a_browser_and_shows_prompts_as_text(jobs, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    prompt = 'a person runs </script><img src=x onerror="document.title=1"> & $title'
    report = kinemime.bake(
        jobs(f"prompt = '{prompt}'\nname = '50% #1'\nseed = 7", 'prompt = "a person jumps"\ntakes = 40')
    )
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND")

    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        complaints = []
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.goto(Path(report["gallery"]).as_uri())
        cards, canvas, pictures = page.locator("article"), page.locator("canvas").first, set()
        wait_for(lambda: pictures.add(canvas.evaluate("canvas => canvas.toDataURL()")) or len(pictures) > 4)

        assert cards.first.locator("h2").inner_text() == prompt and not page.locator("img").count()
        assert re.search(f"seed 7.*starter · {report['jobs'][0]['licence']}", cards.first.inner_text(), re.DOTALL)
        assert cards.first.locator("a").evaluate("link => link.href") == Path(report["jobs"][0]["output"]).as_uri()
        assert page.locator("canvas").last.evaluate("canvas => canvas.width") == 1  # Out of view, it costs nothing.
        page.fill("#search", "RUNS")
        assert page.locator("article:visible").count() == 1 and not complaints
