"""Measure the Llama text encoder: python -m kinemime.tools.benchmark_encoder FOLDER [PART ...]

The parts are memory, cached, cold, many and repeat. They need Linux, which lets a user drop a file from its cache.
FOLDER holds encoder.gguf and tokenizer.gguf; full-size synthetic ones (8.1 GB) are written if it does not. The peer of
`cached` is llama.cpp's llama-bench, on a copy of the same weights that is written there once (7.4 GB). Build it for
this processor: a build without AVX, as conda-forge's is, would flatter us.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import gguf
import numpy as np

from ..engine.cpu.cores import physical_cores
from ..engine.devices import Compute
from ..engine.text.llama import LlamaEncoder
from ..engine.weights.tensors import Weight
from ..files import written_whole
from ..jobs.generate.encode import Encoding
from ..jobs.models import loaded
from ..motion.rotations import Array
from ..progress import finish
from .benchmark import weights

TOKENS, PROMPTS = 20, 32
_SENTENCE = "a person walks forward, turns to the left, waves with both hands and then sits down on a low chair to rest"
_LLAMA_NAMES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")

Contender = Callable[[], float]  # Does its work, and returns the seconds that count.


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _write_for_llama_cpp(encoder: LlamaEncoder, path: Path) -> None:
    """Without the adapter, and with 256 tokens: the peer is spared both LoRA and Llama's large output layer."""
    first, writer = encoder.blocks[0], gguf.GGUFWriter(path, "llama")
    writer.add_block_count(len(encoder.blocks))
    writer.add_context_length(512)
    writer.add_embedding_length(encoder.width)
    writer.add_feed_forward_length(first.gate.base.shape[0])
    writer.add_head_count(encoder.width // first.head_size)
    writer.add_head_count_kv(first.key.base.shape[0] // first.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(256)
    writer.add_tensor("token_embd.weight", encoder.token_table.rows(slice(256)))
    writer.add_tensor("output_norm.weight", encoder.final_gain)
    for number, block in enumerate(encoder.blocks):
        writer.add_tensor(f"blk.{number}.attn_norm.weight", block.attention_gain)
        writer.add_tensor(f"blk.{number}.ffn_norm.weight", block.feed_forward_gain)
        for name, each in zip(_LLAMA_NAMES, block.projections, strict=True):
            kind = gguf.GGMLQuantizationType(each.base.storage.ggml_type)
            writer.add_tensor(f"blk.{number}.{name}.weight", each.base.mapped(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class EncoderBenchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.path = options, weights(options.folder, "encoder")
        weights(options.folder, "tokenizer")
        encoder = loaded.encoder(self.path)
        if not isinstance(encoder, LlamaEncoder):
            sys.exit(f"{self.path} is not the Llama encoder.")
        self.encoder, self.weights = encoder, [weight for block in encoder.blocks for weight in block.weights]
        self.prompt = self._cut(_SENTENCE)

    def _cut(self, text: str) -> str:
        starts = (text[:length] for length in range(len(text), 0, -1))
        return next(start for start in starts if len(self.encoder.tokenize(start).ids) <= TOKENS)

    def _encode(self, prompts: Sequence[str], precision: str = "auto", cached: bool = False) -> Array:
        compute = Compute("cpu", precision, self.options.threads)
        return finish(Encoding(prompts, self.path, compute, cached=cached).run())

    def _medians(self, contenders: Mapping[str, Contender]) -> dict[str, float]:
        """The contenders take turns, so that all meet the same load."""
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(self.options.rounds)]
        return {name: statistics.median(each[name] for each in rounds) for name in contenders}

    def _forget_file(self) -> None:
        with self.path.open("rb") as file:
            os.fsync(file.fileno())  # Pages that are not yet written would stay.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _read_file(self) -> None:
        piece = bytearray(1 << 22)
        with self.path.open("rb", buffering=0) as file:
            while file.readinto(piece):
                pass

    def _pass_over_weights(self) -> None:
        def look_at(weight: Weight) -> None:
            weight.mapped(briefly=True).max()

        with ThreadPoolExecutor(self.options.threads) as pool:
            list(pool.map(look_at, self.weights))

    @cached_property
    def _peer_model(self) -> Path:
        path = self.path.with_name("encoder-for-llama-cpp.gguf")
        if not path.exists():
            with written_whole(path) as temp_path:
                _write_for_llama_cpp(self.encoder, temp_path)
        return path

    def _peer(self) -> float:
        """llama-bench loads the model and runs it once before it starts its clock."""
        settings = f"-p {TOKENS} -n 0 -embd 1 -ngl 0 -r 1 -t {self.options.threads} -o json".split()
        command = [self.options.llama_bench, "-m", self._peer_model, *settings]
        return float(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]["avg_ns"] / 1e9)

    def memory(self) -> None:
        print("`kinemime encode`, the whole command, resident at its peak")
        for precision in ("auto", "exact"):
            with tempfile.TemporaryDirectory() as home:
                flags = ("--encoder", self.path, "--device", "cpu", "--precision", precision, "-o", f"{home}/text.npy")
                arguments = ("-m", "kinemime.cli", "encode", self.prompt, "--threads", self.options.threads, *flags)
                with subprocess.Popen(
                    [sys.executable, *map(str, arguments)],
                    env=os.environ | {"KINEMIME_HOME": home},
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                ) as process:
                    _, status, usage = os.wait4(process.pid, 0)
            print(f"  {precision:6} " + ("failed" if status else f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB"))

    def _best_rate(self, fast: bool) -> float:
        """GFLOP/s of our kernels on many tokens, with little to unpack and nothing to map."""
        weight, x = self.weights[0].derived("plain", np.ones((4096, 1024))), np.ones((1, 600, 1024), np.float32)
        run = Compute("cpu", threads=self.options.threads).backend(fast).compile(lambda ops, x: ops.linear(x, weight))
        return 2e-9 * x.size * weight.shape[0] / min(_seconds(run, x) for _ in range(10))

    def cached(self) -> None:
        vectors, system = {}, {}

        def ours(precision: str) -> float:
            self._read_file()  # The peer's copy may have pushed some of it out.
            before, started = os.times(), time.perf_counter()
            vectors[precision] = self._encode([self.prompt], precision)
            seconds, after = time.perf_counter() - started, os.times()
            system[precision] = (after.system - before.system) / (sum(after[:2]) - sum(before[:2]))
            return seconds

        contenders: dict[str, Contender] = {"llama.cpp": self._peer} if self.options.llama_bench else {}
        contenders |= {precision: partial(ours, precision) for precision in ("auto", "exact")}
        times = self._medians(contenders | {"one look": partial(_seconds, self._pass_over_weights)})
        look, peer = times.pop("one look"), times.get("llama.cpp")

        print(f"One prompt of {TOKENS} tokens, file cached" + ("" if peer else " (no peer: llama-bench was not found)"))
        for name, seconds in times.items():
            rate, ratio = self.encoder.gigaflop(TOKENS) / seconds, f"  {peer / seconds:4.2f} x" if peer else ""
            line = f"  {name:10} {seconds:6.2f} s{ratio}  {rate:5.0f} GFLOP/s"
            if name in system:
                line += f", {rate / self._best_rate(name == 'auto'):.0%} of our largest products' rate"
                line += f"; {system[name]:.0%} of the time is the system's, mostly to map the file"
            print(line)
        error = np.linalg.norm(vectors["auto"] - vectors["exact"]) / np.linalg.norm(vectors["exact"])
        print(f"  auto is within {error:.0e} of exact. To map the weights and look at each byte takes {look:.2f} s")

    def cold(self) -> None:
        def from_disk(work: Callable[[], object]) -> float:
            self._forget_file()
            return _seconds(work)

        encode = partial(self._encode, [self.prompt])
        times = self._medians(
            {
                "one plain read": partial(from_disk, self._read_file),
                "encoding, not cached": partial(from_disk, encode),
                "encoding, cached": partial(_seconds, encode),
            }
        )
        read, cold, cached = times.values()
        print(f"One prompt of {TOKENS} tokens, from a disk that reads {self.path.stat().st_size / 1e9 / read:.2f} GB/s")
        print(*(f"  {name:22} {seconds:6.2f} s" for name, seconds in times.items()), sep="\n")
        print(f"  Not cached, it takes {cold / max(read, cached):.2f} times the longer of the other two")

    def many(self) -> None:
        prompts = [self._cut(f"{number} {_SENTENCE}") for number in range(PROMPTS)]
        tokens = sum(len(self.encoder.tokenize(prompt).ids) for prompt in prompts)
        self._forget_file()
        before, seconds = resource.getrusage(resource.RUSAGE_SELF), _seconds(self._encode, prompts)
        read = 512 * (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before.ru_inblock)
        print(f"{PROMPTS} prompts at once, {tokens} tokens, file not cached, one run")
        print(f"  {seconds:.1f} s  {self.encoder.gigaflop(tokens) / seconds:.0f} GFLOP/s")
        print(f"  {read / 1e9:.2f} GB read; the layers are {sum(each.size for each in self.weights) / 1e9:.2f} GB")

    def repeat(self) -> None:
        with tempfile.TemporaryDirectory() as home:
            os.environ["KINEMIME_HOME"] = home
            first, *later = (_seconds(self._encode, [self.prompt], "auto", True) for _ in range(21))
        print(f"A repeated prompt, from the cache on disk, after {first:.2f} s for the first time")
        print(f"  median of {len(later)}: {1000 * statistics.median(later):.2f} ms, longest {1000 * max(later):.2f}")


def main() -> None:
    parts = ("memory", "cached", "cold", "many", "repeat")  # A child's peak of memory counts its parent's.
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--threads", type=int, default=physical_cores())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--llama-bench", default=shutil.which("llama-bench"), help="the program, if it is not on PATH")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    benchmark = EncoderBenchmark(options)
    print(f"{Compute('cpu').backend(fast=True).name}, {options.threads} threads, medians of {options.rounds}")
    for part in parts:
        if part in options.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
