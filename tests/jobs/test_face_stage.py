"""The head's direction, the gaze and the expression, on renders whose truth is known and on a real photo."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture import expression
from kinemime.bodies.capture.face_model import face_model
from kinemime.bodies.capture.picture import Picture, read
from kinemime.bodies.human.data import topology
from kinemime.bodies.person import FLIP, Camera
from kinemime.engine.devices import Compute
from kinemime.jobs.capture import loaded_networks, parts
from kinemime.jobs.capture.detection import Finder
from kinemime.jobs.capture.estimators import estimator_for
from kinemime.jobs.capture.face_stage import FaceStage
from kinemime.jobs.capture.photo import Posing
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.motion.clip import noted, with_rotations
from kinemime.motion.rotations import about, angles_between
from kinemime.motion.splicing import joined
from kinemime.progress import finish
from kinemime.tools import human_studio
from numpy.testing import assert_allclose

NECK = [4, 5, 6]
STILL = dict.fromkeys(("bow", "lean", "turn", "nod", "tilt", "look"), 0)
BLINK = {"eyeBlinkLeft": 1, "eyeBlinkRight": 1}
BROWS = {"browInnerUp": 1, "browOuterUpLeft": 1, "browOuterUpRight": 1}


def sitter(face, size=256, aside=0.0, **angles):
    """A picture, and the body that it shows."""
    body = human_studio.subject(2001, angles=STILL | angles, face=face)
    camera = Camera((size, size), 2.2 * size, position=body.clip.positions[0, 6] + (aside, 0.03, 1))
    return human_studio.photograph(camera, [body], 2001)[0], replace(body, camera=camera)


def seen(pictures, body, person=None, fps=30):
    """What the stage makes of the body, with its neck straightened, and the stage's notes."""
    stage, clip = FaceStage(), replace(with_rotations(body.clip, NECK, np.eye(3)), face={}, fps=fps)
    for picture in pictures:
        stage.look(picture, person)
    return stage.apply(replace(body, clip=joined([clip] * len(pictures)))).clip, " ".join(stage.notes)


def strong(clip, least=0.35):
    return {name for name, curve in clip.face.items() if curve.max() > least}


@pytest.fixture(scope="module")
def resting():
    return sitter({})


@pytest.mark.parametrize(
    "face",
    [
        {},
        {"eyeBlinkLeft": 1, "jawOpen": 0.7},
        {"mouthSmileLeft": 0.9, "mouthSmileRight": 0.9, "eyeLookOutLeft": 1, "eyeLookInRight": 1},
    ],
)
def test_a_photo_gives_its_shapes_and_no_others(face):
    picture, body = sitter(face)

    clip, notes = seen([picture], body)

    assert strong(clip) == set(face) and not notes


def test_the_neck_shares_the_heads_turn_and_the_landmarks_lie_on_the_mesh():
    picture, body = sitter({}, aside=0.08, look=28, tilt=12, nod=8)

    clip, _ = seen([picture], body)

    assert np.degrees(angles_between(clip.world_rotations[0, 6], body.clip.world_rotations[0, 6])) < 8
    assert np.degrees(angles_between(clip.rotations[0, NECK], np.eye(3))).min() > 5
    (face,) = parts.all_faces(picture)
    misses = np.linalg.norm(body.camera.project(face_model().on_mesh(body.vertices)) - face.pixels, axis=1)
    assert np.median(misses) < 0.03 * face.size
    assert topology().region("eyes")[face_model().corners[468:]].all()


def test_sams_mesh_parameters_and_arrays_follow_its_turned_head(tiny_body_model):
    estimator, picture = estimator_for(tiny_body_model, Compute(), "human"), Picture(np.zeros((64, 64, 3), np.uint8))
    finish(estimator.load())
    before = finish(estimator.estimate(Finder(picture), (0, 0, 64, 64), None, Camera((64, 64), 90), {}, None))
    neck, head = map(before.clip.skeleton.names.index, ("c_neck", "c_head"))
    turn = before.clip.world_rotations[0, head] @ about([0.6, 0.8, 0], 0.5)

    turned = expression.with_head(before, turn[None], np.array([0]))
    body = estimator.described(replace(before, clip=noted(turned, head=True)))

    arrays = body.estimate
    assert_allclose(body.clip.world_rotations[0, head], turn, atol=1e-4)
    assert 0.1 < angles_between(body.clip.rotations[0, neck], before.clip.rotations[0, neck]) < 0.4
    assert_allclose(body.vertices, (arrays["pred_vertices"] + arrays["pred_cam_t"]) * FLIP, atol=1e-4)
    raw = np.concatenate([arrays[key] for key in ("pred_pose_raw", "shape_params", "scale_params", "hand_pose_params")])
    assert_allclose(
        estimator._network.model.tables.parameters(raw.astype(float)), arrays["mhr_model_params"], atol=1e-3
    )


