"""Measure the engine's speed and memory: python -m kinemime.tools.benchmark FOLDER [step] [memory] [starter]

Full-size synthetic weights (9.3 GB with `memory`) are written into FOLDER once. Files of your own, real ones too, are
used if you put them there as motion.gguf, encoder.gguf and tokenizer.gguf. `step` needs PyTorch, as the peer.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ..engine.devices import processors
from ..engine.ggml_backend import GgmlBackend
from ..engine.kimodo import Denoiser
from ..engine.kimodo_file import load_motion_model
from ..engine.sampler import Conditions, Guidance, guided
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
        with written_whole(path) as draft:
            synthetic.write(_INVENTORIES[name](), draft)
    return path


def step(options: argparse.Namespace) -> None:
    """Time one guided step of each contender in turn, several times over, so that all meet the same load."""
    from .peer import Peer

    path = weights(options.folder, "motion")
    model, random = load_motion_model(path), np.random.default_rng(0)
    x = random.standard_normal((FRAMES, model.layout.width), np.float32)
    conditions = Conditions(2 * random.standard_normal(model.text_width, np.float32), x, np.zeros(x.shape, bool))
    peer = Peer(model, path, options.threads)
    contenders: dict[str, Callable[[], Array]] = {"PyTorch": partial(peer.guided, x, conditions.embedding, 500)}
    for kernels in options.kernels or [None]:
        for precision in ("exact", "fast"):
            backend = GgmlBackend(options.threads, precision == "fast", kernels)
            denoiser = Denoiser(model, backend)
            contenders[f"{precision}, {backend.name}"] = partial(guided, denoiser, x, 500, conditions, Guidance())

    results = {name: run() for name, run in contenders.items()}  # These first runs also warm up.
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, run in contenders.items():
            time.sleep(0.2)  # PyTorch's threads spin for a while after their work.
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    print(f"Denoising step, {FRAMES} frames, {options.threads} threads, median of {options.rounds}")
    for name, seconds in times.items():
        ratio = statistics.median(times["PyTorch"]) / statistics.median(seconds)
        error = np.abs(results[name] - results["PyTorch"]).max()
        print(f"  {name:26} {statistics.median(seconds):6.3f} s  {ratio:4.2f} x  largest difference {error:.0e}")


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
    parts = {part.__name__: part for part in (starter, memory, step)}  # A child's peak counts its parent's at the fork.
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--threads", type=int, default=processors())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--kernels", nargs="+", help="sets to compare in `step`, such as avx2 and avx512")
    options = parser.parse_args()
    for name, part in parts.items():
        if name in options.parts:
            part(options)


if __name__ == "__main__":
    main()
