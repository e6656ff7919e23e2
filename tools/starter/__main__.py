"""The command line: python -m kinemime.tools.starter {prepare,train,evaluate} ..."""

import argparse
from pathlib import Path

import numpy as np

PARTS = ("judge", "actions", "constraints", "precision")


def prepare(options: argparse.Namespace) -> None:
    """Build the library of clips and prompts from a mocap folder, on all cores."""
    from .library import build

    library = build(options.mocap, options.scale)
    np.savez(options.library, **vars(library))
    print(f"{len(library.frames):,} clips, {len(library.vectors):,} frames, {len(set(library.prompts)):,} prompts")


def train(options: argparse.Namespace) -> None:
    """Train on a library, on the GPU if there is one. Needs PyTorch."""
    import torch

    from . import minilm, training
    from .batches import Batches
    from .library import Library

    library = Library(**np.load(options.library))
    embeddings = minilm.embed(library.prompts.tolist(), options.minilm, "cuda" if torch.cuda.is_available() else "cpu")
    batches = Batches(library, embeddings)
    training.train(batches, options.start, options.out, options.seconds, options.cooling, options.batch)


def evaluate(options: argparse.Namespace) -> None:
    """Measure a model through the engine, and print Markdown tables."""
    from . import evaluation
    from .cases import through_engine

    exact, fast = (through_engine(options.model, precision, options.threads) for precision in ("exact", "fast"))
    frames = options.frames
    if "judge" in options.parts:
        evaluation.measure_judge(options.mocap)
    if "actions" in options.parts:
        evaluation.measure_actions(fast, options.mocap, options.prompts, options.seeds, frames, options.sheet)
    if "constraints" in options.parts:
        evaluation.measure_constraints(fast, options.mocap, options.cases)
    if "precision" in options.parts:
        evaluation.measure_precision(exact, fast, options.prompts, frames)


def main() -> None:
    parser = argparse.ArgumentParser("python -m kinemime.tools.starter", description="Train and measure the starter.")
    commands = parser.add_subparsers(required=True)
    preparing, training, evaluating = (
        commands.add_parser(run.__name__, help=run.__doc__) for run in (prepare, train, evaluate)
    )

    preparing.set_defaults(run=prepare)
    preparing.add_argument("mocap", type=Path, help="the folder with clips.json")
    preparing.add_argument("library", type=Path, help="the .npz file to write, about 2 GB")
    preparing.add_argument("--scale", type=float, default=1.0, help="0.1 makes a tenth, to rehearse")

    training.set_defaults(run=train)
    training.add_argument("library", type=Path)
    training.add_argument("minilm", type=Path, help="a folder with all-MiniLM-L6-v2's model.safetensors and tokenizer")
    training.add_argument("out", type=Path, help="the .gguf file to write")
    training.add_argument("--start", type=Path, help="a starter .gguf to go on from")
    training.add_argument("--seconds", type=float, default=1500, help="compiling included")
    training.add_argument("--cooling", type=float, default=0.8, help="the last share of the time, where the rate falls")
    training.add_argument("--batch", type=int, default=16384, help="frames in a batch")

    evaluating.set_defaults(run=evaluate)
    evaluating.add_argument("mocap", type=Path, help="the folder with clips.json")
    evaluating.add_argument("--model", default="starter", help="a name or a .gguf file")
    evaluating.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    evaluating.add_argument("--prompts", choices=("tuning", "report"), default="report")
    evaluating.add_argument("--seeds", type=int, default=4)
    evaluating.add_argument("--frames", type=int, default=120)
    evaluating.add_argument("--cases", type=int, default=24, help="for each kind of constraint")
    evaluating.add_argument("--threads", type=int)
    evaluating.add_argument("--sheet", type=Path, help="a .png file for a contact sheet")

    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
