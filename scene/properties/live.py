"""The settings of Live, and what the panel shows while it is on."""

from dataclasses import dataclass

from bpy.props import IntProperty, PointerProperty
from bpy.types import PropertyGroup, Scene

from ...options import LIVE
from . import fields
from .from_options import with_panel_fields

VERSION = 1


@dataclass
class LiveStatus:
    phase: str = "off"  # Or "starting", or one of a session's.
    message: str = ""
    has_trouble: bool = False


shown = LiveStatus()


@with_panel_fields(LIVE)
class KINEMIME_PG_live(PropertyGroup):
    format_version: IntProperty(default=VERSION, options={"HIDDEN"}, description="The version of these settings")
    seconds: fields.number(
        "Length (s)",
        "How long to record. At 0 it goes on until Stop",
        min=0,
        max=600,
        soft_max=120,
        step=100,
        precision=1,
    )


def register() -> None:
    Scene.kinemime_live = PointerProperty(type=KINEMIME_PG_live, description="The settings of Live")


def unregister() -> None:
    del Scene.kinemime_live
