"""Tries the GPU in a process of its own, where a driver that crashes or hangs cannot take Blender with it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..cpu.numpy_backend import NumpyBackend
from ..ops import Backend, Ops, Tensor
from . import adapters
from .adapters import Matrices
from .backend import GpuBackend
from .device import Device
from .vulkan import GpuError, NoGpuError

_PATIENCE = 60  # Seconds. The driver compiles the shaders the first time.
# Blender imports the package under a name that does not exist outside Blender.
_CHILD = """
import importlib, importlib.util, sys
spec = importlib.util.spec_from_file_location("kinemime", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("kinemime.engine.gpu.probe").main()
"""


@dataclass(frozen=True)
class Finding:
    """A GPU that gave right results."""

    name: str
    matrices: int  # The highest of `Matrices` that did.
    gigaflops: float  # As `speed` measures it. Zero for a software driver.


def _attend(ops: Ops, x: Tensor) -> Tensor:
    """Tests both kinds of attention: one head size uses the fused shader where possible, the other two products."""
    for head_size in (64, x.shape[2]):
        x = ops.attention(x, x, x, head_size)
    return x


def speed(backend: Backend) -> float:
    """GFLOP/s on products of the denoiser's size, including transfers to and from the device."""
    x, run, seconds = np.zeros((1, 512, 1024), np.float32), backend.compile(_attend), []
    for _ in range(3):
        started = time.perf_counter()
        np.asarray(run(x))
        seconds.append(time.perf_counter() - started)
    return 2 * 4 * 512 * 512 * 1024 / 1e9 / min(seconds)


def _refuse(cause: str) -> None:
    raise GpuError(cause)


def _try(adapter: adapters.Adapter) -> Finding:
    device, x = Device(adapter), np.random.default_rng(0).normal(size=(1, 136, 192)).astype(np.float32)
    truth = NumpyBackend().run_once(_attend, x)
    for fast, tolerance in ((True, 5e-2), (False, 1e-4)):
        backend = GpuBackend(device, fast, NumpyBackend(), _refuse)
        if not np.allclose(backend.run_once(_attend, x), truth, atol=tolerance):
            raise GpuError(f"{adapter.name} gives wrong results")
    return Finding(adapter.name, adapter.matrices, 0 if adapter.software else speed(backend))


def _choose() -> Finding:
    wanted = os.environ.get("KINEMIME_GPU", "")
    failure = GpuError(f"none has {wanted!r} in its name") if wanted else NoGpuError("none has a driver for Vulkan 1.2")
    for adapter in (each for each in adapters.adapters() if wanted.lower() in each.name.lower()):
        for level in range(Matrices.NONE if adapter.software else adapter.matrices, -1, -1):
            try:
                return _try(adapter.up_to(Matrices(level)))
            except GpuError as error:
                failure = error
    raise failure


def main() -> None:
    try:
        answer = asdict(_choose())
    except GpuError as error:
        answer = {"failure": str(error), "absent": isinstance(error, NoGpuError)}
    print(f"\n{json.dumps(answer)}", flush=True)  # Drivers print too.
    os._exit(0)


def find() -> Finding:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD, Path(__file__).parents[2] / "__init__.py"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A pipe could be held open by a process that the driver starts.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            timeout=_PATIENCE,
            check=True,
        )
        answer = json.loads(child.stdout.splitlines()[-1])
    except subprocess.TimeoutExpired as error:
        raise GpuError("its driver did not answer") from error
    except (subprocess.CalledProcessError, ValueError, IndexError) as error:
        raise GpuError("its driver crashed in a trial") from error
    except OSError as error:
        raise GpuError(f"a trial of it could not start: {error}") from error
    if "failure" in answer:
        raise (NoGpuError if answer["absent"] else GpuError)(answer["failure"])
    return Finding(**answer)


def open_device(finding: Finding, most_bytes: float) -> Device:
    for adapter in adapters.adapters():
        if adapter.name == finding.name:
            return Device(adapter.up_to(Matrices(finding.matrices)), most_bytes)
    raise GpuError(f"{finding.name} is gone")
