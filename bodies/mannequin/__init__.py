"""The mannequin: an artist's figure, built and skinned for a skeleton."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...motion.clip import Clip
from ...motion.rotations import Array, from_two_columns, rotate
from ...motion.skeleton import Skeleton
from .anatomy import Anatomy, known
from .pieces import UP, MannequinPieces
from .shapes import CORE, SHELL, Lathe, Piece

# The materials in the order of their indices, in linear RGB.
COLOURS = {"Shell": (0.78, 0.73, 0.63), "Joints": (0.014, 0.058, 0.092)}


@dataclass(frozen=True, eq=False)
class SkinnedMesh:
    """A skinned mesh in its skeleton's rest pose, standing on y = 0."""

    forward: Array  # [3]
    joints: Array  # [joints, 3]
    vertices: Array  # [vertices, 3]
    faces: Array  # [faces, 4]. A triangle repeats its last corner.
    materials: Array  # [faces], indices into COLOURS.
    weights: Array  # [vertices, joints]. A row sums to 1, and has at most four entries.

    def triangles(self) -> Array:
        """[triangles, 3]: the faces, with each quadrilateral split."""
        quads = self.faces[self.faces[:, 2] != self.faces[:, 3]]
        return np.concatenate([self.faces[:, :3], quads[:, [0, 2, 3]]])

    def outline(self, clip: Clip, count: int) -> Array:
        """[frames, about `count`, 3]: points all over the skin, each fixed to the joint that moves it most."""
        some = slice(None, None, len(self.vertices) // count + 1)
        joints = self.weights[some].argmax(1)
        offsets = self.vertices[some] - self.joints[joints]
        poses = zip(clip.positions, clip.world_rotations, strict=True)
        return np.array([at[joints] + rotate(turns[joints], offsets) for at, turns in poses])

    def skinning(self, world_rotations: Array, positions: Array) -> Array:
        """Return each vertex's transform [vertices, 3, 4] in one pose of the joints."""
        shifts = positions - rotate(world_rotations, self.joints)
        transforms = np.concatenate([world_rotations, shifts[..., None]], -1).astype(np.float32)
        return (self.weights @ transforms.reshape(-1, 12)).reshape(-1, 3, 4)


def build(skeleton: Skeleton, anatomy: Anatomy | None = None, *, coarse: bool = False) -> SkinnedMesh:
    """Build the figure. A skeleton that is not built in needs an anatomy, or it gets a rod for each bone."""
    lathe = Lathe(15, 1) if coarse else Lathe(24, 2)
    joints, facing = skeleton.rest_positions, np.eye(3)
    if anatomy := anatomy or known(skeleton):
        across = joints[anatomy.left.shoulder] - joints[anatomy.right.shoulder]
        facing = from_two_columns(across * (1 - UP), UP)
        body = MannequinPieces(skeleton, joints @ facing, anatomy, lathe)
        pieces, floor = [replace(piece, vertices=piece.vertices @ facing.T) for piece in body.pieces()], body.floor
    else:
        pieces = list(_rods(skeleton, lathe))
        floor = min(piece.vertices[:, 1].min() for piece in pieces)

    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    weights = np.zeros((starts[-1], len(skeleton)), np.float32)
    for start, piece in zip(starts, pieces, strict=False):
        for joint, weight in piece.weights.items():
            weights[start : start + len(piece.vertices), joint] = weight
    np.put_along_axis(weights, np.argsort(weights, 1)[:, :-4], 0, 1)  # Game engines take four joints a vertex.
    weights[weights < 1e-3] = 0
    return SkinnedMesh(
        facing[:, 2],
        joints - floor * UP,
        np.concatenate([piece.vertices for piece in pieces]) - floor * UP,
        np.concatenate([piece.faces + start for start, piece in zip(starts, pieces, strict=False)]),
        np.concatenate([np.full(len(piece.faces), piece.material) for piece in pieces]),
        weights / weights.sum(1, keepdims=True),
    )


def _rods(skeleton: Skeleton, lathe: Lathe) -> Iterator[Piece]:
    joints, lathe = skeleton.rest_positions, Lathe(lathe.sides // 2, 1)
    thickest = 0.022 * max(float(np.ptp(joints, axis=0).max()), 0.5)
    yield Piece(*lathe.ball(joints[0], thickest), CORE, {0: 1.0})
    for joint, parent in enumerate(skeleton.parents[1:], 1):
        radius = min(0.22 * float(np.linalg.norm(skeleton.offsets[joint])), thickest)
        if radius > 1e-4:
            yield Piece(*lathe.capsule(joints[parent], joints[joint], 0.9 * radius, 0.6 * radius), SHELL, {parent: 1.0})
            yield Piece(*lathe.ball(joints[joint], radius), CORE, {joint: 1.0})
