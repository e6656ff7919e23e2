"""Converts all-MiniLM-L6-v2, as its makers publish it, to the GGUF file that the engine reads."""

from pathlib import Path

import numpy as np

from .catalogue import MINILM

_LAYERS, _HEADS = 6, 12
_BLOCK = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


def convert(folder: Path, target: Path) -> None:
    """The weights stay F32: in F16 the vectors would be 1e-3 off, which is not `exact`."""
    import gguf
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

    writer = gguf.GGUFWriter(target, "kinemime-minilm")
    writer.add_name(MINILM.title)
    writer.add_license(MINILM.licence.name)
    for key, value in (("format_version", 1), ("layers", _LAYERS), ("heads", _HEADS)):
        writer.add_uint32(f"kinemime.{key}", value)
    writer.add_token_list((folder / "vocab.txt").read_bytes().splitlines())
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
