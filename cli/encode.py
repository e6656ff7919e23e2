"""Write the vector that a text encoder gives for a prompt, to compare implementations or to give as --embedding."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..files import check_writable, written_whole
from ..jobs.generate.encode import encoding
from ..options import COMPUTE
from .common import add_flags, check_ending, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.npy")
    parser.add_argument("--encoder", metavar="NAME|FILE", help="by default that of the best installed model")
    parser.add_argument(
        "--no-chat-header", dest="chat_header", action="store_false", help="encode as kimodo.cpp does, not as NVIDIA"
    )
    add_flags(parser, COMPUTE)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    check_ending(arguments.output, ".npy")
    job = encoding(arguments.prompt, arguments.encoder, vars(arguments), arguments.chat_header)
    check_writable(arguments.output)
    vector = with_progress(job.run())[0]
    with written_whole(arguments.output) as temp_path, temp_path.open("wb") as file:
        np.save(file, vector)
    return {
        "output": str(arguments.output),
        "encoder": job.name,
        "width": job.width,
        "backend": job.ran_on or "cache",
        "warnings": job.compute.warnings() + job.warnings,
    }
