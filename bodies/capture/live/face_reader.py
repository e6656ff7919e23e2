"""ARKit's weights for one face after another."""

import numpy as np

from ....motion.rotations import Array
from .. import expression
from ..face_model import face_model

_FIRST_LESSON, _MOST_KEPT = 20, 320  # Faces. How the face rests is learnt again each time that their number doubles.
_SWEEPS = 4  # A fit goes on from the last frame's, so it needs few.


class FaceReader:
    def __init__(self) -> None:
        self._seen = list[tuple[Array, Array]]()
        self._lesson = _FIRST_LESSON
        self._amounts: Array | None = None
        self._resting: Array | float = 0.0
        self._rest: Array | None = None

    def read(self, moves: Array, size: float) -> Array:
        """[52], from the landmarks' moves and the face's size."""
        model, noise = face_model(), expression.noise_of(np.array([size]))
        self._amounts = model.amounts(moves[None] - self._resting, noise, self._rest, self._amounts, _SWEEPS)
        if self._lesson <= _MOST_KEPT:
            self._seen.append((moves, noise[0]))
        weights = model.weights_of(self._amounts, is_known=self._rest is not None)[0]
        if len(self._seen) == self._lesson:
            moves, noise = map(np.array, zip(*self._seen[:: self._lesson // _FIRST_LESSON], strict=True))
            self._resting, self._rest = expression.resting_face(moves, model.weights(moves, noise), noise)
            self._lesson *= 2
        return weights
