"""The camera that lines a body up with its photo or video, which it has as its background."""

import math
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Action, Image, Object, Scene
from mathutils import Matrix

from ...bodies.capture import picture
from ...bodies.capture.picture import Picture
from ...bodies.person import Camera
from ...errors import KinemimeError
from ...motion.rotations import Array, continuous, to_quaternions
from ..actions.writer import Writer
from ..rigs import armatures
from ..rigs.mannequin import TO_BLENDER
from . import decoding
from .backdrops import Backdrop, digest_of, original
from .footage import PHOTO_ENDINGS

_DIGEST = "kinemime_digest"
_ROUNDS = 6
_PREVIEW = 256  # Pixels along the longer side.


def new(scene: Scene, name: str, view: Camera, backdrop: Backdrop) -> Object:
    data, metres = bpy.data.cameras.new(name), scene.unit_settings.scale_length
    # With a full frame's diagonal, the lens reads as it does in EXIF.
    data.sensor_fit, data.sensor_width = "HORIZONTAL", view.size[0] / picture.focal_in_pixels(1, view.size)
    data.lens = view.focal / view.size[0] * data.sensor_width
    data.clip_start, data.clip_end, data.display_size = 0.05 / metres, 1000 / metres, 0.4 / metres
    data.show_background_images = True
    background = data.background_images.new()
    background.alpha, background.frame_method = 1, "FIT"
    if footage := backdrop.footage:
        file = (footage.files or [footage.path])[0]
        background.image = bpy.data.images.load(str(file.absolute()))
        start = 0
        if footage.files:
            background.image.source, start = "SEQUENCE", footage.first_number - 1
        user = background.image_user
        user.frame_duration, user.frame_offset, user.use_auto_refresh = 2**19, start + backdrop.first, True
        if not math.isclose(ratio := footage.fps / armatures.frame_rate(), 1, rel_tol=1e-4):
            # The take plays at the video's own speed, and a background would play a frame for each of the scene's.
            path = "background_images[0].image_user.frame_offset"
            data.driver_add(path).driver.expression = f"{user.frame_offset} + round((frame - 1) * {ratio - 1:.7f})"
        background.use_flip_x, background.use_flip_y, turns = decoding.left_to_do(file)
        background.rotation, background.scale = turns * math.pi / 2, (max(view.size) / min(view.size)) ** (turns % 2)
        width, height = view.size[::-1] if turns % 2 else view.size
        if not footage.files and all(stored := background.image.size[:]):  # Its pixels may not be square.
            background.image.display_aspect = width / height * stored[1] / stored[0], 1
    else:
        background.image = _packed(backdrop)
    return bpy.data.objects.new(name, data)


def matrix(scene: Scene, view: Camera) -> Array:
    """[4, 4], for a body whose world is the scene's."""
    found = np.eye(4)
    found[:3, :3], found[:3, 3] = TO_BLENDER @ view.axes, TO_BLENDER @ view.position / scene.unit_settings.scale_length
    return found


def place(scene: Scene, camera: Object, view: Camera, fps: float) -> None:
    """Put it where `view` is in the scene. One that moves gets a key on each frame, from footage with this rate."""
    camera.matrix_world = Matrix(matrix(scene, view).tolist())
    if not view.path:
        return
    # Each key is that of the footage's frame that the background shows then, so that the two shake alike.
    ratio, last = fps / armatures.frame_rate(), len(view.path.axes) - 1
    steps = np.arange(round(last / ratio) + 1)
    ahead = steps * round(ratio - 1, 7)
    shown = (steps + np.trunc(ahead + np.sign(ahead) / 2)).astype(int).clip(max=last)  # As its driver rounds.
    channels = {
        "location": view.path.positions[shown] @ TO_BLENDER.T / scene.unit_settings.scale_length,
        "rotation_quaternion": np.roll(continuous(to_quaternions(TO_BLENDER @ view.path.axes[shown])), 1, -1),
    }
    camera.rotation_mode = "QUATERNION"
    writer = Writer(camera, camera.name)
    writer.action.use_fake_user = False  # It is no take, and goes when its camera is deleted.
    for path, values in channels.items():
        writer.key(camera, path, values)


def aim(camera: Object, axes: Array, rays: Array, points: Array) -> None:
    """Turn it to `axes`, and put it where its `rays` [n, 3] come nearest to their `points` [n, 3] in the scene.

    The worst miss is the one that shows, so it is minimised, by Lawson's reweighting.
    """
    rays = rays @ axes.T
    across = np.eye(3) - rays[:, :, None] * rays[:, None, :]
    placed, weights = np.eye(4), np.ones((len(rays), 1, 1))
    placed[:3, :3] = axes
    for _ in range(_ROUNDS):
        weighted = np.sqrt(weights / weights.max()) * across
        placed[:3, 3] = np.linalg.lstsq(weighted.reshape(-1, 3), (weighted @ points[..., None]).ravel(), rcond=None)[0]
        weights *= np.linalg.norm(across @ (points - placed[:3, 3])[..., None], axis=1, keepdims=True) + 1e-6
    camera.matrix_world = Matrix(placed.tolist())


def _packed(backdrop: Backdrop) -> Image:
    digest = digest_of(backdrop.photo)
    for image in bpy.data.images:
        if image.get(_DIGEST) == digest and image.packed_file and not image.library:
            return image
    name = backdrop.name + (".png" if backdrop.photo.startswith(b"\x89PNG") else ".jpg")
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=backdrop.photo, data_len=len(backdrop.photo))
    image.source, image[_DIGEST] = "FILE", digest
    image.filepath_raw = f"//{bpy.path.clean_name(backdrop.name)}_upright{Path(name).suffix}"  # For unpacking.
    return image


def read(image: Image) -> Picture | Path:
    """An image of the open file. Its own file is better than its pixels, which have lost their EXIF."""
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    if image.source == "FILE" and not image.is_dirty and path.suffix.lower() in PHOTO_ENDINGS:
        decode = original if _DIGEST in image else picture.from_bytes
        return decode(image.packed_file.data, image.name) if image.packed_file else path
    width, height = image.size
    if not width:
        raise KinemimeError(f'The image "{image.name}" has no pixels. Save it as a file, or find its missing file.')
    picture.check_size(width, height, image.name)
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    is_linear = image.is_float and not image.colorspace_settings.is_data
    return picture.from_pixels(pixels[::-1], image.name, linear=is_linear)


def illustrate(asset: Action, image: Image) -> None:
    """Make the photo the asset's preview."""
    source = read(image)
    photo = source if isinstance(source, Picture) else picture.read(source)
    small, preview = photo.reduced(max(photo.size) / _PREVIEW)[::-1], asset.preview_ensure()
    preview.image_size = small.shape[1::-1]
    preview.image_pixels_float.foreach_set(np.dstack([small / 255, np.ones(small.shape[:2])]).astype("f").ravel())
