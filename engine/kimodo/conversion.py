"""Writes NVIDIA's checkpoint as a GGUF file in the published layout."""

from pathlib import Path

import numpy as np

from ...motion.clip import RESEARCH_LICENCE
from ...progress import Job, Progress
from .checkpoint import Checkpoint
from .features import ROOT
from .loading import ARCHITECTURE, load_kimodo


def write_gguf(checkpoint: Path, target: Path, title: str | None = None) -> Job[None]:
    """Copy one tensor at a time, so that little memory is needed."""
    import gguf

    model, source = load_kimodo(checkpoint), Checkpoint(checkpoint)  # Loading checks the whole file.
    columns = model.layout.width
    settings = dict(source.metadata) | {
        "general.name": title or model.name,
        "kimodo.license": model.licence,
        "kimodo.commercial_use": int(model.licence != RESEARCH_LICENCE),
        "kimodo.motion_dim": columns,
        "kimodo.global_root_dim": ROOT,
        "kimodo.local_root_dim": 4,
        "kimodo.body_dim": columns - ROOT,
        "kimodo.normalization_epsilon": 1e-5,
    }
    statistics = {
        f"stats.{group}.{kind}": source.vector(f"stats.{group}.{kind}", size)
        for group, size in (("global_root", ROOT), ("local_root", 4), ("body", columns - ROOT))
        for kind in ("mean", "std")
    }
    weights = sorted(source.weights, key=lambda weight: weight.name)

    writer = gguf.GGUFWriter(target, ARCHITECTURE)
    try:
        types = {str: gguf.GGUFValueType.STRING, int: gguf.GGUFValueType.UINT64, float: gguf.GGUFValueType.FLOAT32}
        for key, value in settings.items():
            writer.add_key_value(key, value, next(code for kind, code in types.items() if isinstance(value, kind)))
        shapes = {weight.name: weight.shape for weight in weights} | {k: v.shape for k, v in statistics.items()}
        for name, shape in shapes.items():
            writer.add_tensor_info(name, shape, np.dtype(np.float32), 4 * int(np.prod(shape)))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for number, weight in enumerate(weights):
            yield Progress("Converting", number, len(weights))
            writer.write_tensor_data(weight.rows())
        for values in statistics.values():
            writer.write_tensor_data(values)
    finally:
        writer.close()
