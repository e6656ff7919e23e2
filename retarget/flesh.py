"""A character's whole skin as plain data, which a pose deforms as the armature would."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..motion import environment
from ..motion.rotations import Array, rotate, unit
from .figure import HumanoidRig
from .pose import Pose, body_parents
from .rig import Skin

_TWIN = 0.02  # Legs' lengths between the heads of a bone and of the one that copies it.


@dataclass(frozen=True, eq=False)
class Flesh:
    """On the stage at rest. A rig with no mesh has no points."""

    figure: HumanoidRig
    points: Array  # [points, 3]
    bones: tuple[int, ...]  # As a pose moves them, which on a control rig are not those that deform.
    weights: Array  # [points, bones]
    faces: Array  # [triangles, 3]: rows of `points`, anticlockwise from outside.

    @classmethod
    def of(cls, figure: HumanoidRig, skin: Skin, faces: Array) -> "Flesh":
        bones, columns = np.unique([_mover(figure, bone) for bone in skin.bones], return_inverse=True)
        weights = skin.weights @ np.eye(len(bones))[columns.astype(int)]
        return cls(figure, skin.points @ figure.to_stage.T, tuple(map(int, bones)), weights, faces)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def roles(self) -> list[str]:
        """For each of `bones`, its role or that of the body's bone that it hangs from. Empty for one off the body."""
        roles, parents = {bone: role for role, bone in self.figure.body.items()}, body_parents(self.figure)
        found = []
        for bone in self.bones:
            while bone >= 0 and bone not in roles:
                bone = parents[bone]
            found.append(roles.get(bone, ""))
        return found

    def shares(self, roles: Collection[str]) -> Array:
        """[points]: how much of each point's weight is on these roles."""
        return self.weights @ np.array([role in roles for role in self.roles], float)

    def part(self, chosen: Array) -> "Flesh":
        """Some points, by rows or flags, with the faces among them and only the bones that move them."""
        rows, new = np.arange(len(self))[chosen], np.full(len(self), -1)
        new[rows] = np.arange(len(rows))
        faces, used = new[self.faces], np.flatnonzero(self.weights[rows].any(0))
        bones, weights = tuple(self.bones[column] for column in used), self.weights[rows][:, used]
        return Flesh(self.figure, self.points[rows], bones, weights, faces[(faces >= 0).all(1)])

    def filled(self, spacing: float) -> "Flesh":
        """With more points inside its large faces, so that no gap is much wider than this many metres."""
        corners = self.points[self.faces]
        large = self.faces[np.linalg.norm(corners - np.roll(corners, 1, 1), axis=-1).max(1, initial=0) > 1.5 * spacing]
        owners, shares = environment.scattered(self.points[large], spacing)
        points, weights = (
            np.concatenate([each, np.einsum("nc,ncx->nx", shares, each[large[owners]])])
            for each in (self.points, self.weights)
        )
        return replace(self, points=points, weights=weights)

    def thinned(self, spacing: float) -> "Flesh":
        """One point for each cube of this size."""
        return self.part(environment.one_a_cube(self.points, spacing)[0])

    def normals(self) -> Array:
        """[points, 3] at rest. A point with no face has none."""
        found = np.zeros_like(self.points)
        np.add.at(found, self.faces, environment.normals(self.points[self.faces])[:, None])
        return unit(found)

    def posed(self, pose: Pose, frames: Array | slice = slice(None)) -> Array:
        """[frames, points, 3]. It is one product, but take a `part` first where that will do."""
        if not self.bones:
            return np.zeros((len(np.arange(pose.frames)[frames]), len(self), 3))
        pose = pose.settle(self.bones)
        turns = np.stack([pose.turn(bone)[frames] for bone in self.bones], 1)
        shifts = np.stack([pose.head(bone)[frames] for bone in self.bones], 1) - rotate(turns, pose.rest[[*self.bones]])
        moves = np.concatenate([turns, shifts[..., None]], -1).swapaxes(1, 2).reshape(3 * len(turns), -1)
        spread = self.weights[..., None] * np.column_stack([self.points, np.ones(len(self))])[:, None]
        return (moves @ spread.reshape(len(self), -1).T).reshape(len(turns), 3, len(self)).swapaxes(1, 2)


def _mover(figure: HumanoidRig, bone: int) -> int:
    """The bone whose pose moves this one. On a control rig, the skin is on twins that copy the bones that are posed."""
    rig, body = figure.rig, list(figure.body.values())
    for above in reversed(rig.path(-1, bone)):
        if above in body:
            break
        if above in rig.links:
            heads, tails = (np.linalg.norm(each[body] - each[above], axis=-1) for each in (rig.heads, rig.tails))
            if (near := heads < _TWIN * figure.leg_length).any():
                return body[np.where(near, heads + tails, np.inf).argmin()]
    return bone
