"""A colour for every vertex of the human, from those that the photo shows. Colours are sRGB, from 0 to 255."""

import numpy as np

from ....motion.rotations import Array
from ...human.data import MATERIALS, topology
from ...person import Body
from .view import squared_distances

_MOST_SOURCES, _FEWEST_SOURCES = 400, 10  # Vertices that give their colour to a part of the body.
_BLUR = 0.04  # Metres.
_SAME_COLOUR = 40  # Steps of sRGB.
_LIKE_SKIN = 0.035, 0.45  # The most difference from the face in hue, as shares of the sum, and in log brightness.
_HAIRLINE = (0.02, 0.08, 0.115, 0.15), (0.06, 0.025, 0.015, -0.07)  # Metres behind the eyes, and above them.


def filled(body: Body, colours: Array, trust: Array) -> Array:
    """[vertices, 3]. Each part takes from the nearest vertices that are seen, on either side and from the front."""
    mesh, rest, is_seen = topology(), body.figure.vertices, trust > 0.5
    suit, head, hands, feet = map(mesh.region, ("suit", "head", "hands", "feet"))
    eyes = rest[mesh.region("eyes")].mean(0)
    above, behind = rest[:, 1] - eyes[1], eyes[2] - rest[:, 2]
    cheeks = head & (np.abs(above + 0.02) < 0.04) & (behind < 0.03)
    may_be_skin = is_seen & (colours[:, 0] + 10 > colours[:, 1:].max(1))  # Unlike a blue mask or a green glove.
    skin = _median(colours[may_be_skin & cheeks], _median(colours[may_be_skin & hands], _own("Skin")))
    is_covered = is_seen & ~_is_like(colours, skin)

    # In the T-pose a shirt keeps its colour round the trunk, and a sleeve round the arm.
    out, height = np.abs(rest[:, 0]), rest[:, 1] / body.figure.joints[0, 1]
    shoulder = body.figure.joints[body.sides[0].shoulder, 0]
    places = np.column_stack([(out - shoulder).clip(0) + 0.2 * out, 0.1 * rest[:, 0], rest[:, 1], 0.15 * rest[:, 2]])
    arms = suit & (out > 1.3 * shoulder) & (height > 1)
    trunk = suit & ~arms & (height > 0.75)
    legs = suit & ~arms & ~trunk

    def spread(part: Array, sources: Array, otherwise: Array) -> Array:
        found = np.flatnonzero(sources)
        if len(found) < _FEWEST_SOURCES:
            return otherwise
        found = found[:: len(found) // _MOST_SOURCES + 1]
        # A rare colour, such as a badge's, stays where it is.
        common = (squared_distances(colours[found], colours[found]) < _SAME_COLOUR**2).mean(1) ** 2
        shares = (squared_distances(places[part], places[found]) + _BLUR**2) ** -3 * common
        return np.asarray(shares @ colours[found] / shares.sum(1, keepdims=True))

    result = np.tile(skin, (len(rest), 1))
    # Bare skin never spreads over the trunk, or a portrait would give a naked body.
    result[trunk] = spread(trunk, is_covered & trunk, _own("Suit"))
    result[arms] = spread(arms, is_seen & arms, np.median(result[trunk & (height > 1.3)], 0))
    result[legs] = spread(legs, is_seen & legs, np.median(result[trunk & (height < 0.85)], 0))
    result[hands] = _median(colours[is_seen & hands], skin)
    result[feet] = _median(colours[is_seen & feet], _own("Suit"))
    scalp = head * ((above - np.interp(behind, *_HAIRLINE)) / 0.02 + 0.5).clip(0, 1)
    hair = _median(colours[is_covered & (scalp > 0.5)], _median(colours[is_seen & (scalp > 0.5)], skin))
    return result + scalp[:, None] * (hair - result)


def _own(material: str) -> Array:
    return 255 * np.array(MATERIALS[material][0]) ** (1 / 2.2)


def _median(colours: Array, otherwise: Array) -> Array:
    """By brightness. The medians of the three channels could make a colour that the photo does not have."""
    if len(colours) < _FEWEST_SOURCES:
        return otherwise
    return np.array_split(colours[colours.sum(1).argsort()], 5)[2].mean(0)


def _is_like(colours: Array, skin: Array) -> Array:
    sums, skin_sum = colours.sum(1) + 1, skin.sum() + 1
    hue = np.abs(colours / sums[:, None] - skin / skin_sum).max(1)
    return (hue < _LIKE_SKIN[0]) & (np.abs(np.log(sums / skin_sum)) < _LIKE_SKIN[1])
