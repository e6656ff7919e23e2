"""Portraits of random humans whose expression and head direction are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter

from ..bodies.human.data import MATERIALS
from ..bodies.human.human import Human, make_human
from ..bodies.human.physique import physique
from ..bodies.person import Camera
from ..bodies.preview.raster import draw
from ..motion.face import ARKIT, twin
from ..motion.rotations import Array, about, unit

SIZE = 256
_SKINS = np.array([(0.72, 0.48, 0.38), (0.5, 0.28, 0.19), (0.16, 0.08, 0.05)])
_SHADES = 400
_MAIN = ("eyeBlink", "jawOpen", "mouthSmile", "brow")  # These are drawn more often.


@dataclass(frozen=True, eq=False)
class Portrait:
    image: Array
    camera: Camera
    turn: Array  # Of the head, in the camera's axes.
    pixels: Array  # [vertices, 2]


def random_expression(seed: int) -> dict[str, float]:
    """A few shapes at a time, mostly on both sides. Both eyes look the same way."""
    random, weights = np.random.default_rng([seed, 1]), dict.fromkeys(ARKIT, 0.0)
    for name in ARKIT:
        if name >= twin(name) and "Look" not in name and random.random() < (0.22 if name.startswith(_MAIN) else 0.06):
            both = random.random() < 0.75 and name not in ("jawRight", "mouthRight")
            sides = (name, twin(name)) if both else (random.choice([name, twin(name)]),)
            weights |= dict.fromkeys(sides, min(random.uniform(0.15, 1.15), 1))
    for side in ("Left", "Right"):  # Opposite muscles do not pull at once.
        weights[f"eyeWide{side}"] *= weights[f"eyeBlink{side}"] == 0
        weights[f"eyeSquint{side}"] *= 1 - weights[f"eyeBlink{side}"]
        weights[f"browDown{side}"] *= weights[f"browOuterUp{side}"] + weights["browInnerUp"] == 0
        weights[f"mouthFrown{side}"] *= weights[f"mouthSmile{side}"] == 0
    weights["mouthClose"] *= weights["jawOpen"]
    leftward, up = (random.normal(0, (0.4, 0.25)) * (random.random(2) < 0.6)).clip(-1, 1)
    for name, angle in {"OutLeft": leftward, "InRight": leftward, "InLeft": -leftward, "OutRight": -leftward}.items():
        weights[f"eyeLook{name}"] = max(angle, 0)
    for side in ("Left", "Right"):
        weights[f"eyeLookUp{side}"] = max(up, 0) * (1 - weights[f"eyeBlink{side}"])
        weights[f"eyeLookDown{side}"] = max(-up, 0) * (1 - weights[f"eyeBlink{side}"])
    return weights


def random_turn(seed: int) -> Array:
    yaw, pitch, roll = np.radians(np.random.default_rng([seed, 2]).normal(0, (18, 10, 8)))
    return about([0, 1, 0], yaw) @ about([1, 0, 0], pitch) @ about([0, 0, 1], roll)


@lru_cache(1)
def _sitter(seed: int) -> Human:
    return make_human(physique(seed=seed), "soma")


def portrait(person: int, expression: Mapping[str, float], turn: Array, lighting: int = 0) -> Portrait:
    """`person` and `lighting` are seeds. The bust turns with the head."""
    human, random = _sitter(person), np.random.default_rng([lighting, 3])
    mesh, eyes = human.topology, human.joints[[human.names.index("LeftEye"), human.names.index("RightEye")]].mean(0)
    rest = human.vertices - eyes
    faces = ((rest[:, 1] > -0.26) & (np.abs(rest[:, 0]) < 0.2))[mesh.faces].all(1)
    quads, materials = mesh.faces[faces], mesh.materials[faces]
    _, up, ahead = rest[quads].mean(1).T
    hairline = np.random.default_rng([person, 5]).uniform(0.05, 0.13)  # The highest leave the head bald.
    is_hair = (up > hairline) | ((ahead < -0.1) & (up > -0.04) & (hairline < 0.1))
    materials = np.where(is_hair, list(MATERIALS).index("Hair"), materials)
    rest = rest + mesh.expression(expression)
    distance = random.uniform(0.7, 3)
    points = np.add(rest, (0, 0.02, 0.06)) @ turn.T - (0, 0, distance)
    camera = Camera((SIZE, SIZE), SIZE * distance / 0.36)
    pixels = camera.project(points)

    a, b, c, d = points[quads.T]
    normals = np.stack(
        [np.bincount(quads.ravel(), axis.repeat(4), len(points)) for axis in np.cross(c - a, d - b).T], 1
    )
    normals, lamp = unit(normals), unit(random.normal((0, 0.5, 1), (0.5, 0.3, 0)))
    fill = random.uniform(0.25, 0.6)
    light = fill * (0.45 + 0.35 * normals[:, 2] + 0.2 * normals[:, 1]) + (1 - fill) * (normals @ lamp).clip(0)
    inside = mesh.region("mouth", "tongue", "teeth")
    behind = rest[mesh.region("teeth"), 2].max() - rest[:, 2]
    light = np.where(inside, light * np.exp(-behind.clip(0) / 0.02), light)
    light[mesh.region("mouth", "tongue", "sockets")] *= 0.4
    light[mesh.region("eyes")] *= 0.6

    # Each corner is drawn with its material and its shade in one number.
    values = materials[:, None] * _SHADES + light.clip(0.01, 0.99)[quads] * _SHADES
    corners = np.column_stack([2 * pixels, -points[:, 2]])[quads.ravel()]
    triangles = (4 * np.arange(len(quads))[:, None, None] + ((0, 1, 2), (0, 2, 3))).reshape(-1, 3)
    drawn = draw(corners, values.ravel(), triangles, (2 * SIZE, 2 * SIZE))
    shades = (_colours(person)[:, None] * np.linspace(0, 1.3, _SHADES)[:, None]).reshape(-1, 3)
    palette = (255 * np.vstack([shades, random.uniform(0.1, 0.5, 3)]).clip(0, 1) ** (1 / 2.2)).astype(np.uint8)
    image = Image.fromarray(palette[drawn]).reduce(2).filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1)))
    return Portrait(np.asarray(image), camera, turn, pixels)


def _colours(person: int) -> Array:
    tone, redness = np.random.default_rng([person, 4]).random(2)
    skin = np.array([np.interp(tone, (0, 0.6, 1), channel) for channel in _SKINS.T])
    own = {"Skin": skin, "Lips": skin * (0.85, 0.7 - 0.3 * redness, 0.75 - 0.25 * redness)}
    return np.array([own.get(name, colour) for name, (colour, _) in MATERIALS.items()])
