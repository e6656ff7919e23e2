"""A human's sliders, `kinemime_human` on its armature or its mesh. They show what the mesh stores, and reshape it."""

from typing import Any

from bpy.props import PointerProperty
from bpy.types import Object, PropertyGroup

from ...errors import KinemimeError
from ...options import BODY
from ..humans import stored
from . import fields, status
from .from_options import BLENDER


def _slider(name: str, description: str, **more: Any) -> Any:
    def get(sliders: PropertyGroup) -> float:
        human = stored.read(stored.body_of(sliders.id_data))
        return human.physique.get(name, 0.0) if human else 0.0

    def put(sliders: PropertyGroup, value: float) -> None:
        from ..humans import reshaping

        status.messages["human"].clear()
        try:
            reshaping.slide(sliders.id_data, name, round(value, 4))
        except KinemimeError as error:  # A property cannot refuse.
            status.messages["human"].append(("ERROR", BLENDER.text(error)))

    low, high = BODY[name].limits or (0, 1)
    return fields.number(name.title(), description, min=low, max=high, get=get, set=put, **more)


class KINEMIME_PG_human(PropertyGroup):
    height: _slider("height", "In metres, without shoes", precision=2)
    weight: _slider("weight", "In kilograms. Until you set it, it follows the height", precision=0)
    sex: _slider("sex", "From female at 0 to male at 1", precision=2)
    age: _slider("age", "In years", precision=0)
    muscle: _slider("muscle", "How muscular the body is", precision=2)


def register() -> None:
    Object.kinemime_human = PointerProperty(type=KINEMIME_PG_human, description="The sliders of a Kinemime human")


def unregister() -> None:
    del Object.kinemime_human
