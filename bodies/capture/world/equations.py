"""Sparse least squares over unknowns that lie along time."""

import numpy as np

from ....motion.rotations import Array

Term = tuple[Array, Array | float]  # The numbers of some unknowns [equations, ...], and their factors.


class Equations:
    def __init__(self) -> None:
        self._last_rows: list[Array] = []
        self._entries: list[tuple[Array, Array, Array]] = []
        self._goals: list[Array] = []

    def unknowns(self, groups: Array, width: int, in_a_row: int = 1) -> Array:
        """Numbers [groups, width], for `in_a_row` groups in each row. Equal groups, counted from 0, share theirs."""
        first, last_rows = sum(map(len, self._last_rows)), np.zeros(groups.max() + 1, int)
        np.maximum.at(last_rows, groups, np.arange(len(groups)) // in_a_row)
        self._last_rows.append(np.repeat(last_rows, width))
        return first + width * groups[:, None] + np.arange(width)

    def require(self, terms: list[Term], goals: Array | float, errors: Array | float) -> None:
        """In each equation, the sum of all terms should be the goal. One with an infinite error is left out."""
        count = len(terms[0][0])
        weights = np.broadcast_to(1 / np.asarray(errors, float), count)
        kept = np.flatnonzero(weights)
        if not len(kept):
            return
        numbers = sum(map(len, self._goals)) + np.arange(len(kept))
        for unknowns, factors in terms:
            factors = np.broadcast_to(factors, unknowns.shape).reshape(count, -1)[kept] * weights[kept, None]
            self._entries.append((np.repeat(numbers, factors.shape[1]), unknowns[kept].ravel(), factors.ravel()))
        self._goals.append((goals * weights)[kept])

    def solve(self) -> Array:
        """Each unknown is eliminated after the last row that uses it, so the time is linear in the rows."""
        from scipy import sparse  # It takes a while to load.
        from scipy.sparse.linalg import splu

        places = np.argsort(np.argsort(np.concatenate(self._last_rows), kind="stable"))
        equations, unknowns, factors = map(np.concatenate, zip(*self._entries, strict=True))
        goals = np.concatenate(self._goals)
        matrix = sparse.csr_matrix((factors, (equations, places[unknowns])), (len(goals), len(places)))
        normal = (matrix.T @ matrix + 1e-9 * sparse.identity(len(places))).tocsc()
        return splu(normal, "NATURAL", 0, options={"SymmetricMode": True}).solve(matrix.T @ goals)[places]
