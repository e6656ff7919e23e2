"""MHR, Meta's Momentum Human Rig: from 204 parameters and 45 shape coefficients to joints and a mesh.

Centimetres; +Y is up, +Z forward and +X the body's left.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...motion.rotations import Array, from_quaternions
from ..weights.tensors import I32, Weight, WeightFile, damaged

PARAMETERS, IDENTITIES = 204, 45
_CHANNELS = 7  # Of a joint: translation, Euler angles, and the binary logarithm of its scale.
_UNCORRECTED = 2  # The world's joint and the root turn the whole body, which changes no shape.


def from_euler(angles: Array) -> Array:
    """Rz Ry Rx, of [..., 3]."""
    (sx, sy, sz), (cx, cy, cz) = np.sin(angles.T), np.cos(angles.T)
    rows = [
        [cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz],
        [cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz],
        [-sy, sx * cy, cx * cy],
    ]
    return np.array(rows).T.swapaxes(-1, -2)


def _sparse(*entries: Any, shape: tuple[int, ...] | None = None) -> Any:
    from scipy.sparse import csr_array  # Slow to import, and the draft model does not need it.

    return csr_array(*entries, shape=shape)


@dataclass(frozen=True, eq=False)
class States:
    """Each joint maps a point x to translation + scale * rotation x."""

    translations: Array  # [..., joints, 3]
    rotations: Array  # [..., joints, 3, 3]
    scales: Array  # [..., joints]

    def matrices(self) -> Array:
        matrices = np.zeros((*self.scales.shape, 4, 4))
        matrices[..., :3, :3] = self.rotations * self.scales[..., None, None]
        matrices[..., :3, 3], matrices[..., 3, 3] = self.translations, 1
        return matrices


@dataclass(frozen=True, eq=False)
class Mhr:
    joint_names: tuple[str, ...]
    parents: Array  # -1 for the first joint. Parents come before their children.
    offsets: Array  # [joints, 3]
    prerotations: Array  # [joints, 3, 3]
    parameter_matrix: Array  # [7 joints, PARAMETERS]
    base: Array  # [vertices, 3]
    identity_vectors: Array  # [IDENTITIES, vertices, 3]
    expression_vectors: Weight
    sparse_indices: Array  # [2, entries]: the output and the input of each.
    sparse_weights: Array
    corrective_weight: Weight  # [3 vertices, activations]
    inverse_bind: Array  # [joints, 4, 4]
    skin_vertices: Array  # These three list the skin's entries.
    skin_joints: Array
    skin_weights: Array
    faces: Array  # [faces, 3], counter-clockwise from outside.
    uvs: Array
    uv_faces: Array  # [faces, 3]: each corner's row of `uvs`.

    @classmethod
    def load(cls, file: WeightFile) -> Self:
        joint_names, names = (file.setting(f"sam3d.{kind}_names", str).split(",") for kind in ("joint", "parameter"))
        if len(names) < PARAMETERS:
            raise damaged(file.path, f"names {len(names)} parameters, where at least {PARAMETERS} belong")
        joints, vertices, faces = len(joint_names), file.shape("identity.base")[0], file.shape("mesh.faces")[0]
        (entries,), (links,) = file.sizes("skin.weights", 1), file.sizes("pose.sparse.weight", 1)
        activations, uvs = file.shape("pose.dense.weight")[1], file.shape("mesh.texcoords")[0]
        parents = file.indices("skeleton.parents", joints, below=np.arange(joints), least=-1)
        if (parents[1:] < 0).any():
            raise damaged(file.path, "has a second root in skeleton.parents")
        file.take("skeleton.prefix", *file.shape("skeleton.prefix"), whole_numbers=I32)  # For parallel kinematics.
        bind = file.array("skin.inverse_bind", joints, 8)
        sparse_sizes = np.array([[activations], [6 * (joints - _UNCORRECTED)]])
        return cls(
            tuple(joint_names),
            parents,
            file.array("skeleton.offsets", joints, 3),
            from_quaternions(file.array("skeleton.prerotations", joints, 4)),
            file.array("parameter.matrix", _CHANNELS * joints, len(names))[:, :PARAMETERS].astype(float),
            file.array("identity.base", vertices, 3),
            file.array("identity.vectors", IDENTITIES, vertices, 3),
            file.take("expression.vectors", file.sizes("expression.vectors", 3)[0], vertices, 3).as_matrix(),
            file.indices("pose.sparse.indices", 2, links, below=sparse_sizes),
            file.vector("pose.sparse.weight", links),
            file.take("pose.dense.weight", 3 * vertices, activations),
            States(bind[:, :3], from_quaternions(bind[:, 3:7]), bind[:, 7]).matrices(),
            file.indices("skin.vertices", entries, below=vertices),
            file.indices("skin.joints", entries, below=joints),
            file.vector("skin.weights", entries),
            file.indices("mesh.faces", faces, 3, below=vertices),
            file.array("mesh.texcoords", uvs, 2),
            file.indices("mesh.texcoord_faces", faces, 3, below=uvs),
        )

    def joint_parameters(self, parameters: Array) -> Array:
        """From [..., PARAMETERS] to [..., joints, 7]."""
        channels = self._parameter_map @ parameters.reshape(-1, PARAMETERS).T
        return channels.T.reshape(*parameters.shape[:-1], -1, _CHANNELS)

    def states(self, parameters: Array) -> States:
        """The joints in the world. They do not depend on the body's shape."""
        own = self.joint_parameters(parameters)
        return self._chained(own, from_euler(own[..., 3:6]))

    def pose(self, parameters: Array) -> tuple[States, Array]:
        """The states of one pose, and its weight for each corrective shape."""
        own = self.joint_parameters(parameters)
        turns = from_euler(own[:, 3:6])
        bends = (turns[_UNCORRECTED:] - np.eye(3))[..., :2].swapaxes(1, 2)
        return self._chained(own, turns), np.maximum(self._activation_map @ bends.astype(np.float32).ravel(), 0)

    def _chained(self, own: Array, turns: Array) -> States:
        matrices = States(self.offsets + own[..., :3], self.prerotations @ turns, 2 ** own[..., 6]).matrices()
        for joints, above in self._rounds:
            matrices[..., joints, :, :] = matrices.take(above, -3) @ matrices.take(joints, -3)
        scales = np.linalg.norm(matrices[..., :3, 0], axis=-1)
        return States(matrices[..., :3, 3], matrices[..., :3, :3] / scales[..., None, None], scales)

    def shaped(self, identity: Array, expression: Array | None = None) -> Array:
        """The rest mesh, without correctives."""
        rest = self.base + np.tensordot(identity.astype(np.float32), self.identity_vectors, 1)
        return rest if expression is None else rest + (expression @ self.expression_vectors.rows()).reshape(-1, 3)

    def moves(self, states: States) -> Array:
        """How each joint moves the rest mesh, as [joints, 3, 4]."""
        return states.matrices()[:, :3] @ self.inverse_bind

    def skin(self, rest: Array, states: States) -> Array:
        """Pose the rest mesh."""
        blended = (self._skin_map @ self.moves(states).reshape(-1, 12).astype(np.float32)).reshape(-1, 3, 4)
        return np.einsum("vij,vj->vi", blended[..., :3], rest) + blended[..., 3]

    @cached_property
    def skin_matrix(self) -> Array:
        """The weights as [vertices, joints]."""
        return self._skin_map.toarray()

    @cached_property
    def _rounds(self) -> list[tuple[Array, Array]]:
        """Joints, and the ancestor that each is joined to. Each round doubles the chain that a matrix stands for."""
        rounds, above = [], self.parents.copy()
        while len(joints := np.flatnonzero(above >= 0)):
            rounds.append((joints, above[joints]))
            above[joints] = above[above[joints]]
        return rounds

    @cached_property
    def _parameter_map(self) -> Any:
        return _sparse(self.parameter_matrix)

    @cached_property
    def _activation_map(self) -> Any:
        shape = self.corrective_weight.shape[1], 6 * (len(self.parents) - _UNCORRECTED)
        return _sparse((self.sparse_weights, tuple(self.sparse_indices)), shape=shape)

    @cached_property
    def _skin_map(self) -> Any:
        places = self.skin_vertices, self.skin_joints
        return _sparse((self.skin_weights, places), shape=(len(self.base), len(self.parents)))
