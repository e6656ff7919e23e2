"""Write a clip in another format. In a GLB, FBX, .blend or GIF file it plays on the mannequin."""

import argparse
from pathlib import Path
from typing import Any

from ..scene.output import ENDINGS, Output
from ..scene.sources import load_clip

CLIP_HELP = "a .npz, .bvh, .csv, .fbx, .glb, .gltf or .blend file, or kimodo.cpp's folder of two .f32 files"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clip", type=Path, metavar="CLIP", help=CLIP_HELP)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(ENDINGS))
    parser.add_argument("--in-place", action="store_true", help="take the travel out")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    return transfer(arguments.clip, Output(arguments.output, in_place=arguments.in_place))


def transfer(source: Path, output: Output) -> dict[str, Any]:
    output.check_paths(source=source)
    warnings: list[str] = []
    written = output.write(load_clip(source, warnings.append))
    return {"input": str(source), **written, "warnings": warnings + written["warnings"]}
