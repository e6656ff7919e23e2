"""Paints a person out of a picture. The detector finds less prominent people only when the others are gone."""

import numpy as np
from PIL import Image, ImageDraw

from ...motion.rotations import Array

_GREY = 127, 128, 129  # A colour that no greyscale photo has.
_HEAD, _TRUNK = [0, 7, 8], [11, 12, 24, 23]  # Landmarks.
_LIMBS = [15, 13, 11, 12, 14, 16], [11, 23, 25, 27], [12, 24, 26, 28]
_THICKNESS = 0.14  # m, of a limb and of half a head.


def without(image: Array, pixels: Array, zoom: float) -> Array:
    """`pixels` are the person's 33 landmarks, and `zoom` is the pixels per metre at their distance."""
    painted = Image.fromarray(image)
    draw, head, width = ImageDraw.Draw(painted), pixels[_HEAD].mean(0), min(_THICKNESS * zoom, max(painted.size))
    draw.ellipse([*(head - width), *(head + width)], _GREY)
    draw.polygon(pixels[_TRUNK].ravel().tolist(), _GREY)
    for chain in _LIMBS:
        draw.line(pixels[chain].ravel().tolist(), _GREY, round(width), "curve")
    return np.asarray(painted)


def is_paint(image: Array, pixels: Array) -> bool:
    """Whether the trunk of these landmarks is one that was painted out, which still has a person's outline."""
    column, row = pixels[_TRUNK].mean(0).clip(0, np.subtract(image.shape[1::-1], 1)).astype(int)
    return tuple(image[row, column]) == _GREY
