"""Rigs the character of the file that `headless` has opened."""

import hashlib
from collections.abc import Iterator
from itertools import islice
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

_MOST_TRIES = 6
_ALIKE = 4  # A second person is at most this many times as large or as small as the first.
_BY_HAND = "To place its joints yourself, select it in Blender and use Mark by Hand."
_Answers = dict[tuple[bytes, bool], SkinWeights | NoHumanoid]
_latest: _Answers = {}  # Of the latest file, since a command opens its rig twice, and a batch for every clip.


def meshes() -> list[Object]:
    return [item for item in bpy.context.visible_objects if item.type == "MESH" and len(item.data.vertices)]


def rig(path: Path, about: str, skeleton: str = "mixamo", fingers: bool = True, again: bool = False) -> Rigged:
    """A refusal begins with `about`."""
    if not (shown := meshes()):
        raise KinemimeError(f"{path} has no visible mesh. Give a file with the character's mesh.")
    if not any(item.data.polygons or item.modifiers for item in shown):
        raise KinemimeError(f"{path} has points but no faces. Make a surface of them, or export it again.")
    try:
        parts, rigging, skin = _only_person(shown, path.suffix.lower() == ".blend", skeleton, fingers, again)
    except KinemimeError as error:
        cure = f" {_BY_HAND}" if isinstance(error, NoHumanoid) else ""
        raise refusal("{}. {}{}", about, error.problem, cure) from error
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


def _only_person(
    shown: list[Object], is_scene: bool, skeleton: str, fingers: bool, again: bool
) -> tuple[list[Object], Rigging, SkinWeights]:
    found: list[tuple[list[Object], Rigging, SkinWeights]] = []
    errors, known = [], _latest.copy()
    _latest.clear()
    for parts in islice(_candidates(shown, is_scene), _MOST_TRIES):
        if found and not 1 / _ALIKE < gathering.size_of(parts) / gathering.size_of(found[0][0]) < _ALIKE:
            continue
        try:
            rigging = Rigging(parts, skeleton, again)
            found.append((parts, rigging, _solved(rigging, fingers, known)))
        except KinemimeError as error:
            errors.append(error)
        if found[1:]:
            names = listed([rigging.name for _, rigging, _ in found])
            raise KinemimeError(f"It has two people, {names}. Hide one, or select one in Blender and rig it there.")
    if not found:
        raise errors[0]
    return found[0]


def _candidates(shown: list[Object], is_scene: bool) -> Iterator[list[Object]]:
    """An imported file is one character. A scene is tried from its main mesh down."""
    if not is_scene:
        yield gathering.without_scenery(shown)
        return
    left, taken = sorted(shown, key=gathering.importance, reverse=True), set[Object]()
    while left:
        yield (parts := [item for item in gathering.around(left[:1]) if item not in taken])
        taken |= {*parts}
        left = [item for item in left if item not in taken and gathering.may_be_a_body([item])]


def _solved(rigging: Rigging, fingers: bool, known: _Answers) -> SkinWeights:
    key = hashlib.sha256(rigging.vertices.tobytes() + rigging.triangles.tobytes()).digest(), fingers
    try:
        answer = known.get(key) or finish(
            client.solve_rig.get()(rigging.vertices, rigging.triangles, fingers), client.tell
        )
    except NoHumanoid as error:
        answer = NoHumanoid(error.missing)  # Without its traceback, which holds the voxels.
    _latest[key] = answer
    if isinstance(answer, NoHumanoid):
        raise answer
    return answer
