"""Picks one of the animations of a source file, once Blender has opened it."""

from pathlib import Path

import bpy
from bpy.types import Action, Object
from mathutils import Matrix

from ..errors import KinemimeError
from . import actions, library, splicing

_LISTED = 100


def choose(path: Path, armature: Object, wanted: str | None) -> list[str]:
    """Assign the animation of that name, or of that number from 1. With none wanted, warn if there was a choice."""
    found = [action for action in bpy.data.actions if _moves_bones(action)]
    names = [_plain_name(path, armature, action) for action in found]
    listed = ", ".join(f'"{name}"' for name in names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    if wanted is None:
        if (taken := actions.assigned(armature)) not in found or len(found) < 2:
            return []
        return [
            f'{path.name} has {len(found)} animations, and "{names[found.index(taken)]}" was taken. '
            f"Choose with --animation, or Animation in the import's options, from {listed}."
        ]
    for spellings in (
        names,
        [action.name for action in found],
        [name.rpartition("|")[2] for name in names],
        [name.casefold() for name in names],
        [str(number) for number, _ in enumerate(found, 1)],
    ):
        for spelling in (wanted, wanted.casefold()):
            if spelling in spellings:
                _play(path, armature, found[spellings.index(spelling)])
                return []
    cure = f"Choose from {listed}" if found else "It has none at all, so choose another file"
    raise KinemimeError(f'{path} has no animation "{wanted}". {cure}.')


def _moves_bones(action: Action) -> bool:
    return any(curve.data_path.startswith("pose.bones[") for curve in splicing.all_curves(action))


def _plain_name(path: Path, armature: Object, action: Action) -> str:
    """Without what Blender's importers add to the name that the file has."""
    if path.suffix.lower() == ".fbx":
        return str(action.name.removeprefix(f"{armature.name}|").removesuffix("|Base Layer"))
    return str(action.name if path.suffix.lower() == ".blend" else action.name.removesuffix(f"_{armature.name}"))


def _play(path: Path, armature: Object, action: Action) -> None:
    """The pose that another animation left must not show in the channels that this one lacks."""
    if actions.assigned(armature) != action and path.suffix.lower() != ".blend":
        for bone in armature.pose.bones:
            bone.matrix_basis = Matrix()
    library.assign(armature, action)
