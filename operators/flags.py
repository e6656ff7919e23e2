"""The command line's flags for edits, as arguments that operators mix in. `arguments.edits_for` reads them.

A range counts a clip's frames from 0. Where an action of the file is edited, it counts the scene's.
"""

from bpy.props import BoolProperty, FloatProperty, IntProperty, IntVectorProperty, StringProperty

from .base import ONCE


def span(description: str) -> object:
    return IntVectorProperty(size=2, options=ONCE, description=description)


def text(description: str) -> object:
    return StringProperty(options=ONCE, description=description)


class StanceArguments:
    stance: text("An action's name or a clip file, to begin and end in")
    stance_frame: IntProperty(options=ONCE, description="The action's frame, or the file's counted from 0")


class Shapes:
    hands: text("relaxed, fist, grip, flat, none, pose for the current pose, an action's name, or a clip file")
    left_hand: text("The same for the left hand alone")
    right_hand: text("The same for the right hand alone")
    hands_range: span("The frames that have those shapes")


class Pins:
    pin_left: text("other, still, an object's name, or X Y Z in metres with Y up")
    pin_right: text("The same for the right hand")
    pin_range: span("The frames that are pinned")
    keep_offset: BoolProperty(options=ONCE, description="Ride on the object, rather than go to its origin")


class LayerArguments:
    layer: text("An action's name, or a clip file")
    parts: text("The parts that it moves, separated by spaces")
    layer_range: span("The frames that play it")


class GaitArguments:
    loop_speed: FloatProperty(options=ONCE, description="Of the loop on this character, in metres a second")
    direction: text("Of the loop: forward, left, back, right, or degrees to her left")


class NewTake(StanceArguments, Shapes, Pins):
    """What both a generated and a transferred take can be given."""

    mirror: BoolProperty(options=ONCE, description="Swap left and right")
    loop: BoolProperty(options=ONCE, description="Make a seamless cycle")
    in_place: BoolProperty(options=ONCE, description="Take the travel out")
    reduce: FloatProperty(options=ONCE, description="Add a copy with few keys, within this many centimetres")
