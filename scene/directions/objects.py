"""Directions are ordinary objects: a curve is a path, empties are waypoints and targets, a ghost is a key pose."""

import math
from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Context, Object, PropertyGroup, Scene
from mathutils import Euler, Matrix

# Files store an entry's number, so it never changes.
KINDS = [
    ("none", "None", "It directs nothing", "BLANK1", 0),
    ("path", "Path", "A curve that the character follows along the floor", "CURVE_BEZCURVE", 1),
    ("waypoint", "Waypoint", "A mark on the floor that the character is over at a frame", "EMPTY_SINGLE_ARROW", 2),
    ("pose", "Key Pose", "The character's pose as it is now, to be hit at this frame", "ARMATURE_DATA", 3),
    ("left.hand", "Left Hand", "Where the left wrist is at a frame", "VIEW_PAN", 4),
    ("right.hand", "Right Hand", "Where the right wrist is at a frame", "VIEW_PAN", 5),
    ("left.foot", "Left Foot", "Where the left ankle is at a frame", "MOD_DYNAMICPAINT", 6),
    ("right.foot", "Right Foot", "Where the right ankle is at a frame", "MOD_DYNAMICPAINT", 7),
    ("hips", "Hips", "Where the hips are at a frame", "PIVOT_MEDIAN", 9),
    (
        "seat",
        "Seat",
        "What the character sits on from a frame, for the Hold or else as the prompt says",
        "TRIA_DOWN_BAR",
        8,
    ),
    (
        "look_at",
        "Look At",
        "What the character looks at from a frame, for the Hold or else from then on",
        "HIDE_OFF",
        10,
    ),
    ("pick_up", "Pick Up", "A prop that the character takes at a frame, and puts down after any Hold", "CUBE", 11),
    ("shake_hands", "Handshake", "Another character, whose hand this one takes from a frame", "COMMUNITY", 12),
    ("turn", "Turn", "An exact turn, from a frame and over the Duration", "DRIVER_ROTATIONAL_DIFFERENCE", 15),
]
LABELS = {kind: label for kind, label, *_ in KINDS}
ICONS = {kind: icon for kind, _, _, icon, _ in KINDS}
LIMBS = {kind: label.replace(" ", "") for kind, label in LABELS.items() if "." in kind}  # As constraints name them.
TARGETS = LIMBS | {"hips": "Hips"}
# The kinds that become cues for staging and not constraints, each with its properties that go into `Cue.more`.
CUES: dict[str, tuple[str, ...]] = {
    "seat": (),
    "look_at": (),
    "pick_up": ("hand",),
    "shake_hands": ("hand",),
    "turn": ("angle",),
}
_COLLECTION, _MADE = "Directions", "kinemime_made"


def is_armature(_: PropertyGroup, item: Object) -> bool:
    return item.type == "ARMATURE"


def settings(item: Object | None) -> Any:
    """None unless it is a direction. Merely reading the property would store it on every object."""
    is_set = item is not None and hasattr(Object, "kinemime_direction") and item.is_property_set("kinemime_direction")
    return item.kinemime_direction if item and is_set and item.kinemime_direction.kind != "none" else None


def is_cue(item: Object) -> bool:
    """A hand's target is one too if it is about another character."""
    kind, target = item.kinemime_direction.kind, item.kinemime_direction.target
    return kind in CUES or bool(kind.endswith(".hand") and target and (target.pose or target.find_armature()))


def directed_by(item: Object | None) -> Object | None:
    """A deleted character lingers in the file for as long as a direction names it."""
    character = found.character if (found := settings(item)) else None
    return character if character and character.users_scene else None


def frames(item: Object) -> range:
    found = item.kinemime_direction
    return range(found.frame, 1 + (found.last_frame if found.kind == "path" else found.frame + found.hold))


def of(scene: Scene, armature: Object | None) -> list[Object]:
    """A character's directions. Of two that contradict each other, the later wins: the more exact kind."""
    order = list(LABELS)
    found = [item for item in scene.objects if directed_by(item) == armature] if armature else []
    return sorted(found, key=lambda item: (order.index(settings(item).kind), settings(item).frame, item.name))


def in_use(scene: Scene, armature: Object | None) -> list[Object]:
    return [item for item in of(scene, armature) if item.kinemime_direction.enabled]


def active(context: Context) -> Object | None:
    item = context.view_layer.objects.active
    return item if settings(item) else None


def active_index(context: Context) -> int:
    item = active(context)
    return list(context.scene.objects).index(item) if item else -1


def activate_index(context: Context, index: int) -> None:
    if 0 <= index < len(context.scene.objects):
        select_only(context, context.scene.objects[index])


def select_only(context: Context, item: Object | None) -> None:
    """Pose Mode and Edit Mode are left first, as a click in the Outliner would."""
    objects = context.view_layer.objects
    context.view_layer.update()
    if item and item not in objects[:]:
        return
    if objects.active and objects.active != item and objects.active.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for other in list(objects.selected):
        other.select_set(False)
    objects.active = item
    if item:
        item.select_set(True)


def assign(item: Object, armature: Object, kind: str, first: int, last: int) -> Object:
    found = item.kinemime_direction
    found.format_version = 1  # A default is not saved until it is set.
    found.character, found.frame, found.last_frame = armature, first, last
    found.hold = 0 if kind == "path" else last - first
    found.kind, found.enabled = kind, True
    return item


def new(scene: Scene, armature: Object, kind: str, first: int, last: int, data: Any = None) -> Object:
    collection = next((each for each in scene.collection.children if _MADE in each), None)
    if collection is None:
        collection = bpy.data.collections.new(_COLLECTION)
        collection[_MADE] = True
        scene.collection.children.link(collection)
    item = bpy.data.objects.new(LABELS[kind], data)
    item[_MADE] = item.hide_render = item.show_in_front = item.show_name = True
    collection.objects.link(item)
    return assign(item, armature, kind, first, last)


def shape_empty(item: Object, location: Any, leg: float, facing: Any = (0, -1)) -> None:
    """A waypoint is an arrow that lies on the floor, and a target is a ball. `leg` is a leg's length in the scene."""
    item.location = location
    if item.kinemime_direction.kind == "waypoint":
        item.empty_display_type, item.empty_display_size = "SINGLE_ARROW", 0.6 * leg
        item.rotation_euler = math.pi / 2, 0, math.atan2(facing[0], -facing[1])
    else:
        item.empty_display_type, item.empty_display_size = "SPHERE", 0.07 * leg


def euler(axes: Any, near: Any = (0, 0, 0)) -> Euler:
    """For `axes` [3, 3] in the scene. Keys in a row must be `near` each other, or the object spins between them."""
    return Matrix(axes.tolist()).to_euler("XYZ", Euler(near))


def remove(items: Iterable[Object]) -> None:
    """An object that the user made stays in the scene, and only stops directing."""
    for item in list(items):
        if _MADE in item:
            data = item.data
            bpy.data.objects.remove(item)
            if data and not data.users:
                bpy.data.batch_remove([data])
        else:
            item.property_unset("kinemime_direction")
