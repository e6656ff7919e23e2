"""Rigs some meshes of the open file: it reads them first, and changes the file only once the rig is solved."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
from bpy.types import Object

from ...bodies.rigging import bones
from ...bodies.rigging.weights import SkinWeights
from ...errors import KinemimeError, refusal
from ...motion.names import listed
from ..rigs import selection
from ..rigs.characters import Character
from . import building, groups, shapes


@dataclass(frozen=True)
class Rigged:
    armature: Object
    meshes: list[Object]
    doubts: list[str]  # The joints that the user should check.
    warnings: list[str]

    @property
    def summary(self) -> str:
        return f"Rigged {listed([item.name for item in self.meshes])} with {len(self.armature.data.bones)} bones."

    @property
    def announcement(self) -> str:
        """For a command that was not asked to rig."""
        return f"The mesh had no skeleton, so it was rigged first. {self.summary}"


class Rigging:
    """Make one on the main thread. It keeps only plain data, which survives an undo."""

    def __init__(self, meshes: Sequence[Object], skeleton: str = "mixamo", again: bool = False) -> None:
        for item in meshes:
            _check(item, again)
        self.name = max(meshes, key=lambda item: len(item.data.vertices)).name
        self._skeleton = skeleton
        self._meshes, self._shapes = [Character.of(item) for item in meshes], shapes.read(meshes)
        self.vertices, self.triangles = shapes.joined(self._shapes)
        self._before = [_state(item) for item in meshes]

    def apply(self, skin: SkinWeights, armature: Object | None = None) -> Rigged:
        """Make an armature, or else move the bones of this one."""
        meshes = [item for each in self._meshes if (item := each.armature())]
        if [_state(item) for item in meshes] != self._before:
            raise KinemimeError(f'"{self.name}" was changed meanwhile, so it was not rigged. Try again.')
        joints, floor = skin.joints, building.floor_under(skin.joints, self.vertices)
        place = building.placement(joints, building.origin(joints, self.vertices))
        earlier = {rig.name for item in meshes if (rig := selection.armature_of(item)) and rig != armature}
        warnings = [f'The old armature "{name}" and its actions no longer move the mesh.' for name in earlier]
        warnings += _prepare(meshes)
        renamed: list[str] = []
        with shapes.at_rest(meshes):
            armature = armature or building.new_armature(meshes, self._skeleton, place)
            building.set_bones(armature, joints, floor)
            names, start = [building.names_of(armature)[role] for role in joints.heads], 0
            for item, shape in zip(meshes, self._shapes, strict=True):
                own, start = start + shape.own, start + len(shape.vertices)
                renamed += groups.write(item, names, skin.bones[own], skin.weights[own], armature.data.bones.keys())
                building.tie(item, armature, meshes)
        bpy.context.view_layer.update()
        if renamed:
            warnings.append(
                f"The bones use new vertex groups. Your own weights in {listed(list(dict.fromkeys(renamed)))} are still"
                f' there, with "{groups.KEPT_ENDING.strip()}" after their names.'
            )
        if skin.fused:
            arms = "Both arms are" if skin.fused[1:] else f"The {skin.fused[0]} arm is"
            warnings.append(f"{arms} fused to the body, so a web will stretch there. Cut it apart, and bind again.")
        if doubts := [bones.label(role) for role in joints.doubts]:
            warnings.append(f"Check these joints, which were hard to find: {', '.join(doubts)}. Use Adjust Joints.")
        return Rigged(armature, meshes, doubts, warnings)


def _check(item: Object, again: bool) -> None:
    if not (item.is_editable and item.data.is_editable) or item.override_library or item.data.override_library:
        raise KinemimeError(f'"{item.name}" is linked from another file. Rig it there, or make it local.')
    if item.mode in ("EDIT", "SCULPT"):
        raise KinemimeError(f'"{item.name}" is in {item.mode.title()} Mode. Switch to Object Mode to rig it.')
    if not again and (rig := selection.armature_of(item)):
        raise refusal('"{}" has a rig already, "{}". To replace it, use {--again}.', item.name, rig.name)


def _state(item: Object) -> tuple[object, ...]:
    """What the solved rig depends on."""
    return len(item.data.vertices), item.mode in ("EDIT", "SCULPT"), item.matrix_basis.copy()


def _prepare(meshes: Sequence[Object]) -> list[str]:
    """Make the few changes without which they cannot have weights, and say which."""
    copied, mirrored = [], []
    for item in meshes:
        if item.data.users - item.data.use_fake_user > 1:
            item.data = item.data.copy()
            copied.append(item.name)
        for modifier in item.modifiers:
            if modifier.type == "MIRROR" and not modifier.use_mirror_vertex_groups:
                modifier.use_mirror_vertex_groups = True
                mirrored.append(item.name)
    changes = (
        (copied, "Weights belong to a mesh, so these objects now have their own copy of the one that they shared: {}."),
        (mirrored, "The Mirror modifier of {} now mirrors vertex groups too, so that each side follows its own bones."),
    )
    return [text.format(listed(names)) for names, text in changes if names]
