"""Finding everybody, and close-ups, on drawn people."""

import numpy as np
import pytest
from kinemime.bodies.capture.fitting import Fit
from kinemime.jobs.capture import close_ups, detection
from kinemime.jobs.capture.tracking import PersonTracker
from kinemime.tools import human_studio
from support import studio


def test_someone_small_beside_someone_large_is_found_and_nobody_else():
    camera = studio.camera(distance=3, size=(960, 540))
    people = [studio.pose(place=(-0.6, 0)), studio.pose(place=(2.6, -7))]

    found = detection.Finder(studio.photograph(camera, people[0], (people[1], studio.GREEN))).people

    wrists = [camera.project(person.positions[0, 14]) for person in people]
    np.testing.assert_allclose([person.pixels[15] for person in found], wrists, atol=20)


@pytest.mark.parametrize(("view", "mark", "joint"), [("face", 2, "LeftEye"), ("left_hand", 15, "LeftHand")])
def test_a_close_up_gives_a_standing_body_that_lines_up(view, mark, joint):
    picture, truth = (shot := human_studio.shot(0, view)).picture, shot.truth
    (person,) = (close_ups.of_faces if view == "face" else close_ups.of_hands)(picture)
    camera = detection.camera_for(picture, None)

    marks = Fit(detection.sighting(person, camera)).marks

    true = truth.camera.project(truth.clip.positions[0, truth.clip.skeleton.names.index(joint)])
    assert np.linalg.norm(camera.project(marks[mark]) - true) < 0.06 * min(picture.size)
    assert (marks[11:13] - marks[27:29])[:, 1].min() > 1.2


def test_a_hand_alone_is_followed_through_a_video():
    picture, tracker = human_studio.shot(0, "left_hand").picture, PersonTracker(None, None, 1 / 30)

    assert [close_ups.is_close_up(tracker.find(picture)) for _ in range(2)] == [True, True]
