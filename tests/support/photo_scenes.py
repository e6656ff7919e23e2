"""Pictures to drop, and ways to see what Blender makes of them."""

import struct

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from kinemime.scene.rigs import lookup
from PIL import Image
from support import studio

PARTS = {"upper_arm": "Arm", "forearm": "ForeArm", "hand": "Hand", "thigh": "Leg", "shin": "Shin", "foot": "Foot"}
ROLES = [f"{side}.{part}" for part in PARTS for side in ("left", "right")]
CAMERA = studio.camera((-0.45, 0.85, 0.15), 3.8, pitch=5, turn=25, size=(640, 425))


def skiing():
    arms = {"LeftArm": (0, 0, -55), "LeftForeArm": (0, -50, 0), "RightArm": (-15, 0, 62), "RightForeArm": (0, 55, 0)}
    left = {"LeftLeg": (-22, 0, 6), "LeftShin": (40, 0, 0), "LeftFoot": (-18, 0, -6)}
    right = {"RightLeg": (-22, 0, -6), "RightShin": (40, 0, 0), "RightFoot": (-18, 0, 6)}
    return studio.pose(Spine1=(12, 0, 0), **arms, **left, **right)


def draw_skier(path):
    Image.fromarray(studio.photograph(CAMERA, skiing()).pixels).save(path)
    return path


def landmarks():
    """The true pixels of ROLES on the drawn skier, and the skier's height in pixels."""
    pose = skiing()
    which = [studio.SOMA.names.index(side + name) for name in PARTS.values() for side in ("Left", "Right")]
    return CAMERA.project(pose.positions[0, which]), np.ptp(CAMERA.project(studio.skin(pose, 0))[:, 1])


def two_skiers(skier, path):
    """The second is mirrored, and smaller."""
    one = Image.open(skier).convert("RGB").crop((230, 0, 550, 425))
    both = Image.new("RGB", (640, 425), (225, 230, 240))
    both.paste(one)
    both.paste(one.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((256, 340)), (350, 40))
    both.save(path)
    return path


def sequence(skier, folder, count=8, turn=0, mirrored=False):
    """The skier moves 6 pixels to the right in each frame. The files are numbered from 8."""
    folder.mkdir()
    pixels = np.array(Image.open(skier).convert("RGB"))[:424, 220:580]
    for frame in range(count):
        turned = np.rot90(np.roll(pixels, 6 * frame, 1), turn)
        Image.fromarray(turned[:, ::-1] if mirrored else turned).save(folder / f"run_{frame + 8}.png")
    return sorted(folder.iterdir(), key=lambda file: int(file.stem[4:]))


def video(files, path, clockwise=0, fps=25, mirrored=False):
    """Encode with Blender, and ask in the header for a swap of left and right, then quarter turns, as a phone does."""
    scene = bpy.data.scenes.new("Encoding")
    editor, render = scene.sequence_editor_create(), scene.render
    strip = (editor.strips if hasattr(editor, "strips") else editor.sequences).new_image("All", str(files[0]), 1, 1)
    for file in files[1:]:
        strip.elements.append(file.name)
    render.resolution_x, render.resolution_y = Image.open(files[0]).size
    scene.frame_end, render.fps, scene.view_settings.view_transform = len(files), fps, "Standard"
    if hasattr(render.image_settings, "media_type"):
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format, render.ffmpeg.format, render.filepath = "FFMPEG", "MPEG4", str(path)
    render.ffmpeg.constant_rate_factor, render.ffmpeg.gopsize = "PERC_LOSSLESS", 4
    bpy.ops.render.render(animation=True, scene=scene.name)
    bpy.data.scenes.remove(scene)
    data, turn = bytearray(path.read_bytes()), 65536 * 1j**clockwise
    cosine, sine, sign = round(turn.real), round(turn.imag), -1 if mirrored else 1
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, sign * cosine, sign * sine, 0, -sine, cosine)
    path.write_bytes(data)
    return path


def joints(armature, roles=ROLES):
    """In the scene."""
    bpy.context.view_layer.update()
    bones = lookup.target(armature)[1].bones
    return np.array([armature.matrix_world @ armature.pose.bones[bones[role]].head for role in roles])


def limbs(armature):
    """The directions of the upper arms, forearms, thighs and shins."""
    steps = np.diff(joints(armature).reshape(2, 3, 2, 3), axis=1).reshape(-1, 3)
    return steps / np.linalg.norm(steps, axis=-1, keepdims=True)


def photo_camera():
    """That of the latest photo. In a file that the command wrote, it is the scene's."""
    scene = bpy.context.scene
    return scene.kinemime_photo.camera if hasattr(scene, "kinemime_photo") else scene.camera


def seen(points):
    """The photo's pixels that points of the scene cover, with the photo fitted into the camera's frame."""
    from mathutils import Vector

    bpy.context.view_layer.update()
    scene, camera = bpy.context.scene, photo_camera()
    frame = np.array([scene.render.resolution_x, scene.render.resolution_y])
    size = np.array(camera.data.kinemime_photo.size if hasattr(scene, "kinemime_photo") else frame)
    shares = np.array([world_to_camera_view(scene, camera, Vector(point))[:2] for point in points])
    return (shares - 0.5) * [1, -1] * frame * (size / frame).max() + size / 2


def vertices(mesh):
    """As they show, in the scene."""
    shown = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    places = np.empty((len(shown.data.vertices), 3), np.float32)
    shown.data.vertices.foreach_get("co", places.ravel())
    matrix = np.array(shown.matrix_world)
    return places @ matrix[:3, :3].T + matrix[:3, 3]


def before_camera(points):
    """In metres and in SAM 3D Body's axes, from the photo's camera."""
    scene = bpy.context.scene
    matrix = np.array(photo_camera().matrix_world)
    return (points - matrix[:3, 3]) @ matrix[:3, :3] * [1, -1, -1] * scene.unit_settings.scale_length


def of_kind(kind):
    return sorted((item for item in bpy.context.scene.objects if item.type == kind), key=lambda item: item.name)


def reopen(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "kept.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(folder / "kept.blend"), use_scripts=False)
