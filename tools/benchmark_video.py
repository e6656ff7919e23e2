"""Motion from a video against the truth.

python -m kinemime.tools.benchmark_video make MOCAP FOLDER [NAME...]    draws the shots
python -m kinemime.tools.benchmark_video run FOLDER [NAME...]           captures and scores them
python -m kinemime.tools.benchmark_video score TRUTH RESULT             scores a file of `kinemime photo`
python -m kinemime.tools.benchmark_video agree VIDEO...                 compares several views of one take
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import photo
from ..bodies.capture import files
from ..bodies.person import Body
from .video_shots import filming, scoring, shots


def captured(source: Path, **options: Any) -> list[Body]:
    with warnings.catch_warnings(record=True, action="always") as said:
        bodies = photo(source, model="draft", **options)
    for warning in said:
        print(f"    {source.name}: {warning.message}")
    return bodies


def report(name: str, truth_file: Path, bodies: Sequence[Body]) -> None:
    for figures in scoring.scores(dict(np.load(truth_file)), bodies):
        print(f"{name:14}", *(f"{key} {value:.3g}" for key, value in figures.items()), sep="  ", flush=True)


def run(folder: Path, names: Sequence[str], threads: int) -> None:
    """A shot is NAME.mp4 or a folder of frames, beside NAME.truth.npz. The lens is not given."""
    for name in names or sorted(file.name.partition(".")[0] for file in folder.glob("*.truth.npz")):
        truth_file, start = folder / f"{name}.truth.npz", time.process_time()
        source = next(each for each in (folder / name, folder / f"{name}.mp4") if each.exists())
        report(name, truth_file, captured(source, threads=threads, all=name == "crossing"))
        print(f"    {time.process_time() - start:.1f} s of CPU")


def agree(views: Sequence[Path], threads: int) -> None:
    """The views are videos that start together, or their results as .npz files."""
    bodies = [(files.read(view) if view.suffix == ".npz" else captured(view, threads=threads))[0] for view in views]
    frames = min(body.clip.frames for body in bodies)
    joints = [filming.joints_of(body.clip)[:frames] for body in bodies]
    differences = [scoring.difference(*pair) for pair in itertools.permutations(joints, 2)]
    for label, found in zip(("relative to the hips", "in the world"), np.transpose(differences), strict=True):
        print(f"{label}: {found.min():.1f} to {found.max():.1f} cm a joint, {found.mean():.1f} on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=("make", "run", "score", "agree"))
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    paths = list(map(Path, arguments.paths))
    if arguments.command == "make":
        staged = shots.shots(paths[0])
        for name in arguments.paths[2:] or staged:
            filming.film(staged[name](), paths[1] / name)
    elif arguments.command == "run":
        run(paths[0], arguments.paths[1:], arguments.threads)
    elif arguments.command == "score":
        report(paths[1].stem, paths[0], files.read(paths[1]))
    else:
        agree(paths, arguments.threads)


if __name__ == "__main__":
    main()
