"""Photos as people have them give the pixels of a clean one, or a quick reason why not."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from kinemime.bodies.capture import picture
from kinemime.errors import KinemimeError
from PIL import ExifTags, Image
from support import studio

HEIC = (
    Path(__file__).parents[1] / "data" / "portrait.heic"
)  # `clean`, stored sideways as a phone does, with a 26 mm lens.
TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90", 7: "TRANSVERSE"}


@pytest.fixture(scope="module")
def clean():
    return Image.fromarray(studio.photograph(studio.camera(size=(240, 320)), studio.pose(LeftArm=(0, 0, 40))).pixels)


def difference(path, image):
    return np.abs(picture.read(path).pixels - np.asarray(image.convert("RGB"), float)).mean()


def exif(**tags):
    made = Image.Exif()
    made.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    return made


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize(("orientation", "turn"), [*TURNS.items(), (8, "ROTATE_270")])
def test_exif_turns_a_photo_upright(clean, tmp_path, orientation, turn, ending):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    clean.transpose(Image.Transpose[turn]).save(path := tmp_path / f"Фото 写真{ending}", exif=tags)

    assert difference(path, clean) < 2


@pytest.mark.parametrize(
    ("mode", "ending"),
    [
        *(("L", ".jpg"), ("LA", ".png"), ("P", ".png"), ("P", ".gif"), ("1", ".png"), ("RGBA", ".png")),
        *(("RGBA", ".webp"), ("CMYK", ".jpg"), ("CMYK", ".tif"), ("RGB", ".bmp"), ("RGB", ".tga"), ("RGB", ".JPEG")),
    ],
)
def test_every_kind_of_pixel_is_read(clean, tmp_path, mode, ending):
    clean.convert(mode).save(path := tmp_path / f"photo{ending}")

    assert difference(path, clean.convert(mode)) < 2


@pytest.mark.parametrize(
    ("kind", "white", "ending"), [("<u2", 65535, ".png"), (">u2", 65535, ".tif"), ("f4", 1, ".tif")]
)
def test_deep_grey_is_scaled_and_not_clipped(clean, tmp_path, kind, white, ending):
    grey = clean.convert("L")
    Image.fromarray((np.asarray(grey) * (white / 255)).astype(kind)).save(path := tmp_path / f"deep{ending}")

    assert difference(path, grey) < 0.1


def test_what_is_transparent_is_not_seen(clean, tmp_path):
    cut_out = clean.convert("RGBA")
    cut_out.paste((255, 0, 0, 0), (0, 0, 50, 50))
    cut_out.save(path := tmp_path / "cut out.png")

    assert (picture.read(path).pixels[:50, :50] == 128).all()


def test_a_phones_heic_is_upright_and_has_its_lens(clean):
    assert difference(HEIC, clean) < 3
    assert picture.read(HEIC).focal == pytest.approx(26 / 43.27 * 400, rel=1e-3)
    assert (picture.from_bytes(HEIC.read_bytes(), "packed").pixels == picture.read(HEIC).pixels).all()


@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 50, "FocalLength": 9.0}, 50 / 43.27 * 400),
        # 6400 pixels on a sensor of 32 mm, scaled down since.
        ({"FocalLength": 40.0, "FocalPlaneXResolution": 5080.0, "ExifImageWidth": 6400}, 400),
        ({"FocalLength": 40.0}, None),
        ({"FocalLengthIn35mmFilm": 0}, None),
        ({"FocalLengthIn35mmFilm": 60000}, None),
    ],
)
def test_the_focal_length_comes_from_exif(clean, tmp_path, tags, focal):
    clean.save(path := tmp_path / "photo.jpg", exif=exif(**tags))

    assert picture.read(path).focal == (focal and pytest.approx(focal, rel=1e-3))


def test_blenders_float_pixels_give_the_same_picture(clean):
    values = np.asarray(clean.convert("RGBA")) / 255
    linear = np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)

    assert (picture.from_pixels(values).pixels == np.asarray(clean)).all()
    assert (picture.from_pixels(linear, linear=True).pixels == np.asarray(clean)).all()


@pytest.mark.parametrize("ending", [".jpg", ".png", ".webp", ".tif", ".heic"])
def test_a_damaged_file_is_read_or_refused_by_name(clean, tmp_path, ending):
    path, random = tmp_path / f"photo{ending}", np.random.default_rng(0)
    path.write_bytes(HEIC.read_bytes()) if ending == ".heic" else clean.save(path, exif=exif(FocalLengthIn35mmFilm=26))
    whole = path.read_bytes()

    for length in (0, 10, len(whole) // 2):
        path.write_bytes(whole[:length])
        with pytest.raises(KinemimeError, match=f"photo{ending}: .*damaged"):
            picture.read(path)
    for _ in range(40):
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[random.integers(0, 400, 3)] = random.integers(0, 256, 3)
        path.write_bytes(changed.tobytes())
        try:
            assert picture.read(path).pixels.shape[2] == 3
        except KinemimeError as error:
            assert path.name in str(error)


def test_other_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "drawing.svg").write_text("<svg/>")
    Image.new("RGB", (4, 4)).save(tmp_path / "dot.png")

    for name, cause in (("drawing.svg", "Save it as JPEG"), ("dot.png", "too small"), ("gone.jpg", "Check the path")):
        with pytest.raises(KinemimeError, match=f"{name}.*{cause}"):
            picture.read(tmp_path / name)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_picture_is_refused_by_its_header(clean, tmp_path, side):
    clean.save(path := tmp_path / "huge.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])

    with pytest.raises(KinemimeError, match="past the limit of 120 megapixels"):
        picture.read(path)
