"""Counts the people found and the people made up, in drawn groups of three to five at 3 to 10 m from the camera.

python -m kinemime.tools.benchmark_people FIRST_SEED LAST_SEED
"""

import argparse
import time

import numpy as np

from ..bodies.capture.picture import Picture
from ..bodies.person import Camera
from ..jobs.capture.detection import Finder
from ..motion.rotations import Array, about
from . import human_studio

_CAMERA = Camera((960, 540), 800, position=np.array([0, 1.2, 0]))


def group(seed: int) -> tuple[Picture, Array]:
    """The picture, and for each person the pixel of the head and how near to it a find must be."""
    random, people = np.random.default_rng(seed), []
    for number, across in enumerate(np.linspace(-0.4, 0.4, random.integers(3, 6))):
        turn, depth = about([0, 1.0, 0], random.uniform(-1.2, 1.2)), random.uniform(3, 10)
        place = depth * np.array([across + random.uniform(-0.05, 0.05), 0, -1])
        people.append(human_studio.subject(10 * seed + number).moved(turn, place))
    heads = np.array([body.clip.positions[0, body.clip.skeleton.names.index("Head")] for body in people])
    reach = 0.25 * _CAMERA.focal / -heads[:, 2]
    return human_studio.photograph(_CAMERA, people, seed)[0], np.column_stack([_CAMERA.project(heads), reach])


def counted(noses: list[Array], heads: Array) -> Array:
    """The people, those found, and the finds that are nobody or a second find of somebody."""
    found = sum(any(np.linalg.norm(nose - head[:2]) < head[2] for nose in noses) for head in heads)
    return np.array([len(heads), found, max(len(noses) - found, 0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs=2)
    first, last = parser.parse_args().seeds
    counts, seconds = [], []
    for seed in range(first, last + 1):
        picture, heads = group(seed)
        start = time.process_time()
        counts.append(counted([person.pixels[0] for person in Finder(picture).people], heads))
        seconds.append(time.process_time() - start)
    people, found, made_up = np.sum(counts, 0)
    print(f"{found} of {people} people found, {made_up} made up; median {np.median(seconds):.1f} s of CPU a picture")


if __name__ == "__main__":
    main()
