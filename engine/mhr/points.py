"""MHR's surface with its large products on a back end: the whole mesh, or only a few weighted means of its vertices."""

import numpy as np

from ...motion.rotations import Array
from ..ops import Backend, Ops, Tensor
from ..weights.tensors import Weight
from .model import IDENTITIES, Mhr, States


class _RestPoints:
    """base + identity · shapes + activations · correctives, for points [n, 3]."""

    def __init__(self, backend: Backend, base: Array, shapes: Array, correctives: Weight) -> None:
        shape_weight = correctives.derived("identity.vectors", shapes.reshape(IDENTITIES, -1).T)

        def rest_points(ops: Ops, identity: Tensor, activations: Tensor) -> Tensor:
            corrections = ops.linear(activations, correctives, exact=True)
            return ops.join(ops.linear(identity, shape_weight, base.ravel(), exact=True) + corrections, corrections)

        self._run = backend.compile(rest_points)

    def __call__(self, identity: Array, activations: Array) -> Array:
        """Return [2, n, 3]: the points, and the part of them that is correctives."""
        inputs = (np.array(each, np.float32, ndmin=3) for each in (identity, activations))
        return np.asarray(self._run(*inputs)).reshape(2, -1, 3)


class Mesh:
    def __init__(self, mhr: Mhr, backend: Backend) -> None:
        self._mhr, self._rest = mhr, _RestPoints(backend, mhr.base, mhr.identity_vectors, mhr.corrective_weight)

    def __call__(self, identity: Array, states: States, activations: Array) -> tuple[Array, Array]:
        """Return the posed vertices, and the correctives of the rest mesh."""
        rest, correctives = self._rest(identity, activations)
        return self._mhr.skin(rest, states), correctives


class Keypoints:
    """Weighted sums of the posed vertices and joints, without the mesh.

    Skinning is linear, so all the vertices that one joint moves for one keypoint can be summed in the rest pose, into
    an anchor. A few hundred anchors then give exactly what 18,439 vertices and 664 MB of correctives would.
    """

    def __init__(self, mhr: Mhr, backend: Backend, mapping: Array) -> None:
        """The mapping is [keypoints, vertices and then joints]."""
        of_vertices, of_joints = np.hsplit(mapping, [len(mhr.base)])
        used = of_vertices.any(0)[mhr.skin_vertices]
        used[0] = True  # A product needs a row, even if every keypoint is a joint.
        anchors = []
        for joint in np.unique(mhr.skin_joints[used]):
            entries = used & (mhr.skin_joints == joint)
            vertices = mhr.skin_vertices[entries]
            shares = of_vertices[:, vertices] * mhr.skin_weights[entries]
            keypoints = np.flatnonzero(shares.any(1)) if shares.any() else np.zeros(1, int)
            rows = mhr.corrective_weight.rows(3 * vertices[:, None] + np.arange(3))
            parts = np.ones(len(vertices)), mhr.base[vertices], mhr.identity_vectors[:, vertices].swapaxes(0, 1), rows
            sums = (np.tensordot(shares[keypoints], part, 1) for part in parts)
            anchors.append((np.full(len(keypoints), joint), keypoints, *sums))
        self._joints, keypoints, self._weights, base, shapes, rows = map(np.concatenate, zip(*anchors, strict=True))
        correctives = mhr.corrective_weight.derived("pose.dense.weight", rows.reshape(base.size, -1))
        self._mhr, self._rest = mhr, _RestPoints(backend, base, shapes.swapaxes(0, 1), correctives)
        self._sums = np.hstack([np.eye(len(mapping))[:, keypoints], of_joints])
        self._vertices = np.flatnonzero(of_vertices.any(0))
        self._mapping = np.hstack([of_vertices[:, self._vertices], of_joints], dtype=float)

    def __call__(self, identity: Array, states: States, activations: Array) -> Array:
        rest, moves = self._rest(identity, activations)[0], self._mhr.moves(states)[self._joints]
        posed = np.einsum("aij,aj->ai", moves, np.column_stack([rest, self._weights]))
        return self._sums @ np.concatenate([posed, states.translations])

    def of_mesh(self, vertices: Array, states: States) -> Array:
        """The same, where the posed mesh is at hand."""
        return self._mapping @ np.concatenate([vertices[self._vertices], states.translations])
