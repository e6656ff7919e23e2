"""From a folder of mocap to the world network: python -m kinemime.tools.world_model MOCAP FOLDER

It takes the steps props, film, train and export, and keeps what each makes in FOLDER. Filming and training need
PyTorch and a GPU, and nothing of models/bundled, so `--steps` can leave them to another machine.
"""

import argparse
import random
from pathlib import Path

import numpy as np

STEPS = ("props", "film", "train", "export")


def export(weights: Path, out: Path) -> None:
    import gguf

    from ...engine.world.network import FORMAT
    from ..conversion import finish

    writer = gguf.GGUFWriter(out, "kinemime-world")
    writer.add_name("Kinemime world")
    writer.add_license("GPL-3.0-or-later")
    writer.add_uint32("kinemime.format_version", FORMAT)
    finish(writer, dict(np.load(weights)))


def film_and_train(options: argparse.Namespace) -> None:
    from .library import passages

    # Before PyTorch starts its threads, since this forks.
    listed = [passages(options.mocap, checking, options.every) for checking in (False, True)]

    import torch

    from . import training
    from .lessons import joined
    from .scenes import Director, Scenes
    from .watching import Errors

    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(random.getrandbits(32))
    folder, props = options.folder, dict(np.load(options.folder / "props.npz"))
    director, checker = (Director(each, props) for each in listed)

    def save(footage: training.Footage, path: Path) -> None:
        torch.save([list(each) for each in footage], path)

    def load(pattern: str) -> training.Footage:
        stored = [torch.load(path) for path in folder.glob(pattern)]
        return joined([Scenes(*each) for each, _ in stored]), joined([Errors(*each) for _, each in stored])

    if "film" in options.steps:  # Each run adds to the footage.
        number = len(list(folder.glob("footage-*.pt")))
        if not number:
            save(training.film(checker, props, options.shots, 0), folder / "checks.pt")
        save(training.film(director, props, 2 * options.shots, options.filming), folder / f"footage-{number}.pt")
    if "train" in options.steps:
        weights = folder / "weights.npz"
        training.train(director, load("footage-*.pt"), load("checks.pt"), weights, options.shots, options.training)


def main() -> None:
    parser = argparse.ArgumentParser("python -m kinemime.tools.world_model", description=__doc__)
    parser.add_argument("mocap", type=Path, help="the folder with clips.json")
    parser.add_argument("folder", type=Path, help="it gets world.gguf, and 2 GB of footage a minute")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--filming", type=float, default=400, help="seconds")
    parser.add_argument("--training", type=float, default=510, help="seconds")
    parser.add_argument("--shots", type=int, default=256, help="in a batch; a multiple of 16, or fewer than 8")
    parser.add_argument("--every", type=int, default=1, help="take one recording in this many, for a trial")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if "props" in options.steps:
        from .props import write_props

        write_props(options.folder / "props.npz")
    if {"film", "train"} & set(options.steps):
        film_and_train(options)
    if "export" in options.steps:
        export(options.folder / "weights.npz", options.folder / "world.gguf")


if __name__ == "__main__":
    main()
