"""all-MiniLM-L6-v2 in PyTorch. Training embeds 300,000 prompts at once, where the engine takes one at a time."""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

LAYERS, HEADS, WIDTH = 6, 12, 384


def _encode(weights: dict[str, Tensor], ids: Tensor) -> Tensor:
    def linear(name: str, x: Tensor) -> Tensor:
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, [WIDTH], weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"], 1e-12)

    words, places, kinds = (
        weights[f"embeddings.{part}_embeddings.weight"] for part in ("word", "position", "token_type")
    )
    x = norm("embeddings", words[ids] + places[: ids.shape[1]] + kinds[0])
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        q, k, v = (
            linear(f"{layer}.attention.self.{part}", x).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", mixed))
        inner = F.gelu(linear(f"{layer}.intermediate.dense", x))
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", inner))
    return F.normalize(x.mean(1), dim=-1)


@torch.no_grad()
def embed(texts: list[str], folder: Path, device: str) -> Tensor:
    """Return unit vectors [texts, 384]. `folder` holds the model's `model.safetensors` and `tokenizer.json`."""
    weights = {name: tensor.to(device).float() for name, tensor in load_file(folder / "model.safetensors").items()}
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    tokens, by_length = [each.ids for each in tokenizer.encode_batch_fast(list(distinct))], defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    vectors = torch.zeros(len(tokens), WIDTH, device=device)
    for rows in by_length.values():
        for first in range(0, len(rows), 2048):
            some = rows[first : first + 2048]
            vectors[some] = _encode(weights, torch.tensor([tokens[row] for row in some], device=device))
    return vectors[[distinct[text] for text in texts]]
