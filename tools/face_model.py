"""Write models/bundled/face-model.npz: python -m kinemime.tools.face_model RESTING SMILING

Renders show where the network puts its landmarks on the human, and how far it sees them move with each shape. Two
folders of real people's JPEGs, in the same order, show how features differ and what else a smile moves. The bundled
file was made with the front views of the Face Research Lab London Set (doi:10.6084/m9.figshare.5047666.v5). Only
statistics are kept.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy.optimize import linear_sum_assignment, nnls

from ..bodies.capture.face_model import BROWS, GAZE, PATH, FaceModel, aligned, with_true_brows
from ..bodies.human.data import topology
from ..bodies.human.human import make_human
from ..bodies.human.physique import physique
from ..bodies.person import FLIP
from ..engine.mediapipe.face import LEFT_EYE, LIPS, RIGHT_EYE
from ..jobs.capture import loaded_networks
from ..motion.face import ARKIT, twin
from ..motion.rotations import Array
from .face_studio import portrait, random_expression, random_turn

RENDERS, _MATCHED, _EACH = 1200, 300, 4  # In all; those that place the landmarks on the mesh; those of one person.
_JAW = [152, 148, 377, 176, 400, 149, 378, 150, 379, 136, 365, 172, 397, 175, 199, 200, 18]
_NOSE_AND_CHEEKS = [1, 2, 4, 6, 168, 98, 327, 129, 358, 164, 205, 425, 50, 280, 216, 436, 212, 432, 9, 151]
_USED = [*LIPS, *RIGHT_EYE, *LEFT_EYE, *range(468, 478), *_JAW, *_NOSE_AND_CHEEKS]
_EYE_CORNERS, _IRISES = [33, 133, 263, 362], range(468, 478)
_UNDER_BROWS, _BLINKS = [133, 362, 145, 374, 168], np.char.startswith(ARKIT, "eyeBlink")
_SMILING = "mouthSmile", "mouthUpperUp", "mouthLowerDown", "jawOpen", "eyeBlink", "eyeSquint"
# The errors that the fit allows for. Without them, it would trust details that hold only for renders.
_JITTER, _SLIDE, _REACH = 0.0006, 0.001, 0.025  # Metres: of one landmark, of a patch of them, and that patch's radius.
_SKEW, _NEARNESS = 0.2, 1.0  # Radians of a wrong turn, and 1 over the lens's distance in metres.
_SMILE = 0.4  # The share of faces that smile.
_REAL = 0.75  # How far the average face is from that of the renders towards that of the photos.
_UNKNOWN = 0.9, 0.1  # The share of a person's features that is not known: in a photo, and in a video.
Renders = tuple[Array, Array, Array, Array]  # Each one's landmarks, weights, turn and person.


def landmarks_of(image: Array) -> Array | None:
    networks = loaded_networks.face()
    for region in networks.detect(image):
        face = networks.landmarks(image, networks.landmarks(image, region).next_region)
        return np.column_stack([face.pixels, face.depths])
    return None


def _on_mesh(landmarks: Array, pixels: Array) -> tuple[Array, Array]:
    """The point of the surface that stays nearest to each landmark, in all views and expressions."""
    mesh = topology()
    skin = mesh.faces[mesh.region("head", "suit")[mesh.faces].all(1)]
    eyes = mesh.faces[mesh.region("eyes")[mesh.faces].all(1)]
    u, v = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1)
    grid = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], 1)
    tracks, wanted = (each[..., :2].swapaxes(0, 1).reshape(each.shape[1], -1) for each in (pixels, landmarks))
    misses = (tracks.astype(float) ** 2).sum(1) - 2 * wanted @ tracks.T
    corners, shares = [], []
    for number, track in enumerate(wanted):
        faces = skin if number < 468 else eyes
        near = faces[misses[number][faces].min(1).argsort()[:16]]
        face, place = divmod(((grid @ tracks[near] - track) ** 2).sum(-1).argmin(), len(grid))
        corners.append(near[face])
        shares.append(grid[place])
    return np.array(corners), np.array(shares)


def measured(renders: Renders, resting: Array, smiling: Array, corners: Array, shares: Array) -> FaceModel:
    """`resting` and `smiling` are the landmarks of the same real people."""
    seen, weights, turns, people = renders

    def on_mesh(vertices: Array) -> Array:
        return np.asarray(np.einsum("lc,lcx->lx", shares, vertices[corners]))

    # The network's own idea of the face, turned as the heads really were.
    neutral = ((seen * FLIP) @ turns).mean(0)
    neutral -= neutral[_EYE_CORNERS].mean(0)
    neutral *= np.ptp(on_mesh(make_human(physique(), "soma").vertices)[_EYE_CORNERS, 0]) / np.ptp(
        neutral[_EYE_CORNERS, 0]
    )
    mirror = linear_sum_assignment(((neutral[:, None] - neutral * (-1, 1, 1)) ** 2).sum(-1))[1]

    def both_sides(faces: Array) -> Array:
        return np.concatenate([faces, faces[:, mirror] * (-1, 1, 1)])

    def used(moves: Array) -> Array:
        return moves[:, _USED, :2].reshape(len(moves), -1)

    weights = np.vstack([weights, weights[:, [ARKIT.index(twin(name)) for name in ARKIT]]])
    neutral = both_sides(neutral[None]).mean(0)
    for _ in range(2):
        views, straight = aligned(both_sides(seen), neutral)
        causes = np.column_stack([weights, views[:, 2, :2], np.ones(len(views))])
        effects = np.tensordot(np.linalg.pinv(causes, 1e-8), straight, 1)
        neutral = effects[-1]

    # On renders, shapes seem to move far parts of the face, and an eye's look is seen badly. Neither holds for photos.
    is_upper = np.isin(range(len(neutral)), [*RIGHT_EYE, *LEFT_EYE, *_IRISES, 9, 151, 168])
    is_near = np.equal.outer([name.startswith(("brow", "eye")) for name in ARKIT], is_upper)
    effects = effects[: len(ARKIT)] * is_near[..., None]
    effects[GAZE] = 0.8 * np.array([on_mesh(topology().expressions[name]) for name in np.compress(GAZE, ARKIT)])
    shapes = used(effects)
    misses: Array = used(straight - neutral) - weights @ shapes
    _, person = np.unique([*people, *(-1 - people)], return_inverse=True)
    own = np.array([misses[person == each].mean(0) for each in range(person.max() + 1)])

    resting, smiling = (aligned(both_sides(photos), neutral)[1] for photos in (resting, smiling))
    gap = resting.mean(0) - neutral
    features = _spread(used(resting - resting.mean(0))) + 0.5 * _spread(own)
    # What a real smile moves, beyond what the shapes of a smile explain, must not be taken for another shape.
    of_smile, smiles = shapes[[name.startswith(_SMILING) for name in ARKIT]], used(smiling - resting)
    smiles -= np.array([nnls(of_smile.T, smile)[0] for smile in smiles]) @ of_smile
    noise = _spread(misses - own[person]) + _SMILE * _spread(smiles) + _JITTER**2 * np.eye(len(features))
    noise += _spread(used(_view_errors(neutral)))

    pull, is_brow = np.zeros((2, len(ARKIT), len(neutral), 2)), np.char.startswith(ARKIT, "brow")
    stiffness = np.zeros((2, len(ARKIT), len(ARKIT)))
    # Brows and irises are measured from the eyes alone. Other landmarks would add hints that change with a haircut.
    for measures, is_fitted, other in (
        (
            _measures([point for point in _USED if point not in (*BROWS[0], *_IRISES)]),
            ~is_brow,
            _spread(used(gap[None])),
        ),
        (_measures(BROWS[0], _UNDER_BROWS), is_brow | _BLINKS, 0),
        (_measures([468, 473], _EYE_CORNERS), GAZE | _BLINKS, 0),
    ):
        effect = is_fitted[:, None] * shapes @ measures.T
        ignored = _spread(weights * ~is_fitted @ shapes)
        for known, share in enumerate(_UNKNOWN):
            errors = measures @ (noise + ignored + share * (features + other)) @ measures.T
            weighted = np.linalg.solve(errors, effect.T).T
            pull[known][:, _USED] += (weighted @ measures).reshape(len(ARKIT), -1, 2)
            stiffness[known] += weighted @ effect.T
    return FaceModel(corners, shares, neutral + _REAL * gap, pull, stiffness)


def _measures(points: Sequence[int], origin: Sequence[int] = ()) -> Array:
    """The matrix that picks these points' moves from those of _USED, less the mean move of `origin`."""
    return np.kron(np.equal.outer(points, _USED) - np.isin(_USED, origin) / max(len(origin), 1), np.eye(2))


