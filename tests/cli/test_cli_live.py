"""`kinemime live`, with its page in a real browser whose camera plays a video."""

import json
import shutil
import signal
import subprocess
import sys
import time
import urllib.request

import kinemime
import pytest
from kinemime.tools import fake_camera
from support import live_scenes


@pytest.fixture
def command(tmp_path):
    """Gives the running command, and its page's address."""
    arguments = ["live", "-o", "take.npz", "--no-browser", "--model", "draft", "--countdown", "1", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-Pm", "kinemime.cli", *arguments], cwd=tmp_path, **pipes) as process:
        try:
            yield process, next(line for line in process.stderr if "http://" in line).split()[-1]
        finally:
            process.kill()


def hands_over_shoulders(clip):
    height = dict(zip(clip.skeleton.names, clip.positions[..., 1].mean(0), strict=True))
    return [height[f"{side}Hand"] > height[f"{side}Arm"] for side in ("Left", "Right")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_tells_of_a_refused_camera_then_records_a_mirrored_take(command, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    (process, address), flags = command, fake_camera.chromium_flags(live_scenes.waving(tmp_path / "a.mjpeg"), False)
    api.expect.set_options(timeout=90_000)

    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        complaints, requests = [], []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        api.expect(page.locator("#message")).to_contain_text("may not use the camera")

        page.context.grant_permissions(["camera"])
        page.check("#mirror")
        page.fill("#seconds", "0.3")
        page.click("#record", timeout=90_000)
        api.expect(page.locator("#message")).to_contain_text("The take is being made")
        assert page.locator("video").evaluate("video => video.srcObject") is None
    report, said = process.communicate(timeout=200)

    clip = kinemime.load(tmp_path / "take.npz")
    assert hands_over_shoulders(clip) == [False, True] and clip.frames == json.loads(report)["frames"] <= 10
    assert "may not use the camera" in said and "Recording in 1" in said
    assert not complaints and all(url.startswith((address, "data:")) for url in requests)
    assert {path.name for path in tmp_path.iterdir()} == {"a.mjpeg", "take.npz"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_keeps_what_was_recorded_and_closes_the_port(command, tmp_path):
    process, address = command
    page = fake_camera.FakePage(address)
    page.send(live_scenes.frame(30))
    page.ask("record", countdown=0)
    for _ in range(4):
        page.send(live_scenes.frame(30))

    process.send_signal(signal.SIGINT)
    time.sleep(0.05)
    process.send_signal(signal.SIGINT)  # An impatient second one must not cut the take short.

    assert process.wait(200) == 0 and (clip := kinemime.load(tmp_path / "take.npz")).frames == 4
    assert hands_over_shoulders(clip) == [True, False]
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(address)
