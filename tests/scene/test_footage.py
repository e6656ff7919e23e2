"""Video and image sequences: Blender's decoder, the operator, and stopping early."""

import struct

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.operators import workers
from kinemime.scene.capture import decoding, footage, orientation
from kinemime.workflows.base import ToCaller
from kinemime.workflows.photo import Photo
from PIL import Image
from support.photo_scenes import joints, of_kind, photo_camera, seen, sequence, video

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")


@pytest.fixture(scope="module")
def frames(skier, tmp_path_factory):
    return sequence(skier, tmp_path_factory.mktemp("footage") / "upright")


def difference(picture, file):
    return np.abs(picture.pixels.astype(int) - np.array(Image.open(file))).mean()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_chosen_frames_of_a_phones_video_come_upright(skier, frames, tmp_path, turns, mirrored):
    stored = sequence(skier, tmp_path / "stored", 5, turns, mirrored)
    path = video(stored, tmp_path / "видео.mp4", clockwise=turns, mirrored=mirrored)

    found = footage.open_footage(path, 30, decoding.probe)
    first, second = found.read(range(1, 5, 3))

    assert (found.frames, found.fps) == (5, 25)
    assert max(difference(first, frames[1]), difference(second, frames[4])) < 3 and difference(first, frames[0]) > 6


def test_the_whole_movies_matrix_applies_after_the_tracks(frames, tmp_path):
    plain = video(frames[:1], tmp_path / "plain.mp4")
    data = bytearray((path := video(frames[:1], tmp_path / "a.mp4", clockwise=1)).read_bytes())
    struct.pack_into(">i", data, data.rindex(b"mvhd") + 40, -65536)  # A quarter turn and this make a transposition.
    path.write_bytes(data)

    (frame,), (stored,) = (footage.open_footage(each, 30, decoding.probe).read(range(1)) for each in (path, plain))

    assert np.abs(frame.pixels.swapaxes(0, 1).astype(int) - stored.pixels).mean() < 3


def test_an_error_about_a_frame_names_the_video(frames, tmp_path):
    path = video(frames[:3], tmp_path / "run.mp4")

    with pytest.raises(KinemimeError, match=r"Only .* found in run\.mp4 \(frame 1\)"):
        Photo(path, {"person": 3, "range": (1, 2)}, ToCaller(), decoding.probe).complete()


def test_a_damaged_header_asks_for_no_turn(frames, tmp_path):
    data, random = video(frames[:2], tmp_path / "whole.mp4").read_bytes(), np.random.default_rng(0)
    for end in random.integers(0, len(data), 30):
        (path := tmp_path / "cut.mp4").write_bytes(data[:end] + random.bytes(int(end) % 50))
        assert orientation.read(path) == (0, False)
    path.write_bytes(data[:2000])
    with pytest.raises(KinemimeError, match=r"cannot decode .*cut\.mp4"):
        footage.open_footage(path, 30, decoding.probe)


def test_a_sequence_is_in_the_order_of_its_numbers_and_blender_reads_what_pillow_cannot(frames, tmp_path):
    assert footage.open_footage(frames[0].parent, 30).files == tuple(frames)
    scene = bpy.context.scene
    scene.render.image_settings.file_format = "OPEN_EXR"
    for number, file in enumerate(frames[:3]):
        bpy.data.images.load(str(file)).save_render(str(tmp_path / f"take2.{number:03}.exr"))
    Image.new("RGB", (20, 20)).save(tmp_path / "other_1.png")

    found = footage.open_footage(tmp_path / "take2.###.exr", 24)

    assert max(map(difference, found.read(range(0, 3, 2)), frames[::2])) < 3
    with pytest.raises(KinemimeError, match="several sequences"):
        footage.open_footage(tmp_path, 24)


