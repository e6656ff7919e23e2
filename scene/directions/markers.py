"""Shows the sequence and the directions as timeline markers that can be dragged. The user's own are left alone."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from bpy.types import Scene, TimelineMarker

from ...motion.names import cut
from . import objects

_MARK = "» "  # It tells ours from the user's, since from Blender 5 on a marker has no custom properties.
_seen: dict[str, tuple[tuple[float, ...], list[int]]] = {}

Setting = tuple[Any, str] | int  # A direction's settings and the name of a frame among them, or the number of a part.


def refresh(scene: Scene) -> None:
    wanted = set(_wanted(scene))
    for marker in _ours(scene):
        if (marker.frame, marker.name) in wanted:
            wanted.remove((marker.frame, marker.name))
        else:
            scene.timeline_markers.remove(marker)
    for frame, name in sorted(wanted):
        scene.timeline_markers.new(name, frame=frame).select = False
    _seen[scene.name] = _state(scene)


def follow(scene: Scene) -> None:
    """Notice that markers were dragged, objects deleted or copied, or the frame rate changed. This runs often."""
    before, now = _seen.get(scene.name), _state(scene)
    if before != now and not scene.library:
        _seen[scene.name] = now
        if now[1]:
            if before and before[0] == now[0]:
                _retime(scene)
            refresh(scene)


def _ours(scene: Scene) -> list[TimelineMarker]:
    return [each for each in scene.timeline_markers if each.name.startswith(_MARK) and not each.camera]


def _state(scene: Scene) -> tuple[tuple[float, ...], list[int]]:
    return (len(scene.objects), scene.render.fps, scene.render.fps_base), [marker.frame for marker in _ours(scene)]


def _retime(scene: Scene) -> None:
    """Changing a setting moves its marker at once, so a marker that is elsewhere was dragged."""
    wanted, present = _wanted(scene), [(marker.frame, marker.name) for marker in _ours(scene)]
    starts, directing = _starts(scene), scene.kinemime_directing
    dragged = list(starts)
    for name in {name for _, name in present}:
        old = sorted(frame for frame, each in wanted.keys() - present if each == name)
        new = sorted(frame for frame, each in present if each == name)
        for frame in {frame for frame, each in wanted if each == name}.intersection(new):
            new.remove(frame)
        for was, frame in zip(old, new, strict=True) if len(old) == len(new) else ():
            for setting in wanted[was, name]:
                if isinstance(setting, int):
                    dragged[setting] = frame
                else:
                    setattr(*setting, frame)
    if dragged != starts:
        directing.start_frame = dragged[0]
        for beat, old_span, span in zip(directing.beats, pairwise(starts), pairwise(dragged), strict=False):
            if span != old_span:
                beat.seconds = (span[1] - span[0]) * scene.render.fps_base / scene.render.fps


def _starts(scene: Scene) -> list[int]:
    directing, seconds, starts = scene.kinemime_directing, 0.0, []
    for beat in directing.beats if directing.use_sequence else ():
        starts.append(directing.start_frame + round(seconds * scene.render.fps / scene.render.fps_base))
        seconds += beat.seconds
    return starts


def _labels(scene: Scene) -> Iterator[tuple[int, str, Setting]]:
    for number, frame in enumerate(_starts(scene)):
        yield frame, scene.kinemime_directing.beats[number].prompt or "...", number
    for item in scene.objects:
        if objects.directed_by(item) and (found := item.kinemime_direction).enabled:
            yield found.frame, objects.LABELS[found.kind], (found, "frame")
            if found.kind == "path":
                yield found.last_frame, "Path End", (found, "last_frame")


def _wanted(scene: Scene) -> dict[tuple[int, str], list[Setting]]:
    """What each marker, by its frame and name, stands for. All on one frame share a marker."""
    by_frame: dict[int, list[tuple[str, Setting]]] = {}
    for frame, label, setting in _labels(scene):
        by_frame.setdefault(frame, []).append((label, setting))
    return {
        (frame, cut(_MARK + ", ".join(dict(labels)))): [setting for _, setting in labels]
        for frame, labels in by_frame.items()
    }
