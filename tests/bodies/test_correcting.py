"""Dragging a joint in one frame of a moving body."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture import correcting, draft
from kinemime.bodies.person import POINTS, Body
from kinemime.motion.splicing import joined
from support import real_bodies, studio

FRAMES, MIDDLE = 91, 45


def held(body, trust):
    """The body's pose in every frame."""
    estimate = {correcting.TRUST: np.broadcast_to(trust, (FRAMES, len(POINTS)))}
    return replace(body, clip=joined([body.clip] * FRAMES), estimate=estimate)


def standing():
    return Body(studio.pose(), draft.figure(), studio.camera(turn=35), (0, 0, 1, 1))


def dragged(body, name, step):
    goal = np.add(correcting.points(body, MIDDLE)[name], step)
    return correcting.corrected(body, {MIDDLE: {name: goal}}, MIDDLE, name), goal


@pytest.mark.parametrize("name", ["nose", "left_wrist", "right_elbow", "right_ankle"])
@pytest.mark.parametrize("kind", ["draft", "sam3d-body"])
def test_the_joint_goes_to_its_pixel_and_the_other_limbs_stay(request, kind, name):
    body = held(standing() if kind == "draft" else real_bodies.real_bodies(request.getfixturevalue("shared"))[0], 1.0)
    metre, before = body.camera.focal / np.linalg.norm(body.clip.root_positions[0] - body.camera.position), body
    reach = 0.03 if name == "nose" else 0.12

    body, goal = dragged(body, name, np.array([0.6, -0.8]) * reach * metre)

    was, now = correcting.points(before, MIDDLE), correcting.points(body, MIDDLE)
    assert np.linalg.norm(now[name] - goal) < 0.005 * metre
    assert max(np.linalg.norm(np.subtract(now[each], was[each])) for each in ("left_ankle", "right_hip")) < 0.02 * metre
    assert np.array_equal(body.clip.rotations[:10], before.clip.rotations[:10])


def test_a_change_lasts_longer_where_the_joint_was_hidden():
    def share_after_a_third_of_a_second(trust):
        body = held(standing(), trust)
        moved = correcting.points(dragged(body, "left_wrist", (0, -30))[0], MIDDLE + 10)["left_wrist"]
        return (correcting.points(body, 0)["left_wrist"][1] - moved[1]) / 30

    hidden = (np.abs(np.arange(FRAMES) - MIDDLE) > 25)[:, None].astype(float)

    assert share_after_a_third_of_a_second(1.0) < 0.25 < 0.5 < share_after_a_third_of_a_second(hidden)
