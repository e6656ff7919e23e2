"""Draws a shot as a sequence of JPEG files, and writes what is true of it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ...bodies.person import Body, Camera
from ...motion.clip import Clip
from ...motion.rotations import Array, unit
from .. import human_studio
from . import acting
from .shots import KnownShot

# Each scored joint's name in SOMA and in MHR. The hips come first, and then the ankles.
_LIMBS = {
    **{"hip": ("Leg", "upleg"), "ankle": ("Foot", "foot"), "knee": ("Shin", "lowleg")},
    **{"shoulder": ("Arm", "uparm"), "elbow": ("ForeArm", "lowarm"), "wrist": ("Hand", "wrist")},
}
JOINTS = {
    f"{side.lower()}_{joint}": (side + soma, f"{side[0].lower()}_{mhr}")
    for joint, (soma, mhr) in _LIMBS.items()
    for side in ("Left", "Right")
} | {"head": ("Head", "c_head")}
_FINE = 2  # People are drawn this many times as large, for smooth edges.
_SUN = unit(np.array([0.3, 0.6, 0.8]))


def joints_of(clip: Clip) -> Array:
    """[frames, JOINTS, 3]"""
    names = clip.skeleton.names
    return clip.positions[:, [next(names.index(name) for name in pair if name in names) for pair in JOINTS.values()]]


def film(shot: KnownShot, folder: Path) -> None:
    """Fill `folder` with the frames, and write FOLDER.truth.npz beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(frames_of(shot), 1):
        Image.fromarray(pixels).save(folder / f"{number:04}.jpg", quality=88)
    views = [shot.camera.at(frame) for frame in range(shot.people[0].clip.frames)]
    outlines = [body.figure.outline(body.clip, 300) for body in shot.people]
    seen = np.array([list(map(Camera.project, views, outline)) for outline in outlines])
    joints, planted = [joints_of(body.clip) for body in shot.people], list(map(acting.planted, shot.people))
    np.savez(
        folder.with_suffix(".truth.npz"),
        joints=joints[0],
        planted=planted[0],
        all_joints=joints,
        all_planted=planted,
        camera_axes=[view.axes for view in views],
        camera_positions=[view.position for view in views],
        focal=shot.camera.focal,
        size=shot.camera.size,
        fps=shot.people[0].clip.fps,
        boxes=np.concatenate([seen.min(2), seen.max(2)], -1),
        cuts=np.array(shot.cuts, int),
    )


def frames_of(shot: KnownShot) -> Iterator[Array]:
    random = np.random.default_rng(shot.place.seed)
    dressed = [(body, human_studio.wardrobe(body, random)) for body in shot.people]
    for frame in range(shot.people[0].clip.frames):
        view = shot.camera.at(frame)
        if shot.camera.path or not frame:
            behind, depth = shot.place.draw(view)
        pixels = behind.copy()
        away = [(view.position - body.clip.root_positions[frame]) @ view.axes[:, 2] for body in shot.people]
        for person in np.argsort(away)[::-1]:
            body, clothes = dressed[person]
            layer = _layer(view, replace(body, clip=body.clip[frame : frame + 1]), clothes)
            layer *= (depth > away[person] - 0.6)[..., None]  # What is nearer than an arm's length hides the person.
            pixels += layer[..., :3] - pixels * layer[..., 3:] / 255
        yield (pixels + random.normal(0, 1.5, (*depth.shape, 1))).clip(0, 255).astype(np.uint8)


def _layer(view: Camera, body: Body, clothes: tuple[Array, Array]) -> Array:
    """[rows, columns, 4]: the body's colours, multiplied by their alpha."""
    fine = replace(view, size=(_FINE * view.size[0], _FINE * view.size[1]), focal=_FINE * view.focal)
    colours, covered = human_studio.painted(fine, body, _SUN, *clothes)
    layer = np.zeros((*covered.shape, 4), np.uint8)
    layer[covered] = np.insert(colours, 3, 255, 1)
    return np.asarray(Image.frombytes("RGBa", fine.size, layer.tobytes()).reduce(_FINE), np.float32)