@pytest.mark.parametrize(("size", "look", "reason"), [(72, 0, "too small"), (256, 80, "turned")])
def test_a_small_or_turned_face_stays_relaxed_with_a_note(size, look, reason):
    picture, body = sitter({"jawOpen": 1}, size, look=look)

    clip, notes = seen([picture], body)

    assert not clip.face and reason in notes and "stays relaxed" in notes


def test_a_small_face_is_found_from_the_body_alone():
    picture, body = sitter({"jawOpen": 0.8}, 200)
    wide = Picture(np.pad(picture.pixels, ((600, 600), (600, 600), (0, 0)), "edge"))

    clip, _ = seen([wide], replace(body, camera=replace(body.camera, size=wide.size)))

    assert not parts.all_faces(wide) and strong(clip) == {"jawOpen"}


def test_a_bystanders_face_is_not_taken():
    picture, body = sitter({"jawOpen": 1})

    clip, notes = seen(
        [picture], replace(body, camera=replace(body.camera, position=np.add(body.camera.position, (0.3, 0, 0))))
    )

    assert not clip.face and "stays relaxed" in notes


def test_a_video_keeps_a_blink_of_one_frame_and_relaxes_when_the_face_is_lost(resting):
    (rest, body), blink, brows = resting, sitter(BLINK)[0], sitter(BROWS)[0]
    lost = Picture(np.full_like(rest.pixels, 128))

    clip, notes = seen([*[rest] * 5, blink, *[rest] * 5, brows, lost, brows, *[lost] * 5], body, fps=12)

    assert strong(clip[:5], 0.1) == strong(clip[6:11], 0.1) == set()
    assert strong(clip[5:6], 0.8) == set(BLINK)
    raised = clip.face["browInnerUp"]
    assert raised[11:14].min() > 0.6 and raised[13] > raised[14] > raised[15] > raised[16] == raised[-1] == 0
    assert "6 of 19 frames" in notes


def test_a_video_learns_the_persons_own_face():
    moves = np.zeros((30, 478, 2))
    moves[:, [336, 296, 334, 293, 107, 66, 105, 63], 1] = 0.003  # Brows that are high by nature.

    photo = expression.expressions(moves[:1], np.full(1, 200), np.arange(1), 1, 30)
    video = expression.expressions(moves, np.full(30, 200), np.arange(30), 30, 30)

    assert 0.1 < max(map(np.max, photo.values())) < 0.5 and not any(name.startswith("brow") for name in video)


def test_the_face_follows_skipped_and_missing_frames():
    seen = {"jawOpen": np.array([0.2, 0.8, 0.6])}

    jaw = expression.over_all_frames(seen, np.array([0, 3, 60]), 61, 30, 3)["jawOpen"]

    assert_allclose(jaw[:4], [0.2, 0.4, 0.6, 0.8])
    assert not jaw[12:52].any() and jaw[60] == 0.6 and np.abs(np.diff(jaw)).max() < 0.21


def test_a_real_smile_is_read_unless_a_hand_covers_it(shared):
    picture = read(shared / "bodies" / "photos" / "astronaut.png")
    (body,) = finish(Posing(CaptureRequest(picture, model="draft", mesh="mannequin")).run())
    person = loaded_networks.draft().people(picture.pixels)[0]
    pixels, metres = person.pixels.copy(), person.metres.copy()
    pixels[19], metres[19] = pixels[9], metres[9] - (0, 0, 0.05)  # The left index finger, at the mouth.

    covered, notes = seen([picture], body, replace(person, pixels=pixels, metres=metres, visibility=np.ones(33)))

    assert strong(body.clip, 0.6) == {"mouthSmileLeft", "mouthSmileRight"}
    assert not covered.face and "behind a hand" in notes
