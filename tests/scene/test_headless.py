"""The second Blender: one serves many calls, and none outlives the process that started it."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kinemime.errors import KinemimeError
from kinemime.scene.files.output import Output
from kinemime.scene.headless import client
from support.sample_clips import stranger, sway

ECHO = "scene.export.game_engines:checked_error"  # It needs no bpy, so its process starts at once.


def echo(centimetres):
    return client.call(ECHO, Path("subject"), centimetres=centimetres)


@pytest.fixture
def started(monkeypatch):
    client.stop()
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1])
    yield processes
    client.stop()


def test_one_blender_checks_and_writes_with_no_home_and_in_the_callers_folder(started, tmp_path, monkeypatch):
    (home := tmp_path / "home").touch()  # Nothing can be made in it.
    monkeypatch.setenv("HOME", str(home))
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        output = Output(Path("take.glb"))
        output.check()

        assert output.write(sway(stranger(), 2))["retarget"]["frames"] == 2
        assert [file.name for file in (tmp_path / name).iterdir()] == ["take.glb"]
    assert len(started) == 1


def test_a_refusal_keeps_it_and_a_death_or_many_calls_bring_a_new_one(started, monkeypatch):
    with pytest.raises(KinemimeError, match="more than 0"):
        echo(0)
    assert (echo(1), len(started)) == (1, 1)
    started[0].kill()
    assert (echo(2), len(started)) == (2, 2)

    monkeypatch.setattr(client, "_MOST_CALLS", 2)

    assert [echo(3), echo(4)] == [3, 4]
    assert [process.poll() is None for process in started] == [False, False, True]


def test_threads_get_their_own_answers_and_one_process_is_kept(started):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(echo, range(1, 13))) == list(range(1, 13))

    assert sum(process.poll() is None for process in started) == 1


def test_one_that_cannot_answer_is_reported_with_its_last_words(started, monkeypatch):
    monkeypatch.setattr(client, "_command", lambda: [sys.executable, "-c", "exit('no room')"])

    with pytest.raises(client.StoppedError, match=r"working on subject \(no room\)"):
        echo(1)
    assert len(started) == 1


def test_it_ends_and_clears_up_when_its_parent_is_killed(tmp_path):
    script = f"from kinemime.scene.headless import client; client.call({ECHO!r}, '', centimetres=1); print(); input()"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], env=environment, **pipes) as parent:
        parent.stdout.readline()
        assert any(tmp_path.iterdir())
        parent.kill()

    for _ in range(600):  # Removing its folder is the last thing that it does.
        if not any(tmp_path.iterdir()):
            break
        time.sleep(0.1)
    assert not any(tmp_path.iterdir())
