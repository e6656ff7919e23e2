"""What commands share: flags made from options, and the progress bar."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from .. import options
from ..errors import KinemimeError
from ..progress import Job, Progress, finish

T = TypeVar("T")
CLIP_HELP = "a .npz, .bvh, .csv, .fbx, .glb, .gltf, .vrma or .blend file, or kimodo.cpp's folder of two .f32 files"
_TYPES = {"integer": int, "number": float, "input": Path, "output": Path}


def add_flags(parser: "argparse._ActionsContainer", table: options.Table, *, as_text: bool = False) -> None:
    """Add a flag for each option. With `as_text`, values stay as they were typed, and have no defaults."""
    for option in table.values():
        how: dict[str, Any] = {"action": "store_true", "default": None}
        if option.kind != "switch":
            metavar = "|".join(option.choices) or option.metavar
            how = {"nargs": None if option.count == 1 else option.count, "metavar": metavar}
            if not as_text:
                kind = str.lower if option.choices else _TYPES.get(option.kind, str)
                how |= {"type": kind, "choices": option.choices or None, "default": option.default}
        default = "" if option.default is None else f" (default: {option.shown_default})"
        parser.add_argument(option.flag, help=option.help + default, **how)


def check_ending(path: Path, ending: str) -> None:
    if path.suffix.lower() != ending:
        raise KinemimeError(f"Cannot write {path}: give a name that ends in {ending}.")


def with_progress(job: Job[T]) -> T:
    """Run a job under one bar for each of its phases. A log file gets a line for each instead."""
    label, bar = "", None

    def show(progress: Progress) -> None:
        nonlocal label, bar
        if progress.label != label:
            label = progress.label
            if bar is not None:
                bar.close()
            bar = _start(progress)
        if bar is not None:
            bar.update(progress.done - bar.n)

    try:
        return finish(job, show)
    finally:
        if bar is not None:
            bar.close()


def _start(progress: Progress) -> Any:
    if not sys.stderr.isatty():
        with suppress(OSError):  # A log on a full disk must not end the work.
            print(progress.label, file=sys.stderr)
        return None
    from tqdm import tqdm

    unit = "B" if progress.in_bytes else "step"
    total = progress.total or None
    return tqdm(desc=progress.label, total=total, initial=progress.done, unit=unit, unit_scale=unit == "B", leave=False)
