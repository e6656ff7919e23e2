"""The settings for reducing keys and for game export, which are saved with each scene."""

from bpy.props import BoolProperty, IntProperty, PointerProperty
from bpy.types import Action, PropertyGroup, Scene

from . import fields

# Files store an entry's number, so it never changes.
ENGINE_ITEMS = [
    ("unity", "Unity", "FBX in metres with Y up, and no turn or scale on any node", 0),
    ("unreal", "Unreal", "FBX in centimetres with Z up, one root bone, and IK bones that follow their limbs", 1),
    ("godot", "Godot", "GLB, with cycles that loop on import", 2),
]


class KINEMIME_PG_delivery(PropertyGroup):
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    reduce: fields.number(
        "Error (cm)",
        "How far any joint may stray from the take, in centimetres. More leaves fewer keys",
        default=1.0,
        min=0.01,
        soft_max=10,
        step=10,
    )
    engine: fields.choice("Engine", "The game engine", items=ENGINE_ITEMS)
    in_place: fields.switch("In Place", "Take the travel out, rather than put it on the root bone")
    row: fields.integer("Action", "Tick the actions that go into the file")


def register() -> None:
    Scene.kinemime_delivery = PointerProperty(type=KINEMIME_PG_delivery, description="Kinemime's keys and export")
    Action.kinemime_export = BoolProperty(name="Export", description="Put this action into the game's file")


def unregister() -> None:
    del Action.kinemime_export, Scene.kinemime_delivery
