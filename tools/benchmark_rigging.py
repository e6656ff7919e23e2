"""Measures rigging: against artists' rigs, and the whole command's time and memory.

    python -m kinemime.tools.benchmark_rigging quality ../shared [--change cut] [--every 3] [--sheet SHEET.png]
    python -m kinemime.tools.benchmark_rigging speed [--vertices 50000] [--format blend]

`quality` needs the folder with meshes/ and tools/rig_score.py. Its peer is Blender's automatic weights, on our joints.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import psutil
from scipy.spatial import cKDTree

from .. import KinemimeError, generate, rig
from ..motion.clip import Clip
from ..motion.rotations import Array, about
from ..scene.directions.objects import select_only
from . import rigging_pictures as pictures

Arrays = dict[str, Array]
_MEASURES = ("joints_pct", "posed_pct", "torn_pct", "unweighted_pct", "moved_pct")
_ARMS = ((2, 1), (8, -1))  # The scorer's first region of each, and its side.


def lowered(mesh: Arrays) -> Arrays:
    """With the artist's weights, until the arms hang 10 degrees from the upright."""
    vertices, joints = mesh["vertices"].astype(float), mesh["joints"].astype(float)
    weights = mesh["weights"] / mesh["weights"].sum(1, keepdims=True, dtype=float)
    for arm, side in _ARMS:
        shoulder, (out, _, up) = joints[arm].copy(), joints[arm + 2] - joints[arm]
        turn = about([0, 1.0, 0], side * (np.radians(80) - np.arctan2(-up, abs(out))))
        vertices += weights[:, arm : arm + 3].sum(1)[:, None] * ((vertices - shoulder) @ (turn.T - np.eye(3)))
        joints[arm : arm + 3] = (joints[arm : arm + 3] - shoulder) @ turn.T + shoulder
    return mesh | {"vertices": vertices, "joints": joints}


def cut(mesh: Arrays) -> Arrays:
    """Into blocks of 25 cm, which stand a hair apart."""
    corners = mesh["vertices"][mesh["faces"]]
    blocks = np.floor(corners.mean(1) / 0.25).astype(int).repeat(3, 0)
    kept, faces = np.unique(np.c_[mesh["faces"].ravel(), blocks], axis=0, return_inverse=True)
    vertices = mesh["vertices"][kept[:, 0]] + 2e-4 * kept[:, 1:]
    return mesh | {"vertices": vertices, "faces": faces.reshape(-1, 3), "weights": mesh["weights"][kept[:, 0]]}


def remeshed(mesh: Arrays) -> Arrays:
    """In voxels of 1 cm, as a sculpt or a scan. Each vertex has the artist's weights of the nearest."""
    item = pictures.add_mesh(mesh["vertices"], mesh["faces"].tolist())
    item.modifiers.new("Solidify", "SOLIDIFY").thickness = 0.015  # Or open parts would vanish.
    item.modifiers.new("Remesh", "REMESH").voxel_size = 0.01
    vertices, faces = pictures.shown(item)
    shares = np.random.default_rng(0).dirichlet((1, 1, 1), 40)
    samples, weights = (
        (shares @ mesh[name][mesh["faces"]]).reshape(40 * len(mesh["faces"]), -1) for name in ("vertices", "weights")
    )
    return mesh | {"vertices": vertices, "faces": faces, "weights": weights[cKDTree(samples).query(vertices)[1]]}


_CHANGES: dict[str, Callable[[Arrays], Arrays]] = {
    "none": dict,
    "turned": dict,
    "lowered": lowered,
    "cut": cut,
    "remeshed": remeshed,
}


def _poses() -> list[tuple[Clip, int]]:
    """The widest stride of a walk, the lowest frame of a crouch and the highest hand of a wave."""
    prompts = "a person walks forward", "a person crouches down", "a person waves hello"
    walk, crouch, wave = (generate(prompt, seconds=3, seed=2) for prompt in prompts)
    hands = [wave.skeleton.names.index(name) for name in ("LeftHand", "RightHand")]
    marks = np.ptp(walk.positions[..., 2], axis=1), -crouch.root_positions[:, 1], wave.positions[:, hands, 1].max(1)
    return [(clip, int(mark[:-2].argmax())) for clip, mark in zip((walk, crouch, wave), marks, strict=True)]


