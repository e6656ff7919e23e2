"""Tells people and their limbs apart by their colours."""

import numpy as np

from ....bodies.capture.picture import Picture
from ....engine.mediapipe.draft import Landmarks
from ....motion.rotations import Array

# The landmarks at both ends of each strip whose colours are read. They come in pairs, left and right.
TRUNK = [(11, 23), (12, 24), (11, 24), (12, 23)]
LIMBS = [(top + side, top + side + 2) for top in (11, 23, 13, 25) for side in (0, 1)]
SURELY, HARDLY = 0.4, 0.7  # Limits on the difference in colours, from 0 to 1.
_CLOTHES = slice(8)  # Of the strips: the trunk, the upper arms and the thighs.
_LEVELS = 4  # Of red, green and blue.


def colours(picture: Picture, person: Landmarks) -> Array:
    """A histogram for each strip."""
    starts, ends = person.pixels[np.array(TRUNK + LIMBS).T]
    return _histograms(picture, starts + np.linspace(0.1, 0.9, 24)[:, None, None] * (ends - starts))


def light(picture: Picture) -> Array:
    """A histogram of the whole picture."""
    return _histograms(picture, (np.indices((12, 12)).reshape(2, -1, 1).transpose(1, 2, 0) + 0.5) / 12 * picture.size)[
        0
    ]


def _histograms(picture: Picture, places: Array) -> Array:
    """Of places [samples, histograms, 2]. Each colour is spread over near bins, to allow for changing light."""
    columns, rows = places.clip(0, np.subtract(picture.size, 1)).astype(int).T
    levels = picture.pixels[rows, columns, :, None] * ((_LEVELS - 1) / 255)
    red, green, blue = np.moveaxis((1 - np.abs(levels - np.arange(_LEVELS))).clip(min=0), 2, 0)
    pairs = (red[..., None] * green[..., None, :]).reshape(*red.shape[:2], -1)
    return (pairs.swapaxes(1, 2) @ blue).reshape(len(red), -1) / red.shape[1]


def distance(first: Array, second: Array) -> Array:
    """The Hellinger distance between histograms [..., bins]."""
    return np.sqrt((1 - np.sqrt(first * second).sum(-1)).clip(min=0))


def unlikeness(first: Array, second: Array) -> float:
    """Of two people's clothes, from 0 to 1."""
    return float(distance(first[_CLOTHES].mean(0), second[_CLOTHES].mean(0)))


def on_either_side(usual: Array) -> Array:
    """Each strip with the colours of its twin too, since the network swaps left and right at times."""
    return usual.reshape(-1, 2, usual.shape[1]).mean(1).repeat(2, 0)
