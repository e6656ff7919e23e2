"""The panel's settings, which are saved with each scene, and the preferences."""

from types import SimpleNamespace
from typing import Any

import bpy
from bpy.props import IntProperty, PointerProperty, StringProperty
from bpy.types import Context, PropertyGroup, Scene

from ...models.catalogue import LLAMA_ENCODERS, MODELS, MOTION_MODELS, Model
from ...options import CONVERT, GENERATE, RIGGING
from ..takes import take_list
from . import fields, status
from .from_options import with_panel_fields

ADDON = (__package__ or "").removesuffix(".scene.properties")
LONGEST_PROMPT_SECONDS = 10
LENGTH_DIGITS = 4  # With a unit, Blender counts those before the point too, and drops zeros at the end.


def _items(models: tuple[Model, ...], best: str) -> list[tuple[str, str, str, int]]:
    listed = [(each.name, each.title, each.about, each.number) for each in sorted(models, key=lambda m: m.number)]
    return [("auto", "Best Installed", best, 0), *listed]


MODEL_ITEMS = _items(MOTION_MODELS, "Kimodo once it is installed; until then the starter, a small model")
ENCODER_ITEMS = _items(LLAMA_ENCODERS, f"{LLAMA_ENCODERS[0].title} if it is installed, else the next best")
ROOT_MOTION_ITEMS = [
    ("hips", "Hips", "The hips carry the travel", 0),
    ("root", "Root Bone", "The rig's root bone carries the travel, as game engines expect", 1),
    ("in_place", "In Place", "Take the travel out", 2),
]


@with_panel_fields(RIGGING | CONVERT | GENERATE)
class KINEMIME_PG_motion(PropertyGroup):
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    prompt: StringProperty(
        name="Prompt",
        description='What the character does. It works best as "a person ..." with one or two actions',
        default="a person walks forward",
    )
    seconds: fields.number(
        "Length",
        "How long the take is",
        default=4,
        min=0.1,
        soft_min=1,
        max=600,
        soft_max=30,
        step=50,
        precision=LENGTH_DIGITS,
        unit="TIME_ABSOLUTE",
    )
    fingers: fields.switch("Fingers", "Give bones to the fingers that the mesh has", default=True)
    model: fields.choice("Model", "The motion model", items=MODEL_ITEMS)
    variations: fields.integer(
        "Variations", "How many takes to make, each from the next seed", default=1, min=1, max=16
    )
    new_seed: fields.switch("New Each Time", "Draw a new seed for each run, so that takes differ", default=True)
    seed: fields.integer("Seed", "The same seed and settings give the same take", min=0, max=2**31 - 1)
    text_guidance: fields.number(
        "Prompt Strength", "How closely to follow the prompt", default=2, min=0, max=20, soft_max=5
    )
    constraint_guidance: fields.number(
        "Constraint Strength", "How closely to follow paths and key poses", default=2, min=0, max=20, soft_max=5
    )
    cleanup: fields.switch("Clean Up", "Lock planted feet, and keep them out of the floor", default=True)
    root_motion: fields.choice("Travel", "What carries the travel", items=ROOT_MOTION_ITEMS)
    take: fields.integer(
        "Take",
        "The take that the character plays",
        get=lambda _: take_list.active_index(bpy.context),
        set=lambda _, index: take_list.activate_index(bpy.context, index),
    )


def chosen_model(scene: Scene) -> Model:
    return MODELS.get(scene.kinemime.model, status.shelf.default)


def uses_sequence(scene: Scene) -> bool:
    return scene.kinemime_directing.use_sequence and bool(scene.kinemime_directing.beats)


def seconds(scene: Scene) -> float:
    """The length of the next take."""
    beats = scene.kinemime_directing.beats
    return sum(beat.seconds for beat in beats) if uses_sequence(scene) else scene.kinemime.seconds


def missing_models(context: Context) -> list[Model]:
    """What must be installed before the chosen model can run."""
    model, installed = chosen_model(context.scene), status.shelf.installed
    needed = [model]
    if model.needs_llama and (chosen := preferences(context).encoder) != "auto":
        needed.append(MODELS[chosen])
    elif model.needs_llama and not installed.intersection(each.name for each in LLAMA_ENCODERS):
        needed.append(MODELS[status.shelf.encoder_to_offer])
    return [each for each in needed if each.name not in installed]


def preferences(context: Context) -> Any:
    """Installed with pip and registered by a script, Kinemime is no add-on, and has the defaults."""
    addon = context.preferences.addons.get(ADDON)
    return addon.preferences if addon and addon.preferences else DEFAULT_PREFERENCES


DEFAULT_PREFERENCES = SimpleNamespace(
    device="auto", precision="auto", threads=0, encoder="auto", idle_minutes=10, folder=""
)


def register() -> None:
    Scene.kinemime = PointerProperty(type=KINEMIME_PG_motion, description="Kinemime's settings for this scene")


def unregister() -> None:
    del Scene.kinemime
