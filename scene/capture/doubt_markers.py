"""Marks the lost and doubtful frames of the latest shot on the timeline. The user's own markers are left alone."""

from collections import defaultdict

from bpy.types import Scene

from ...motion.names import cut

_MARK = "¿ "  # It tells ours from the user's, since from Blender 5 on a marker has no custom properties.


def refresh(scene: Scene) -> None:
    for marker in [each for each in scene.timeline_markers if each.name.startswith(_MARK) and not each.camera]:
        scene.timeline_markers.remove(marker)
    for frame, labels in sorted(_wanted(scene).items()):
        scene.timeline_markers.new(cut(_MARK + ", ".join(labels)), frame=frame).select = False


def _wanted(scene: Scene) -> dict[int, list[str]]:
    """By the frame at which each range starts."""
    from ...bodies.capture import doubts
    from .filmed import Filmed

    options, wanted = scene.kinemime_photo, defaultdict(list)
    people = options.camera.data.kinemime_photo.people if options.mark_doubts and options.camera else ()
    for number, person in enumerate(people, 1):
        if not person.filmed:
            continue
        filmed = Filmed.of(person)
        for doubt in doubts.of(filmed.body.clip.origin):
            first, last = filmed.scene_frame(doubt.first), filmed.scene_frame(doubt.last)
            label = doubts.REASONS[doubt.reason][0] + f" to {last}" * (last > first)
            wanted[first].append(f"{number}: {label}" if len(people) > 1 else label)
    return wanted
