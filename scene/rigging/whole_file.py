"""Rigs the character of the file that `headless` has opened."""

import hashlib
from pathlib import Path

import bpy
from bpy.types import Object

from ...bodies.rigging.joints.layout import NoHumanoid
from ...bodies.rigging.weights import SkinWeights
from ...errors import KinemimeError, refusal
from ...motion.names import listed
from ...progress import finish
from ..headless import client
from ..rigs import selection
from . import choosing, gathering
from .rigging import Rigged, Rigging

_latest: dict[tuple[bytes, bool], SkinWeights] = {}  # A command opens its rig twice, and a batch for every clip.


def meshes() -> list[Object]:
    return [item for item in bpy.context.visible_objects if item.type == "MESH" and len(item.data.vertices)]


def rig(path: Path, about: str, skeleton: str = "mixamo", fingers: bool = True, again: bool = False) -> Rigged:
    """A refusal begins with `about`."""
    if not (shown := meshes()):
        raise KinemimeError(f"{path} has no visible mesh. Give a file with the character's mesh.")
    parts = _character(shown, is_scene=path.suffix.lower() == ".blend")
    earlier = {armature for item in parts if (armature := selection.armature_of(item))}
    try:
        rigging = Rigging(parts, skeleton, again)
        digest = hashlib.sha256(rigging.vertices)
        digest.update(rigging.triangles)
        if (key := (digest.digest(), fingers)) not in _latest:
            _latest.clear()
            _latest[key] = finish(client.solve_rig.get()(rigging.vertices, rigging.triangles, fingers), client.tell)
    except NoHumanoid as error:
        cure = "To place its joints yourself, select it in Blender and use Mark by Hand."
        raise refusal("{}. {} {}", about, error.problem, cure) from error
    except KinemimeError as error:
        raise refusal("{}. {}", about, error.problem) from error
    rigged = rigging.apply(_latest[key])
    for armature in earlier:  # Its own file still has it.
        if not armature.children and not choosing.meshes_of(armature):
            bpy.data.objects.remove(armature)
    if left_out := [item.name for item in shown if item not in parts and not selection.armature_of(item)]:
        rigged.warnings.append(f"These are no part of the character, and were not rigged: {listed(left_out)}.")
    return rigged


def _character(shown: list[Object], is_scene: bool) -> list[Object]:
    """An imported file is one character. In a scene it is the most detailed mesh, and a selected one is preferred."""
    parts = gathering.without_scenery(shown)
    main = max(parts, key=lambda item: len(item.data.vertices) * (10 if item.select_get() else 1))
    return gathering.around([main]) if is_scene else parts
