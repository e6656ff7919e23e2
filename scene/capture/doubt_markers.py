"""Marks the lost and doubtful frames of the latest shot, and of live takes that play, on the timeline.

The user's own markers are left alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from bpy.types import Scene, TimelineMarker

from ...motion.names import cut

if TYPE_CHECKING:
    from ...motion.clip import Origin

Marked = tuple[str, "Origin", Callable[[int], int]]  # Whose doubts, and their frames' numbers in the scene.
_MARK = "¿ "  # It tells ours from the user's, since from Blender 5 on a marker has no custom properties.


def ours(scene: Scene) -> list[TimelineMarker]:
    return [each for each in scene.timeline_markers if each.name.startswith(_MARK) and not each.camera]


def refresh(scene: Scene) -> None:
    for marker in ours(scene):
        scene.timeline_markers.remove(marker)
    for frame, labels in sorted(_wanted(scene).items()):
        scene.timeline_markers.new(cut(_MARK + ", ".join(labels)), frame=frame).select = False


def _wanted(scene: Scene) -> dict[int, list[str]]:
    """By the frame at which each range starts."""
    from ...bodies.capture import doubts

    wanted = defaultdict(list)
    for who, origin, scene_frame in (*_filmed(scene), *_live(scene)) if scene.kinemime_photo.mark_doubts else ():
        for doubt in doubts.of(origin):
            first, last = scene_frame(doubt.first), scene_frame(doubt.last)
            wanted[first].append(who + doubts.REASONS[doubt.reason][0] + f" to {last}" * (last > first))
    return wanted


def _filmed(scene: Scene) -> Iterator[Marked]:
    from .filmed import Filmed

    camera = scene.kinemime_photo.camera
    people = camera.data.kinemime_photo.people if camera else ()
    for number, person in enumerate(people, 1):
        if person.filmed:
            filmed = Filmed.of(person)
            yield f"{number}: " * (len(people) > 1), filmed.body.clip.origin, filmed.scene_frame


def _live(scene: Scene) -> Iterator[Marked]:
    from ..actions import writer
    from ..rigs import armatures

    origins = {each.name: writer.origin(writer.assigned(each)) for each in scene.objects if each.type == "ARMATURE"}
    takes = {name: origin for name, origin in origins.items() if origin.settings.get("live_fps")}
    for name, origin in takes.items():
        step = armatures.frame_rate() / origin.settings["live_fps"]
        yield f"{name}: " * (len(takes) > 1), origin, partial(_take_frame, step)


def _take_frame(step: float, frame: int) -> int:
    return 1 + round(frame * step)
