"""Measure the photo networks: python -m kinemime.tools.benchmark_body FOLDER [draft] [photo] [backbone]

FOLDER holds SAM 3D Body's three files, real ones too. If it has no .gguf file, full-size synthetic ones (4.3 GB) are
written there. `photo` times a whole warm estimate and its parts.
`backbone` needs PyTorch as the peer, and 10 GB of memory.
"""

import argparse
import cProfile
import multiprocessing
import resource
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from ..engine.cpu.cores import processors
from ..engine.devices import Compute
from ..engine.gpu.backend import GpuBackend
from ..engine.ops import Backend, Network, Resident
from ..engine.sam3d.crop import SIZE, Crop, Intrinsics
from ..engine.sam3d.dinov3 import patches_of
from ..engine.sam3d.loading import load_body_model
from ..engine.sam3d.network import Estimator
from ..engine.sam3d.precision_check import BOX, drawn_person
from ..jobs.capture import loaded_networks
from ..motion.rotations import Array
from ..options import COMPUTE
from ..progress import finish
from .synthetic_body import write_body_model

_CAMERA = Intrinsics.of(SIZE, SIZE)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _median_ms(work: Callable[[], object], rounds: int) -> str:
    return f"{1000 * statistics.median(_seconds(work) for _ in range(rounds)):.1f} ms"


def _apart(work: Callable[..., object], *arguments: object) -> None:
    """Run in a separate process, so that its peak memory is measured alone."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def draft(options: argparse.Namespace) -> None:
    print(
        f"The draft's two networks, median of {options.rounds}; loading takes {_seconds(loaded_networks.draft):.2f} s"
    )
    small = drawn_person()
    for image in (small, small.repeat(14, 0).repeat(14, 1)):
        taken = _median_ms(partial(loaded_networks.draft().people, image), options.rounds)
        print(f"  {image.size / 3e6:4.1f} megapixels  {taken}")


class _Clocked:
    """A back end that adds up the seconds in each of its networks."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.fast, self.seconds = backend, backend.fast, defaultdict[str, float](float)
        self.batch_tokens = backend.batch_tokens

    def compile(self, network: Network) -> Callable[..., Resident]:
        run, name = self._backend.compile(network), getattr(network, "func", network).__name__

        def clocked(*inputs: Resident) -> Resident:
            started = time.perf_counter()
            result = run(*inputs)
            self.seconds[name] += time.perf_counter() - started
            return result

        return clocked


def _estimate(estimator: Estimator, image: Array) -> None:
    estimator.estimate(finish(estimator.look(image, BOX, _CAMERA)))


def _print_profile(work: Callable[[], object], rounds: int) -> None:
    """The engine's functions, with all that they call. The profiler slows those that make many small calls."""
    with cProfile.Profile() as profile:
        for _ in range(rounds):
            work()
    for entry in sorted(profile.getstats(), key=lambda entry: -entry.totaltime):
        code, ms = entry.code, 1000 * entry.totaltime / rounds
        if ms >= 0.3 and not isinstance(code, str) and "engine" in Path(code.co_filename).parts:
            name = f"{Path(code.co_filename).stem}.{code.co_name}"
            print(f"    {name:32} {entry.callcount / rounds:4.0f} calls {ms:7.1f} ms")


def photo(options: argparse.Namespace, precision: str) -> None:
    image, compute = drawn_person(), Compute(options.device, precision, options.threads)
    started, model = time.perf_counter(), load_body_model(options.folder)
    backend = compute.backend(precision == "fast", model.backbone.gigaflop)
    clocked = _Clocked(backend)
    estimator = Estimator(model, cast(Backend, clocked))
    view = finish(estimator.look(image, BOX, _CAMERA))
    estimator.estimate(view)
    first = time.perf_counter() - started

    clocked.seconds.clear()
    times = [_seconds(partial(_estimate, estimator, image)) for _ in range(options.rounds)]
    shares = {**clocked.seconds, "numpy, and fetching results": sum(times) - sum(clocked.seconds.values())}
    click = _median_ms(partial(estimator.estimate, view), options.rounds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    video = f", {backend.device.bytes_taken / 1e9:.2f} GB of video memory" if isinstance(backend, GpuBackend) else ""
    print(
        f"  {precision:5} on {backend.name}: first {first:.1f} s, warm {1000 * statistics.median(times):.1f} ms"
        f" (least {1000 * min(times):.1f}), a click {click}; {peak / 1e9:.2f} GB at the peak{video}",
        *compute.warnings(),
    )
    print("    Mean ms:", ", ".join(f"{name} {1000 * total / options.rounds:.1f}" for name, total in shares.items()))
    if options.device == "gpu":
        _print_profile(partial(_estimate, estimator, image), options.rounds)


def backbone(options: argparse.Namespace) -> None:
    """Time each contender in turn, several times over, so that all meet the same load."""
    from .peer_body import BackbonePeer

    model = load_body_model(options.folder)
    backends = {name: Compute(options.device, name, options.threads) for name in options.precisions}
    patches = patches_of(Crop.around(BOX, _CAMERA).pixels(drawn_person()))
    tokens = np.asarray(Compute("numpy").backend(False).run_once(model.backbone.embed, patches))
    peer = BackbonePeer(model.backbone, options.threads, "cuda" if options.device == "gpu" else "cpu")
    contenders: dict[str, Callable[[], Array]] = {"PyTorch F32": partial(peer.features, tokens)}

    def ours(estimator: Estimator) -> Array:
        return np.asarray(estimator.backend.run_once(model.backbone.features, finish(estimator.encode(patches))))

    for name, compute in backends.items():
        backend = compute.backend(name != "exact", model.backbone.gigaflop)
        contenders[f"{name}, {backend.name}"] = partial(ours, Estimator(model, backend))
    results = {name: run() for name, run in contenders.items()}  # These first runs also warm up.
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, run in contenders.items():
            time.sleep(0.2)  # PyTorch's threads spin for a while after their work.
            times[name].append(_seconds(run))
    print(f"The backbone, {options.threads} threads, median of {options.rounds}")
    for name, seconds in times.items():
        ratio = statistics.median(times["PyTorch F32"]) / statistics.median(seconds)
        error = np.abs(results[name] - results["PyTorch F32"]).max()
        print(f"  {name:26} {statistics.median(seconds):7.3f} s  {ratio:4.2f} x  largest difference {error:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["draft", "photo", "backbone"])
    parser.add_argument("--device", choices=COMPUTE["device"].choices, default="cpu")
    parser.add_argument("--precisions", nargs="+", choices=["fast", "exact"], default=["fast", "exact"])
    parser.add_argument("--threads", type=int, default=processors())
    parser.add_argument("--rounds", type=int, help="3, or 20 on the GPU")
    options = parser.parse_args()
    options.rounds = options.rounds or (20 if options.device == "gpu" else 3)
    if "draft" in options.parts:
        _apart(draft, options)
    if {"photo", "backbone"} & {*options.parts} and not any(options.folder.glob("*.gguf")):
        _apart(write_body_model, options.folder, True)
    if "photo" in options.parts:
        print(f"One photo of one person, {options.threads} threads, median of {options.rounds}", flush=True)
        for precision in options.precisions:
            _apart(photo, options, precision)
    if "backbone" in options.parts:
        backbone(options)


if __name__ == "__main__":
    main()
