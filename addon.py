"""Registers the extension with Blender.

Enabling must be quick, so the modules listed here import numpy and all that needs it inside their functions.
"""

import importlib
from types import ModuleType
from typing import Any

import bpy

from .engine.cpu import native
from .scene import registering
from .scene.properties import status

# Panels show in this order.
MODULES = (
    "scene.properties.settings",
    "scene.properties.directions",
    "scene.properties.character",
    "scene.properties.human",
    "scene.actions.switching",
    "operators.lifetime",
    "operators.human",
    "operators.rigging",
    "operators.generate",
    "operators.directing",
    "operators.sequence",
    "operators.takes",
    "operators.clip_files",
    "operators.models",
    "scene.properties.bone_map",
    "operators.retarget",
    "operators.bone_map",
    "scene.properties.edits",
    "operators.editing",
    "scene.properties.export",
    "operators.reducing",
    "operators.game_export",
    "scene.properties.photo",
    "operators.photo.solve",
    "operators.photo.files",
    "operators.photo.picking",
    "operators.photo.use",
    "operators.photo.points",
    "operators.photo.cast",
    "scene.properties.live",
    "operators.live",
    "operators.batch",
    "operators.file_menus",
    "scene.takes.thumbnails",
    "panels.character",
    "panels.human",
    "panels.generate",
    "panels.directing",
    "panels.capture",
    "panels.retarget",
    "panels.takes",
    "panels.polish",
    "panels.export",
    "panels.preferences",
)
_commands: list[Any] = []


def _modules() -> list[ModuleType]:
    return [importlib.import_module(f".{name}", __package__) for name in MODULES]


def _command(argv: list[str]) -> int:
    from .cli import main

    return main(argv)


def register() -> None:
    status.shelf.engine_problem = native.problem()
    for module in _modules():
        registering.register(module)
    _commands.append(bpy.utils.register_cli_command("kinemime", _command))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_commands.pop())
    for module in reversed(_modules()):
        registering.unregister(module)
