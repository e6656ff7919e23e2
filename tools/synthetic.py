"""Seeded synthetic weights in the published layouts, for tests and benchmarks.

An inventory is a JSON object with an `architecture`, a `seed`, `metadata` ({key: [GGUF type, value]}) and `tensors`.
A tensor has a `name`, `shape` and `type`, and either `values`, `from` ("FILE.npz:KEY", in `folder`), or the `mean` and
`std` of uniform noise. The same inventory gives the same bytes everywhere, so reference outputs hold for it.
"""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

from ..motion.rotations import Array

Json = dict[str, Any]


def read_inventory(path: Path) -> Json:
    return json.loads(path.read_bytes()) | {"folder": path.parent}


def values_of(inventory: Json, tensor: Json) -> Array:
    """A tensor's values before they are rounded to its stored type."""
    shape, kind = tensor["shape"], np.int32 if tensor["type"] == "I32" else np.float32
    if "values" in tensor:
        return np.asarray(tensor["values"], kind).reshape(shape)
    if "from" in tensor:
        file, key = tensor["from"].rsplit(":", 1)
        with np.load(inventory["folder"] / file) as arrays:
            return np.asarray(arrays[key], kind).reshape(shape)
    digest = hashlib.sha256(f"{inventory['seed']}:{tensor['name']}".encode()).digest()
    stream, count = np.random.PCG64(int.from_bytes(digest[:8], "little")), math.prod(shape)
    values = stream.random_raw((count + 3) // 4).view("<u2")[:count].astype(np.float32)
    values -= np.float32(32767.5)
    values *= np.float32(math.sqrt(12) / 65536)
    values *= np.float32(tensor.get("std", 1 / math.sqrt(shape[-1])))
    values += np.float32(tensor.get("mean", 0))
    return values.reshape(shape)


def write(inventory: Json, path: Path) -> Path:
    """Write one tensor at a time, so that a model larger than memory works too."""
    writer = gguf.GGUFWriter(path, inventory["architecture"])
    for key, (kind, value) in inventory["metadata"].items():
        outer, _, inner = kind.partition(":")
        writer.add_key_value(key, value, gguf.GGUFValueType[outer], gguf.GGUFValueType[inner] if inner else None)
    kinds = [gguf.GGMLQuantizationType[tensor["type"]] for tensor in inventory["tensors"]]
    for tensor, kind in zip(inventory["tensors"], kinds, strict=True):
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = math.prod(tensor["shape"]) // block * block_bytes
        writer.add_tensor_info(tensor["name"], tensor["shape"], np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor, kind in zip(inventory["tensors"], kinds, strict=True):
        values = values_of(inventory, tensor)
        writer.write_tensor_data(values if kind.name == "I32" else gguf.quants.quantize(values, kind))
    writer.close()
    return path


def _tensor(name: str, *shape: int, kind: str = "F32", **noise: float) -> Json:
    return {"name": name, "shape": list(shape), "type": kind, **noise}


def _counts(**counts: int) -> Json:
    return {f"kimodo.{key}": ["UINT64", count] for key, count in counts.items()}


def motion_inventory(
    skeleton: str = "soma30", width: int = 1024, layers: int = 16, heads: int = 8, text_width: int = 4096
) -> Json:
    """By default, Kimodo at its full size."""
    columns = 9 + 12 * int(skeleton[-2:])
    tensors = []
    for stage, inputs, outputs in (("body_model", 2 * columns - 1, columns - 5), ("root_model", 2 * columns, 5)):
        linears = {
            "embed_text.": (width, text_width),
            "embed_timestep.time_embed.0.": (width, width),
            "embed_timestep.time_embed.2.": (width, width),
            "linear_first_heading_angle.": (width, 2),
            "input_linear.": (width, inputs),
            "output_linear.": (outputs, width),
        }
        for block in (f"seqTransEncoder.layers.{number}." for number in range(layers)):
            linears[f"{block}self_attn.in_proj_"] = (3 * width, width)
            linears[f"{block}self_attn.out_proj."] = (width, width)
            linears[f"{block}linear1."], linears[f"{block}linear2."] = (2 * width, width), (width, 2 * width)
            for norm in (f"{stage}.{block}norm1.", f"{stage}.{block}norm2."):
                tensors += [_tensor(f"{norm}weight", width, mean=1, std=0.1), _tensor(f"{norm}bias", width, std=0.03)]
        for name, shape in linears.items():
            tensors += [_tensor(f"{stage}.{name}weight", *shape), _tensor(f"{stage}.{name}bias", shape[0], std=0.2)]
    for group, size in (("global_root", 5), ("local_root", 4), ("body", columns - 5)):
        tensors += [
            _tensor(f"stats.{group}.mean", size, std=1),
            _tensor(f"stats.{group}.std", size, mean=0.2, std=0.02),
        ]
    sizes = _counts(hidden_size=width, layers=layers, heads=heads, feed_forward_size=2 * width, num_text_tokens=50)
    sizes |= _counts(format_version=1, text_embedding_width=text_width, base_diffusion_steps=1000, fps=30)
    metadata = sizes | {"kimodo.skeleton": ["STRING", skeleton]}
    return {"architecture": "kimodo-motion", "seed": 1, "metadata": metadata, "tensors": tensors}


def encoder_inventory(kind: str = "Q8_0", width: int = 4096, layers: int = 32, vocabulary: int = 128_256) -> Json:
    """By default, the Llama 3 encoder at its full size."""
    shared, inner = width // 4, width * 7 // 2
    shapes = {"attn_q": (width, width), "attn_k": (shared, width), "attn_v": (shared, width), "attn_o": (width, width)}
    shapes |= {"ffn_gate": (inner, width), "ffn_up": (inner, width), "ffn_down": (width, inner)}
    tensors = [_tensor("token_embedding.weight", vocabulary, width, kind=kind, std=1)]
    for layer in (f"layer.{number:02}" for number in range(layers)):
        tensors += [_tensor(f"{layer}.{part}_norm.weight", width, kind="BF16", mean=1) for part in ("attn", "ffn")]
        for name, (outputs, inputs) in shapes.items():
            tensors.append(_tensor(f"{layer}.{name}_proj_base.weight", outputs, inputs, kind=kind))
            tensors.append(_tensor(f"{layer}.{name}_proj_lora_a.weight", 16, inputs))
            tensors.append(_tensor(f"{layer}.{name}_proj_lora_b.weight", outputs, 16, std=0.05))
    tensors.append(_tensor("final_norm.weight", width, kind="BF16", mean=2.3, std=0.4))
    metadata = _counts(hidden_size=width, heads=32, key_value_heads=8, rope_theta=500_000)
    metadata |= _counts(format_version=2, layer_count=layers)
    return {"architecture": "kimodo-llm2vec", "seed": 2, "metadata": metadata, "tensors": tensors}


def tokenizer_inventory() -> Json:
    """One token for each byte, and one merge."""
    tokens = [*sorted(ByteLevel.alphabet()), "er"]
    metadata = _counts(format_version=1, vocab_size=len(tokens))
    metadata["kimodo.tokenizer.tokens"] = ["ARRAY:STRING", tokens]
    metadata["kimodo.tokenizer.merges"] = ["ARRAY:STRING", ["e r"]]
    return {"architecture": "kimodo-llm2vec-tokenizer", "seed": 0, "metadata": metadata, "tensors": []}
