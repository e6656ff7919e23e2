"""Measure the engine's speed and memory: python -m kinemime.tools.benchmark FOLDER [denoiser] [memory] [starter]

Full-size synthetic weights (9.3 GB with `memory`) are written into FOLDER once. Files of your own, real ones too, are
used if you put them there as motion.gguf, encoder.gguf and tokenizer.gguf. `denoiser` needs PyTorch, as the peer.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..engine.cpu.cores import physical_cores
from ..engine.cpu.native_backend import NativeBackend
from ..engine.devices import Compute
from ..engine.kimodo.loading import load_kimodo
from ..engine.kimodo.network import Denoiser
from ..engine.kimodo.sampler import Conditions, sample
from ..engine.ops import Backend
from ..engine.sampling import Guidance
from ..files import written_whole
from ..motion.rotations import Array
from . import synthetic

FRAMES, PROMPT = 150, "a person walks forward"
_INVENTORIES: dict[str, Callable[[], synthetic.Json]] = {
    "motion": synthetic.motion_inventory,
    "encoder": synthetic.encoder_inventory,
    "tokenizer": synthetic.tokenizer_inventory,
}


def weights(folder: Path, name: str) -> Path:
    path = folder / f"{name}.gguf"
    if not path.exists():
        with written_whole(path) as temp_path:
            synthetic.write(_INVENTORIES[name](), temp_path)
    return path


def _backends(options: argparse.Namespace) -> Iterator[tuple[str, Backend]]:
    for precision, fast in (("exact", False), ("fast", True)):
        if options.gpu:
            yield precision, Compute("gpu").backend(fast)
        else:
            yield from ((precision, NativeBackend(options.threads, fast, each)) for each in options.kernels or [None])


def denoiser(options: argparse.Namespace) -> None:
    """Time a run of each contender in turn, several times over, so that all meet the same load."""
    from .peer import Peer, peak_gigaflops

    path, device, steps = weights(options.folder, "motion"), "cuda" if options.gpu else "cpu", options.steps
    model, random = load_kimodo(path), np.random.default_rng(0)
    x = random.standard_normal((FRAMES, model.layout.width), np.float32)
    conditions = Conditions(2 * random.standard_normal(model.text_width, np.float32), x, np.zeros(x.shape, bool))

    def ours(network: Denoiser, steps: int) -> Array:
        return np.asarray(deque(sample(network, x, conditions, Guidance(), steps), 1)[0])

    peer = Peer(model, path, options.threads, device)
    contenders: dict[str, Callable[[int], Array]] = {"PyTorch": partial(peer.sample, x, conditions.embedding)}
    for precision, backend in _backends(options):
        contenders[f"{precision}, {backend.name}"] = partial(ours, Denoiser(model, backend))

    first, results, times = {}, {}, defaultdict(list)
    for name, run in contenders.items():
        first[name] = _timed(partial(run, steps if options.gpu else 1))[0]
    for _ in range(options.rounds):
        for name, run in contenders.items():
            time.sleep(0.2)  # PyTorch's threads spin for a while after their work.
            seconds, results[name] = _timed(partial(run, steps))
            times[name].append(seconds)
    print(f"Denoiser, {FRAMES} frames, {steps} steps, {device}, {options.threads} threads, median of {options.rounds}")
    for name, rounds in times.items():
        seconds, error = statistics.median(rounds), np.abs(results[name] - results["PyTorch"]).max()
        rate = model.gigaflop(FRAMES, steps) * (1.5 if name == "PyTorch" else 1) / seconds
        print(
            f"  {name:40} {seconds:7.3f} s  {statistics.median(times['PyTorch']) / seconds:4.2f} x  {rate:6.0f} GFLOP/s"
            f"  largest difference {error:.0e}  first call {first[name]:.1f} s"
        )
    print(f"  PyTorch's largest products: {peak_gigaflops(device):.0f} GFLOP/s in F32")
    if options.gpu:
        print(f"  and {peak_gigaflops(device, half=True):.0f} in F16", *Compute("gpu").warnings(), sep="\n")


def _timed(run: Callable[[], Array]) -> tuple[float, Array]:
    started = time.perf_counter()
    result = run()
    return time.perf_counter() - started, result


def _generate(options: argparse.Namespace, *arguments: object) -> tuple[float, float, synthetic.Json]:
    """Run the whole command. Returns its seconds, its peak resident memory in GB, and its report."""
    command = [sys.executable, "-m", "kinemime.cli", "generate", PROMPT, "--json", "--threads", options.threads]
    started = time.perf_counter()
    with subprocess.Popen(
        [*map(str, (*command, *arguments))],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        report = json.loads(process.stdout.read() if process.stdout else "")
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak / 1e9, report


def memory(options: argparse.Namespace) -> None:
    model, encoder, _ = (weights(options.folder, name) for name in _INVENTORIES)
    print(f"Prompt to clip, Q8_0 encoder, {FRAMES} frames, 20 steps, {options.threads} threads")
    for precision, output in (("exact", "clip.npz"), ("fast", "clip.npz"), ("auto", "clip.glb")):
        files = ("--model", model, "--encoder", encoder, "-o", options.folder / output)
        seconds, peak, _ = _generate(options, *files, "--frames", FRAMES, "--precision", precision)
        print(f"  {precision:6} to {output}  {peak:.2f} GB at the peak  {seconds:.1f} s")


def starter(options: argparse.Namespace) -> None:
    print(f"The starter, 4 s to .npz, whole command, {options.threads} threads, median of {options.rounds}")
    for precision in ("auto", "exact"):
        arguments = ("--model", "starter", "--seconds", 4, "--precision", precision, "-o", options.folder / "clip.npz")
        runs = [_generate(options, *arguments) for _ in range(options.rounds)]
        print(f"  {precision:6} {statistics.median(run[0] for run in runs):.2f} s  (ran {runs[0][2]['precision']})")


def main() -> None:
    parts = {part.__name__: part for part in (starter, memory, denoiser)}  # A child's peak counts its parent's.
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--threads", type=int, default=physical_cores())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=20, help="of `denoiser`")
    parser.add_argument("--gpu", action="store_true", help="run `denoiser` on Vulkan, beside CUDA")
    parser.add_argument("--kernels", nargs="+", help="sets to compare in `denoiser`, such as avx2 and avx512")
    options = parser.parse_args()
    for name, part in parts.items():
        if name in options.parts:
            part(options)


if __name__ == "__main__":
    main()
