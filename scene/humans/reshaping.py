"""Gives a human in the scene another physique. Its meshes, shape keys, bones and actions follow together."""

import json
from dataclasses import asdict
from functools import lru_cache

import bpy
import numpy as np
from bpy.types import ID, Object

from ...bodies.human.design import Design
from ...bodies.human.human import Human
from ...bodies.human.physique import Physique
from ...errors import KinemimeError
from ...motion.rotations import Array, unit
from ..actions.slots import TAKE_KEY
from ..arrays import read_all
from ..rigs.mannequin import TO_BLENDER
from . import following, legs, rigify, stored, takes
from .following import Change


def slide(item: Object, name: str, value: float) -> None:
    """`item` is the human's armature or one of its meshes."""
    body, old = _present(item)
    _reshape(body, old, old.slid(name, value))


def start_over(item: Object, seed: int | None) -> None:
    """Make it the average person, or the one that the seed draws."""
    body, old = _present(item)
    kept = {name: old.asked[name] for name in ("skeleton", "detail")}
    _reshape(body, old, Design.from_options(kept | {"seed": seed}))


def _present(item: Object) -> tuple[Object, Design]:
    if not (body := stored.body_of(item)):
        raise KinemimeError(f'"{item.name}" has no sliders. Select a human that Add Human made.')
    if hindrance := stored.hindrance(body.find_armature()):
        raise KinemimeError(hindrance)
    return body, _design(json.dumps(stored.read(body)))


@lru_cache(maxsize=4)
def _design(text: str) -> Design:
    """Cached with its mesh, since one step of a slider begins where the last one ended."""
    asked, physique = json.loads(text)
    return Design(asked, Physique(**physique))


def _reshape(body: Object, old: Design, wanted: Design) -> None:
    settings = stored.StoredHuman(wanted.asked, asdict(wanted.physique))
    armature, before, after = body.find_armature(), old.human, _design(json.dumps(settings)).human
    linear, shift = _placement(armature, before)
    skin, heads, tails = (
        Change(*(getattr(human, part) @ linear + shift for human in (before, after)))
        for part in ("vertices", "joints", "tails")
    )
    meshes, rigs = stored.meshes_of(armature), [armature, *rigify.metarigs_of(armature)]
    for data in _unshared([*meshes, *rigs]):
        if mesh := next((item for item in meshes if item.data == data), None):
            is_intact = mesh == body and following.has_faces(data, before.topology.faces)
            following.move_mesh(data, _to_mesh(armature, mesh), skin, is_intact)
    skeleton = old.asked["skeleton"]
    growth = _leg_length(after, skeleton) / _leg_length(before, skeleton)
    for rig in rigs:
        old_legs = legs.RestingLegs.of(rig, skeleton)
        following.move_bones(rig, heads, tails, may_turn=skeleton == "rigify")
        actions = takes.rescale(rig, growth)
        if old_legs and (new_legs := legs.RestingLegs.of(rig, skeleton)):
            legs.refit([each for each in actions if TAKE_KEY in each], old_legs, new_legs, growth, unit(linear[1]))
    stored.write(body, settings)


def _unshared(parts: list[Object]) -> set[ID]:
    """Their data. That which a linked duplicate shares is copied first, so that the other human stays as it is."""
    shared = {item.data for item in bpy.data.objects if item not in parts}
    for item in parts:
        if item.data in shared:
            item.data = item.data.copy()
    return {item.data for item in parts}


def _to_mesh(armature: Object, mesh: Object) -> Array:
    if mesh.parent == armature and mesh.parent_type == "OBJECT":  # A script's world matrices may be stale.
        return np.linalg.pinv(np.array(mesh.matrix_parent_inverse @ mesh.matrix_basis))
    return np.array(mesh.matrix_world.inverted_safe() @ armature.matrix_world)


def _leg_length(human: Human, skeleton: str) -> float:
    joints = human.joints[[human.names.index(name) for name in legs.leg_names(skeleton)[0][:3]]]
    return float(np.linalg.norm(np.diff(joints, axis=0), axis=1).sum())


def _placement(armature: Object, human: Human) -> tuple[Array, Array]:
    """What leads from the model's space to the armature's, found from the bones: transforms may have been applied."""
    bones = armature.data.bones
    places = np.array(
        [max(bones.find(f"ORG-{name}"), bones.find(name), key=lambda place: place >= 0) for name in human.names]
    )
    if (places >= 0).sum() < len(places) / 2:  # The bones were renamed.
        return TO_BLENDER.T / bpy.context.scene.unit_settings.scale_length, np.zeros(3)
    ours = np.insert(human.joints[places >= 0], 3, 1, axis=1)
    theirs, kept = read_all(bones, "head_local", 3)[places[places >= 0]].astype(float), slice(None)
    for _ in range(4):  # Without the bones that the user has moved.
        fit = np.linalg.lstsq(ours[kept], theirs[kept], rcond=None)[0]
        errors = np.linalg.norm(ours @ fit - theirs, axis=1)
        kept = errors <= max(3 * np.median(errors), 1e-5 * np.ptp(theirs))
    return fit[:3], fit[3]