def _spread(moves: Array) -> Array:
    return moves.T @ moves / len(moves)


def _view_errors(neutral: Array) -> Array:
    """Samples of what is left of the view when a face is turned back to the front: a wrong turn, a near lens, and
    depths that are smoothly wrong."""
    random, count = np.random.default_rng(0), 2000
    nearness = np.exp(-(((neutral[:, None] - neutral) * (1, 1, 2.5) / _REACH) ** 2).sum(-1))
    nearness /= np.linalg.norm(nearness, axis=1, keepdims=True)
    slides = nearness @ random.normal(0, _SLIDE, (count, len(neutral), 2))
    skews = neutral @ random.normal(0, _SKEW * np.array([[0.3], [0.3], [1]]), (count, 3, 2))
    return slides + skews + neutral[:, :2] * (neutral @ random.normal(0, _NEARNESS, (count, 3, 1)))


def _real(folder: Path) -> Array:
    """The landmarks of each photo as it is, and then as a cheap camera would show it from afar."""
    faces = []
    for seed, path in enumerate(sorted(folder.glob("[!.]*.jpg"))):
        photo, random = Image.open(path).convert("RGB"), np.random.default_rng(seed)
        poor = ImageEnhance.Contrast(photo.rotate(random.normal(0, 8))).enhance(random.uniform(0.4, 1))
        poor.thumbnail((random.integers(90, 170),) * 2)
        for image in map(np.asarray, (photo, poor.filter(ImageFilter.GaussianBlur(0.6)))):
            if (found := landmarks_of(image)) is None:
                raise SystemExit(f"No face was found in {path}.")
            faces.append(with_true_brows(found, image))
    return np.array(faces)


def save(model: FaceModel) -> None:
    kinds = {"corners": np.int16, "pull": np.float16}
    np.savez_compressed(PATH, **{name: each.astype(kinds.get(name, np.float32)) for name, each in vars(model).items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs=2)
    resting, smiling = map(_real, parser.parse_args().photos)
    rows, matched = [], []
    for seed in range(RENDERS):
        expression = random_expression(seed)
        shown = portrait(seed // _EACH, expression, random_turn(seed), seed)
        if (found := landmarks_of(shown.image)) is not None:
            rows.append((with_true_brows(found, shown.image), list(expression.values()), shown.turn, seed // _EACH))
            matched += [(found, shown.pixels)] if seed < _MATCHED else []
    seen, weights, turns, people = map(np.array, zip(*rows, strict=True))
    save(
        measured(
            (seen, weights, turns, people), resting, smiling, *_on_mesh(*map(np.array, zip(*matched, strict=True)))
        )
    )


if __name__ == "__main__":
    main()
