"""Describes an installation and tests its models, for a bug report. It reports what fails, and never fails itself."""

import os
import platform
import sys
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from ... import version
from ...engine import self_check
from ...engine.cpu import native
from ...engine.cpu.cores import processors
from ...engine.cpu.numpy_backend import NumpyBackend
from ...engine.devices import WORTH_A_GPU, Compute
from ...engine.families import load_motion_model
from ...engine.gpu import shared
from ...engine.sampling import Guidance, SamplerSettings
from ...errors import KinemimeError
from ...models import store
from ...models.catalogue import LLAMA_ENCODERS, MODELS, Model, size_text
from ...options import Values
from ...progress import Job, Progress, map_progress
from ..capture import loaded_networks
from ..generate.encode import Encoding

_PACKAGES = ("numpy", "scipy", "pillow", "gguf", "safetensors", "tokenizers", "pyyaml", "requests", "kinemime-native")
_MOST_READ = 1 << 29
_PROBES = ("a person walks forward", "someone is walking ahead", "a person lies down and sleeps")


def examine(values: Values) -> Job[dict[str, Any]]:
    """`values` are those of `options.COMPUTE`."""
    compute = Compute.from_options(values)
    installed = {model: path for model in MODELS.values() if (path := store.locate(model))}
    memory, problem = store.memory_bytes(), native.problem()
    report: dict[str, Any] = {
        "versions": {"kinemime": version(), "blender": _blender(), "python": sys.version.split()[0]}
        | {name: _version_of(name) for name in _PACKAGES},
        "machine": {
            "system": platform.platform(),
            "processors": processors(),
            "memory": size_text(memory) if memory else "unknown",
        },
        "devices": {
            "in use": compute.backend(fast=False).name,
            "for large models": compute.backend(fast=False, gigaflop=WORTH_A_GPU).name,
            "kernels": problem or ", ".join(native.kernel_sets()),
            "gpu": _gpu() if compute.device in ("auto", "gpu") else "not asked for",
        },
        "store": {"folder": str(store.home()), "free": size_text(store.free_bytes())},
    }
    report["store"] |= {"default model": store.best_motion_model().name}
    report["store"]["disk"] = yield from _disk_speed(installed)
    report["models"] = {}
    for model, path in installed.items():
        try:
            test = {"motion": _test_motion_model, "encoder": _test_encoder, "photo": loaded_networks.probe}[model.kind]
            report["models"][model.name] = yield from test(model, path, compute)
        except KinemimeError as error:
            report["models"][model.name] = f"FAILED: {error}"
    if warnings := compute.warnings():
        report["devices"]["warnings"] = " ".join(warnings)
    return report


def as_text(report: dict[str, Any]) -> str:
    return "\n".join(
        "\n".join([section.capitalize(), *(f"  {name}: {value}" for name, value in entries.items())])
        for section, entries in report.items()
    )


def _blender() -> str:
    """The version of the running Blender, or else of the installed bpy module."""
    return str(bpy.app.version_string) if (bpy := sys.modules.get("bpy")) else _version_of("bpy")


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not found"


def _gpu() -> str:
    found = shared.finding()
    if isinstance(found, Exception):
        return f"none that can be used: {found}"
    speed = f"{found.gigaflops:.0f} GFLOP/s in a short trial" if found.gigaflops else "in software"
    return f"{found.name}, {'with' if found.matrices else 'without'} matrix cores, {speed}"


def _disk_speed(installed: dict[Model, Path]) -> Job[str]:
    """Kimodo's encoder is read once for each prompt, so the disk often sets the time."""
    encoder = next((model for model in LLAMA_ENCODERS if model in installed), LLAMA_ENCODERS[0])
    files = [path for path in installed.values() if path.is_file()]
    if not files:
        return "there is no file to read"
    path, uncached = max(files, key=lambda file: file.stat().st_size), False
    try:
        with path.open("rb", buffering=0) as file:
            if sys.platform == "linux":
                os.posix_fadvise(file.fileno(), 0, _MOST_READ, os.POSIX_FADV_DONTNEED)
                uncached = True
            started = time.perf_counter()
            while file.tell() < _MOST_READ and time.perf_counter() - started < 3 and file.read(1 << 23):
                yield Progress("Timing the disk", file.tell(), _MOST_READ, in_bytes=True)
            speed = max(file.tell(), 1) / (time.perf_counter() - started)
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}"
    return (
        f"reads {path.name} at {size_text(speed)}/s{'' if uncached else ', perhaps from its cache'};"
        f" at that speed {encoder.name} ({size_text(encoder.size)}) takes {encoder.size / speed:.0f} s for a prompt"
    )


def _test_motion_model(model: Model, path: Path, compute: Compute) -> Job[str]:
    """One short pass on the device in use, against the numpy back end."""
    network, one_pass, joints = load_motion_model(path), SamplerSettings(Guidance(text=1), steps=1), []
    for backend in (compute.backend(fast=False, gigaflop=network.gigaflop), NumpyBackend()):
        trial = self_check.trial(network, backend, 8, one_pass)
        joints.append((yield from map_progress(trial, lambda _: Progress(f"Testing {model.name}", 0, 0))).positions)
    ours, reference = joints
    difference = np.abs(ours - reference).max() / np.abs(reference).max()
    verdict = "ok" if difference < 1e-2 else "FAILED"
    return f"{verdict}: one pass differs from numpy's by {difference:.0e} ({path})"


def _test_encoder(model: Model, path: Path, compute: Compute) -> Job[str]:
    """Trained weights put two wordings of one motion closer together than two motions."""
    walk, same, other = yield from Encoding(_PROBES, path, compute).run()
    near, far = (float(walk @ each / np.linalg.norm(walk) / np.linalg.norm(each)) for each in (same, other))
    return f"{'ok' if near > far else 'FAILED'}: cosine {near:.2f} for like prompts, {far:.2f} for unlike ({path})"
