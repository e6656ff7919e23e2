"""Loads Kimodo's text encoder, from one GGUF file or from the folder of a split bundle."""

from pathlib import Path

from ...errors import KinemimeError
from ..weights.gguf_file import read_gguf
from ..weights.tensors import WeightFile, damaged
from .llama import LlamaBlock, LlamaEncoder, Projection
from .tokens import LlamaTokenizer

WHOLE, PART = "kimodo-llm2vec", "kimodo-llm2vec-layer"


def load_whole(file: WeightFile) -> LlamaEncoder:
    file.check_version("kimodo.format_version", 2)
    layers = [(file, f"layer.{number:02}.") for number in range(file.count("kimodo.layer_count", 1000))]
    return _place(file.path.stem, file, layers, file)


def load_bundle(folder: Path) -> LlamaEncoder:
    """Only the files' names give the order of the layers, and nothing gives their count."""
    if not (folder / "embedding.gguf").exists():
        raise KinemimeError(
            f"{folder} has no embedding.gguf, so it is not a split text encoder. Give the encoder's .gguf file instead."
        )
    table, last = (read_gguf(folder / f"{name}.gguf", PART) for name in ("embedding", "final-norm"))
    numbers = [int(path.stem[-2:]) for path in folder.glob("layer-[0-9][0-9].gguf")]
    fewest = 32 if table.count("kimodo.hidden_size") == 4096 else 1
    paths = [folder / f"layer-{number:02}.gguf" for number in range(max([fewest - 1, *numbers]) + 1)]
    if missing := [path.name for path in paths if not path.exists()]:
        raise KinemimeError(f"The text encoder in {folder} lacks {', '.join(missing)}. Download what is missing.")
    layers = [read_gguf(path, PART) for path in paths]
    for file in (table, *layers, last):
        file.check_version("kimodo.format_version", 1)
    return _place(folder.resolve().name, table, [(file, "") for file in layers], last)


def _place(name: str, first: WeightFile, layers: list[tuple[WeightFile, str]], last: WeightFile) -> LlamaEncoder:
    width, rows = first.count("kimodo.hidden_size"), first.shape("token_embedding.weight")[0]
    table = first.take("token_embedding.weight", rows, width)
    blocks = tuple(_block(file, prefix, width) for file, prefix in layers)
    final_gain = last.vector("final_norm.weight", width)
    for file in (first, *(file for file, _ in layers), last):
        file.close()

    path = first.path.with_name("tokenizer.gguf")
    if not path.exists():
        raise KinemimeError(f"{path} is missing. Download it from where the encoder came, and put it there.")
    tokenizer = LlamaTokenizer(path)
    if tokenizer.size > rows:
        raise KinemimeError(f"{path} has more tokens than {first.path} knows. Use the tokenizer that came with it.")
    return LlamaEncoder(name, tokenizer, table, blocks, final_gain)


def _block(file: WeightFile, prefix: str, width: int) -> LlamaBlock:
    heads, key_heads = file.count("kimodo.heads"), file.count("kimodo.key_value_heads")
    if width % (2 * heads) or heads % key_heads:
        raise damaged(file.path, f"has {heads} heads and {key_heads} key heads, which do not fit a width of {width}")
    head_size, inner = width // heads, file.shape(f"{prefix}ffn_gate_proj_base.weight")[0]

    def projection(name: str, outputs: int, inputs: int) -> Projection:
        stem = f"{prefix}{name}_proj"
        rank = file.shape(f"{stem}_lora_a.weight")[0]
        return Projection(
            file.take(f"{stem}_base.weight", outputs, inputs),
            file.take(f"{stem}_lora_a.weight", rank, inputs),
            file.take(f"{stem}_lora_b.weight", outputs, rank),
        )

    return LlamaBlock(
        attention_gain=file.vector(f"{prefix}attn_norm.weight", width),
        query=projection("attn_q", width, width),
        key=projection("attn_k", key_heads * head_size, width),
        value=projection("attn_v", key_heads * head_size, width),
        output=projection("attn_o", width, width),
        feed_forward_gain=file.vector(f"{prefix}ffn_norm.weight", width),
        gate=projection("ffn_gate", inner, width),
        up=projection("ffn_up", inner, width),
        down=projection("ffn_down", width, inner),
        head_size=head_size,
        theta=float(file.count("kimodo.rope_theta", 1 << 40)),
    )
