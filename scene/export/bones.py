"""The bones that a file gets, and how they move. This is the rig as it stands; an engine's preset reshapes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...motion.names import cut, distinct
from ...motion.rotations import Array
from ...retarget.figure import HumanoidRig
from ...retarget.game_skeleton import deforming
from ...retarget.roles.bone_map import BoneMap
from ..rigs import armatures, lookup
from . import character_parts
from .character_parts import Joint
from .played_takes import ExportedTake, PlayedTake


@dataclass
class Motion:
    """A take as the file gets it. Bones and props are in the space of its armature."""

    bones: Array  # [frames, bones, 4, 4]
    place: Array  # [frames, 4, 4], of the armature.
    shapes: dict[Object, Array]
    props: dict[Object, Array]


class ExportedBones:
    """One list of the bones of all the character's armatures, parents first, in the space of the file's armature."""

    _top = -1  # What a bone hangs from if nothing carries it.

    def __init__(self, owners: list[Object], parts: list[Object], bone_map: BoneMap | None, is_fbx: bool) -> None:
        """The character is in Rest Position. `owners` are its armatures."""
        self.armature, self.rig = owners[0], armatures.read(owners[0])
        self.name, self.is_fbx, self.z_up = self.armature.name, is_fbx, False
        self.joints: list[Joint | None] = []  # None is a bone that the rig lacks.
        self.names: list[str] = []
        self.parents: list[int] = []
        self.rest: list[Array] = []
        self.lengths: list[float] = []
        self.unit = bpy.context.scene.unit_settings.scale_length  # Metres to a unit of the scene that is written.
        self._resize = np.eye(4)
        if not is_fbx:  # glTF is in metres, but its exporter pays no heed to the scene's unit scale.
            self._resize, self.unit = np.diag([*[self.unit] * 3, 1]), 1.0
        # A skin under a mirrored node does not come back from glTF, so the bones and meshes take the mirroring.
        self._flip = np.diag([-1 if self.armature.matrix_world.is_negative and not is_fbx else 1, 1, 1, 1])
        self.to_data = self._flip @ np.linalg.inv(self.armature.matrix_world)  # From the scene.
        self.place = self._resize @ np.array(self.armature.matrix_world) @ self._flip  # Of the file's armature.
        self.unbound: set[int] = set()  # Joints that are meant to move otherwise than the rig's.
        self.props: dict[Object, int] = {}  # The bones that were added for props that move on their own.
        self._binds = {
            item: np.array([item.matrix_world @ bone.matrix_local for bone in item.data.bones]) for item in owners
        }
        self._lay_out(bone_map, character_parts.sockets(self.armature, self.rig, [*owners[1:], *parts]))
        for item in owners[1:]:
            for bone in item.data.bones:
                above = (item, bone.parent.name) if bone.parent else character_parts.carrier(item, bone.name)
                self._add((item, bone.name), self.joints.index(above) if above and above in self.joints else self._top)

    def _lay_out(self, bone_map: BoneMap | None, sockets: set[int]) -> None:
        """A control rig's helpers mean nothing outside Blender. Any other rig needs all its bones."""
        parents = dict(enumerate(self.rig.parents))
        if character_parts.is_control_rig(self.rig):
            figure = HumanoidRig(self.rig, lookup.mapped(self.armature, bone_map)[1].bones)
            parents, root = deforming(figure, sockets), figure.bones.get("root", -1)
            if root >= 0:  # It may carry the travel.
                parents = {bone: root if parent < 0 else parent for bone, parent in parents.items()} | {root: -1}
        order = [-1]
        for above in order:
            order += [bone for bone, parent in parents.items() if parent == above]
        for bone in order[1:]:
            self._add((self.armature, self.rig.names[bone]), order.index(parents[bone]) - 1)

    def _add(self, joint: Joint, parent: int) -> None:
        (item, name), bones = joint, joint[0].data.bones
        self._append(joint, name, parent, self.to_data @ self._binds[item][bones.find(name)], bones[name].length)

    def _append(self, joint: Joint | None, name: str, parent: int, rest: Array, length: float) -> None:
        self.lengths.append(length * float(np.linalg.norm(rest[:3, 1])))
        self.names.append(distinct([*self.names, name])[-1] if name in self.names else name)
        self.joints.append(joint)
        self.parents.append(parent)
        self.rest.append(rest.copy())
        self.rest[-1][:3, :3] = armatures.turns_of(rest[:3, :3]) * [np.sign(np.linalg.det(rest)), 1, 1]

    def add_prop(self, item: Object, motions: Collection[Motion]) -> None:
        """Give a prop its own bone if it moves against the one that carries it. The character is in Rest Position."""
        bind, joint = self.to_data @ np.array(item.matrix_world), character_parts.carrier(item)
        parent = self.joints.index(joint) if joint and joint in self.joints else -1
        if abs(np.linalg.det(bind)) < 1e-12:
            return
        held = [np.linalg.pinv(m.bones[:, parent]) @ m.props[item] if parent >= 0 else m.props[item] for m in motions]
        still = np.linalg.solve(self.rest[parent], bind) if parent >= 0 else bind
        if np.abs(np.linalg.solve(still, np.concatenate(held)) - np.eye(4)).max() > 1e-3:
            self.props[item] = len(self.joints)
            self._append(None, f"{cut(item.name, 56)}_bone", max(parent, self._top), bind, 0.1)
            for motion in motions:
                added = motion.props[item] @ np.linalg.inv(bind) @ self.rest[-1]
                motion.bones = np.concatenate([motion.bones, added[:, None]], 1)

    def take_names(self, takes: Sequence[ExportedTake]) -> list[str]:
        """Distinct names for the takes. The rig's own animations keep theirs."""
        order = sorted(range(len(takes)), key=lambda number: not takes[number].from_rest)
        names = dict(zip(order, distinct(takes[number].name for number in order), strict=True))
        return [names[number] for number in range(len(takes))]

    def files(self, output: Path, names: list[str]) -> list[str]:
        """The name of the file that holds each take."""
        return [output.name] * len(names)

    def report(self, temp_path: Path, output: Path, names: list[str]) -> dict[str, Any]:
        """What the export's report says of the takes. Call it once the file is written."""
        return {"clips": [{"name": name} for name in names], "warnings": []}

    def posed(self, take: ExportedTake, shown: PlayedTake) -> tuple[Array, Array, Array]:
        """On each frame: the bones [frames, bones, 4, 4], the file's armature, and the way from the scene into that."""
        inward = self._flip @ np.linalg.inv(shown.objects[self.armature])
        return self._following(shown, inward), self._resize @ shown.objects[self.armature] @ self._flip, inward

    def _following(self, shown: PlayedTake, inward: Array) -> Array:
        world = np.tile(np.eye(4), (len(inward), len(self.joints), 1, 1))
        for number, joint in enumerate(self.joints):
            if joint:
                world[:, number] = inward @ self._moved(shown, joint) @ np.linalg.inv(self.to_data) @ self.rest[number]
        return world

    def _moved(self, shown: PlayedTake, joint: Joint) -> Array:
        """What the bone does to a point of the scene [frames, 4, 4]."""
        bone = joint[0].data.bones.find(joint[1])
        return shown.bones[joint[0]][:, bone] @ np.linalg.inv(self._binds[joint[0]][bone])


def without_shear(world: Array, parents: list[int]) -> Array:
    """No format's bones can shear. So a bone whose stretch would shear a child gets an even scale, and stays put."""
    world = world.copy()
    linear = world[..., :3, :3]
    linear[np.abs(np.linalg.det(linear)) < 1e-12] = 1e-4 * np.eye(3)  # Scaled to nothing, to hide something.

    def shears(joint: int) -> bool:
        local = np.linalg.solve(linear[:, parents[joint]] if parents[joint] >= 0 else np.eye(3), linear[:, joint])
        local = local / np.linalg.norm(local, axis=1, keepdims=True)
        return bool(np.abs(local.swapaxes(1, 2) @ local - np.eye(3)).max() > 1e-3)

    if any(map(shears, range(len(parents)))):
        turns, scales = armatures.turns_of(linear), np.linalg.norm(linear, axis=-2)
        linear[:] = turns * scales[..., None, :]
        for joint, parent in reversed(list(enumerate(parents))):
            if parent >= 0 and shears(joint):
                linear[:, parent] = turns[:, parent] * np.cbrt(scales[:, parent].prod(-1))[:, None, None]
    return world
