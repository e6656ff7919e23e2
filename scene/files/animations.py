"""Picks one of the animations of a source file, once Blender has opened it."""

from pathlib import Path

import bpy
from bpy.types import Action, NlaStrip, Object
from mathutils import Matrix

from ...errors import KinemimeError, Problem
from ...motion.names import cut, listed
from ..actions import fcurves, writer
from ..actions.slots import HAS_SLOTS
from ..rigs import playback
from ..takes import take_list
from . import empties, gltf_files


def choose(path: Path, armature: Object, wanted: str | None) -> list[str]:
    """Play the animation of that name, or of that number from 1, alone. With none wanted, warn of any choice."""
    lead, found = _lead(path, armature)
    names = [_plain_name(path, lead, action) for action in found]
    choices = listed(names, 100)
    if wanted is None:
        if found and path.suffix.lower() != ".blend" and not playback.layers(lead):
            _play(path, lead, found[0])  # The importer plays the file's first, which may be another object's.
            _bring_along(path, armature, lead, found[0])
        played = [layer.action for layer in playback.layers(lead)]
        if len(found) < 2 or len(played) != 1 or played[0] not in found:
            return []
        _bring_along(path, armature, lead, played[0])
        text = '{} has {} animations, and "{}" was taken. Choose with {--animation} from {}.'
        return [Problem(text, path.name, len(found), names[found.index(played[0])], choices)]
    for spellings in (
        names,
        [action.name for action in found],
        [name.rpartition("|")[2] for name in names],
        [name.casefold() for name in names],
        [str(number) for number, _ in enumerate(found, 1)],
    ):
        for spelling in (wanted, wanted.casefold()):
            if spelling in spellings:
                _play(path, lead, action := found[spellings.index(spelling)])
                _bring_along(path, armature, lead, action)
                return []
    cure = f"Choose from {choices}" if found else "It has none at all, so choose another file"
    raise KinemimeError(f'{path} has no animation "{wanted}". {cure}.')


def names_of(path: Path, armature: Object) -> dict[Action, str]:
    """The file's animations of that armature, with their names."""
    lead, found = _lead(path, armature)
    return {action: _plain_name(path, lead, action) for action in found if not action.asset_data}


def is_animated(path: Path, armature: Object) -> bool:
    """Whether it moves, or an FBX or glTF file has some animation for it."""
    ending = path.suffix.lower()
    waiting = _imported(armature) if ending == ".fbx" else _strips(armature) if ending != ".blend" else None
    return playback.is_animated(armature) or bool(waiting)


def _lead(path: Path, armature: Object) -> tuple[Object, list[Action]]:
    """The object whose actions stand for the file's animations, and those."""
    if followed := empties.followed(armature):
        own = {item: _imported(item) for item in followed}
        lead = max(followed, key=lambda item: (len(own[item]), -len(item.name)))
        return lead, own[lead]
    if path.suffix.lower() in gltf_files.ENDINGS:
        stashed = _strips(armature)
        return armature, [action for action in bpy.data.actions if action in stashed]
    bones = {bone.path_from_id() for bone in armature.pose.bones}
    found = [action for action in bpy.data.actions if not bones.isdisjoint(_owners(action))]
    own_ones = _imported(armature) if path.suffix.lower() == ".fbx" else []
    return armature, [action for action in found if action in own_ones] or found


def _imported(item: Object) -> list[Action]:
    """The FBX importer names an action after its object and its take."""
    return [action for action in bpy.data.actions if action.name.startswith(f"{item.name}|")]


def _strips(item: Object) -> dict[Action, tuple[str, NlaStrip]]:
    """The glTF importer keeps each action on a muted track that is named after its animation."""
    tracks = item.animation_data.nla_tracks if item.animation_data else ()
    return {strip.action: (track.name, strip) for track in tracks for strip in track.strips}


def _owners(action: Action) -> set[str]:
    return {curve.data_path.rpartition(".")[0] for curve in fcurves.all_curves(action)}


def _plain_name(path: Path, lead: Object, action: Action) -> str:
    """Without what Blender's importers add to the name that the file has."""
    if path.suffix.lower() == ".fbx":
        return str(action.name.removeprefix(f"{lead.name}|").removesuffix("|Base Layer"))
    return str(action.name if path.suffix.lower() == ".blend" else _strips(lead)[action][0])


def _play(path: Path, item: Object, action: Action | None) -> None:
    """The pose that another animation left must not show in the channels that this one lacks."""
    others = [layer.action for layer in playback.layers(item) if layer.action not in (None, action)]
    moved = set().union(*map(_owners, others))
    for bone in item.pose.bones if item.pose else ():
        if bone.path_from_id() in moved:
            bone.matrix_basis = Matrix()
    if others:
        empties.put_at_rest(item)
    if item.pose:
        take_list.assign(item, action)
    animation = item.animation_data or item.animation_data_create()
    animation.action, animation.use_nla = action, False
    animation.action_blend_type, animation.action_influence = "REPLACE", 1.0
    if HAS_SLOTS and action and path.suffix.lower() in gltf_files.ENDINGS:
        animation.action_slot = _strips(item)[action][1].action_slot
    writer.bind_slot(animation)


def _bring_along(path: Path, armature: Object, lead: Object, action: Action) -> None:
    """In FBX and glTF, one animation also moves the objects above the armature, or those that it follows."""
    if path.suffix.lower() == ".blend":
        return
    items, above = [item for item in empties.followed(armature) if item != lead], armature
    while above := above.parent:
        items.append(above)
    for item in items:
        if path.suffix.lower() == ".fbx":
            name = item.name + action.name.removeprefix(lead.name)
            found = [each for each in _imported(item) if each.name in (name, cut(name))]
        else:
            found = [each for each, (track, _) in _strips(item).items() if track == _strips(lead)[action][0]]
        _play(path, item, next(iter(found), None))
