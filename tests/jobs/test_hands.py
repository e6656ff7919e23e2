"""Wrists and fingers from photos and video."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture.hands import fitting, posing
from kinemime.bodies.capture.hands.angles import BENDS, HIGH, LOW, mirror
from kinemime.bodies.capture.picture import Picture
from kinemime.bodies.person import FLIP, Camera
from kinemime.engine.devices import Compute
from kinemime.jobs.capture import detection
from kinemime.jobs.capture.estimators import estimator_for
from kinemime.jobs.capture.parts import SIDES
from kinemime.jobs.capture.photo import Posing
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.motion.clip import noted
from kinemime.motion.rotations import about, angles_between, from_quaternions, twist_angles
from kinemime.motion.splicing import joined
from kinemime.progress import finish
from kinemime.tools import human_studio
from kinemime.tools.benchmark_hands import GESTURES, bends, closed, hand_of, palm, signer
from numpy.testing import assert_allclose

SHUT = {"fist": [1, 1, 1, 1], "flat": [0, 0, 0, 0], "pointing": [0, 1, 1, 1], "V": [0, 0, 1, 1]}
ALONG = np.array([1.0, 0, 0])


def solved(picture, mesh="mannequin"):
    job = Posing(CaptureRequest(picture, model="draft", mesh=mesh))
    return finish(job.run())[0], " ".join(job.notes)


@pytest.fixture(scope="module")
def person():
    body = human_studio.subject(0, angles={"Leftforearm_roll": 0, "Leftwrist_up": 0})
    return replace(body, camera=Camera((800, 800), 1500, position=np.array([0, 1, 3.0])))


def reading(body, side, gesture, turn=None):
    """A hand as it would be read at the body's wrist. `turn` is from the body's own hand."""
    hand, camera = hand_of(body, side), body.camera
    pixels = camera.project(body.clip.positions[0, [hand.wrist, *hand.fingers.ravel()]])
    found = fitting.FittedHand(
        side, np.radians(GESTURES[gesture]), np.eye(3), pixels, posing.Arm(body, hand).sizes[0], 1
    )
    wanted = body.clip.world_rotations[0, hand.wrist] @ (np.eye(3) if turn is None else turn) @ hand.axes
    return replace(found, axes=found.axes_in_world(camera).T @ wanted)


def with_hands(body, side, hands):
    return replace(body, clip=posing.Arm(body, hand_of(body, side)).posed(body.clip, hands))


@pytest.mark.parametrize(("seed", "gestures"), [(0, ("fist", "V")), (4, ("pointing", "flat"))])
def test_a_photo_gives_each_hand_its_shape_and_orientation(seed, gestures):
    picture, truth = signer(seed, [np.radians(GESTURES[name]) for name in gestures], 90)

    body, notes = solved(picture)

    for side, name in zip(SIDES, gestures, strict=True):
        assert closed(bends(body, side)[0]) == SHUT[name]
        assert np.abs(bends(body, side) - bends(truth, side)).mean() < 15
        assert np.degrees(angles_between(palm(body, side), palm(truth, side))) < 35
    assert body.clip.origin.settings["fingers"]
    assert "relaxed" not in notes


def test_a_close_up_of_one_hand_gives_its_shape():
    picture, truth = signer(202, [np.radians(GESTURES["pointing"])] * 2, 130)
    x, y = truth.camera.project(truth.clip.positions[0, hand_of(truth, "left").fingers[2, 0]]).astype(int)

    body, _ = solved(Picture(picture.pixels[y - 100 : y + 100, x - 100 : x + 100].copy()))

    assert closed(bends(body, "left")[0]) == SHUT["pointing"]


def test_a_close_up_of_a_fist_gives_the_human_that_fist():
    picture, truth = signer(200, [np.radians(GESTURES["fist"])] * 2, 130)
    x, y = truth.camera.project(truth.clip.positions[0, hand_of(truth, "left").fingers[2, 0]]).astype(int)

    body, _ = solved(Picture(picture.pixels[y - 100 : y + 100, x - 100 : x + 100].copy()), "human")

    assert closed(bends(body, "left")[0]) == SHUT["fist"]
    assert posing.Arm(body, hand_of(body, "left")).sizes[0] == pytest.approx(130, rel=0.35)


def test_a_hidden_hand_and_small_hands_stay_relaxed_with_a_note():
    picture, truth = signer(0, [np.radians(GESTURES["V"])] * 2, 70)
    x, y = truth.camera.project(truth.clip.positions[0, hand_of(truth, "right").fingers[2, 0]]).astype(int)
    covered = picture.pixels.copy()
    covered[y - 50 : y + 50, max(x - 50, 0) : x + 50] = 120

    (hidden, one), (small, both) = solved(Picture(covered)), solved(Picture(picture.reduced(3)))

    assert "The right hand is hidden or unclear, so it stays relaxed." in one
    assert "The hands are too small to read" in both
    assert closed(bends(hidden, "left")[0]) == SHUT["V"]
    assert_allclose(bends(hidden, "right"), bends(small, "right"), atol=0.01)
    assert "fingers" not in small.clip.origin.settings


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("name", GESTURES)
def test_a_shape_is_found_from_any_side(side, name):
    for turn in from_quaternions(np.random.default_rng(0).normal(size=(4, 4))):
        axes = mirror(side) @ turn
        points = fitting.landmarks(np.radians(GESTURES[name])) @ axes.T

        hand = fitting.fit(side, 500 * points[:, :2], 500 * points[:, 2], points)

        assert closed(np.degrees(hand.angles[:, BENDS])) == SHUT[name]
        assert np.degrees(angles_between(hand.axes, axes)) < 12
        assert hand.size == pytest.approx(90, rel=0.15)


def test_nonsense_landmarks_give_a_possible_hand():
    for points in np.random.default_rng(0).normal(0, 0.05, (4, 21, 3)):
        angles = fitting.fit("left", 500 * points[:, :2], 500 * points[:, 2], points).angles

        assert ((angles >= LOW) & (angles <= HIGH)).all()


def test_the_forearm_takes_most_of_a_twist_and_the_wrist_keeps_to_its_limits(person):
    twisted, bent = (
        with_hands(person, "left", [reading(person, "left", "flat", about(axis, np.radians(degrees)))])
        for axis, degrees in ((ALONG, 90), ([0, 1.0, 0], 90))
    )
    wrist = hand_of(person, "left").wrist

    assert_allclose(np.degrees(twist_angles(twisted.clip.rotations[0, wrist - 1 : wrist + 1], ALONG)), (54, 36), atol=2)
    assert_allclose(twisted.clip.positions[0, : wrist + 1], person.clip.positions[0, : wrist + 1], atol=1e-6)
    assert np.degrees(angles_between(bent.clip.rotations[0, wrist], np.eye(3))) == pytest.approx(40, abs=1)


def test_an_arm_takes_only_its_own_hand(person):
    arms, own = [posing.Arm(person, hand_of(person, side)) for side in SIDES], reading(person, "left", "V")
    others = [
        replace(own, side="right"),  # Of somebody who holds this hand.
        replace(own, pixels=own.pixels + own.size),
        replace(own, size=2.5 * own.size),  # Nearer the camera.
        reading(person, "left", "V", about([0, 1.0, 0], np.pi)),  # In a handshake.
    ]

    assert posing.owned(arms, 0, others) == {}
    assert posing.owned(arms, 0, [*others, own]) == {"left": own}


def test_video_crosses_short_gaps_drops_misreadings_and_lets_go_of_a_lost_hand(person):
    fist, flat = (reading(person, "left", name) for name in ("fist", "flat"))
    hands = [fist] * 5 + [flat] + [fist] * 4 + [None] * 8 + [fist] * 6 + [flat] * 6 + [None] * 25 + [fist] + [None] * 4
    body = replace(person, clip=replace(joined([person.clip] * len(hands)), fps=30))

    curl = bends(with_hands(body, "left", posing.without_flickers(hands, 30)), "left")[:, 2, 1]

    assert_allclose(curl[:24], 100, atol=0.1)
    assert_allclose(curl[24:30], 0, atol=0.1)
    assert_allclose(curl[41:], bends(person, "left")[0, 2, 1], atol=0.1)
    assert 0 <= np.diff(curl[29:42]).min() <= np.diff(curl[29:42]).max() < 0.2 * curl[-1]


def test_sams_mesh_parameters_and_arrays_follow_its_refined_hands(tiny_body_model):
    estimator, picture = estimator_for(tiny_body_model, Compute(), "human"), Picture(np.zeros((64, 64, 3), np.uint8))
    finish(estimator.load())
    before = finish(estimator.estimate(detection.Finder(picture), (0, 0, 64, 64), None, Camera((64, 64), 90), {}, None))
    posed = before
    for side, name in zip(SIDES, ("fist", "V"), strict=True):
        posed = with_hands(posed, side, [reading(before, side, name, about([0.6, 0.8, 0], 0.4))])

    body = estimator.described(replace(posed, clip=noted(posed.clip, fingers=True)))

    arrays, model = body.estimate, estimator._network.model
    for side, name in zip(SIDES, ("fist", "V"), strict=True):
        assert closed(bends(body, side)[0]) == SHUT[name]
        assert_allclose(palm(body, side), palm(posed, side), atol=1e-4)
    for ours, key in ((body.vertices, "pred_vertices"), (body.clip.positions[0], "pred_joint_coords")):
        assert_allclose(ours, (arrays[key][-len(ours) :] + arrays["pred_cam_t"]) * FLIP, atol=1e-4)
    seen = body.camera.project((arrays["pred_keypoints_3d"] + arrays["pred_cam_t"]) * FLIP)
    assert_allclose(arrays["pred_keypoints_2d"], seen, atol=1e-2)
    keys = ("pred_pose_raw", "shape_params", "scale_params", "hand_pose_params")
    raw = np.concatenate([arrays[key] for key in keys]).astype(float)
    assert_allclose(model.tables.parameters(raw), arrays["mhr_model_params"], atol=1e-3)
