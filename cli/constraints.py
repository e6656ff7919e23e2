"""Write frames of a clip, or of an animated character, as Kimodo's constraints for `generate --constraints`."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import KinemimeError
from ..jobs.generate import given_constraints
from ..jobs.models import choose, loaded
from ..motion.constraints import LIMBS, write_constraints
from ..options import RIG, SOURCE, only
from ..scene.files.sources import load_clip
from .common import CLIP_HELP, add_flags, check_ending

_KEYS: dict[str, tuple[str, ...] | None] = {
    "poses": None,
    "left_hand": LIMBS[:1],
    "right_hand": LIMBS[1:2],
    "left_foot": LIMBS[2:3],
    "right_foot": LIMBS[3:],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clip", type=Path, metavar="CLIP", help=CLIP_HELP)
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .json file")
    add_flags(parser, only(SOURCE | RIG, "animation", "armature"))
    add("--model", metavar="NAME|FILE", help="the motion model that the file is for (default: the best installed)")
    add("--path", type=int, nargs=2, metavar=("FIRST", "LAST"), help="keep the path. Frames count from 0")
    add("--waypoints", type=int, nargs="+", default=[], metavar="FRAME", help="keep the position and heading")
    for name, parts in _KEYS.items():
        what = "the " + name.replace("_", " ") if parts else "the whole pose"
        add("--" + name.replace("_", "-"), type=int, nargs="+", default=[], metavar="FRAME", help=f"keep {what}")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    check_ending(arguments.output, ".json")
    keys = {parts: frames for name, parts in _KEYS.items() if (frames := getattr(arguments, name))}
    if not (keys or arguments.path or arguments.waypoints):
        raise KinemimeError("Nothing is kept. Give --poses, --waypoints or --path, or the frames of a hand or a foot.")
    model = choose.motion_model(arguments.model)
    network, warnings = loaded.motion_model(choose.path_of(model)), list[str]()
    clip = load_clip(arguments.clip, warnings.append, arguments.animation, arguments.armature)
    constraints = given_constraints.taken_from(clip, network, arguments.path, arguments.waypoints, keys)
    write_constraints(arguments.output, constraints)
    frames = 1 + max(int(each.frames.max()) for each in constraints)
    return {"output": str(arguments.output), "model": model.name, "frames": frames, "warnings": warnings}


def describe(report: dict[str, Any]) -> str:
    return "Wrote {output}, for {model} and at least {frames} frames.".format(**report)
