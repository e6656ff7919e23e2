"""Measures the shape and the outline that a photo gives, on the studio's random humans.

    python -m kinemime.tools.benchmark_shape [--seeds FIRST LAST] [--calibrate]

Seeds under 1000 were used to build the fit. `--calibrate` prints the offsets for bodies/capture/shape_fit.py.
"""

import argparse
from collections.abc import Sequence

import numpy as np

from ..bodies.capture.joint_angles import MARKS, joint_angle_model
from ..bodies.human.human import make_human
from ..bodies.human.physique import physique
from ..bodies.person import Body
from ..jobs.capture.detection import Finder
from ..jobs.capture.photo import Posing
from ..jobs.capture.request import CaptureRequest
from ..motion.rotations import Array
from ..motion.skeleton import table
from ..progress import finish
from .human_studio import Shot, photograph, shot


def scores(taken: Shot, body: Body) -> dict[str, float]:
    """Vertex errors are means over the whole mesh at rest, in millimetres."""
    truth = taken.truth
    assert body.shape and truth.shape
    average, outline = make_human(physique(truth.shape["height"]), "soma"), photograph(body.camera, [body])[1]
    return {
        "error": 1000 * np.linalg.norm(body.figure.vertices - truth.figure.vertices, axis=1).mean(),
        "error of the average body": 1000 * np.linalg.norm(average.vertices - truth.figure.vertices, axis=1).mean(),
        "IoU": (outline & taken.outline).sum() / (outline | taken.outline).sum(),
        "kg off": abs(body.shape["weight"] - truth.shape["weight"]),
        "right sex": abs(body.shape["sex"] - truth.shape["sex"]) < 0.5,
    }


def measure(seeds: Sequence[int]) -> None:
    rows = []
    for taken in map(shot, seeds):
        request = CaptureRequest(taken.picture, model="draft", height=taken.truth.height)
        rows.append(scores(taken, finish(Posing(request).run())[0]))
    columns = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    for name, values in columns.items():
        print(f"{name}: {values.mean():.3f}, from {values.min():.3f} to {values.max():.3f}")
    print(
        f"error against the average body's: {columns['error'].sum() / columns['error of the average body'].sum():.0%}"
    )


def calibrate(seeds: Sequence[int]) -> None:
    """Each landmark's offset from its joint, by least squares over both sides of all the pictures."""
    carriers, sights = np.array(table("soma30")["to_soma77"])[joint_angle_model().carriers], []
    for taken in map(shot, seeds):
        finder = Finder(taken.picture)
        sights.append((taken.truth, finder.steadied(finder.chosen(None)).pixels))

    def equations(truth: Body, pixels: Array, mark: int, side: int) -> Array:
        """[2, 4]: how the pixel moves with the offset, and how far it must move, in metres at the person."""
        camera, joint = truth.camera, truth.clip.positions[0, carriers[mark]]
        axes = (truth.clip.world_rotations[0, carriers[mark]] * (side, 1, 1)).T * truth.height / 1.7
        moves = [
            *((camera.project(joint + 0.05 * axes) - camera.project(joint)) / 0.05),
            pixels[mark] - camera.project(joint),
        ]
        return np.transpose(moves) * np.linalg.norm(joint - camera.position) / camera.focal

    for left, right, *_ in MARKS:
        rows = np.concatenate([equations(*sight, *side) for sight in sights for side in ((left, 1), (right, -1))])
        weighted = rows
        for _ in range(5):  # Landmarks that are far off count less each time.
            offset = np.linalg.lstsq(weighted[:, :3], weighted[:, 3], rcond=None)[0]
            weighted = rows / np.hypot(1, rows @ [*offset, -1] / 0.02)[:, None]
        print(f"{tuple(offset.round(3).tolist())},")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2)
    parser.add_argument("--calibrate", action="store_true")
    arguments = parser.parse_args()
    first, last = arguments.seeds or ((0, 59) if arguments.calibrate else (1000, 1029))
    (calibrate if arguments.calibrate else measure)(range(first, last + 1))


if __name__ == "__main__":
    main()
