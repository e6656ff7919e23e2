"""The human that the draft fits to a photo or a video, on the studio's pictures."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture import files, gravity
from kinemime.bodies.capture.picture import Picture
from kinemime.bodies.human.physique import physique
from kinemime.errors import KinemimeError
from kinemime.jobs.capture import stages
from kinemime.jobs.capture.photo import Posing
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.jobs.capture.video import Tracking
from kinemime.progress import finish
from kinemime.tools import human_studio as studio
from kinemime.tools.benchmark_shape import scores
from support.studio import camera


@pytest.fixture(autouse=True)
def without_details(monkeypatch):
    monkeypatch.setattr(stages, "STAGES", [])


@pytest.fixture(scope="module")
def heavy():
    """A man of 1.8 m and 105 kg."""
    body = studio.subject(2001, physique(1.8, 105, sex=1, seed=2001))
    view = studio.camera_on(body, 2001)
    return studio.Shot(*studio.photograph(view, [body], 2001), replace(body, camera=view))


def solved(picture, **options):
    return finish(Posing(CaptureRequest(picture, model="draft", **options)).run())[0]


def bmi(body):
    return body.shape["weight"] / body.shape["height"] ** 2


def test_a_photo_gives_the_persons_build_and_outline_and_a_dragged_joint_keeps_the_build(heavy, tmp_path):
    body = solved(heavy.picture, height=1.8)
    found = scores(heavy, body)
    assert found["error"] < 0.6 * found["error of the average body"] and found["IoU"] > 0.85 and found["right sex"]
    assert body.height == pytest.approx(1.8) and body.vertices[:, 1].min() == pytest.approx(0, abs=0.01)

    x, y = body.points["left_wrist"]
    dragged = solved(heavy.picture, height=1.8, moved={"left_wrist": (x - 20, y - 110)})
    assert dragged.points["left_wrist"] == pytest.approx((x - 20, y - 110), abs=4)
    assert dragged.shape == pytest.approx(body.shape)

    files.write([replace(body, texture=b"colours")], tmp_path / "body.npz")
    (back,) = files.read(tmp_path / "body.npz")
    assert back.is_human and (back.shape, back.texture) == (body.shape, b"colours")
    assert np.allclose(back.uvs, body.uvs) and np.allclose(back.vertices, body.vertices, atol=1e-5)


def test_the_mannequin_takes_a_height_too(heavy):
    body = solved(heavy.picture, mesh="mannequin", height=1.55)
    assert body.is_mannequin and body.height == pytest.approx(1.55)
    assert body.clip.skeleton.names == heavy.truth.clip.skeleton.names


def test_a_wide_skirt_big_hair_and_a_post_in_front_leave_an_ordinary_body():
    body = studio.subject(2002, physique(1.65, 58, sex=0))
    x, y, z = body.figure.vertices.T
    flare = np.interp(y, [0.45, 0.5, 1.0], [0, 0.9, 0]) * np.array([x, 0 * y, z])
    hair = 0.5 * (y > 1.56) * np.array([x, y - 1.54, z - 0.04])
    dressed = replace(body, correctives=(flare + hair).T)
    picture, _ = studio.photograph(studio.camera_on(body, 2002), [dressed], 2002)
    pixels = picture.pixels.copy()
    pixels[330:, 320:350] = 90
    found = solved(Picture(pixels, picture.focal))
    assert 1.5 < found.height < 1.8 and abs(bmi(found) - bmi(body)) < 5
    assert max(abs(value) for name, value in found.shape.items() if name.endswith(("girth", "width", "length"))) < 0.8


def test_a_video_has_one_shape_and_it_is_the_persons(heavy):
    request = CaptureRequest(heavy.picture, model="draft", height=1.8)
    (body,) = finish(Tracking(request, 2).run([heavy.picture] * 2))
    assert body.clip.frames == 2 and body.height == pytest.approx(1.8) and bmi(body) == pytest.approx(32.4, abs=3)


@pytest.mark.parametrize(("height", "expected"), [(1.05, (1.0, 1.15)), (1.35, (1.5, 1.6))])
def test_on_a_shared_floor_a_child_is_small_and_an_adult_is_never_tiny(height, expected):
    view, adult = camera(distance=5, pitch=8), studio.subject(3, physique(1.7), face={})

    def as_seen(x, true_height):
        """The draft takes everybody for an average adult, who is as far away as that needs."""
        placed = adult.scaled(true_height / 1.7)
        placed = placed.moved(np.eye(3), np.array([x, -placed.vertices[:, 1].min(), 0]))
        seen = replace(placed, camera=view).moved(view.axes.T, -view.position @ view.axes)
        return seen.scaled(1.7 / true_height)

    bodies = gravity.on_floor([as_seen(-1, 1.7), as_seen(0, 1.7), as_seen(1, height)], 8, known=0)
    assert [body.height for body in bodies[:2]] == pytest.approx([1.7, 1.7], abs=0.02)
    assert expected[0] < bodies[2].height < expected[1]
    assert [body.vertices[:, 1].min() for body in bodies] == pytest.approx([0, 0, 0], abs=0.01)


@pytest.mark.parametrize("known", [0, None])
def test_a_person_on_a_roof_does_not_shrink_the_one_below(known):
    view, adult = camera(distance=5, pitch=8), studio.subject(3, physique(1.7), face={})
    view = replace(view, position=np.array([0, 3.0, 9]))
    placed = [adult.moved(np.eye(3), np.array([x, y - adult.vertices[:, 1].min(), 0])) for x, y in ((-1, 1.7), (1, 0))]
    seen = [replace(body, camera=view).moved(view.axes.T, -view.position @ view.axes) for body in placed]

    bodies = gravity.on_floor(seen, 8, known)

    assert [body.height for body in bodies] == pytest.approx([1.7, 1.7], abs=0.02)
    assert [body.vertices[:, 1].min() for body in bodies] == pytest.approx([1.7, 0], abs=0.02)


@pytest.mark.parametrize(("options", "said"), [({"height": 175}, "from 1.35 to 2.15"), ({"mesh": "robot"}, "human")])
def test_a_bad_height_or_mesh_is_refused_with_what_is_allowed(heavy, options, said):
    with pytest.raises(KinemimeError, match=said):
        CaptureRequest(heavy.picture, **options)
