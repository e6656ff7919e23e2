"""Make motion from a prompt. Several prompts make one sequence."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..engine.sampler import Guidance
from ..jobs.generate import DEFAULT_SECONDS, Generation, Request
from ..jobs.request import read_array
from ..scene.output import Output
from ..scene.sources import load_clip
from .common import add_compute_arguments, compute_of, with_progress

_BULKY = ("constraint_entries", "earlier", "lengths")  # The .npz has them.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompts", nargs="*", metavar="PROMPT", help='such as "a person walks forward"')
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".glb, .fbx, .blend, .bvh, .npz, .csv or .gif")
    add(
        "--model",
        metavar="NAME|FILE",
        help="by default the best installed. The starter is a small model for first tries; soma-rp is recommended",
    )
    add("--encoder", metavar="NAME|FILE", help="by default the best installed that fits the model")
    add(
        "--seconds",
        type=float,
        nargs="+",
        metavar="S",
        help=f"for all prompts or for each; {DEFAULT_SECONDS:g} if unset",
    )
    add("--frames", type=int, nargs="+", metavar="N", help="the same, at 30 frames a second")
    add("--steps", type=int, default=Request.steps, help="of denoising (default: %(default)s)")
    add("--seed", type=int, default=Request.seed, help="another seed gives another take (default: %(default)s)")
    add("--seeds", type=int, nargs="+", metavar="N", help="one for each prompt; --seed is added to them")
    add("--guidance", type=float, nargs=2, default=(), metavar=("TEXT", "CONSTRAINT"), help="2 and 2 if unset")
    add("--constraints", type=Path, metavar="FILE.json", help="paths and key poses, in Kimodo's format")
    add("--loop", action="store_true", help="make a seamless cycle, whose last frame repeats its first")
    add("--redo", type=Path, metavar="CLIP", help="keep this clip, but for the frames of --range")
    add("--range", type=int, nargs=2, metavar=("FIRST", "LAST"), help="the frames to redo, counted from 0")
    add("--after", type=Path, metavar="CLIP", help="keep this clip, and go on from its end")
    add("--rig", type=Path, metavar="FILE", help="the character to move: .blend, .fbx, .glb or .gltf")
    add("--map", type=Path, metavar="FILE", help="a bone map for the rig")
    add("--in-place", action="store_true", help="take the travel out")
    add("--no-cleanup", dest="cleanup", action="store_false", help="leave feet and constraints as the model has them")
    add("--embedding", type=Path, metavar="FILE.npy", help="[width], in place of a prompt and an encoder")
    add("--noise", type=Path, metavar="FILE.npy", help="[frames, features], in place of the seed")
    add_compute_arguments(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started = time.perf_counter()
    same = ("prompts", "seconds", "frames", "model", "encoder", "steps", "seed", "seeds", "constraints", "loop")
    # A loop loses its travel in the job, which knows that its ends must match.
    in_place = arguments.in_place and not arguments.loop
    generation = Generation(
        Request(
            **{name: getattr(arguments, name) for name in same},
            cleanup=arguments.cleanup,
            in_place=arguments.in_place and arguments.loop,
            redo=arguments.redo and load_clip(arguments.redo),
            range=arguments.range and tuple(arguments.range),
            after=arguments.after and load_clip(arguments.after),
            guidance=Guidance(*arguments.guidance),
            embedding=read_array(arguments.embedding, "--embedding"),
            noise=read_array(arguments.noise, "--noise"),
            compute=compute_of(arguments),
        )
    )
    output = Output(arguments.output, rig=arguments.rig, bone_map=arguments.map, in_place=in_place)
    output.check(generation.skeleton)

    clip = with_progress(generation.run())
    written = output.write(clip)
    origin = asdict(clip.origin)
    settings = {key: value for key, value in origin.pop("settings").items() if key not in _BULKY}
    return {
        **settings,
        **origin,
        **written,
        "frames": clip.frames,
        "skeleton": clip.skeleton.name,
        "elapsed_seconds": round(time.perf_counter() - started, 2),
        "notes": generation.notes,
        "warnings": list(dict.fromkeys(generation.warnings + written["warnings"])),  # Both name a research licence.
    }


def describe(report: dict[str, Any]) -> str:
    summary = "Wrote {output}: {frames} frames by {model}, seed {seed}, {precision} on {backend}, {elapsed_seconds} s."
    return "\n".join([summary.format(**report), *report["notes"]])