def quality(arguments: argparse.Namespace) -> None:
    scorer, rows, sheet = runpy.run_path(str(arguments.shared / "tools" / "rig_score.py")), [], []
    poses = _poses() if arguments.sheet else []
    # Lying, facing aside, and a hundred times as large.
    turn = 100 * about([0, 0, 1.0], 0.6) @ about([1.0, 0, 0], np.pi / 2) if arguments.change == "turned" else np.eye(3)

    def scored(mesh: Arrays, *names: str) -> list[float]:
        vertices, weights, joints = scorer["read_result"]()
        found = scorer["score"](mesh, vertices @ np.linalg.inv(turn).T, weights, joints @ np.linalg.inv(turn).T)
        return [found[name] for name in names]

    print(*_MEASURES, "and the peer's posed_pct and unweighted_pct")
    for path in sorted((arguments.shared / "meshes").glob("*.npz"))[:: arguments.every]:
        mesh = _CHANGES[arguments.change](dict(np.load(path)))
        item = pictures.add_mesh(mesh["vertices"] @ turn.T, mesh["faces"].tolist())
        try:
            armature = rig(item)
        except KinemimeError as error:
            print(f"{path.stem:28}{error}", flush=True)
            continue
        row = scored(mesh, *_MEASURES)
        for clip, frame in poses:
            pictures.play(item, clip, frame)
            sheet.append(pictures.drawn(item, (340, 480), -35).reduce(2))
        item.vertex_groups.clear()
        select_only(bpy.context, armature)
        item.select_set(True)
        bpy.ops.object.parent_set(type="ARMATURE_AUTO")
        rows.append(row + scored(mesh, "posed_pct", "unweighted_pct"))
        _print(path.stem, rows[-1])
    _print("median", np.median(rows, 0))
    _print("worst", np.max(rows, 0))
    if sheet:
        pictures.in_rows(sheet, 12).save(arguments.sheet)


def _print(name: str, values: Any) -> None:
    print(f"{name:28}", *(f"{value:7.2f}" for value in values), flush=True)


def speed(arguments: argparse.Namespace) -> None:
    """The generated human, subdivided until it has enough vertices."""
    item = pictures.bare_human()
    levels = np.log(arguments.vertices / len(item.data.vertices)) / np.log(4)
    item.modifiers.new("Subdivision", "SUBSURF").levels = max(int(np.ceil(levels)), 0)
    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.wm.obj_export(filepath=(mesh := f"{folder}/mesh.obj"), export_normals=False, export_materials=False)
        command = [sys.executable, "-P", "-m", "kinemime.cli", "rig", mesh, "-o", f"{folder}/rig.{arguments.format}"]
        started, peak, busy = time.perf_counter(), 0, dict[int, float]()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    busy |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                time.sleep(0.05)
    if process.returncode:
        sys.exit("The command failed.")
    print(f"{time.perf_counter() - started:.1f} s, {sum(busy.values()):.1f} s of CPU, {peak / 1e9:.2f} GB", flush=True)


def main() -> None:
    parts = (parser := argparse.ArgumentParser(description=__doc__)).add_subparsers(required=True)
    (part := parts.add_parser("quality")).set_defaults(run=quality)
    part.add_argument("shared", type=Path)
    part.add_argument("--change", choices=_CHANGES, default="none")
    part.add_argument("--every", type=int, default=1)
    part.add_argument("--sheet", type=Path)
    (part := parts.add_parser("speed")).set_defaults(run=speed)
    part.add_argument("--vertices", type=int, default=50_000)
    part.add_argument("--format", choices=("blend", "glb", "fbx"), default="blend")
    warnings.simplefilter("ignore")
    (arguments := parser.parse_args()).run(arguments)


if __name__ == "__main__":
    main()
    os._exit(0)
