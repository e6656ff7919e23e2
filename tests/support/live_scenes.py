"""Frames for Live's camera, whose true pose is known."""

import io
import time
from functools import cache

from PIL import Image
from support import studio

WHOLE = studio.camera(size=(320, 240))
DESK = studio.camera((0, 1.4, 0), 1.7, size=(320, 240))


@cache
def frame(left_arm=None, camera=WHOLE):
    """A JPEG of somebody whose left arm is raised by so many degrees from level, or of nobody."""
    people = [] if left_arm is None else [studio.pose(LeftArm=(0, 0, left_arm))]
    Image.fromarray(studio.photograph(camera, *people).pixels).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def waving(path):
    """A video for Chromium's fake camera. The left arm stays up, and the right hangs."""
    path.write_bytes(b"".join(frame(degrees) * 3 for degrees in (30, 40, 50, 40)))
    return path


def wait_for(holds, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found
