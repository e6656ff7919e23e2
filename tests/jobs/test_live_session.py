"""Live's server and its recording, with the requests that the page makes."""

import http.client
import io
import signal
import sys
import time
from urllib.parse import urlsplit

import pytest
from kinemime.jobs.capture.live import session as sessions
from kinemime.jobs.capture.live.frames import MOST_BYTES, Glimpse
from kinemime.jobs.capture.live.server import serving
from kinemime.tools.fake_camera import FakePage
from PIL import Image


def picture(size=(32, 32), kind="JPEG"):
    Image.new("L", size).save(file := io.BytesIO(), kind)
    return file.getvalue()


FRAME = picture()


@pytest.fixture
def session():
    return sessions.LiveSession(3, None, False)


@pytest.fixture
def address(session):
    with serving(session) as address:
        yield address
        session.page_knows.set()


@pytest.fixture
def page(address):
    """It has a picture, and is recording."""
    page = FakePage(address)
    page.send(FRAME)
    page.ask("record", countdown=0)
    return page


def answer(address, method, path=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=20)
    connection.request(method, parts.path + "state" * (method == "POST") if path is None else path, headers=headers)
    return connection.getresponse()


def test_only_the_page_itself_is_answered(address, capfd):
    host, token = urlsplit(address)[1:3]
    own = f"http://{host}"

    assert host.startswith("127.0.0.1:") and len(token) > 32
    assert (first := answer(address, "GET")).status == answer(address, "POST", Origin=own).status == 200
    assert "default-src 'none'" in first.headers["Content-Security-Policy"]
    assert first.headers["Referrer-Policy"] == "no-referrer"
    for path in ("/", "/page.js", token[:-2] + "/", token[:-1] + "x/", token.swapcase()):
        assert answer(address, "GET", path).status == answer(address, "POST", path, Origin=own).status == 403
    for other in ("http://site.example", "null", own + "0"):
        assert answer(address, "POST", Origin=other).status == answer(address, "GET", Origin=other).status == 403
    assert answer(address, "POST").status == answer(address, "GET", Host="site.example").status == 403
    assert answer(address, "GET", token + "../server.py").status == 404
    assert answer(address, "POST", Origin=own, **{"Content-Length": str(MOST_BYTES + 1)}).status == 413
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_tab_that_closes_before_its_answer_sends_no_signal_that_would_end_blender(address, session):
    page, parts, signals = FakePage(address), urlsplit(address), []
    before = signal.signal(signal.SIGPIPE, lambda *_: signals.append(1))
    connection = http.client.HTTPConnection(parts.netloc)
    path = f"{parts.path}frame?camera={page.camera}&time=1&age=0"
    connection.request("POST", path, FRAME, {"Origin": f"http://{parts.netloc}"})
    connection.close()
    time.sleep(0.4)
    signal.signal(signal.SIGPIPE, before)

    assert session.phase == "following" and not signals


def test_a_bad_frame_or_length_is_refused_and_costs_the_recording_nothing(page, session):
    page.send(FRAME)
    for bad in (b"", b"\xff\xd8\xff", picture(kind="PNG"), picture((2400, 1800)), picture((4, 400))):
        with pytest.raises(ValueError, match="A frame"):
            page.send(bad)
    for values in ({"time": "nan", "age": 0}, {"time": 1, "age": "nan"}, {"time": "soon", "age": 0}, {}):
        with pytest.raises(ValueError, match=r"number|not one that the page makes"):
            page.ask("frame", FRAME, camera=page.camera, **values)
    for values in ({"countdown": -1}, {"countdown": "nan"}, {"countdown": 0, "seconds": 601}):
        with pytest.raises(ValueError, match="must be from"):
            page.ask("record", **values)

    assert page.send(FRAME)["phase"] == "recording" and len(session.recording.frames) == 2


def test_the_preview_gets_only_the_newest_frame_and_the_recording_all_in_order(page, session):
    for step in (1, 0.2, -0.1, 0, 0.2):
        page.send(FRAME, step)

    assert session.newest.take().time == page.time and session.newest.take() is None
    assert [frame.time - page.time for frame in session.recording.frames] == pytest.approx([-0.3, -0.2, -0.1, 0])


def test_a_first_frame_of_the_previews_size_does_not_cost_the_take_its_others(page, session):
    for jpeg in (picture((24, 24)), FRAME, FRAME):
        page.send(jpeg)
    page.ask("stop")

    assert [frame.jpeg for frame in session.recording.frames] == [FRAME, FRAME]


def test_nothing_is_kept_of_the_countdown_and_a_length_ends_the_recording(page, session):
    page.ask("stop")
    assert page.ask("record", countdown=30)["number"] == 30
    assert page.send(FRAME)["phase"] == "countdown" and page.ask("stop")["phase"] == "following"

    page.ask("record", countdown=0, seconds=2)
    states = [page.send(FRAME, 0.75) for _ in range(4)]

    assert [state["number"] for state in states] == [2, 2, 1, None] and session.recording.seconds == pytest.approx(1.5)
    assert session.over.is_set() and not session.recording.warnings


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("unplugged", "was unplugged"), ("closed", "was closed"), ("tab", "was changed"), ("long", "10 minutes"),
     ("silence", "stopped coming")],
)  # fmt: skip
def test_trouble_ends_a_recording_and_keeps_it(page, address, session, monkeypatch, trouble, said):
    for _ in range(3):
        page.send(FRAME, 0.5)

    if trouble == "tab":
        FakePage(address)
    elif trouble == "long":
        page.send(FRAME, 600)
    elif trouble == "silence":
        monkeypatch.setattr(sessions, "_SILENCE", 0.001)
        time.sleep(0.002)
        session.check_camera()
    else:
        page.ask("fault", camera=page.camera, fault=trouble)

    assert session.over.is_set() and len(session.recording.frames) == 3
    assert said in session.recording.warnings[0] and said in page.ask("state")["message"]


@pytest.mark.parametrize(("fault", "said"), [("refused", "Allow it"), ("busy", "is busy"), ("missing", "Plug one in")])
def test_a_camera_that_does_not_start_is_named_and_can_be_tried_again(address, session, fault, said):
    page = FakePage(address)

    assert said in page.ask("fault", camera=page.camera, fault=fault)["message"] and session.has_trouble
    with pytest.raises(ValueError, match=said):
        page.ask("record", countdown=0)
    assert FakePage(address).send(FRAME)["message"] == "Ready to record."


def test_a_recording_of_nobody_can_be_tried_again_and_one_ends_where_the_person_left(page, session):
    def record(*people):
        for is_there in people:
            page.send(FRAME, 1)
            session.saw(session.newest.take(), Glimpse(page.time, is_there, True), [])
        return page.ask("stop")["message"]

    assert "Nobody was in the recording" in record(False, False, False) and not session.over.is_set()
    page.ask("record", countdown=0)
    assert "left the picture after 5.0 s" in record(False, True, False, True, True, False, False)
    assert len(session.recording.frames) == 4
