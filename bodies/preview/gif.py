"""An animated GIF of a clip on the mannequin. It needs neither Blender nor a graphics driver."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from ...errors import refusal
from ...files import written_whole
from ...motion.clip import Clip, with_fingers
from ...motion.retime import resample
from ...motion.rotations import Array, rotate, unit
from ...motion.splicing import LEVEL, UP
from .. import mannequin
from ..mannequin.anatomy import Anatomy
from . import raster
from .camera import FOCAL, FollowCamera, follow

SIZE = 400  # Pixels, each way.
FPS = 20  # A GIF counts in hundredths of a second, so this rate is exact.
MOST_SECONDS = 600  # Pillow holds every picture until the end: 3 MB for each second.
_FINER = 2  # The figure is drawn this much larger, and scaled down for smooth edges.
_SHADES = 256
_BACKDROP, _GRID, _SHADOW = (132, 153, 172), (176, 193, 207), (66, 84, 106)


def write(clip: Clip, path: Path, anatomy: Anatomy | None = None) -> None:
    """Write a GIF that loops, and lasts as long as the clip."""
    if (seconds := clip.frames / clip.fps) > MOST_SECONDS:
        raise refusal(
            "Cannot write {}: the clip lasts {:,.0f} s, and a GIF can show {}. Write a .npz file, and convert a "
            "{--range} of that.",
            path,
            seconds,
            MOST_SECONDS,
        )
    shown = with_fingers(clip)
    rest = _pictures(resample(shown, FPS), anatomy if shown is clip else None)
    first = next(rest)
    credits = {"Model": clip.origin.model, "Licence": clip.origin.licence}
    first.info["comment"] = "\n".join(f"{label}: {text}" for label, text in credits.items() if text).encode()
    with written_whole(path) as temp_path:
        first.save(temp_path, "GIF", save_all=True, append_images=rest, duration=1000 // FPS, loop=0, optimize=False)


def _pictures(clip: Clip, anatomy: Anatomy | None) -> Iterator[Image.Image]:
    figure = mannequin.build(clip.skeleton, anatomy, coarse=True)
    camera = follow(clip, figure)
    triangles = figure.triangles()
    corners = figure.vertices[triangles]
    normals, ramps = np.zeros_like(figure.vertices), np.zeros(len(figure.vertices))
    np.add.at(normals, triangles, np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None])
    ramps[figure.faces] = figure.materials[:, None] * _SHADES
    floor, colours = _Floor(camera), _colours()
    palette = _palette(colours)
    sun = unit(camera.axes @ np.array([-0.45, 0.0, 0.4]) * LEVEL + UP)

    for frame in range(clip.frames):
        skinning = figure.skinning(clip.world_rotations[frame], clip.positions[frame])
        vertices = rotate(skinning[..., :3], figure.vertices) + skinning[..., 3]
        shades = _shade(unit(rotate(skinning[..., :3], normals)) @ camera.axes)

        picture = floor.draw(frame)
        fallen = vertices - sun * np.maximum(vertices[:, 1:2], 0) / sun[1]
        shadow = raster.draw(camera.project(fallen, frame, SIZE // 2), ramps, triangles, (SIZE // 2, SIZE // 2)) >= 0
        soft = Image.fromarray(shadow * np.uint8(140)).resize(picture.size, Image.Resampling.BILINEAR)
        picture.paste(_SHADOW, mask=soft.filter(ImageFilter.BoxBlur(1)))

        size = _FINER * SIZE
        drawn = raster.draw(camera.project(vertices, frame, size), ramps + shades, triangles, (size, size))
        body = Image.frombytes("RGBa", (size, size), colours.view(np.uint32)[:, 0][drawn].tobytes()).reduce(_FINER)
        picture.paste(body := body.convert("RGBA"), mask=body)
        yield picture.quantize(palette=palette, dither=Image.Dither.NONE)


def _shade(normals: Array) -> Array:
    """Light normals in the camera's axes: a key from the upper left, the sky, a rim and a soft highlight."""
    key = unit(np.array([-0.5, 0.6, 0.62]))
    lit = 0.66 * np.maximum((normals @ key + 0.15) / 1.15, 0) + 0.07 * normals[:, 1] + 0.17
    rim = 0.25 * np.maximum(normals @ unit(np.array([0.85, 0.25, -0.45])), 0) ** 2
    gloss = 0.14 * np.maximum(normals @ unit(key + np.array([0, 0, 1])), 0) ** 20
    return np.clip(lit + rim + gloss, 0.01, 0.99) * (_SHADES - 1)


