"""Reads photos of all common formats as upright 8-bit sRGB."""

import hashlib
import io
import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ... import inputs
from ...errors import KinemimeError, refusal
from ...motion.rotations import Array

MOST_MEGAPIXELS = 120
FEWEST_PIXELS = 16  # Along either side.
LENSES = 8, 2000  # mm: the shortest and the longest that are accepted.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM", "TGA")
_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or TGA"
_FULL_FRAME = math.hypot(36, 24)  # mm
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # In each of EXIF's units of resolution.
_BEHIND = 128  # The grey that shows through a transparent picture: both dark and light clothes stand out from it.


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array  # [height, width, 3], with the top row first.
    focal: float | None = None  # In pixels, if the file says.
    name: str = "the picture"

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @cached_property
    def fingerprint(self) -> tuple[tuple[int, int], bytes]:
        return self.size, hashlib.sha256(np.ascontiguousarray(self.pixels).data).digest()

    def reduced(self, factor: float) -> Array:
        """The pixels, averaged down by this factor. Networks sample single pixels, and would see the grain."""
        if factor <= 1:
            return self.pixels
        width, height = (max(round(side / factor), 1) for side in self.size)
        return np.asarray(Image.fromarray(self.pixels).resize((width, height), Image.Resampling.BOX, reducing_gap=2))


def focal_in_pixels(millimetres: float, size: tuple[int, int]) -> float:
    """From a full-frame camera's focal length, which is how phones and EXIF state theirs."""
    return millimetres / _FULL_FRAME * math.hypot(*size)


def read(path: Path) -> Picture:
    inputs.note(path, "the photo's own file")
    try:
        with path.open("rb") as file:
            return _decoded(file, path.name, str(path))
    except OSError as error:
        raise unreadable(path, f"{error.strerror}. Check the path") from error


def from_bytes(data: bytes, name: str) -> Picture:
    """Read a file that is packed into a .blend."""
    return _decoded(io.BytesIO(data), name, name)


def from_pixels(pixels: Array, name: str = "the picture", *, linear: bool = False) -> Picture:
    """Take [height, width, 1 to 4], top row first: bytes, or floats from 0 to 1.

    Blender's float images are `linear`, and their colours are multiplied by their alpha.
    """
    height, width, channels = pixels.shape
    check_size(width, height, name)
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), copy=False).clip(0, 1)
        if linear:
            colours = values[..., : 3 if channels > 2 else 1]
            if channels % 2 == 0:
                colours /= np.maximum(values[..., -1:], 1e-6)
            colours[:] = np.where(colours < 0.0031308, 12.92 * colours, 1.055 * colours ** (1 / 2.4) - 0.055)
        pixels = (values.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return Picture(_rgb(Image.fromarray(pixels[..., 0] if channels == 1 else pixels)), None, name)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MOST_MEGAPIXELS * 1e6:
        raise _too_large(name, f"is {width} x {height} pixels")
    if min(width, height) < FEWEST_PIXELS:
        raise KinemimeError(f"{name} is only {width} x {height} pixels, too small to show a person. Use a larger one.")


def unreadable(place: object, cause: str) -> KinemimeError:
    return refusal("Cannot read {}: {}.", place, cause, code="unreadable")


def _too_large(name: str, size: str) -> KinemimeError:
    return KinemimeError(f"{name} {size}, past the limit of {MOST_MEGAPIXELS} megapixels. Scale it down or crop it.")


def _decoded(file: io.BufferedIOBase, name: str, place: str) -> Picture:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of large pictures and odd EXIF, both dealt with here.
            image = _opened(file)
            check_size(*image.size, place)
            image.load()
            focal = _focal(image)
            ImageOps.exif_transpose(image, in_place=True)
        return Picture(_rgb(image), focal, name)
    except Image.DecompressionBombError as error:
        raise _too_large(place, "is too large") from error
    except UnidentifiedImageError as error:
        raise unreadable(
            place, f"it is empty, damaged, or in a format that Kinemime cannot read. Save it as {_NAMES}"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Each decoder has its own kinds.
        raise unreadable(place, "it is cut short or damaged. Copy or export it again") from error


def _opened(file: io.BufferedIOBase) -> Image.Image:
    """Only the listed decoders are tried: some of Pillow's others start programs. HEIC's is slow to load."""
    Image.preinit()
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=FORMATS)  # type: ignore[arg-type]
    import pi_heif

    pi_heif.register_heif_opener()
    return Image.open(file, formats=["HEIF"])  # type: ignore[arg-type]


def _rgb(image: Image.Image) -> Array:
    profile = image.info.get("icc_profile")
    if image.mode[0] in "IF":  # Pillow would clip these, not scale them.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = next((white for white in (1, 255, 65535) if values.max() <= white), values.max())
        image = Image.fromarray((values.clip(0) * (255 / white) + 0.5).astype(np.uint8))
    if image.has_transparency_data:
        clear = image.convert("RGBA")
        image = Image.new("RGB", image.size, (_BEHIND,) * 3)
        image.paste(clear, mask=clear)
    if profile and image.mode in ("RGB", "CMYK"):
        image = _in_srgb(image, profile)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A damaged profile is no reason to refuse a picture."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError, OSError):
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(own):
            return ImageCms.profileToProfile(image, own, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    return image


def _focal(image: Image.Image) -> float | None:
    """The full-frame value stays right when a picture is scaled. Other cameras give their sensor's resolution."""
    exif, tag = image.getexif(), ExifTags.Base
    tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}

    def number(key: int) -> float:
        try:
            return float(tags.get(key, 0))
        except (TypeError, ValueError, ZeroDivisionError):
            return 0.0

    pitch = number(tag.FocalPlaneXResolution) / _MILLIMETRES.get(tags.get(tag.FocalPlaneResolutionUnit, 2), math.inf)
    taken = max(number(tag.ExifImageWidth), number(tag.ExifImageHeight)) or max(image.size)
    stated = (
        focal_in_pixels(number(tag.FocalLengthIn35mmFilm), image.size),
        number(tag.FocalLength) * pitch * max(image.size) / taken,
    )
    least, most = (focal_in_pixels(millimetres, image.size) for millimetres in LENSES)
    return next((focal for focal in stated if least <= focal <= most), None)
