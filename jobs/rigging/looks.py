"""Shows the pose network a clay render of the mesh. It knows people well, and cartoons hardly at all."""

from dataclasses import dataclass

import numpy as np

from ...bodies.rigging.joints.sketch import Sketch
from ...bodies.rigging.joints.surface import MeshSurface
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.regions import Region
from ...motion.rotations import Array, unit
from ..capture import loaded_networks

_PIXELS, _MARGIN = 256, 1.25
_CLAY, _LIGHT = np.array([225, 175, 150]), unit(np.array([0.3, 0.4, 0.86]))
_TRUSTED = 0.66  # The mean heat of a pair of limbs. Cartoons and things that are no person stay under it.
_ARMS, _LEGS = (
    np.array([[NAMES.index(f"{side}_{part}") for part in parts] for side in ("left", "right")])
    for parts in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
)
_FACE = slice(NAMES.index("left_shoulder"))
_TURNED_ROUND = np.array([-1, 1, -1])


@dataclass(frozen=True, eq=False)
class NetworkOpinion:
    sketch: Sketch  # Only the limbs that it is sure of.
    facing: float  # Above 0 if the character seems to face +Z, and below 0 for -Z. It stays within about 1.


def opinion_of(surface: MeshSurface) -> NetworkOpinion:
    """Look at an upright surface from +Z and from -Z."""
    low, high = surface.vertices.min(0), surface.vertices.max(0)
    centre, side = (low + high) / 2, _MARGIN * float((high - low)[:2].max())
    arms: list[tuple[Array, float]] = []
    legs: list[tuple[Array, float]] = []
    facing = 0.0
    for turn in (np.ones(3), _TURNED_ROUND):
        seen = _look(MeshSurface(surface.vertices * turn, surface.triangles), centre * turn, side)
        places = centre[:2] + ((seen.pixels + 0.5) / _PIXELS - 0.5) * side * (turn[0], -1)
        faces_z = places[_ARMS[0, 0], 0] > places[_ARMS[1, 0], 0]
        for limbs, marks in ((arms, _ARMS), (legs, _LEGS)):
            heat = seen.heat[marks].mean() * (seen.score > 0.9)
            limbs.append(
                (places[marks if places[marks[0], 0].mean() > places[marks[1], 0].mean() else marks[::-1]], heat)
            )
        if seen.heat[_ARMS].mean() > _TRUSTED:  # It tells left from right, and sees a clearer face on one side.
            facing += (0.25 if faces_z else -0.25) + 2 * turn[2] * seen.heat[_FACE].mean()
    return NetworkOpinion(Sketch(_agreed(arms), _agreed(legs)), float(np.clip(facing, -1, 1)))


def _look(surface: MeshSurface, centre: Array, side: float) -> Landmarks:
    depths = surface.depths(_PIXELS, centre, side)
    down, right = np.gradient(np.nan_to_num(depths, nan=surface.vertices[:, 2].min()), side / _PIXELS)
    light = (unit(np.stack([-right, down, np.ones_like(down)], -1)) @ _LIGHT).clip(0)
    image = np.where(np.isnan(depths)[..., None], 255, (0.2 + 0.8 * light[..., None]) * _CLAY).astype(np.uint8)
    return loaded_networks.draft().landmarks(image, Region.whole(image), with_mask=False)


def _agreed(views: list[tuple[Array, float]]) -> dict[str, Array]:
    """The mean of the views that are trusted, in which the clearer one counts more."""
    places, heats = (np.array(each) for each in zip(*views, strict=True))
    weights = (heats - _TRUSTED).clip(0)
    return dict(zip(("left", "right"), np.average(places, 0, weights), strict=True)) if weights.any() else {}
