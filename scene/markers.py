"""Shows the sequence and the directions as markers on the timeline. Her own markers are left alone."""

from collections.abc import Iterator

from bpy.types import Scene

from . import directions

_MARK = "» "  # It tells ours from hers, since from Blender 5 on a marker has no custom properties.
_seen: dict[str, tuple[float, ...]] = {}


def refresh(scene: Scene) -> None:
    names: dict[int, list[str]] = {}
    for frame, name in _wanted(scene):
        names.setdefault(frame, []).append(name)
    wanted = {(frame, _short(_MARK + ", ".join(dict.fromkeys(each)))) for frame, each in names.items()}
    for marker in [each for each in scene.timeline_markers if each.name.startswith(_MARK) and not each.camera]:
        if (marker.frame, marker.name) in wanted:
            wanted.remove((marker.frame, marker.name))
        else:
            scene.timeline_markers.remove(marker)
    for frame, name in sorted(wanted):
        scene.timeline_markers.new(name, frame=frame).select = False


def follow(scene: Scene) -> None:
    """Notice that objects were deleted or copied, or that the frame rate changed. This runs on every update."""
    state = len(scene.objects), scene.render.fps, scene.render.fps_base
    if _seen.get(scene.name) != state and not scene.library:
        _seen[scene.name] = state
        if any(marker.name.startswith(_MARK) for marker in scene.timeline_markers):
            refresh(scene)


def _wanted(scene: Scene) -> Iterator[tuple[int, str]]:
    directing, seconds = scene.kinemime_directing, 0.0
    for beat in directing.beats if directing.use_sequence else ():
        yield directing.start_frame + round(seconds * scene.render.fps / scene.render.fps_base), beat.prompt or "..."
        seconds += beat.seconds
    for item in scene.objects:
        if directions.directed_by(item) and (found := item.kinemime_direction).enabled:
            yield found.frame, directions.LABELS[found.kind]
            if found.kind == "path":
                yield found.last_frame, "Path End"


def _short(name: str) -> str:
    """A marker's name holds 63 bytes."""
    return name.encode()[:63].decode(errors="ignore")
