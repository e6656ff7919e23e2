"""From frames to a motion, on footage whose true motion is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from kinemime.bodies.capture import doubts
from kinemime.errors import KinemimeError
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.jobs.capture.video import Tracking
from kinemime.motion.clip import with_fingers
from kinemime.motion.rotations import about
from kinemime.progress import finish
from support import studio, walker

CAMERA = studio.camera((0, 0.9, 0.6), 3.6, pitch=10, turn=65, size=(400, 320))
STEP, FEET = 3, [69, 70, 74, 75]


@pytest.fixture(scope="module")
def walk():
    clip = walker.walk(frames=49)
    arms = clip.rotations.copy()
    for name, turn in (("LeftArm", -1.2), ("RightArm", 1.2)):
        arms[:, clip.skeleton.names.index(name)] = about([0, 0, 1.0], turn)
    return with_fingers(replace(clip, rotations=arms))


def misses(body, clip):
    """In the picture, for each frame, as a share of the person's height."""
    found, true = (each.positions[: body.clip.frames, studio.LIMBS] for each in (body.clip, clip))
    height = np.ptp(CAMERA.project(clip.positions[0])[:, 1])
    pixels = [body.camera.at(frame).project(joints) for frame, joints in enumerate(found)]
    return np.linalg.norm(pixels - CAMERA.project(true), axis=-1).mean(1) / height


def test_a_person_is_followed_past_somebody_nearer_and_the_feet_are_locked(walk):
    turn, rotations = about([0, 1.0, 0], np.pi), walk.rotations.copy()
    rotations[:, 0] = turn @ rotations[:, 0]
    other = replace(walk, rotations=rotations, root_positions=walk.root_positions @ turn.T + (0.6, 0, 1.5))
    frames = [studio.photograph(CAMERA, walk, (other, studio.GREEN), frame=frame) for frame in range(0, 49, STEP)]
    pixels = CAMERA.project(studio.skin(walk, 0))

    request = CaptureRequest(Path("walk.mp4"), step=STEP, box=(*pixels.min(0), *pixels.max(0)))
    (body,) = finish(Tracking(request, len(frames)).run(frames))

    clip = body.clip
    slides = np.linalg.norm(np.diff(clip.positions[:, FEET], axis=0), axis=-1)[clip.contacts[1:] & clip.contacts[:-1]]
    assert clip.frames == 49 and misses(body, walk).max() < 0.12  # The person is hidden for half a second.
    assert len(slides) > 30 and slides.max() < 0.001 and clip.positions[:, FEET, 1].min() > 0
    assert np.degrees(np.arcsin(body.camera.axes[1, 2])) == pytest.approx(10, abs=6)


def test_empty_and_broken_frames_are_bridged(walk, tmp_path):
    frames = [studio.photograph(CAMERA, walk, frame=frame) for frame in range(0, 22, STEP)]
    (broken := tmp_path / "shot_4.png").write_bytes(b"\x89PNG")
    frames[3:5] = studio.photograph(CAMERA), broken
    tracking = Tracking(CaptureRequest(tmp_path, step=STEP), len(frames))

    (body,) = finish(tracking.run(frames))

    assert body.clip.frames == 22 and misses(body, walk).max() < 0.08
    assert "shot_4.png" in tracking.warnings[-1]
    assert [each for each in doubts.of(body.clip.origin) if each.reason != "unclear"] == [
        (8, 10, "lost"),
        (11, 13, "broken"),
    ]
    with pytest.raises(KinemimeError, match=r"shot_4\.png"):
        finish(Tracking(CaptureRequest(tmp_path), 2).run(frames[4:6]))
