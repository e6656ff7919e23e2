"""Add Human, in the panel and in the Add menu, and the buttons beside a human's sliders."""

import random
from collections.abc import Mapping

import bpy
from bpy.props import BoolProperty, EnumProperty
from bpy.types import Context, Menu, Operator

from ..options import BODY
from ..scene.directions import objects
from ..scene.humans import stored
from ..scene.properties.from_options import with_options
from ..scene.rigging import choosing
from ..scene.rigs import selection
from .base import QuickOperator, given, requires


def _menu_of(name: str) -> object:
    option = BODY[name]
    assert isinstance(option.choices, Mapping)
    items = [(key, label, "") for key, label in option.choices.items()]
    return EnumProperty(name=name.title(), description=option.help, items=items, default=option.default)


def _chosen_body(context: Context) -> object:
    return stored.body_of(selection.character(context))


def _is_metarig(context: Context) -> bool:
    return stored.is_metarig(armature := selection.character(context)) or choosing.is_metarig(armature)


@with_options(BODY)
class KINEMIME_OT_add_human(QuickOperator, Operator):
    """Add a rigged adult with fingers and face shapes, to shape with sliders"""

    bl_idname = "kinemime.add_human"
    bl_label = "Add Human"
    bl_options = {"REGISTER", "UNDO"}

    skeleton: _menu_of("skeleton")
    detail: _menu_of("detail")

    poll = requires("Switch to Object Mode or Pose Mode", lambda context: context.mode in ("OBJECT", "POSE"))

    def act(self, context: Context) -> None:
        from ..workflows.body import AddHuman
        from ..workflows.to_character import ToCharacter

        # Blender keeps numbers in 32 bits, in which 1.4 is less than 1.4.
        values = {name: round(each, 5) if isinstance(each, float) else each for name, each in given(self).items()}
        workflow = AddHuman(values, ToCharacter(None))
        objects.select_only(context, None)
        workflow.complete()


class KINEMIME_OT_reset_human(QuickOperator, Operator):
    """Set all the sliders anew. Your own changes to the mesh and the bones stay"""

    bl_idname = "kinemime.reset_human"
    bl_label = "Reset Human"
    bl_options = {"UNDO"}

    random: BoolProperty(options={"SKIP_SAVE"}, description="Draw a person at random, in place of the average")

    poll = requires("Select a human that Add Human made", _chosen_body)

    def act(self, context: Context) -> None:
        from ..scene.humans import reshaping

        reshaping.start_over(selection.character(context), random.randrange(10**6) if self.random else None)


class KINEMIME_OT_rigify_human(QuickOperator, Operator):
    """Let Rigify generate its IK and FK controls from this metarig, and move the meshes to them"""

    bl_idname = "kinemime.rigify_human"
    bl_label = "Generate Rigify Controls"
    bl_options = {"UNDO"}

    poll = requires("Select a character with the Rigify skeleton", _is_metarig)

    def act(self, context: Context) -> None:
        from ..scene.humans import rigify

        objects.select_only(context, metarig := selection.character(context))
        objects.select_only(context, rigify.generate(metarig))


def _add_entry(menu: Menu, context: Context) -> None:
    menu.layout.operator_menu_enum("kinemime.add_human", "skeleton", text="Human", icon="OUTLINER_OB_ARMATURE")


def register() -> None:
    bpy.types.VIEW3D_MT_add.append(_add_entry)


def unregister() -> None:
    bpy.types.VIEW3D_MT_add.remove(_add_entry)
