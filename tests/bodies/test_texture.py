"""A photo's colours on the human, judged on pictures whose true colours are known."""

import io
from dataclasses import replace

import kinemime
import numpy as np
import pytest
from kinemime.bodies.capture.picture import Picture
from kinemime.bodies.capture.texture.bake import bake
from kinemime.bodies.capture.texture.view import view_of
from kinemime.bodies.human.data import MATERIALS, topology
from kinemime.bodies.preview import raster
from kinemime.tools import human_studio
from numpy.testing import assert_allclose
from PIL import Image

SKIN, SHIRT, TROUSERS, WALL = COLOURS = np.array([(200, 150, 120), (200, 20, 30), (20, 40, 160), (0, 255, 0)])


@pytest.fixture(scope="module")
def body():
    """One forearm is in front of the belly."""
    made = human_studio.subject(3, angles={"Leftarm_up": -70, "Leftarm_roll": 60, "Leftelbow": -100})
    return replace(made, camera=human_studio.camera_on(made, 3))


def true_paints(body):
    """For each face, its number in COLOURS. The forearms are bare."""
    x, y, _ = body.figure.vertices[topology().faces].mean(1).T
    is_dressed = (topology().materials == list(MATERIALS).index("Suit")) & (np.abs(x) < 0.42)
    return is_dressed * np.where(y > body.figure.joints[1, 1], 1, 2)


def baked(body, paints):
    """The texture's colour in the middle of each face."""
    camera, faces = body.camera, topology().faces
    points = np.column_stack([camera.project(body.vertices), (camera.position - body.vertices) @ camera.axes[:, 2]])
    triangles = (4 * np.arange(len(faces))[:, None, None] + [(0, 1, 2), (0, 2, 3)]).reshape(-1, 3)
    drawn = raster.draw(points[faces].reshape(-1, 3), np.repeat(paints, 4), triangles, camera.size)
    view = view_of(body, (drawn >= 0).astype(float), None, ())
    return on_faces(bake(body, Picture(COLOURS[drawn].astype(np.uint8)), view))


def on_faces(texture):
    pixels = np.array(Image.open(io.BytesIO(texture)), float)
    columns, rows = ((topology().uvs.mean(1) * (1, -1) + (0, 1)) * len(pixels)).astype(int).T
    return pixels[rows, columns]


def outer_faces(*regions):
    return topology().region(*regions)[topology().faces].all(1)


def test_seen_and_unseen_sides_get_their_own_colours_and_never_the_walls(body):
    paints, is_outer = true_paints(body), outer_faces("suit", "head", "hands")

    colours = baked(body, paints)

    is_right = np.abs(colours - COLOURS[paints]).max(1) < 40
    is_behind = body.figure.vertices[topology().faces].mean(1)[:, 2] < body.figure.joints[0, 2]
    for paint in range(3):
        assert is_right[is_outer & (paints == paint) & is_behind].mean() > 0.85
        assert is_right[is_outer & (paints == paint) & ~is_behind].mean() > 0.85
    assert np.linalg.norm(colours[is_outer] - WALL, axis=1).min() > 150


def test_bare_shoulders_do_not_undress_the_rest(body):
    head = body.clip.positions[0, body.clip.skeleton.names.index("Head")]
    body = replace(body, camera=replace(body.camera, position=head + 0.8 * body.camera.axes[:, 2]))

    colours = baked(body, np.zeros(len(topology().faces), int))

    is_low = body.figure.vertices[topology().faces].mean(1)[:, 1] < body.figure.joints[1, 1]
    assert np.linalg.norm(colours[outer_faces("suit") & is_low] - SKIN, axis=1).min() > 100
    assert_allclose(np.median(colours[outer_faces("head")], 0), SKIN, atol=4)


def test_a_photo_gives_a_human_in_its_clothes(tmp_path):
    shot = human_studio.shot(5)
    Image.fromarray(shot.picture.pixels).save(tmp_path / "person.png")

    (found,) = kinemime.photo(tmp_path / "person.png")

    middles, colours = found.figure.vertices[topology().faces].mean(1) / found.height, on_faces(found.texture)
    chest = outer_faces("suit") & (np.abs(middles[:, :2] - (0, 0.72)).max(1) < 0.03) & (middles[:, 2] > 0)
    column, row = shot.truth.camera.project(shot.truth.vertices[topology().faces[chest]].mean((0, 1))).astype(int)
    assert_allclose(np.median(colours[chest], 0), shot.picture.pixels[row, column], atol=25)
