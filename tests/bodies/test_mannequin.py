"""The figure and its preview, which need no Blender."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies import mannequin
from kinemime.bodies.preview import gif, raster
from kinemime.motion.rotations import from_rotation_vectors, rotate
from kinemime.motion.skeleton import BUILT_IN, Skeleton, built_in
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence
from scipy.spatial import KDTree
from support.sample_clips import sway


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_figure_is_closed_skinned_and_stands_on_its_soles(name):
    figure = mannequin.build(built_in(name))

    edges = {(a, b) for face in figure.faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True) if a != b}
    assert edges == {(b, a) for a, b in edges}
    a, b, c, d = np.moveaxis(figure.vertices[figure.faces], 1, 0)
    assert 0.03 < (np.cross(b, c) * a + np.cross(c, d) * a).sum() / 6 < 0.11  # Cubic metres; inside out is negative.
    assert_allclose(figure.weights.sum(1), 1, atol=1e-6)
    assert (figure.weights > 0).sum(1).max() <= 4
    soles = figure.vertices[figure.vertices[:, 1] < 1e-3]
    assert figure.vertices[:, 1].min() == pytest.approx(0, abs=1e-9)
    assert np.ptp(soles[:, 2]) > 0.15
    assert soles[:, 0].min() < -0.08 < 0.08 < soles[:, 0].max()
    assert KDTree(figure.vertices).query(figure.joints)[0].max() < 0.11  # No joint is left outside.


def test_every_finger_joint_moves_its_own_piece():
    skeleton = built_in("soma77")
    used = {skeleton.names[joint] for joint in np.flatnonzero(mannequin.build(skeleton).weights.any(0))}

    for finger, first in (("Thumb", 1), ("Index", 2), ("Middle", 2), ("Ring", 2), ("Pinky", 2)):
        assert {f"{side}Hand{finger}{first + link}" for side in ("Left", "Right") for link in range(3)} <= used


def test_the_figure_faces_the_way_its_skeleton_does():
    soma, turn = built_in("soma77"), from_rotation_vectors([0, 2.0, 0])
    turned = replace(soma, name="custom", offsets=soma.offsets @ turn.T)

    figure = mannequin.build(turned, mannequin.known(soma))

    assert_allclose(figure.vertices, mannequin.build(soma).vertices @ turn.T, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_any_skeleton_gets_a_figure_that_follows_it(seed):
    random = np.random.default_rng(seed)
    count = 1 + 6 * seed
    offsets = random.normal(0, 0.2, (count, 3)) * (random.random((count, 1)) < 0.8)
    parents = (-1, *(int(random.integers(joint)) for joint in range(1, count)))
    clip = sway(Skeleton("custom", tuple(map(str, range(count))), parents, offsets))

    figure = mannequin.build(clip.skeleton)

    skinning = figure.skinning(clip.world_rotations[5], clip.positions[5])
    vertices = rotate(skinning[..., :3], figure.vertices) + skinning[..., 3]
    assert KDTree(vertices).query(clip.positions[5])[0].max() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_triangle_wins_each_pixel(seed):
    points = np.random.default_rng(seed).uniform(-10, 50, (30, 3))
    triangles, values = np.arange(30).reshape(10, 3), np.repeat(np.arange(10), 3)

    drawn = raster.draw(points, values, triangles, (40, 32))

    pixels = np.stack([*np.meshgrid(np.arange(40) + 0.5, np.arange(32) + 0.5), np.ones((32, 40))], -1)
    flat = np.concatenate([points[triangles, :2], np.ones((10, 3, 1))], -1)
    shares = np.einsum("rck,tkv->trcv", pixels, np.linalg.inv(flat))
    inside = (shares >= 0).all(-1) & (np.linalg.det(flat) < 0)[:, None, None]
    depths = np.where(inside, (shares * points[triangles, 2][:, None, None]).sum(-1), np.inf)
    assert inside.any()
    assert (drawn == np.where(inside.any(0), depths.argmin(0), -1)).all()


@pytest.mark.parametrize(("name", "fps", "frames"), [("soma30", 30, 30), ("g1", 60, 45), ("smplx", 24, 1)])
def test_the_preview_lasts_as_long_as_the_clip_and_keeps_the_figure_in_view(tmp_path, name, fps, frames):
    clip = sway(name, frames, fps)

    gif.write(replace(clip, root_positions=clip.root_positions * [1, 1, 5]), tmp_path / "clip.gif")

    with Image.open(tmp_path / "clip.gif") as opened:
        pictures = [(np.array(one.convert("RGB"), int), one.info["duration"]) for one in ImageSequence.Iterator(opened)]
    assert sum(duration for _, duration in pictures) / 1000 == pytest.approx(frames / fps, abs=0.025)
    assert len(pictures) == round(frames / fps * gif.FPS)  # Pillow would merge frames that are alike.
    for picture, _ in pictures:
        rows, columns = np.nonzero(picture[..., 0] > picture[..., 2])  # Only the figure is warm.
        assert np.ptp(rows) > 0.6 * gif.SIZE
        assert 0 < min(rows.min(), columns.min()) < max(rows.max(), columns.max()) < gif.SIZE - 1
