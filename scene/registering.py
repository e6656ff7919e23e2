"""Registers a module with Blender: its classes named KINEMIME_..., then its own `register`, if it has one."""

from types import ModuleType

import bpy


def classes_of(module: ModuleType) -> list[type]:
    """In the order that the module defines them."""
    named = (each for name, each in vars(module).items() if name.startswith("KINEMIME_"))
    return [each for each in named if each.__module__ == module.__name__]


def register(module: ModuleType) -> None:
    for each in classes_of(module):
        bpy.utils.register_class(each)
    if hasattr(module, "register"):
        module.register()


def unregister(module: ModuleType) -> None:
    if hasattr(module, "unregister"):
        module.unregister()
    for each in reversed(classes_of(module)):
        bpy.utils.unregister_class(each)
