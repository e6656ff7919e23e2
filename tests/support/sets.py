"""Simple things to stand on and to sit on."""

import numpy as np

_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


def box(low, high):
    """Its triangles [12, 3, 3]."""
    corners = np.array([(x[0], y[1], z[2]) for x in (low, high) for y in (low, high) for z in (low, high)], float)
    return corners[np.concatenate([_SIDES[:, :3], _SIDES[:, [0, 2, 3]]])]