def _colours() -> Array:
    """RGBA bytes for each shade of each material; the last row, for index -1, is clear."""
    light = np.linspace(0, 1, _SHADES)[:, None]
    cool = 1 + (1 - light) * np.array([-0.16, 0.0, 0.3])  # Shadows take the colour of the backdrop.
    shine = 0.6 * np.maximum(light - 0.75, 0)
    linear = np.concatenate([1.15 * light * cool * colour + shine for colour in mannequin.COLOURS.values()])
    opaque = np.concatenate([np.clip(linear, 0, 1) ** (1 / 2.2), np.ones((len(linear), 1))], 1)
    return np.concatenate([np.rint(255 * opaque), np.zeros((1, 4))]).astype(np.uint8)


def _palette(colours: Array) -> Image.Image:
    """One palette for all frames, so that nothing flickers: the shades, the floor, and the blends at edges."""
    shell, joints = colours[20:_SHADES, :3].astype(float), colours[_SHADES + 20 : -1, :3].astype(float)
    backdrop = np.array(_BACKDROP, float)
    entries = [
        shell[(np.linspace(0, 1, 48) ** 1.4 * (len(shell) - 1)).astype(int)],
        joints[::16],
        np.linspace(backdrop, _GRID, 7),
        np.linspace(backdrop, _SHADOW, 12)[1:],
        *(
            (share * shell[::40] + (1 - share) * other)
            for share in (0.25, 0.5, 0.75)
            for other in (backdrop, joints[99])
        ),
        np.linspace(backdrop, joints[99], 5)[1:-1],
    ]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.rint(np.concatenate(entries)).astype(np.uint8).tobytes())
    return palette


class _Floor:
    """A grid of half metres that fades with distance, and shows how the figure travels."""

    def __init__(self, camera: FollowCamera) -> None:
        self.camera = camera
        steps = (np.arange(SIZE, dtype=np.float32) + 0.5 - SIZE / 2) / (FOCAL * SIZE)
        right, up, back = camera.axes.T.astype(np.float32)
        rays = steps[None, :, None] * right - steps[:, None, None] * up - back
        rays = rays[rays[:, 0, 1] < -0.03]  # The rows below the horizon.
        self.reach = np.moveaxis(rays[..., [0, 2]] / -rays[..., 1:2], -1, 0)  # Per metre of the camera's height.
        self.pixel = np.hypot(*np.gradient(self.reach, axis=(1, 2)))
        from_figure = self.reach * abs(float(camera.positions[0, 1])) / camera.distance + back[[0, 2], None, None]
        self.fade = np.maximum(1 - np.linalg.norm(from_figure, axis=0) / 0.55, 0) ** 0.8

    def draw(self, frame: int) -> Image.Image:
        x, height, z = self.camera.positions[frame].tolist()
        places = 2 * (self.reach * height + np.array([x, z], np.float32)[:, None, None])
        pixels_off = np.abs(places - np.rint(places)) / (2 * self.pixel * max(height, 0.01))
        lines = np.clip(1.1 - pixels_off.min(0), 0, 1) * self.fade
        picture = Image.new("RGB", (SIZE, SIZE), _BACKDROP)
        picture.paste(_GRID, (0, SIZE - len(lines)), Image.fromarray((255 * lines).astype(np.uint8)))
        return picture
