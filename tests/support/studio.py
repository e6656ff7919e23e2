"""Photographs the mannequin, in clothes and with a face, so that tests have pictures whose true pose is known."""

from functools import cache

import numpy as np
from kinemime.bodies import mannequin
from kinemime.bodies.capture.picture import Picture, focal_in_pixels
from kinemime.bodies.person import Camera
from kinemime.bodies.preview import raster
from kinemime.motion.clip import Clip, with_fingers
from kinemime.motion.rotations import about, from_rotation_vectors, rotate, unit
from kinemime.motion.skeleton import built_in

SOMA = built_in("soma77")
LIMBS = [12, 13, 14, 40, 41, 42, 67, 68, 69, 72, 73, 74]
RED, GREEN = ((190, 40, 40), (40, 55, 110)), ((60, 170, 70), (200, 190, 150))  # A shirt and trousers.
_SKIN, _HAIR, _SHOES = (225, 170, 140), (50, 32, 22), (35, 35, 35)


@cache
def _model():
    figure = mannequin.build(SOMA, coarse=True)
    x, y, z = (figure.vertices - figure.joints[6]).T
    joints = figure.weights.argmax(1)
    paints = np.select([np.isin(joints, [69, 70, 74, 75]), (joints == 0) | (joints >= 67)], [4, 1], 2)
    paints[np.isin(joints, [1, 2, 3, 11, 12, 13, 39, 40, 41])] = 0
    eyes = (np.abs(np.abs(x) - 0.035) < 0.018) & (np.abs(y - 0.055) < 0.014)
    paints[(joints == 6) & ((y > 0.11) | ((z < 0.0) & (y > 0)) | eyes)] = 3
    faces = figure.triangles()
    return figure, faces, paints[faces[:, 0]]


def camera(target=(0, 0.9, 0), distance=3.5, pitch=0.0, turn=0.0, lens=43.0, size=(480, 360)):
    """It looks down by `pitch` degrees, from `turn` degrees round to the left of somebody who faces +Z."""
    axes = about([0, 1.0, 0], np.radians(turn)) @ about([1.0, 0, 0], -np.radians(pitch))
    return Camera(size, focal_in_pixels(lens, size), axes, np.add(target, distance * axes[:, 2]))


def pose(place=(0, 0), **degrees):
    """Standing with the arms down, but for the joints whose rotation vectors are given."""
    vectors = np.zeros((1, 30, 3))
    names = built_in("soma30").names
    for name, vector in ({"LeftArm": (0, 0, -68), "RightArm": (0, 0, 68)} | degrees).items():
        vectors[0, names.index(name)] = np.radians(vector)
    clip = with_fingers(Clip(built_in("soma30"), from_rotation_vectors(vectors), np.zeros((1, 3)), np.zeros((1, 4))))
    root = np.array([[place[0], -skin(clip, 0)[:, 1].min(), place[1]]])
    return Clip(SOMA, clip.rotations, root, clip.contacts)


def skin(clip, frame):
    figure = _model()[0]
    skinning = figure.skinning(clip.world_rotations[frame], clip.positions[frame])
    return rotate(skinning[..., :3], figure.vertices) + skinning[..., 3]


def photograph(seen_by, *people, frame=0):
    """Each person is a clip, or a clip and clothes."""
    _, faces, paints = _model()
    corners, palette = [], []
    for number, person in enumerate(people):
        clip, clothes = person if isinstance(person, tuple) else (person, RED)
        points = skin(clip, frame)
        normals = np.zeros_like(points)
        sides = points[faces[:, 1:]] - points[faces[:, :1]]
        np.add.at(normals, faces, np.cross(sides[:, 0], sides[:, 1])[:, None])
        light = 150 + 100 * unit(normals) @ seen_by.axes @ unit(np.array([0.3, 0.5, 0.8]))
        depths = (seen_by.position - points) @ seen_by.axes[:, 2]
        corner = np.column_stack([seen_by.project(points), depths, light])[faces]
        corner[..., 3] += 256 * (paints[:, None] + 5 * number)
        corners.append(corner.reshape(-1, 4))
        palette += [*clothes, _SKIN, _HAIR, _SHOES]
    width, height = seen_by.size
    pixels = np.tile(np.linspace(215, 160, height)[:, None, None], (1, width, 3))
    if people:
        corners = np.concatenate(corners)
        drawn = raster.draw(corners[:, :3], corners[:, 3], np.arange(len(corners)).reshape(-1, 3), seen_by.size)
        pixels[drawn >= 0] = np.array(palette)[drawn[drawn >= 0] // 256] * (drawn[drawn >= 0, None] % 256) / 250
    return Picture(pixels.astype(np.uint8), seen_by.focal, "the studio's picture")
