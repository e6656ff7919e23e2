"""A small picture of one telling pose of a motion, as a figure of rounded limbs. Z is up."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ...motion.rotations import Array, unit

SIZE = 96
_CHAINS = (("upper_arm", "forearm", "hand"), ("thigh", "shin", "foot", "toe"))
_COLOURS = {"left": (1.0, 0.66, 0.3), "right": (0.5, 0.78, 1.0), "trunk": (0.92, 0.92, 0.92)}
_BACKGROUND, _FLOOR = (0.13, 0.13, 0.14), (0.24, 0.24, 0.26)
ROLES = ("head", *(f"{side}.{part}" for side in ("left", "right") for chain in _CHAINS for part in chain))


def draw(joints: Mapping[str, Array], floor: float) -> Array:
    """Return RGBA [SIZE, SIZE, 4] from the bottom row up. `joints` has places [frames, 3] for some of ROLES."""
    starts, ends, radii, colours = _limbs(joints)
    frame = _telling_frame(starts, ends)
    points = np.stack([starts[frame], ends[frame]])
    height = 2.1 * np.linalg.norm(points[1] - points[0], axis=-1)[colours != "trunk"].sum() / 3.4
    points = points @ _view(points.reshape(-1, 3), joints["left.thigh"][frame] - joints["right.thigh"][frame]).T
    low, high = points.min((0, 1)), points.max((0, 1))
    low[1] = min(low[1], max(floor, low[1] - 0.4 * height))
    scale = 0.8 * SIZE / max(*(high - low)[:2], 0.85 * height, 1e-9)
    shift = np.array([(low[0] + high[0]) / 2, low[1], 0]) * scale - (SIZE / 2, 0.09 * SIZE, 0)
    points = points * scale - shift

    pixels = np.stack(np.meshgrid(*[np.arange(SIZE) + 0.5] * 2), -1)
    picture = np.where(pixels[..., 1:] < 0.12 * SIZE, _FLOOR, _BACKGROUND)
    for limb in points[..., 2].sum(0).argsort():  # The farthest first.
        start, along = points[0, limb, :2], points[1, limb, :2] - points[0, limb, :2]
        share = ((pixels - start) @ along / max(along @ along, 1e-9)).clip(0, 1)
        distance = np.linalg.norm(pixels - start - share[..., None] * along, axis=-1, keepdims=True)
        picture += (radii[limb] * SIZE - distance + 0.5).clip(0, 1) * (_COLOURS[colours[limb]] - picture)
    corners = np.linalg.norm((np.abs(pixels - SIZE / 2) - 0.4 * SIZE).clip(0), axis=-1, keepdims=True)
    return np.dstack([picture, np.ones((SIZE, SIZE))]) * (0.08 * SIZE - corners + 0.5).clip(0, 1)


def _limbs(joints: Mapping[str, Array]) -> tuple[Array, Array, Array, Array]:
    """Starts and ends [frames, limbs, 3], radii as shares of the picture, and names of colours. The trunk is first."""
    hips, chest = ((joints[f"left.{part}"] + joints[f"right.{part}"]) / 2 for part in ("thigh", "upper_arm"))
    spine = np.linalg.norm(chest - hips, axis=-1, keepdims=True)
    head = chest + 0.5 * spine * unit(joints.get("head", chest) - chest + 0.1 * (chest - hips))
    limbs = [(chest, hips, 0.055, "trunk"), (head, head, 0.07, "trunk")]
    for side in ("left", "right"):
        for chain, trunk in zip(_CHAINS, (chest, hips), strict=True):
            places = [joints[role] for part in chain if (role := f"{side}.{part}") in joints]
            limbs += [(trunk, places[0], 0.033, "trunk")]
            limbs += [(start, end, 0.033, side) for start, end in pairwise(places)]
    starts, ends, radii, colours = zip(*limbs, strict=True)
    return np.stack(starts, 1), np.stack(ends, 1), np.array(radii), np.array(colours)


def _telling_frame(starts: Array, ends: Array) -> int:
    """The one that is least like standing still, where every limb hangs down. A jump counts more than its crouch."""
    limbs, hips = ends - starts, ends[:, 0, 2]
    return int(
        (
            (np.linalg.norm(limbs, axis=-1) + limbs[..., 2]).sum(1) + np.maximum(8 * (hips - hips[0]), hips[0] - hips)
        ).argmax()
    )


def _view(points: Array, leftward: Array) -> Array:
    """Rows that point right, up and at the viewer: of the views between front and side, that of the widest pose."""
    angles = np.arctan2(leftward[1], leftward[0]) + np.radians([-20, -45, -70])
    rights = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(3)])
    right = rights[(points @ rights.T).std(0).argmax()]
    return np.array([right, (0, 0, 1), np.cross(right, (0, 0, 1))])
