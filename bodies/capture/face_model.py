"""How MediaPipe's 478 face landmarks lie on the human, and how they move with each of ARKit's shapes.

tools/face_model.py measures this. Landmarks are [..., 478, 3]: a column, a row and a depth, in pixels.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ...motion.face import ARKIT, twin
from ...motion.rotations import Array, about, inverse
from ...motion.warp import blurred
from ..person import FLIP

PATH = Path(__file__).parents[2] / "models" / "bundled" / "face-model.npz"
# The landmarks that expressions move least: the forehead, the nose, the corners of the eyes and the sides of the face.
RIGID = [10, 109, 338, 67, 297, 151, 168, 6, 197, 195, 5, 4, 33, 133, 263, 362, 127, 356, 234, 454, 162, 389, 93, 323]
GAZE = np.char.startswith(ARKIT, "eyeLook")
# The landmarks do not show these, and a fit would use them to explain away the person's features.
_UNSEEN = ("cheek", "jawForward", "noseSneer", "tongueOut")
_COMMON = ("brow", "eyeBlink", "eyeLook", "jawOpen", "mouthSmile")
# The cost of a unit of weight, as a log of odds: of a common shape, of another, and the extra for one side alone.
_COSTS = 0.2, 3.0, 2.5
_OPPOSITES = (
    ("LookIn", "LookOut"),
    ("LookUp", "LookDown"),
    ("Blink", "Wide"),
    ("browDown", "browOuterUp"),
    *(("Smile", other) for other in ("Frown", "Pucker", "Funnel")),
)
_CONFLICT = 15.0  # The cost of two opposite shapes at once.
_RESTRAINT = 2.0  # The cost of a weight's square.
_SLACK = 0.08  # A stranger's weights start from here.
_SWEEPS = 60
_CHIN_DOWN = np.radians(3)  # Real people who face the camera seem to lift their chins, compared with renders.
# The upper and the lower edge of the brows.
BROWS = np.array([[336, 296, 334, 293, 107, 66, 105, 63], [285, 295, 282, 283, 55, 65, 52, 53]])


@dataclass(frozen=True, eq=False)
class FaceModel:
    corners: Array  # [478, 4]: the vertices of the full mesh around each landmark.
    shares: Array  # [478, 4]: their weights.
    neutral: Array  # [478, 3]: the average face, in the head's axes, in metres from between the eyes.
    # The normal equations of the fit. The first is for a stranger, and the second for a person whose face is known.
    pull: Array  # [2, 52, 478, 2]
    stiffness: Array  # [2, 52, 52]

    def on_mesh(self, vertices: Array) -> Array:
        """The landmarks [478, 3] among the vertices of a human in full detail."""
        return np.asarray(np.einsum("lc,lcx->lx", self.shares, vertices[self.corners]))

    def read(self, landmarks: Array) -> tuple[Array, Array]:
        """How each head is turned [faces, 3, 3] from facing the viewer, and how far its landmarks are from the average
        face's [faces, 478, 2]."""
        turns, straight = aligned(landmarks, self.neutral)
        return turns @ about([1, 0, 0], _CHIN_DOWN), (straight - self.neutral)[..., :2]

    def weights(self, moves: Array, noise: Array, rest: Array | None = None) -> Array:
        """Fit ARKit's weights [faces, 52] to moves from the average face, allowing for how people's features differ.

        With `rest`, the moves are from the person's own face with those weights. `noise` [faces] is 1 for sharp ones.
        """
        return self.weights_of(self.amounts(moves, noise, rest), is_known=rest is not None)

    def amounts(
        self, moves: Array, noise: Array, rest: Array | None, start: Array | None = None, sweeps: int = _SWEEPS
    ) -> Array:
        """How much [actions, faces] of each thing that a face does. The search may `start` from an earlier result."""
        known = int(rest is not None)
        stiffness, pulls = self.stiffness[known], np.tensordot(self.pull[known], moves, ((1, 2), (1, 2)))
        if rest is not None:
            pulls += (stiffness @ rest)[:, None]
        actions, costs = _actions()
        wanted = actions @ pulls - costs[:, None] * noise**2
        stiffness = self._action_stiffness[known]
        amounts = np.zeros_like(wanted) if start is None else start.copy()
        own = np.diag(stiffness)
        others, totals = stiffness - np.diag(own), own[:, None] + _RESTRAINT * noise**2
        for _ in range(sweeps):
            # Near the result, most actions are at rest and stay so.
            may_change = ((amounts > 0) | (wanted > others @ amounts)).any(1) | (start is None)
            for action in np.flatnonzero(may_change).tolist():
                best = (wanted[action] - others[action] @ amounts) / totals[action]
                amounts[action] = np.minimum(np.maximum(best, 0), 1.2)
        return amounts

    @cached_property
    def _action_stiffness(self) -> Array:
        actions = _actions()[0]
        return actions @ (self.stiffness + _conflicts()) @ actions.T

    @staticmethod
    def weights_of(amounts: Array, *, is_known: bool) -> Array:
        slack = np.where(GAZE, 0, _SLACK) / (1 + is_known)
        return ((amounts.T @ _actions()[0] - slack) / (1 - slack - 0.05)).clip(0, 1)


