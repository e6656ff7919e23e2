"""An armature at rest, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ..motion.rotations import Array
from ..motion.skeleton import Skeleton

LEFT, UP, FORWARD = np.eye(3)
# The first three copy in the world, and "local" copies a rotation relative to the parents.
LinkKind = Literal["transform", "rotation", "location", "local", "track", "ik", "other"]


@dataclass(frozen=True)
class Link:
    """A constraint, as far as retargeting understands it."""

    name: str
    kind: LinkKind
    target: int = -1  # A bone of the same rig, or -1.
    influence: float = 1.0
    pole: int = -1


@dataclass(frozen=True, eq=False)
class Skin:
    """Vertices of a character's meshes at rest, and the bones that move them."""

    points: Array = field(default_factory=lambda: np.zeros((0, 3)))
    bones: tuple[int, ...] = ()
    weights: Array = field(default_factory=lambda: np.zeros((0, 0)))  # [points, bones]

    def of_leg(self, rig: "Rig", shin: int, foot: int, toe: int) -> tuple[Array, Array]:
        """The points that go with these bones, and their weights [points, 3] for them. An absent bone is -1."""
        parts, follows = [shin, foot, toe], np.zeros((len(self.bones), 3))
        near = 0.02 * np.linalg.norm(rig.heads[shin] - rig.heads[rig.parents[shin]])
        for row, bone in enumerate(self.bones):
            # The skin may be on a chain of twins, which copy the bones that are posed.
            twins = rig.heads[[above for above in rig.path(-1, bone) if above in rig.links]]
            for column, part in enumerate(parts):
                has_twin = (np.linalg.norm(twins - rig.heads[part], axis=-1) < near).any()
                if part >= 0 and (rig.holds[part, bone] or has_twin):
                    follows[row] = np.eye(3)[column]
        weights = self.weights @ follows
        kept = weights.sum(1) > 0.8
        return self.points[kept], weights[kept] / weights[kept].sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Rig:
    """Bones with parents before children, in a Y-up world, in metres from the object's origin."""

    name: str
    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for a bone that has none.
    heads: Array  # [bones, 3]
    tails: Array  # [bones, 3]
    axes: Array  # [bones, 3, 3], each bone's own as columns. A mirrored object gives left-handed ones.
    object_axes: Array = field(default_factory=lambda: np.eye(3))
    controls: frozenset[int] = frozenset()  # Bones that do not deform a mesh.
    connected: frozenset[int] = frozenset()  # Bones that cannot leave their parent's tail.
    links: dict[int, tuple[Link, ...]] = field(default_factory=dict)
    skin: Skin = field(default_factory=Skin)  # Around the feet.
    # Of a generated human's hips: half their width, and their back and front from between the hip joints.
    girth: tuple[float, float, float] | None = None

    @classmethod
    def of(cls, skeleton: Skeleton) -> "Rig":
        """A skeleton has joints only, so its bones have no length."""
        joints = skeleton.rest_positions
        axes = np.broadcast_to(np.eye(3), (len(skeleton), 3, 3))
        return cls(skeleton.name, skeleton.names, skeleton.parents, joints, joints, axes)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: bone for bone, name in enumerate(self.names)}

    @cached_property
    def children(self) -> tuple[list[int], ...]:
        children: tuple[list[int], ...] = tuple([] for _ in self.names)
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(bone)
        return children

    @cached_property
    def holds(self) -> Array:
        """[bones, bones], bool: whether the second bone is the first or hangs from it."""
        above = np.eye(len(self), dtype=bool)
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                above[bone] |= above[parent]
        return above.T

    def below(self, bone: int) -> list[int]:
        """All that hang from the bone, parents first."""
        return np.flatnonzero(self.holds[bone])[1:].tolist()

    def path(self, top: int, bottom: int) -> list[int]:
        """The bones that lead down to `bottom`, itself included, from where its line parts from that of `top`."""
        return np.flatnonzero(self.holds[:, bottom] & ~(self.holds[:, top] & (top >= 0))).tolist()

    def fork(self, first: int, second: int) -> int:
        """The lowest bone that holds both, or -1."""
        return int(max(np.flatnonzero(self.holds[:, first] & self.holds[:, second]), default=-1))

    def part(self, parents: dict[int, int]) -> "Rig":
        """Some of the bones, each given with its new parent, and without their constraints."""

        def depth(bone: int) -> int:
            return 0 if bone < 0 else 1 + depth(parents[bone])

        bones = sorted(parents, key=depth)
        new = {-1: -1} | {bone: place for place, bone in enumerate(bones)}
        names, new_parents = tuple(self.names[bone] for bone in bones), tuple(new[parents[bone]] for bone in bones)
        columns = [column for column, bone in enumerate(self.skin.bones) if bone in new]
        skin = Skin(self.skin.points, tuple(new[self.skin.bones[c]] for c in columns), self.skin.weights[:, columns])
        rest = self.heads[bones], self.tails[bones], self.axes[bones]
        return Rig(self.name, names, new_parents, *rest, self.object_axes, skin=skin)
