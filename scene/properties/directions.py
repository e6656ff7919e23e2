"""What a .blend stores of directing: each object's part in it, the sequence, and the range to retake."""

import bpy
from bpy.app.handlers import persistent
from bpy.props import CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Object, PropertyGroup, Scene

from ..directions import markers, objects
from . import fields
from .edits import HANDS, turn_angle
from .settings import LENGTH_DIGITS, LONGEST_PROMPT_SECONDS

_FARTHEST_FRAME = 1_000_000
_WATCH_EVERY = 0.2  # s
_HEIGHTS = [
    ("auto", "Automatic", "A level foot that could have climbed there stands on something", 0),
    ("floor", "On the Floor", "The floor rises to it", 1),
    ("air", "In the Air", "The floor stays where it is, as for a jump or a kick", 2),
]


def _changed(owner: PropertyGroup, context: Context) -> None:
    markers.refresh(context.scene)


def _frame(name: str, description: str, default: int = 1) -> object:
    limits = {"min": -_FARTHEST_FRAME, "max": _FARTHEST_FRAME}
    return fields.integer(name, description, default=default, update=_changed, **limits)


def _switch(name: str, description: str, default: bool = False) -> object:
    return fields.switch(name, description, default=default, update=_changed)


def _show_axes(found: PropertyGroup, _: Context) -> None:
    found.id_data.show_axis = found.use_rotation


class KINEMIME_PG_direction(PropertyGroup):
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    kind: fields.choice("Kind", "What the object asks for", items=objects.KINDS)
    character: PointerProperty(
        name="Character", description="The armature that it directs", type=Object, poll=objects.is_armature
    )
    target: PointerProperty(name="Target", description="What it is about, if not this object itself", type=Object)
    enabled: _switch("Use", "Follow this direction in the next take", True)
    frame: _frame("Frame", "When it applies; for a path, when the character sets off")
    last_frame: _frame("End", "When the character reaches the end of the path")
    hold: fields.integer("Hold", "For how many more frames it applies", min=0, max=10_000)
    use_heading: _switch("Heading", "Face along the path, or the way that the waypoint's arrow points", True)
    use_rotation: fields.switch(
        "Rotation", "The bone of the hand, foot or hips also takes the axes of this object", update=_show_axes
    )
    hand: fields.choice("Hand", "Which hand it uses", items=HANDS, default="auto")
    angle: turn_angle()
    height: fields.choice("Height", "What it means when it is above the floor, with no Ground", items=_HEIGHTS)
    even_speed: _switch("Even Speed", "Go at one speed. When off, each stretch between points takes as long", True)


class KINEMIME_PG_beat(PropertyGroup):
    prompt: StringProperty(name="Prompt", description="What the character does in this part", update=_changed)
    seconds: fields.number(
        "Length",
        "How long this part is. One prompt holds up for 10 seconds",
        default=3,
        min=0.2,
        max=LONGEST_PROMPT_SECONDS,
        step=50,
        precision=LENGTH_DIGITS,
        unit="TIME_ABSOLUTE",
        update=_changed,
    )
    seed: fields.integer("Seed", "The seed of this part", min=0, max=2**31 - 1)
    keep_seed: _switch("Keep Seed", "Use this seed again while the others are drawn anew")


class KINEMIME_PG_directing(PropertyGroup):
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    direction: fields.integer(
        "Direction",
        "The direction to edit",
        get=lambda _: objects.active_index(bpy.context),
        set=lambda _, index: objects.activate_index(bpy.context, index),
    )
    start_frame: _frame("Take Starts", "The frame of the scene on which a new take begins")
    use_sequence: _switch("Use Sequence", "Generate from this list of prompts, in place of the single prompt")
    beats: CollectionProperty(type=KINEMIME_PG_beat, description="The prompts of the sequence, in their order")
    beat: fields.integer("Part", "The part to edit", min=0)
    loop: _switch("Loop", "Make a seamless cycle: its last frame repeats its first")
    retake_first: _frame("First", "The first frame to make anew", 25)
    retake_last: _frame("Last", "The last frame to make anew", 60)


@persistent
def _scene_changed(scene: Scene, *_: object) -> None:
    running = (each for window in bpy.context.window_manager.windows for each in window.modal_operators)
    if not any(each and each.bl_idname == "MARKER_OT_move" for each in running):  # None, if its add-on was disabled.
        markers.follow(scene)


def _watch() -> float:
    """Blender tells nobody that a marker was dragged."""
    for window in bpy.context.window_manager.windows:
        _scene_changed(window.scene)
    return _WATCH_EVERY


def register() -> None:
    Object.kinemime_direction = PointerProperty(type=KINEMIME_PG_direction, description="Its part in directing")
    Scene.kinemime_directing = PointerProperty(type=KINEMIME_PG_directing, description="How takes are directed")
    bpy.app.handlers.depsgraph_update_post.append(_scene_changed)
    bpy.app.timers.register(_watch, first_interval=_WATCH_EVERY, persistent=True)


def unregister() -> None:
    if bpy.app.timers.is_registered(_watch):
        bpy.app.timers.unregister(_watch)
    bpy.app.handlers.depsgraph_update_post.remove(_scene_changed)
    del Scene.kinemime_directing, Object.kinemime_direction
