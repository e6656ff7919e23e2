"""A human at rest, with its mesh, bones and weights."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...motion.rotations import Array, rotate
from ...motion.skeleton import Skeleton
from ..mannequin import SkinnedMesh
from . import shape
from .data import Topology, stored, topology
from .physique import Physique, physique
from .t_pose import TPose


@dataclass(frozen=True, eq=False)
class Human:
    """It stands on y = 0, in an A-pose; with the soma skeleton, in SOMA's T-pose."""

    physique: Physique
    topology: Topology  # Faces, UVs, materials, regions and expressions.
    vertices: Array  # [vertices, 3]
    names: tuple[str, ...]  # Of the bones, with parents before children.
    parents: tuple[int, ...]  # -1 for the first.
    joints: Array  # [bones, 3]: their heads.
    tails: Array  # [bones, 3]
    z_axes: Array  # [bones, 3]: where each bone's Z axis should point, for EditBone.align_roll.
    bones: Array  # [vertices, 4]: those that move each vertex.
    weights: Array  # [vertices, 4]. A row sums to 1, and may end in zeros.

    @cached_property
    def skeleton(self) -> Skeleton:
        """With the soma skeleton, the rotations of a soma77 clip pose it as they are."""
        offsets = self.joints - self.joints[[0, *self.parents[1:]]]
        return Skeleton("human", self.names, self.parents, offsets)

    @cached_property
    def figure(self) -> SkinnedMesh:
        """Its materials are indices into MATERIALS."""
        weights = np.zeros((len(self.vertices), len(self.names)), np.float32)
        np.put_along_axis(weights, self.bones, self.weights, 1)
        mesh = self.topology
        return SkinnedMesh(np.array([0, 0, 1.0]), self.joints, self.vertices, mesh.faces, mesh.materials, weights)


def make_human(physique: Physique, skeleton: str = "mixamo", detail: str = "full") -> Human:
    """`skeleton` is one of SKELETONS, and `detail` one of DETAILS."""
    layout, tensors = stored()
    mesh, rig, points = topology(detail), layout["skeletons"][skeleton], shape.solve(physique, gains(skeleton))[1]
    vertices, joints, tails = (
        each.astype(float) for each in at_rest(points, skeleton, shape.crown_and_sole(points)[1])
    )
    z_axes = tensors[f"{skeleton}.z_axes"]
    return Human(
        physique,
        mesh,
        vertices[mesh.in_full],
        tuple(rig["names"]),
        tuple(rig["parents"]),
        joints,
        tails,
        rotate(_t_pose().turns, z_axes) if skeleton == "soma" else z_axes,
        tensors[f"{skeleton}.bones"][mesh.in_full].astype(int),
        tensors[f"{skeleton}.weights"][mesh.in_full],
    )


def at_rest(points: Array, skeleton: str, sole: int) -> list[Array]:
    """The vertices, joints and tails of shapes [..., 3, points], with the vertex `sole` at y = 0."""
    parts = _split(points, skeleton)
    parts = _t_pose().apply(*parts) if skeleton == "soma" else parts
    floor = parts[0][..., sole : sole + 1, :] * np.array([0, 1, 0], np.float32)
    vertices, joints, tails = (part - floor for part in parts)
    if skeleton == "unreal":  # Its root is at the origin.
        joints[..., 0, :], tails[..., 0, :] = 0, tails[..., 0, :] * (0, 1, 0)
    return [vertices, joints, tails]


@cache
def gains(skeleton: str) -> Array:
    """By what factors a skeleton's rest pose changes height and weight. Straight legs and raised arms add a little."""
    if skeleton != "soma":
        return np.ones(2)
    points = shape.solve(physique())[1]
    return shape.measure(at_rest(points, skeleton, 0)[0].T) / shape.measure(points)


def _split(points: Array, skeleton: str) -> tuple[Array, Array, Array]:
    rig, points = stored()[0]["skeletons"][skeleton], points.swapaxes(-1, -2)
    heads, count = rig["first_point"], len(rig["names"])
    tails = heads + count
    return points[..., : len(topology().in_full), :], points[..., heads:tails, :], points[..., tails : tails + count, :]


@cache
def _t_pose() -> TPose:
    tensors, joints = stored()[1], _split(shape.solve(physique())[1], "soma")[1]
    return TPose.of(joints.astype(float), tensors["soma.bones"].astype(int), tensors["soma.weights"])
