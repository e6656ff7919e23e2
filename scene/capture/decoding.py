"""Reads video with Blender's own decoder."""

import math
from itertools import count
from pathlib import Path

import bpy

from ...errors import KinemimeError
from ...progress import Progress
from ..files.importing import set_rate
from ..headless import client
from . import footage, orientation

_TURNS_VIDEO = bpy.app.version >= (4, 4)  # Before that, a phone's portrait video lies on its side.


def probe(source: str) -> tuple[int, float]:
    """Return a video's frames and frame rate."""
    frames, fps, _ = _measure(source)
    return frames, fps


def left_to_do(path: Path) -> tuple[bool, bool, int]:
    """Whether to flip what Blender decodes along X and along Y, and the clockwise quarter turns after that."""
    turns, is_mirrored = orientation.read(path) if path.suffix.lower() in footage.VIDEO_ENDINGS else (0, False)
    is_across = _TURNS_VIDEO and turns % 2 == 1
    return is_mirrored and is_across, is_mirrored and not is_across, 0 if _TURNS_VIDEO else turns


def write(sources: list[str], frames: list[int], folder: str) -> None:
    """Save a video's frames or some pictures as JPEG files, turned but not mirrored. Only `headless` may call this.

    `frames` are the first, the last and the step. A movie's `pixels` do not follow the frame; the sequencer does.
    The progress counts the files that are whole.
    """
    bpy.ops.wm.read_homefile(use_empty=True)
    scene, source = bpy.context.scene, Path(sources[0])
    render, editor = scene.render, scene.sequence_editor_create()
    strips = editor.strips if hasattr(editor, "strips") else editor.sequences
    _, fps, size = _measure(sources[0])
    if source.suffix.lower() in footage.VIDEO_ENDINGS:
        set_rate(scene, fps)  # Or the strip would be retimed to the scene's rate.
        strip = strips.new_movie("Video", sources[0], 1, 0)
    else:
        strip = strips.new_image("Sequence", sources[0], 1, 0)
        for other in sources[1:]:
            strip.elements.append(Path(other).name)
    *_, turns = left_to_do(source)
    strip.blend_type = "REPLACE"  # Mixing it with an empty frame takes time.
    strip.transform.rotation = -turns * math.pi / 2
    editor.use_cache_raw = editor.use_cache_final = False  # No frame is needed twice.
    render.resolution_x, render.resolution_y = size[::-1] if turns % 2 else size
    render.resolution_percentage, render.dither_intensity = 100, 0
    scene.view_settings.view_transform = "Standard"
    render.image_settings.file_format, render.image_settings.quality = "JPEG", 97
    render.filepath = str(Path(folder, "########"))
    scene.frame_start, scene.frame_end, scene.frame_step = frames
    written = count(1)
    bpy.app.handlers.render_write.append(lambda *_: client.tell(Progress("Decoding", next(written), 0)))
    try:
        bpy.ops.render.render(animation=True)
    finally:
        bpy.app.handlers.render_write.pop()


def _measure(source: str) -> tuple[int, float, tuple[int, int]]:
    refusal = KinemimeError(f"Blender cannot decode {source}. Copy it again, or convert it to H.264 in an .mp4 file.")
    try:
        clip = bpy.data.movieclips.load(source)
    except RuntimeError as error:
        raise refusal from error
    size, frames, fps, is_movie = clip.size[:], clip.frame_duration, clip.fps, clip.source == "MOVIE"
    bpy.data.movieclips.remove(clip)
    if is_movie and not (frames > 0 and fps > 0):
        raise refusal
    return frames, fps, size