@cache
def face_model() -> FaceModel:
    with np.load(PATH) as file:
        return FaceModel(**{name: file[name].astype(int if name == "corners" else float) for name in file})


def aligned(landmarks: Array, neutral: Array) -> tuple[Array, Array]:
    """The turns that take `neutral` onto each face, and the faces turned back and brought to its place and size."""
    points, centre = landmarks * FLIP, neutral[RIGID].mean(0)
    points, target = points - points[:, RIGID].mean(1, keepdims=True), neutral[RIGID] - centre
    left, spans, right = np.linalg.svd(inverse(points[:, RIGID]) @ target)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    turns = left @ right
    return turns, points @ turns * ((target**2).sum() / spans.sum(1))[:, None, None] + centre


def with_true_brows(landmarks: Array, image: Array) -> Array:
    """Move the brows' upper landmarks to the dark line near them. The network follows only part of a brow's motion."""
    points, (height, width) = landmarks[:, :2], image.shape[:2]
    up = (points[10] - points[152]) / 180  # About a millimetre.
    along = np.array([-up[1], up[0]])
    steps = np.arange(-20, 21)
    places = points[BROWS].mean(0)[:, None, None] + steps[:, None, None] * up + np.arange(-4, 5)[:, None] * along
    columns, rows = np.rint(places).clip(0, (width - 1, height - 1)).astype(int).transpose(3, 0, 1, 2)
    light = blurred(np.log(image[rows, columns].mean((2, 3)) + 8).T, 1.2)
    reach = 6  # Beyond the edge of most brows.
    steps, darkness = (
        steps[reach:-reach, None],
        np.minimum(light[: -2 * reach], light[2 * reach :]) - light[reach:-reach],
    )
    votes = darkness.clip(0) ** 2 * np.exp(-((steps / 12) ** 2) / 2)
    moved = landmarks.copy()
    moved[BROWS[0], :2] += ((votes * steps).sum(0) / (votes.sum(0) + 0.02))[:, None] * up
    moved[BROWS[0], 2] += np.linalg.norm(landmarks[10] - landmarks[152]) / 40  # It puts them 4.5 mm too far forward.
    return moved


@cache
def _actions() -> tuple[Array, Array]:
    """What a face does, as weights [actions, 52], and the cost of each. Both eyes look the same way."""
    costs: dict[tuple[str, ...], float] = {("browInnerUp", "browOuterUpLeft", "browOuterUpRight"): _COSTS[0]}
    for name, is_gaze in zip(ARKIT, GAZE, strict=True):
        if not name.startswith(_UNSEEN):
            cost, both = _COSTS[not name.startswith(_COMMON)], tuple(sorted({name, _partner(name)}))
            costs[both] = cost
            if len(both) > 1 and not is_gaze:
                costs[name,] = cost + _COSTS[2]
    return np.array([np.isin(ARKIT, names) for names in costs], float), np.array(list(costs.values()))


@cache
def _conflicts() -> Array:
    """[52, 52]"""
    sides = np.array([name.endswith("Left") - name.endswith("Right") for name in ARKIT])
    opposed = sum(np.outer(*(np.char.find(ARKIT, part) >= 0 for part in pair)) for pair in _OPPOSITES)
    opposed = (opposed > 0) & (np.outer(sides, sides) >= 0)
    return _CONFLICT * (opposed | opposed.T)


def _partner(name: str) -> str:
    """The shape that usually moves with this one. It is itself if there is none."""
    if name.startswith(("eyeLookIn", "eyeLookOut")):
        return twin(name).replace("In", "Out") if "In" in name else twin(name).replace("Out", "In")
    return name if name in ("jawLeft", "jawRight", "mouthLeft", "mouthRight") else twin(name)
