"""Measures the head's direction and the expression on renders: python -m kinemime.tools.benchmark_face

The seeds are none of those that tools/face_model.py is calibrated on.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..bodies.capture import expression
from ..bodies.capture.face_model import face_model, with_true_brows
from ..jobs.capture.face_stage import FaceStage
from ..motion.clip import with_rotations
from ..motion.face import ARKIT
from ..motion.rotations import Array, angles_between
from . import human_studio
from .face_model import landmarks_of
from .face_studio import portrait, random_expression, random_turn

FIRST_SEED = 500_000
# Each measure is a sum of the shapes whose names start so.
_MEASURES: dict[str, dict[str, float]] = {
    "blink": {"eyeBlink": 1},
    "jaw": {"jawOpen": 1},
    "smile": {"mouthSmile": 1},
    "brows": {"browInnerUp": 1, "browOuterUp": 0.5, "browDown": -1},
    "inner brows": {"browInnerUp": 1},
    "outer brows": {"browOuterUp": 1},
    "frown": {"browDown": 1},
    "gaze across": {"eyeLookOutLeft": 1, "eyeLookInLeft": -1},
    "gaze up": {"eyeLookUp": 1, "eyeLookDown": -1},
}


def _rows(faces: Sequence[Mapping[str, Array | float]]) -> Array:
    return np.array([[np.sum(face.get(name, 0)) for name in ARKIT] for face in faces])


def _report(label: str, true: Array, found: Array) -> None:
    said = []
    for measure, parts in _MEASURES.items():
        shares = sum(share * np.char.startswith(ARKIT, start) for start, share in parts.items())
        if np.ptp(true @ shares):
            said.append(f"{measure} {np.corrcoef(true @ shares, found @ shares)[0, 1]:.2f}")
    print(f"{label}: {', '.join(said)}", flush=True)


def close_ups(seeds: range) -> None:
    """The whole stage on the other studio's pictures. It is given the true body, but with a straight neck."""
    true, found, errors, seconds = [], [], [], []
    for seed in seeds:
        shot, stage = human_studio.shot(seed, "face"), FaceStage()
        clip = shot.truth.clip
        neck = [clip.skeleton.names.index(name) for name in ("Neck1", "Neck2", "Head")]
        started = time.process_time()
        stage.look(shot.picture, None)
        read = stage.apply(replace(shot.truth, clip=replace(with_rotations(clip, neck, np.eye(3)), face={}))).clip
        seconds.append(time.process_time() - started)
        true.append(clip.face)
        found.append(read.face)
        errors.append(np.degrees(angles_between(*(each.world_rotations[0, neck[-1]] for each in (clip, read)))))
    _report(f"Close-ups (head {np.mean(errors):.1f} degrees, {np.median(seconds):.3f} s)", _rows(true), _rows(found))


def portraits(label: str, seeds: range, person: int | None) -> None:
    """All 52 shapes. With `person`, they are the frames of a video, a second apart."""
    faces, landmarks = [], []
    for seed in seeds:
        face = random_expression(seed)
        image = portrait(person or seed, face, random_turn(seed), person or seed).image
        if (found := landmarks_of(image)) is not None:
            faces.append(face)
            landmarks.append(with_true_brows(found, image))
    moves, count = face_model().read(np.array(landmarks))[1], len(faces)
    if person:
        curves = expression.expressions(moves, np.full(count, 125), np.arange(count), count, 1)
        weights = np.array([curves.get(name, np.zeros(count)) for name in ARKIT]).T
    else:
        weights = face_model().weights(moves, np.ones(count))
    _report(label, _rows(faces), weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().count)
    close_ups(seeds[: len(seeds) // 2])
    portraits("Strangers", seeds, None)
    portraits("One person", seeds, FIRST_SEED)


if __name__ == "__main__":
    main()
