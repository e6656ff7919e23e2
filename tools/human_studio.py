"""Photographs humans that are drawn at random, so that their true shape, pose, hands and expression are known.

    python -m kinemime.tools.human_studio FOLDER FIRST LAST [--view body]

writes the pictures of those seeds. A benchmark calls `shot`, which keeps what it draws in the same folder.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..bodies.capture import draft
from ..bodies.capture.joint_angles import SIDES, joint_angle_model
from ..bodies.capture.picture import Picture, focal_in_pixels
from ..bodies.human.data import MATERIALS, topology
from ..bodies.human.human import make_human
from ..bodies.human.physique import Physique, physique
from ..bodies.person import Body, Camera
from ..bodies.preview import raster
from ..files import written_whole
from ..motion.clip import Clip, with_fingers
from ..motion.rotations import Array, about, unit
from ..motion.skeleton import built_in

VIEWS = ("body", "face", "left_hand", "right_hand")
FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
# The range of each joint angle in degrees: somebody who stands or walks, with the arms clear of the trunk.
_ANGLES = {
    **{"bow": (-4, 10), "lean": (-6, 6), "turn": (-12, 12), "nod": (-12, 12), "tilt": (-8, 8), "look": (-25, 25)},
    **{"shrug": (-4, 4), "arm_back": (-30, 10), "arm_up": (-72, -25), "arm_roll": (-40, 20), "elbow": (-65, -5)},
    **{"forearm_roll": (-50, 30), "wrist_up": (-15, 20), "leg_back": (-15, 8), "leg_out": (1, 11)},
    **{"leg_roll": (0, 15), "knee": (0, 15)},
}
_EXPRESSIONS = (
    ("eyeBlinkLeft", "eyeBlinkRight"),
    ("jawOpen",),
    ("mouthSmileLeft", "mouthSmileRight"),
    ("browInnerUp", "browOuterUpLeft", "browOuterUpRight"),
)
_SKINS = np.array([(240, 196, 170), (105, 68, 50)])
_FINE = 2  # Pictures are drawn this many times as large, for smooth edges.


@dataclass(frozen=True, eq=False)
class Shot:
    picture: Picture
    outline: Array  # [rows, columns], bool
    truth: Body  # With the camera. Its `correctives` are the expression, whose weights are in `clip.face`.


def subject(
    seed: int,
    shape: Physique | None = None,
    angles: Mapping[str, float] | None = None,
    curls: Sequence[float] | None = None,
    face: Mapping[str, float] | None = None,
) -> Body:
    """Somebody at the origin who faces +Z. What is not given is drawn from the seed.

    `angles` are in degrees, by the names of `JointAngleModel.index`. `curls` has a value for each of FINGERS, from 0
    for straight to 1 for closed. `face` has ARKit's weights.
    """
    random, model = np.random.default_rng(seed), joint_angle_model()
    pose = model.rest.copy()
    for name, place in model.index.items():
        low, high = _ANGLES.get(name.removeprefix("Left").removeprefix("Right"), [np.degrees(pose[place])] * 2)
        pose[place] = np.radians((angles or {}).get(name, random.uniform(low, high)))
    soma = Clip(built_in("soma30"), model.rotations(pose, np.eye(3))[None], np.zeros((1, 3)), np.zeros((1, 4), bool))
    clip = with_fingers(soma)
    for side in SIDES:
        drawn = random.uniform(0, 0.8) + random.normal(0, 0.25, len(FINGERS))
        _curl(clip, side, drawn.clip(0, 1) if curls is None else np.array(curls))
    weights = random.uniform(-0.6, 1, len(_EXPRESSIONS)).clip(0)
    if face is None:
        face = {name: weight for names, weight in zip(_EXPRESSIONS, weights, strict=True) for name in names}
    clip = replace(clip, face={name: np.array([weight]) for name, weight in face.items()})
    body = draft.human_body(make_human(shape or physique(seed=seed), "soma"), clip, Camera((1, 1), 1), (0, 0, 1, 1))
    body = replace(body, correctives=topology().expression(face))
    return body.moved(np.eye(3), np.array([0, -body.vertices[:, 1].min(), 0]))


def _curl(clip: Clip, side: str, curls: Array) -> None:
    sign, number = 1 if side == "Left" else -1, clip.skeleton.names.index
    for finger, curl in zip(FINGERS, curls, strict=True):
        first, axis, bends = (1, (0.5, 0.8, -0.3), (30, 40, 55)) if finger == "Thumb" else (2, (0, 0, -1), (80, 95, 60))
        clip.rotations[0, number(f"{side}Hand{finger}1")] = np.eye(3)
        for joint, degrees in enumerate(bends, number(f"{side}Hand{finger}{first}")):
            clip.rotations[0, joint] = about(unit(np.multiply(axis, (1, sign, sign))), np.radians(curl * degrees))


def camera_on(body: Body, seed: int, view: str = "body") -> Camera:
    """From the front, or up to 50 degrees round to a side. A hand or a face fills about half of its picture."""
    random, joints = np.random.default_rng([seed, 1]), body.clip.positions[0]
    turn, pitch, lens = random.uniform(-50, 50), random.uniform(-3, 12), random.uniform(35, 60)
    size, target, span = (600, 800), np.array([0, body.height / 2, 0]), body.height * random.uniform(1.15, 1.4)
    if view != "body":
        name, span = ("Head", 0.5) if view == "face" else (f"{view[:-5].title()}HandMiddle2", 0.42)
        size, target, turn, lens = (384, 384), joints[body.clip.skeleton.names.index(name)], turn / 2, 70
    axes, focal = (
        about([0, 1.0, 0], np.radians(turn)) @ about([1.0, 0, 0], -np.radians(pitch)),
        focal_in_pixels(lens, size),
    )
    return Camera(size, focal, axes, target + span * focal / size[1] * axes[:, 2])


def photograph(camera: Camera, people: Sequence[Body], seed: int = 0) -> tuple[Picture, Array]:
    """The picture, and where it shows somebody. The seed chooses the colours, the light and the background."""
    random, (width, height) = np.random.default_rng([seed, 2]), camera.size
    fine = replace(camera, size=(_FINE * width, _FINE * height), focal=_FINE * camera.focal)
    blotches = random.uniform(110, 200, 3) + random.normal(0, 22, (5, 4, 1)) + random.normal(0, 8, (5, 4, 3))
    behind = Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize(fine.size, Image.Resampling.BICUBIC)
    pixels, shown = np.array(behind), np.zeros(fine.size[::-1], bool)
    sun = camera.axes @ unit(np.array([random.uniform(-0.7, 0.7), 0.6, 0.8]))
    for body in sorted(people, key=lambda body: body.clip.root_positions[0] @ camera.axes[:, 2]):
        colours, covered = painted(fine, body, sun, *wardrobe(body, random))
        pixels[covered] = colours
        shown |= covered
    grainy = np.asarray(Image.fromarray(pixels).reduce(_FINE)) + random.normal(0, 2, (height, width, 1))
    picture = Picture(grainy.clip(0, 255).astype(np.uint8), camera.focal, "the studio's picture")
    return picture, np.asarray(Image.fromarray(255 * shown.astype(np.uint8)).reduce(_FINE)) > 127


def painted(camera: Camera, body: Body, sun: Array, paints: Array, palette: Array) -> tuple[Array, Array]:
    """The colours [n, 3] of the pixels that the body covers, and which those are [rows, columns]."""
    points, faces = body.vertices, body.figure.faces
    normals = np.zeros_like(points)
    np.add.at(normals, faces, np.cross(*(points[faces[:, 2:]] - points[faces[:, :2]]).swapaxes(0, 1))[:, None])
    light = 70 + 115 * (unit(normals) @ sun).clip(0) + 68 * (unit(normals) @ camera.axes[:, 2]).clip(0)
    corners = np.column_stack([camera.project(points), (camera.position - points) @ camera.axes[:, 2], light])[faces]
    corners[..., 3] += 256 * paints[:, None]
    triangles = (4 * np.arange(len(faces))[:, None, None] + [(0, 1, 2), (0, 2, 3)]).reshape(-1, 3)
    drawn = raster.draw(corners[..., :3].reshape(-1, 3), corners[..., 3].ravel(), triangles, camera.size)
    shades = (palette[:, None] * (np.arange(256)[:, None] / 235) ** 0.8).clip(0, 255).astype(np.uint8)
    return shades.reshape(-1, 3)[drawn[drawn >= 0]], drawn >= 0


def wardrobe(body: Body, random: np.random.Generator) -> tuple[Array, Array]:
    """Each face's number in a palette, and that palette in sRGB. The suit becomes a shirt and trousers."""
    names, figure = list(MATERIALS), body.figure
    palette = 255 * np.array([colour for colour, _ in MATERIALS.values()]) ** (1 / 2.2)
    skin = _SKINS[0] + random.uniform() ** 1.5 * (_SKINS[1] - _SKINS[0])
    palette[[names.index("Skin"), names.index("Lips"), names.index("Suit")]] = (
        skin,
        skin * (0.88, 0.66, 0.68),
        random.uniform(30, 230, 3),
    )
    paints, middles = figure.materials.copy(), figure.vertices[figure.faces].mean(1)
    paints[(paints == names.index("Suit")) & (middles[:, 1] < figure.joints[1, 1])] = len(palette)
    _, up, ahead = (middles - figure.joints[9]).T  # From an eye.
    is_scalp = (up > 0.06) | ((ahead < -0.1) & (up > -0.04))
    paints[(paints == names.index("Skin")) & is_scalp] = names.index("Hair")
    return paints, np.vstack([palette, random.uniform(20, 130, 3)])


def shot(seed: int, view: str = "body", folder: Path | None = None) -> Shot:
    """The subject of this seed in one of VIEWS. Pictures are kept in `folder`: empty it when the human changes."""
    body = subject(seed)
    camera, path = camera_on(body, seed, view), folder and folder / f"{view}_{seed}.png"
    if path and path.exists():
        kept = np.asarray(Image.open(path))
        picture, outline = Picture(kept[..., :3].copy(), camera.focal, path.name), kept[..., 3] == 255
    else:
        picture, outline = photograph(camera, [body], seed)
        if path:  # The outline is kept as an alpha of 254 round the person.
            with written_whole(path) as temp_path:
                both = np.dstack([picture.pixels, 254 + outline.astype(np.uint8)])
                Image.fromarray(both).save(temp_path, "PNG", compress_level=1)
    return Shot(picture, outline, replace(body, camera=camera))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument("--view", choices=VIEWS, default="body")
    arguments = parser.parse_args()
    for seed in range(arguments.seeds[0], arguments.seeds[1] + 1):
        shot(seed, arguments.view, arguments.folder)


if __name__ == "__main__":
    main()
