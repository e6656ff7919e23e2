"""Rigs the character of the file that `headless` has opened."""

import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import bpy
from bpy.types import Object

from ...bodies.rigging.joints.layout import NoHumanoid
from ...bodies.rigging.weights import SkinWeights
from ...errors import KinemimeError, Problem, refusal
from ...motion.names import listed
from ...progress import finish
from ..headless import client
from ..rigs import selection
from . import choosing, gathering
from .rigging import Rigged, Rigging

_MOST_TRIES, _IF_SELECTED = 6, 10
_latest: dict[tuple[bytes, bool], SkinWeights] = {}  # A command opens its rig twice, and a batch for every clip.


def meshes() -> list[Object]:
    return [item for item in bpy.context.visible_objects if item.type == "MESH" and len(item.data.vertices)]


def rig(path: Path, about: str, skeleton: str = "mixamo", fingers: bool = True, again: bool = False) -> Rigged:
    """A refusal begins with `about`."""
    if not (shown := meshes()):
        raise KinemimeError(f"{path} has no visible mesh. Give a file with the character's mesh.")
    problems = []
    for parts in islice(_candidates(shown, is_scene=path.suffix.lower() == ".blend"), _MOST_TRIES):
        try:
            rigging = Rigging(parts, skeleton, again)
            skin = _solved(rigging, fingers)
            break
        except NoHumanoid as error:
            cure = "To place its joints yourself, select it in Blender and use Mark by Hand."
            problems.append(Problem("{} {}", error.problem, cure))
        except KinemimeError as error:
            problems.append(error.problem)
    else:
        raise refusal("{}. {}", about, problems[0])
    earlier = {armature for item in parts if (armature := selection.armature_of(item))}
    rigged = rigging.apply(skin)
    for armature in earlier:  # Its own file still has it.
        if not armature.children and not choosing.meshes_of(armature):
            bpy.data.objects.remove(armature)
    if left_out := [item.name for item in shown if item not in parts and not selection.armature_of(item)]:
        rigged.warnings.append(
            f"These meshes seem to be no part of the character, and were not rigged: {listed(left_out)}."
        )
    return rigged


def _candidates(shown: list[Object], is_scene: bool) -> Iterator[list[Object]]:
    """An imported file is one character. A scene is tried from its main mesh down, and a selected one counts more."""
    if not is_scene:
        yield gathering.without_scenery(shown)
        return
    left = sorted(shown, key=lambda item: -gathering.importance(item) * (_IF_SELECTED if item.select_get() else 1))
    while left:
        yield (parts := gathering.around(left[:1]))
        left = [item for item in left if item not in parts and gathering.may_be_a_body([item])]


def _solved(rigging: Rigging, fingers: bool) -> SkinWeights:
    digest = hashlib.sha256(rigging.vertices.tobytes() + rigging.triangles.tobytes()).digest()
    if (digest, fingers) not in _latest:
        skin = finish(client.solve_rig.get()(rigging.vertices, rigging.triangles, fingers), client.tell)
        _latest.clear()
        _latest[digest, fingers] = skin
    return _latest[digest, fingers]
