"""What a .blend stores of the panels that edit takes, and of the gait and stance of the next one."""

import math

from bpy.props import EnumProperty, IntProperty, PointerProperty
from bpy.types import Action, Object, PropertyGroup, Scene

from ...options import EDITS
from . import fields

# Files store an entry's number, so a name keeps its number for ever.
PART_ITEMS = [
    ("head", "Head", "The neck and the head", 1),
    ("spine", "Spine", "From above the hips to the chest", 2),
    ("hips", "Hips", "The hips, which carry the travel", 4),
    ("left_arm", "Left Arm", "From the shoulder to the fingers", 8),
    ("left_fingers", "Left Fingers", "The fingers alone", 16),
    ("left_leg", "Left Leg", "From the thigh to the toes", 32),
    ("right_arm", "Right Arm", "From the shoulder to the fingers", 64),
    ("right_fingers", "Right Fingers", "The fingers alone", 128),
    ("right_leg", "Right Leg", "From the thigh to the toes", 256),
]
_SHAPES = [
    ("relaxed", "Relaxed", "Loosely curled", 0),
    ("fist", "Fist", "Closed, with the thumb across the fingers", 1),
    ("grip", "Grip", "Closed around a handle", 2),
    ("flat", "Flat", "Straight, with the fingers together", 3),
    ("none", "Unkeyed", "No keys on the fingers, so that they stay as you pose them", 4),
]
_OWN_SHAPES = [
    ("pose", "Current Pose", "The fingers as they are posed now, keyed or not", 5),
    ("action", "From Action", "The fingers on the first frame of an action, such as a pose asset", 6),
]
_SIDES = [("left", "Left", "The left hand", 0), ("right", "Right", "The right hand", 1)]
HANDS = [
    ("auto", "Automatic", "For a prop the nearer hand, or both if it is wide. For a handshake the right", 3),
    *_SIDES,
    ("both", "Both", "Both hands on a prop", 2),
]
_ACTS = [
    ("look_at", "Look At", "Turn the eyes, the head and the chest to an object or a character", 0),
    ("pick_up", "Pick Up", "Take a prop on the first frame, and put it down on the last", 1),
    ("shake_hands", "Handshake", "Take another character's hand", 2),
]
_TARGETS = [
    ("object", "Object", "The wrist follows an object", 0),
    ("other", "Other Hand", "The hand keeps the place that it has to the other on the first frame", 1),
    ("still", "Stay Put", "The hand stays where it is on the first frame", 2),
]


def turn_angle() -> object:
    most, about = math.radians((EDITS["turn"].limits or (0, 0))[1]), "How far the character turns to the left"
    return fields.number(
        "Angle", f"{about}. Right is negative", default=math.pi / 2, min=-most, max=most, step=1500, subtype="ANGLE"
    )


class KINEMIME_PG_editing(PropertyGroup):
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    use_range: fields.switch("Only Some Frames", "Make the edit over these frames, and not the whole take")
    first: fields.integer("First", "The first frame of the range", default=1)
    last: fields.integer("Last", "The last frame of the range", default=30)
    speed: fields.number("Speed", "How many times as fast to play", default=1.5, min=0.01, soft_max=4)

    appended: PointerProperty(name="Next", description="The action that plays after this one", type=Action)
    turn_angle: turn_angle()

    use_parts: fields.switch("Only Some Parts", "A new take or a retake changes only these parts of the action")
    parts: EnumProperty(
        name="Parts",
        description="The parts of the body that change. Hold Shift to choose several",
        items=PART_ITEMS,
        default={"right_arm"},
        options={"ENUM_FLAG"},
    )
    layer: PointerProperty(name="From", description="The action that plays on those parts", type=Action)

    hand: fields.choice(
        "Hand", "Which hand takes the shape", items=[*_SIDES, ("both", "Both", "Both hands", 2)], default="both"
    )
    shape: fields.choice("Shape", "The shape of the fingers", items=_SHAPES + _OWN_SHAPES, default="fist")
    shape_action: PointerProperty(name="Action", description="The action that shows the shape", type=Action)
    new_hands: fields.choice("Hands", "The shape of the fingers in new takes", items=_SHAPES, default="relaxed")

    pinned: fields.choice("Hand", "Which hand to pin", items=_SIDES, default="right")
    target: fields.choice("To", "What the hand is pinned to", items=_TARGETS, default="object")
    target_object: PointerProperty(name="Object", description="The object that the hand follows", type=Object)
    keep_offset: fields.switch("Keep Offset", "Ride on the object as on the first frame, rather than go to its origin")

    seat: PointerProperty(name="Seat", description="What the action's sit is fitted to", type=Object)
    act: fields.choice("Do", "What the character does with the target", items=_ACTS)
    act_target: PointerProperty(name="Target", description="An object, or another character", type=Object)
    act_hand: fields.choice("Hand", "Which hand it uses", items=HANDS, default="auto")

    use_stance: fields.switch("Stance", "New takes begin and end at rest in this stance")
    stance: PointerProperty(name="Action", description="The action that the stance is taken from", type=Action)
    stance_frame: fields.integer("Frame", "The frame of that action which shows the stance", default=1)

    use_gait: fields.switch("Speed and Direction", "Set how fast and which way the loop travels")
    loop_speed: fields.number(
        "Speed", "How fast this character travels", default=1.3, min=0.01, soft_max=6, unit="VELOCITY"
    )
    loop_direction: fields.number(
        "Direction",
        "Which way the character travels while facing ahead: 90° is to the left, and 180° is backward",
        min=-math.tau,
        max=math.tau,
        step=1500,
        subtype="ANGLE",
    )

    def chosen_parts(self) -> tuple[str, ...]:
        """Empty for the whole body."""
        return self.marked_parts() if self.use_parts else ()

    def marked_parts(self) -> tuple[str, ...]:
        return tuple(name for name, *_ in PART_ITEMS if name in self.parts)

    def gait(self) -> tuple[float, float]:
        """Metres a second, and degrees."""
        return self.loop_speed * self.id_data.unit_settings.scale_length, math.degrees(self.loop_direction)

    def span(self) -> tuple[int, int] | None:
        return (self.first, self.last) if self.use_range else None


def register() -> None:
    Scene.kinemime_editing = PointerProperty(type=KINEMIME_PG_editing, description="How takes are edited")


def unregister() -> None:
    del Scene.kinemime_editing
