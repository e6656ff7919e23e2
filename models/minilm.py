"""Converts all-MiniLM-L6-v2, as its makers publish it, to the GGUF file that the engine reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .catalogue import MINILM

FORMAT = 2
_LAYERS, _HEADS = 6, 12
# For each kind of matrix: the bytes of one number, and how many steps make a row's root mean square.
# F16 would put the vectors further off than `exact` allows.
_FOR_WORDS, _FOR_LAYERS = (2, 2**13), (3, 2**16)
_BLOCK = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


def convert(folder: Path, target: Path) -> None:
    from safetensors.numpy import load

    bert = load((folder / "model.safetensors").read_bytes())
    sentence_kind = bert["embeddings.token_type_embeddings.weight"][0]  # The same for every token.
    tensors = {
        "words": bert["embeddings.word_embeddings.weight"],
        "positions": bert["embeddings.position_embeddings.weight"] + sentence_kind,
    }
    for kind in ("weight", "bias"):
        tensors[f"norm.{kind}"] = bert[f"embeddings.LayerNorm.{kind}"]
        for number in range(_LAYERS):
            ours, theirs = f"layers.{number}", f"encoder.layer.{number}"
            projections = [bert[f"{theirs}.attention.self.{name}.{kind}"] for name in ("query", "key", "value")]
            tensors[f"{ours}.self_attn.in_proj_{kind}"] = np.concatenate(projections)
            tensors |= {f"{ours}.{new}.{kind}": bert[f"{theirs}.{old}.{kind}"] for new, old in _BLOCK.items()}
    write(tensors, (folder / "vocab.txt").read_bytes().splitlines(), _LAYERS, _HEADS, target)


def _fixed_point(matrix: NDArray[np.float32], places: int, fineness: int) -> dict[str, NDArray[np.generic]]:
    """Whole numbers of steps, with a plane for each byte. The highest is mostly near 0, so a zip packs it well."""
    exact, largest = matrix.astype(np.float64), 127 * 256 ** (places - 1)
    steps = np.maximum(np.sqrt((exact**2).mean(1)) / fineness, np.abs(exact).max(1) / largest)
    steps = np.maximum(steps, np.finfo(np.float32).tiny).astype(np.float32)
    rest, digits = np.rint(exact / steps[:, None]).astype(np.int32), []
    for _ in range(places):
        digits.append(rest.astype(np.int8))
        rest = (rest - digits[-1]) >> 8
    return {"digits": np.stack(digits[::-1]), "steps": steps}


def write(
    tensors: Mapping[str, NDArray[np.float32]], vocabulary: Sequence[bytes], layers: int, heads: int, target: Path
) -> None:
    import gguf

    writer = gguf.GGUFWriter(target, "kinemime-minilm")
    writer.add_name(MINILM.title)
    writer.add_license(MINILM.licence.name)
    for key, value in (("format_version", FORMAT), ("layers", layers), ("heads", heads)):
        writer.add_uint32(f"kinemime.{key}", value)
    writer.add_token_list(vocabulary)
    for name, values in tensors.items():
        if values.ndim == 1 or name == "positions":
            writer.add_tensor(name, values)
        else:
            for part, stored in _fixed_point(values, *(_FOR_WORDS if name == "words" else _FOR_LAYERS)).items():
                writer.add_tensor(f"{name}.{part}", stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
