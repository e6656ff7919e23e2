"""Write models/bundled/face-model.npz: python -m kinemime.tools.face_model PHOTOS

Renders show where the network puts its landmarks on the human, and how far it sees them move with each shape. PHOTOS, a
folder of real faces with no expression, shows how people's features differ. The bundled file was made with the 102
neutral front views of the Face Research Lab London Set (doi:10.6084/m9.figshare.5047666.v5). Only statistics are kept.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from ..bodies.capture.face_model import GAZE, PATH, FaceModel, aligned, partner, view_terms, with_true_brows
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
_JITTER = 0.0006  # Metres. Without it, the fit would trust details that hold only for renders.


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


def measured(
    seen: Array, weights: Array, turns: Array, people: Array, real: Array, corners: Array, shares: Array
) -> FaceModel:
    """From each render's landmarks, weights, turn and person, and the photos' landmarks."""
    # The eyes never look apart, so the renders cannot tell one's share of a look from the other's.
    weights = np.where(GAZE, (weights + weights[:, [ARKIT.index(partner(name)) for name in ARKIT]]) / 2, weights)
    average = make_human(physique(), "soma").vertices
    surface = np.einsum("lc,lcx->lx", shares, average[corners])
    surface -= surface[[33, 133, 263, 362]].mean(0)

    def both_sides(faces: Array) -> Array:
        return np.concatenate([faces, faces[:, mirror] * (-1, 1, 1)])

    # The network's own idea of the face, turned as the heads really were.
    upright = (seen * FLIP) @ turns
    upright -= upright[:, [33, 133, 263, 362]].mean(1, keepdims=True)
    upright *= (
        np.linalg.norm(surface[33] - surface[263]) / np.linalg.norm(upright[:, 33] - upright[:, 263], axis=1).mean()
    )
    mirror = _mirror(upright.mean(0))
    neutral = both_sides(upright).mean(0)
    for _ in range(2):
        views, straight = aligned(both_sides(seen), neutral)
        causes = np.hstack(
            [np.vstack([weights, weights[:, [ARKIT.index(twin(name)) for name in ARKIT]]]), view_terms(views)]
        )
        causes = np.column_stack([causes, np.ones(len(causes))])
        effects = np.tensordot(np.linalg.pinv(causes, 1e-8), straight, 1)
        neutral = effects[-1]
    view_bias = effects[len(ARKIT) : -1, :, :2]

    def used(moves: Array) -> Array:
        return moves[:, _USED, :2].reshape(len(moves), -1)

    def spread(moves: Array) -> Array:
        return moves.T @ moves / len(moves)

    misses = used(straight - np.tensordot(causes, effects, 1))
    _, person = np.unique([*people, *(-1 - people)], return_inverse=True)
    own = np.array([misses[person == each].mean(0) for each in range(person.max() + 1)])
    views, photos = aligned(both_sides(real), neutral)
    photos[..., :2] -= np.tensordot(view_terms(views), view_bias, 1)
    gap = photos.mean(0) - neutral
    features = spread(used(photos - photos.mean(0))) + 0.5 * spread(own) + spread(used(gap[None]))
    noise = spread(misses - own[person]) + _JITTER**2 * np.eye(len(features))
    shapes, pull = used(effects[: len(ARKIT)]), np.zeros((2, len(ARKIT), *neutral[:, :2].shape))
    pulls = np.array([np.linalg.solve(noise + share * features, shapes.T).T for share in (1, 0.1)])
    pull[:, :, _USED] = pulls.reshape(2, len(ARKIT), -1, 2)
    return FaceModel(corners, shares, neutral + 0.75 * gap, view_bias, pull, pulls @ shapes.T)


def _mirror(surface: Array) -> Array:
    """Each landmark's number on the other side."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(((surface[:, None] - surface * (-1, 1, 1)) ** 2).sum(-1))[1]


def save(model: FaceModel) -> None:
    kinds = {"corners": np.int16, "pull": np.float16}
    np.savez_compressed(PATH, **{name: each.astype(kinds.get(name, np.float32)) for name, each in vars(model).items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(parser.parse_args().photos.glob("*.jpg"))]
    rows, matched = [], []
    for seed in range(RENDERS):
        expression = random_expression(seed)
        shown = portrait(seed // _EACH, expression, random_turn(seed), seed)
        if (found := landmarks_of(shown.image)) is not None:
            rows.append((with_true_brows(found, shown.image), list(expression.values()), shown.turn, seed // _EACH))
            matched += [(found, shown.pixels)] if seed < _MATCHED else []
    seen, weights, turns, people = map(np.array, zip(*rows, strict=True))
    real = np.array([with_true_brows(found, photo) for photo in photos if (found := landmarks_of(photo)) is not None])
    save(measured(seen, weights, turns, people, real, *_on_mesh(*map(np.array, zip(*matched, strict=True)))))


if __name__ == "__main__":
    main()
