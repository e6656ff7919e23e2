"""Motion from a video against the truth.

python -m kinemime.tools.benchmark_video make MOCAP FOLDER [NAME...]    draws the shots
python -m kinemime.tools.benchmark_video run FOLDER [NAME...]           captures and scores them
python -m kinemime.tools.benchmark_video camera FOLDER [NAME...]        scores the background's camera alone
python -m kinemime.tools.benchmark_video score TRUTH RESULT             scores a file of `kinemime photo`
python -m kinemime.tools.benchmark_video agree VIDEO...                 compares several views of one take
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import photo
from ..bodies.capture import files, picture
from ..bodies.capture.background import camera_motion, cuts
from ..bodies.capture.background.watcher import Watcher
from ..bodies.person import Body
from ..motion.rotations import angles_between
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


def listed(folder: Path, names: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """Each shot, which is NAME.mp4 or a folder of frames, and its NAME.truth.npz."""
    for name in names or sorted(file.name.partition(".")[0] for file in folder.glob("*.truth.npz")):
        yield folder / (name if (folder / name).is_dir() else f"{name}.mp4"), folder / f"{name}.truth.npz"


def run(source: Path, truth_file: Path, threads: int) -> None:
    """The lens is not given."""
    report(source.stem, truth_file, captured(source, threads=threads, all=source.name == "crossing"))


def camera(source: Path, truth_file: Path) -> None:
    """With the people's true boxes and no lens, up to the first cut."""
    truth, frames = dict(np.load(truth_file)), [picture.read(file) for file in sorted(source.iterdir())]
    watcher, times = Watcher(1 / truth["fps"]), [time.process_time()]
    found = np.flatnonzero([is_cut for _, is_cut in cuts.marked(frames, 1 / truth["fps"])]).tolist()
    times.append(time.process_time())
    for frame, boxes in zip(frames, truth["boxes"].swapaxes(0, 1)[: min(found, default=None)], strict=False):
        watcher.add(frame, boxes)
    times.append(time.process_time())
    seen, _ = camera_motion.filming(watcher.tracks(), None)
    axes, spent = truth["camera_axes"][: len(seen.turns)], 1000 * np.diff([*times, time.process_time()])
    print(
        f"{source.name:10} cuts {found} for {truth['cuts'].tolist()}  {'stays' if seen.stays else 'travels':8}"
        f"worst turn {np.degrees(angles_between(seen.turns, axes[0].T @ axes).max()):.2f} degrees off  "
        f"lens {seen.focal / truth['focal'] - 1:+.1%}  ms a frame for cuts, points and solving:",
        (spent / (len(frames), len(axes), len(axes))).round(1),
    )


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
    parser.add_argument("command", choices=("make", "run", "camera", "score", "agree"))
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    paths = list(map(Path, arguments.paths))
    if arguments.command == "make":
        staged = shots.shots(paths[0])
        for name in arguments.paths[2:] or staged:
            filming.film(staged[name](), paths[1] / name)
    elif arguments.command == "run":
        for source, truth_file in listed(paths[0], arguments.paths[1:]):
            run(source, truth_file, arguments.threads)
    elif arguments.command == "camera":
        for source, truth_file in listed(paths[0], arguments.paths[1:]):
            if source.is_dir():
                camera(source, truth_file)
    elif arguments.command == "score":
        report(paths[1].stem, paths[0], files.read(paths[1]))
    else:
        agree(paths, arguments.threads)


if __name__ == "__main__":
    main()
