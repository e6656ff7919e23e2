"""The draft model: against MediaPipe's own output, and on a drawn figure."""

import io
import json

import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.engine.mediapipe.detector import LEAST_SCORE, overlaps
from kinemime.engine.mediapipe.draft import NAMES, Draft, load_draft
from kinemime.engine.mediapipe.regions import Region
from kinemime.engine.sam3d.precision_check import BOX, drawn_person
from kinemime.jobs.capture import loaded_networks
from kinemime.jobs.models import choose
from kinemime.models import store
from kinemime.models.catalogue import DRAFT
from kinemime.tools import draft_model, package
from numpy.testing import assert_allclose
from PIL import Image

JOINTS = {"right_elbow": (182, 202), "left_elbow": (344, 190), "right_knee": (222, 360), "left_knee": (296, 356)}
WHICH, PLACES = [NAMES.index(name) for name in JOINTS], np.array([*JOINTS.values()])
NEAR = 22  # Pixels: 5% of the figure's height.


@pytest.fixture(scope="module")
def draft():
    return loaded_networks.draft()


@pytest.fixture(scope="module")
def figure():
    return drawn_person()


@pytest.mark.parametrize("name", ["skier", "astronaut", "cameraman"])
def test_the_landmarks_are_mediapipes(shared, draft, name):
    photos = shared / "bodies" / "photos"
    label = json.loads((photos / "labels.json").read_bytes())[name]
    image, expected = (
        np.asarray(Image.open(photos / label["file"]).convert("RGB")),
        np.array(label["mediapipe_landmarks"]),
    )

    (person,) = draft.people(image)

    assert vars(person.region) == pytest.approx(label["mediapipe_region"], abs=0.01)
    assert_allclose(person.pixels, expected[:, :2] * label["size"], atol=1)
    assert_allclose(person.visibility, expected[:, 3], atol=0.01)
    assert_allclose(person.metres, np.array(label["mediapipe_world_landmarks"])[:, :3], atol=3e-3)


def test_four_looks_mind_compression_less_than_one(skier, draft):
    clean, looks = Image.open(skier).convert("RGB"), []
    for kind in ("PNG", "JPEG", "WEBP"):
        clean.save(file := io.BytesIO(), kind)
        (person,) = draft.people(image := np.asarray(Image.open(file)))
        looks.append([person.metres, draft.steadied(image, person).metres])

    one, four = np.linalg.norm(np.subtract(looks[1:], looks[0]), axis=-1).mean((0, 2))
    assert four < 0.6 * one


def test_two_people_are_told_apart_and_a_box_picks_one(draft, figure):
    image = np.hstack([figure[:, 100:412], figure[:, 100:412]])

    left, right = sorted(draft.people(image), key=lambda person: person.box)
    picked = draft.in_box(image, np.add(BOX, (212, 0, 212, 0)))

    assert_allclose(left.pixels[WHICH] + (100, 0), PLACES, atol=NEAR)
    assert_allclose(right.pixels[WHICH] - (212, 0), PLACES, atol=NEAR)
    assert picked.is_same_person(right) and not picked.is_same_person(left)
    assert overlaps(np.add(left.box, (100, 0, 100, 0)), np.array(BOX)) > 0.8


def test_tracking_follows_a_person_who_moves(draft, figure):
    (person,) = draft.people(figure)
    for shift in (20, 40, 60):
        person = draft.landmarks(np.roll(figure, shift, 1), person.next_region)

    assert_allclose(person.pixels[WHICH] - (60, 0), PLACES, atol=NEAR)


def test_a_small_person_is_found(draft, figure):
    image = np.pad(figure, ((1000, 0), (300, 2200), (0, 0)), "edge")

    (person,) = draft.people(image)

    assert_allclose(person.pixels[WHICH] - (300, 1000), PLACES, atol=NEAR)


def test_a_box_finds_a_lying_person_whom_the_detector_misses(draft, figure, monkeypatch):
    monkeypatch.setattr(Draft, "detect", lambda *_: [])

    person = draft.in_box(np.rot90(figure), (BOX[1], 512 - BOX[2], BOX[3], 512 - BOX[0]))

    assert_allclose(person.pixels[WHICH], np.column_stack([PLACES[:, 1], 511 - PLACES[:, 0]]), atol=NEAR)


@pytest.mark.parametrize("shape", [(1, 1), (300, 4)])
def test_nobody_is_found_in_a_blank_image(draft, shape):
    image = np.full((*shape, 3), 128, np.uint8)

    assert draft.people(image) == []
    assert draft.landmarks(image, Region(-1e9, 5, 100)).score < LEAST_SCORE


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [(b'"do": "add"', b'"do": "sub"', "lacks the tensor"), (b'"steps"', b'"stops"', "cannot be read")],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, fault):
    (tmp_path / "draft.gguf").write_bytes(choose.path_of(DRAFT).read_bytes().replace(old, new, 1))

    with pytest.raises(KinemimeError, match=f"draft.gguf .*{fault}"):
        load_draft(tmp_path / "draft.gguf")


def test_the_build_refuses_another_wheel_and_a_zip_without_the_model(tmp_path, monkeypatch):
    (tmp_path / "minilm.gguf").write_bytes(b"other bytes")
    monkeypatch.setattr(store, "BUNDLED", tmp_path)

    with pytest.raises(OSError, match="SHA-256 differs"):
        draft_model.convert(tmp_path / "minilm.gguf", tmp_path / "draft.gguf")
    with pytest.raises(SystemExit, match=r"draft\.gguf is missing"):
        package.build("linux-x64", tmp_path / "dist", None)


@pytest.mark.parametrize(("margin", "has_face"), [(0.3, True), (1.5, True), (0.2, False)])
def test_a_loose_box_gives_the_person_in_it(draft, figure, monkeypatch, margin, has_face):
    if not has_face:
        monkeypatch.setattr(Draft, "detect", lambda *_: [])
    box = BOX + margin * np.outer([-1, 1], np.subtract(BOX[2:], BOX[:2])).ravel()

    assert_allclose(draft.in_box(figure, box, draft.people(figure)).pixels[WHICH], PLACES, atol=NEAR)