@pytest.mark.parametrize("kind", ["video", "sequence"])
def test_the_body_moves_as_in_the_footage_and_the_background_keeps_step(frames, tmp_path, kind):
    scene = bpy.context.scene
    scene.render.fps = 50
    if kind == "video":
        bpy.ops.kinemime.photo(filepath=str(video(frames, tmp_path / "run.mp4")), range=(1, 7), step=2)
    else:
        (image := bpy.data.images.load(str(frames[0]))).source = "SEQUENCE"
        bpy.ops.kinemime.photo(image=image.name, range=(1, 7), step=2, fps=25)

    (armature,), places, shown = of_kind("ARMATURE"), [], []
    assert armature.animation_data.action.name == "run (draft)"
    assert armature.animation_data.action.frame_range[1] in (13, 14)
    for frame in (1, 13):
        scene.frame_set(frame)
        places.append(seen(joints(armature)).mean(0))
        shown.append(frame + photo_camera().data.background_images[0].image_user.frame_offset)
    assert shown == ([2, 8] if kind == "video" else [9, 15])
    assert 170 < places[0][0] < 215 and 15 < places[1][0] - places[0][0] < 45  # The feet are locked.


def test_several_dropped_files_are_that_range_of_their_sequence(frames):
    names = [{"name": file.name} for file in frames[1:4]]

    bpy.ops.kinemime.photo_open(directory=str(frames[0].parent), files=names)

    assert bpy.context.object.animation_data.action.frame_range[1] == 3
    assert photo_camera().data.background_images[0].image_user.frame_offset == 8


def test_sam_3d_body_gives_one_body_that_plays_the_clip_exactly(tiny_body_model, frames):
    model, box = tiny_body_model, (60, 43, 275, 390)
    bpy.ops.kinemime.photo(filepath=str(frames[0].parent), model=str(model), box=box, range=(0, 2))
    (body,) = kinemime.photo(frames[0].parent, model=model, box=box, range=(0, 2), fps=24)

    bpy.context.scene.frame_set(3)
    bones = of_kind("ARMATURE")[0].pose.bones
    pixels = seen([bpy.context.object.matrix_world @ bones[name].head for name in body.clip.skeleton.names])
    assert np.abs(pixels - body.camera.project(body.clip.positions[2])).max() < 0.5


def test_cancel_keeps_the_frames_that_are_done(frames):
    capture = Photo(frames[0].parent, {}, ToCaller())

    def job():
        steps = capture.run()
        while next(steps).done < 3:
            pass
        bpy.ops.kinemime.cancel(lane="motion")
        return (yield from steps)

    (body,) = workers.Worker("motion", job(), False, capture.wind_up).collect().bodies

    assert body.clip.frames == 3 and "Stopped after 3 of 8" in capture.warnings[-1]


def element(kind, *contents):
    data = b"".join(contents)
    return bytes.fromhex(kind) + (len(data) | 1 << 14).to_bytes(2) + data


@pytest.mark.parametrize(("yaw", "roll", "wanted"), [(0, 90, (3, False)), (180, 0, (2, True)), (180, -90, (3, True))])
def test_matroska_states_its_turn_and_its_pixels_shape(tmp_path, yaw, roll, wanted):
    angles = element("7670", element("7673", struct.pack(">d", yaw)), element("7675", struct.pack(">f", roll)))
    picture = element("e0", element("54b0", b"\x10"), element("54ba", b"\x09"), angles)
    tracks = element("1654ae6b", element("ae", element("e1")), element("ae", picture))
    data = element("1a45dfa3") + element("18538067", element("ec", bytes(200)), tracks)
    (path := tmp_path / "a.mkv").write_bytes(data)

    assert orientation.read(path) == wanted and orientation.pixel_aspect(path, 1440, 1080) == pytest.approx(4 / 3)
    for end in range(len(data) - 60, len(data) - 30):
        path.write_bytes(data[:end])
        assert orientation.read(path) == (0, False) and orientation.pixel_aspect(path, 1440, 1080) > 0


@pytest.mark.parametrize("turns", [0, 1])
def test_wide_pixels_are_made_square(frames, tmp_path, turns):
    data = bytearray((path := video(frames[:1], tmp_path / "a.mp4", clockwise=turns)).read_bytes())
    struct.pack_into(">II", data, data.rindex(b"pasp") + 4, 2, 1)
    path.write_bytes(data)

    (frame,) = footage.open_footage(path, 30, decoding.probe).read(range(1))

    width, height = Image.open(frames[0]).size
    assert frame.size == ((height, 2 * width) if turns else (2 * width, height))
