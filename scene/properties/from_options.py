"""Makes Blender's properties from options: an operator's arguments, and the fields of the panel."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from bpy import props
from bpy.types import Context, Scene

from ...errors import Wording
from ...options import CONVERT, GENERATE, Option, Table

Class = TypeVar("Class", bound=type)
ONCE = {"SKIP_SAVE", "HIDDEN"}  # For an argument that scripts give, which holds for one call.
_SINGLE = {"switch": props.BoolProperty, "integer": props.IntProperty, "number": props.FloatProperty}
_VECTOR = {"integer": props.IntVectorProperty, "number": props.FloatVectorProperty}
_LABELS = {name: option.panel for name, option in (CONVERT | GENERATE).items() if option.panel} | {
    **dict.fromkeys(("layer_range", "hands_range", "pin_range", "seat_range", "turn_range"), '"Only Some Frames"'),
    **dict.fromkeys(("look_at_range", "pick_up_range", "shake_hands_range"), '"Only Some Frames"'),
    "seconds": "Length",
    "loop_speed": "Speed",
    "map": "Bone Map",
    "again": "Rig Again",
    "reduce": "Error (cm)",
}
BLENDER = Wording(lambda name: _LABELS.get(name) or name.replace("_", " ").title())


def with_options(options: Table, *names: str) -> Callable[[Class], Class]:
    """Give an operator an argument for each option, or for those that are named."""
    return _adding({name: _argument(options[name]) for name in names or options})


def with_panel_fields(options: Table) -> Callable[[Class], Class]:
    """Give `scene.kinemime` a field for each option that has a `panel` label."""
    return _adding({option.keyword: _field(option) for option in options.values() if option.panel})


def panel_values(scene: Scene, options: Table) -> dict[str, Any]:
    """The values of those fields, by option name."""
    return {name: each.flipped(getattr(scene.kinemime, each.keyword)) for name, each in options.items() if each.panel}


def _adding(properties: dict[str, Any]) -> Callable[[Class], Class]:
    def add(cls: Class) -> Class:
        cls.__annotations__ = properties | cls.__annotations__  # Those that the class declares win.
        return cls

    return add


def _argument(option: Option) -> Any:
    """Blender has no lists of any length. So an operator takes one number of such a list, or text with spaces."""
    about = f"{option.help}: {', '.join(option.choices)}" if option.choices else option.help
    if isinstance(option.count, int) and option.count > 1:
        return _VECTOR[option.kind](size=option.count, options=ONCE, description=about)
    return _SINGLE.get(option.kind, props.StringProperty)(options=ONCE, description=about)


def _names_in_scene(_: Any, context: Context, typed: str) -> list[tuple[str, str]]:
    scene = context.scene
    things = [(each.name, "Object") for each in scene.objects if each.type != "ARMATURE" and not each.find_armature()]
    return things + [(each.name, "Collection") for each in scene.collection.children_recursive]


def _field(option: Option) -> Any:
    how: dict[str, Any] = {"name": option.panel, "description": option.help, "options": set()}
    how |= {} if option.default is None else {"default": option.default}
    if isinstance(option.choices, Mapping):
        items = [(name, label, "", number) for number, (name, label) in enumerate(option.choices.items())]
        return props.EnumProperty(items=items, **how)
    if option.name != option.keyword and option.kind == "switch":  # The field is on where the flag is left out.
        return props.BoolProperty(**how | {"default": True, "description": f"Untick to {option.help.lower()}"})
    if option.in_scene:
        return props.StringProperty(search=_names_in_scene, **how)
    how |= zip(("min", "max"), option.limits or (), strict=False)
    how |= zip(("soft_min", "soft_max"), option.slider or (), strict=False)
    return _SINGLE.get(option.kind, props.StringProperty)(**how)
