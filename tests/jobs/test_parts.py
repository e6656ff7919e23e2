"""The outline, hands and face. The expected numbers are MediaPipe 0.10.21's on the same pictures."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.bodies.capture.picture import Picture, read
from kinemime.engine.mediapipe import layers
from kinemime.engine.mediapipe.draft import NAMES
from kinemime.engine.mediapipe.face import load_face
from kinemime.engine.mediapipe.hands import HandNetworks, load_hands
from kinemime.engine.sam3d.precision_check import drawn_person
from kinemime.jobs.capture import hand_search, loaded_networks, parts
from kinemime.jobs.capture.hand_tracking import HandTracker
from kinemime.models import store
from numpy.testing import assert_allclose
from scipy import ndimage
from support.drawn_parts import drawn_face, drawn_hand

WRIST_AND_TIPS = np.array([(159.6, 238.1), (60.5, 142.5), (107, 52), (152.4, 39.5), (189.6, 55.4), (223.5, 92.2)])
FEATURES = [1, 152, 61, 159, 334, 468, 473]  # The nose, chin, a lip, a lid, a brow and the irises.
DRAWN = [(150.7, 173.8), (150.8, 242.7), (126.6, 200.3), (120.4, 129.4), (186.6, 111.2), (122.2, 135.7), (178.8, 135.5)]
REAL = [(223, 130.7), (221.2, 178.2), (202, 139.2), (203.1, 97.5), (254.2, 89.5), (203.5, 100.9), (246.3, 103.5)]


@pytest.fixture(scope="module")
def person():
    return loaded_networks.draft().people(drawn_person())[0]


def with_hands_at(person, **wrists):
    """The body's landmarks say that these hands point up, and that any other is hidden."""
    pixels, visibility = person.pixels.copy(), np.zeros(len(NAMES))
    for side, wrist in wrists.items():
        numbers = [NAMES.index(f"{side}_{name}") for name in ("wrist", "little", "index")]
        pixels[numbers], visibility[numbers] = np.add(wrist, [(0, 0), (20, -80), (-20, -90)]), 1
    return replace(person, pixels=pixels, visibility=visibility)


def test_a_hand_alone_is_mediapipes():
    (hand,) = parts.all_hands(Picture(drawn_hand()))

    assert_allclose(hand.pixels[::4], WRIST_AND_TIPS, atol=0.5)
    assert_allclose(hand.metres[[0, 8]], [(0.0054, 0.0799, 0.0295), (-0.0441, -0.0683, -0.0143)], atol=1e-3)
    assert hand.rightness == pytest.approx(1 - 0.653, abs=0.03)  # MediaPipe's label is for a mirrored picture.
    assert hand.size == pytest.approx(200, rel=0.15)


def test_a_face_alone_is_mediapipes():
    (face,) = parts.all_faces(Picture(drawn_face()))

    assert_allclose(face.pixels[FEATURES], DRAWN, atol=0.3)
    assert face.size == pytest.approx(160, rel=0.15)


def test_a_face_on_a_body_is_mediapipes(shared):
    picture = read(shared / "bodies" / "photos" / "astronaut.png")

    face = parts.face(picture, loaded_networks.draft().people(picture.pixels)[0])

    assert_allclose(face.pixels[FEATURES], REAL, atol=0.3)


def test_a_hand_that_both_wrists_lead_to_belongs_to_the_nearer(person):
    found = parts.hands(Picture(drawn_hand()), with_hands_at(person, left=(158, 235), right=(135, 245)))

    assert [*found] == ["left"]
    assert_allclose(found["left"].pixels[4::4], WRIST_AND_TIPS[1:], atol=8)


def test_a_tracked_hand_takes_one_look_and_is_found_again_after_a_leap(person, monkeypatch):
    wide, tracker, looks = np.pad(drawn_hand(), ((0, 0), (0, 400), (0, 0)), "edge"), HandTracker(), []
    landmarks = HandNetworks.landmarks
    monkeypatch.setattr(HandNetworks, "landmarks", lambda *given: looks.append(1) or landmarks(*given))
    monkeypatch.setattr(hand_search, "hand_size", lambda *_: 180)

    def seen(shift):
        looks.clear()
        moved = with_hands_at(person, left=(158 + shift, 235))
        ((_, hand),) = tracker.look(Picture(np.roll(wide, shift, 1)), moved)
        return hand.pixels - (shift, 0), len(looks)

    (first, _), near, far = map(seen, (0, 5, 390))

    assert near[1] == 1
    assert_allclose([near[0], far[0]], [first, first], atol=6)


def test_a_tracked_face_keeps_its_place_in_the_list_when_another_comes():
    blank = np.full_like(drawn_face(), 90)
    first = parts.all_faces(Picture(np.hstack([blank, drawn_face()])), most=2)

    old, new = parts.all_faces(Picture(np.hstack([drawn_face(), drawn_face(gaze=6)])), first, most=2)

    assert_allclose(new.pixels[473], DRAWN[-1], atol=2)
    assert old.pixels[473, 0] - 300 == pytest.approx(DRAWN[-1][0] + 6, abs=3)


@pytest.mark.parametrize("shape", [(1, 1), (300, 4)])
def test_a_blank_picture_has_no_parts(person, shape):
    picture = Picture(np.full((*shape, 3), 128, np.uint8))
    shrunk = replace(person, pixels=np.zeros_like(person.pixels))

    assert parts.all_hands(picture) == parts.all_faces(picture) == []
    assert parts.hands(picture, shrunk) == {} and parts.face(picture, shrunk) is None


def test_the_outline_covers_a_leaning_figure():
    upright = drawn_person()
    drawn = np.abs(upright - np.median(upright[:, :60], 1, keepdims=True)).max(-1) > 22
    image, shape = (ndimage.rotate(each, 20, reshape=False, order=0, mode="nearest") for each in (upright, drawn))
    (person,) = loaded_networks.draft().people(image)

    for factor in (1, 4):
        found, true = (
            parts.outline(Picture(image), person, factor) > 0.5,
            shape[factor // 2 :: factor, factor // 2 :: factor],
        )
        assert (found & true).sum() / (found | true).sum() > 0.85


@pytest.mark.parametrize(("size", "outputs"), [(1, 1), (1, 4), (3, 1), (3, 2), (5, 3)])
def test_convolutions_are_scipys(size, outputs):
    random, rows, columns = np.random.default_rng(0), 7, 4
    x, weight = (random.normal(size=shape).astype("f") for shape in ((rows, columns, 3), (size, size, 3, outputs)))
    planes = [
        [ndimage.correlate(x[..., i], weight[..., i, o], mode="constant") for i in range(3)] for o in range(outputs)
    ]

    whole = layers.convolve((rows, columns, outputs), weight, np.ones(columns * outputs, "f"), 1, x)
    each = layers.convolve_each(x.shape, weight[..., 0], np.zeros(columns * 3, "f"), 1, x)

    assert_allclose(whole, np.sum(planes, 1).transpose(1, 2, 0) + 1, atol=1e-4)
    assert_allclose(each, np.dstack(planes[0]), atol=1e-4)


def test_a_missing_or_swapped_file_is_refused(tmp_path):
    with pytest.raises(KinemimeError, match=r"hands\.gguf"):
        load_hands(tmp_path / "hands.gguf")
    with pytest.raises(KinemimeError, match="hand networks"):
        load_face(store.HANDS)
