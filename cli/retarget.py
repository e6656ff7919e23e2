"""Put a clip on a rig. The rig's own file is not changed."""

import argparse
from pathlib import Path
from typing import Any

from ..scene.output import CHARACTER_ENDINGS, Output
from .convert import CLIP_HELP, transfer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clip", type=Path, metavar="CLIP", help=CLIP_HELP)
    add("--rig", type=Path, required=True, metavar="FILE", help="the character to move: .blend, .fbx, .glb or .gltf")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(CHARACTER_ENDINGS))
    add("--map", type=Path, metavar="FILE", help="a bone map, in place of the one that is found")
    add("--in-place", action="store_true", help="take the travel out")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    output = Output(arguments.output, rig=arguments.rig, bone_map=arguments.map, in_place=arguments.in_place)
    return transfer(arguments.clip, output)
