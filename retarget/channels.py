"""Turns bones' world transforms into the pose channels that put them there, relative to their parents."""

from collections.abc import Collection, Mapping

import numpy as np

from ..motion.rotations import Array, blend, inverse, rotate, swing
from .placing import Place
from .pose import apply
from .rig import Rig


class Hierarchy:
    """Predicts where a rig's other bones go, so that no frame has to be evaluated by Blender.

    Controls mostly hang from helper bones that copy or track others. Those constraints are followed, on the
    understanding that they leave the rest pose as it is.
    """

    def __init__(self, rig: Rig, places: Mapping[int, Place], frames: int) -> None:
        self.rig = rig
        self.places = {-1: (np.broadcast_to(np.eye(3), (frames, 3, 3)), np.zeros((frames, 3)))} | dict(places)

    def carry(self, bone: int, point: Array) -> Place:
        turn, head = self.place(bone)
        return turn, head + apply(turn, point - (self.rig.heads[bone] if bone >= 0 else 0))

    def place(self, bone: int) -> Place:
        if bone not in self.places:
            rig = self.rig
            # Stored before the constraints are read, since they may lead back here.
            turn, head = self.places[bone] = self.carry(rig.parents[bone], rig.heads[bone])
            for link in rig.links.get(bone, ()):
                if link.target < 0 or not link.influence or link.kind in ("local", "ik", "other"):
                    continue
                new_turn, new_head = self.carry(link.target, rig.heads[bone])
                if link.kind == "track":
                    new_turn = swing(turn @ rig.axes[bone, :, 1], self.place(link.target)[1] - head) @ turn
                if link.kind != "location":
                    turn = new_turn if link.influence == 1 else blend(turn, new_turn, link.influence)
                if link.kind in ("transform", "location"):
                    head = head + link.influence * (new_head - head)
            self.places[bone] = turn, head
        return self.places[bone]

    def local(self, bone: int, *, inherits_rotation: bool, local_location: bool) -> tuple[Array, Array]:
        """Return a pose bone's rotation [frames, 3, 3] and its location [frames, 3], in metres."""
        rig, (turn, head) = self.rig, self.place(bone)
        parent, axes = rig.parents[bone], rig.axes[bone]
        parent_turn, carried = self.carry(parent, rig.heads[bone])
        rotation = inverse(apply(parent_turn, axes) if inherits_rotation else axes) @ apply(turn, axes)
        space = axes if local_location else rig.axes[parent] if parent >= 0 else rig.object_axes
        return rotation, rotate(inverse(parent_turn), head - carried) @ space

    def local_at_once(self, bones: list[int], inherits_rotation: Array, local_location: Array) -> tuple[Array, Array]:
        """`local` for many bones, with a flag for each: [frames, bones, ...]. For few frames, that is much quicker."""
        rig, parents = self.rig, [self.rig.parents[bone] for bone in bones]
        places = [self.place(bone) for bone in (*bones, *parents)]
        turns, parent_turns = np.split(np.array([turn for turn, _ in places]).swapaxes(0, 1), 2, 1)
        heads, parent_heads = np.split(np.array([head for _, head in places]).swapaxes(0, 1), 2, 1)
        axes, is_top = rig.axes[bones], np.less(parents, 0)[:, None]
        offsets = rig.heads[bones] - np.where(is_top, 0, rig.heads[parents])
        rotations = inverse(np.where(inherits_rotation[:, None, None], parent_turns @ axes, axes)) @ turns @ axes
        parent_axes = np.where(is_top[..., None], rig.object_axes, rig.axes[parents])
        spaces = np.where(local_location[:, None, None], axes, parent_axes)
        return rotations, rotate(inverse(spaces), rotate(inverse(parent_turns), heads - parent_heads) - offsets)


def influences(rig: Rig, bones: Collection[int]) -> set[int]:
    """Return the bones, with all that can move them as parents or through constraints."""
    found: set[int] = set()
    waiting = list(bones)
    while waiting:
        if (bone := waiting.pop()) >= 0 and bone not in found:
            found.add(bone)
            waiting += [rig.parents[bone], *(link.target for link in rig.links.get(bone, ()))]
    return found
