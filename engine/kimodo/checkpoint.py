"""Reads NVIDIA's own layout of a Kimodo model: model.safetensors, config.yaml and the statistics beside them.

The safetensors package copies what it reads and gives no offsets, so the header is read here and the data is mapped.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ... import inputs
from ...errors import KinemimeError, printable
from ...files import read_bytes
from ...motion.formats import npy
from ...motion.rotations import Array
from ..weights.tensors import BF16, F16, F32, MappedFile, Weight, WeightFile, damaged, unreadable

_STORAGES = {storage.name: storage for storage in (F32, F16, BF16)}
_MOST_HEADER_BYTES, _MOST_CONFIG_BYTES = 1 << 24, 1_000_000
_SKELETONS = {"SOMASkeleton30": "soma30", "G1Skeleton34": "g1skel34", "SMPLXSkeleton22": "smplx22"}
_REQUIRED = {
    "use_text_mask": False,
    "norm_first": False,
    "activation": "gelu",
    "motion_mask_mode": "concat",
    "input_first_heading_angle": True,
}
_GGUF_KEYS = {
    "latent_dim": "kimodo.hidden_size",
    "ff_size": "kimodo.feed_forward_size",
    "num_layers": "kimodo.layers",
    "num_heads": "kimodo.heads",
    "num_text_tokens_override": "kimodo.num_text_tokens",
}
_WHOLE_FOLDER = "Download the model's whole folder, with config.yaml and stats/."


class Checkpoint(WeightFile):
    """A checkpoint under the names and settings that its GGUF file would have."""

    def __init__(self, path: Path) -> None:
        source = MappedFile(path / "model.safetensors" if path.is_dir() else path)
        weights = _read_header(source)
        super().__init__(source, _read_config(source.path.with_name("config.yaml")), weights)

    def vector(self, name: str, size: int) -> Array:
        if not name.startswith("stats."):
            return super().vector(name, size)
        _, group, kind = name.split(".")
        path = self.path.parent / "stats" / "motion" / group / f"{kind}.npy"
        try:
            values = npy.mapped(path)
        except OSError as error:
            raise KinemimeError(f"Cannot read {path}: {error.strerror}. {_WHOLE_FOLDER}") from error
        except ValueError as error:
            raise damaged(path, "is not a whole array of numbers") from error
        if values.shape != (size,) or not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise damaged(path, f"does not hold {size} numbers")
        return np.array(values, np.float32)


def _read_header(source: MappedFile) -> list[Weight]:
    data, path = source.new_map(), source.path
    start = 8 + int.from_bytes(data[:8], "little")
    if data[8:9] != b"{" or start > _MOST_HEADER_BYTES:
        raise KinemimeError(f"{path} is not a safetensors file. Download it again.")
    if start > source.size:
        raise damaged(path, "is cut short, in its header")
    weights = []
    try:
        entries = json.loads(data[8:start])
        entries.pop("__metadata__", None)
        for name, entry in entries.items():
            if entry["dtype"] not in _STORAGES:
                raise KinemimeError(f"{path} stores {name} as {entry['dtype']}. Give the checkpoint of a Kimodo model.")
            first, end = map(int, entry["data_offsets"])
            shape, storage = tuple(map(int, entry["shape"])), _STORAGES[entry["dtype"]]
            if len(shape) > 4:
                raise damaged(path, f"gives {name} {len(shape)} axes")
            weights.append(Weight(name.removeprefix("denoiser.backbone."), shape, storage, source, start + first))
            if first < 0 or end - first != weights[-1].size:
                raise damaged(path, f"gives {name} a size that does not fit its shape")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise damaged(path, "has a header that cannot be read") from error
    return weights


def _release(folder: Path) -> str:
    """In a Hugging Face cache, the folder has a commit's name and one above it has the model's."""
    return printable(next(reversed(re.findall(r"Kimodo-[\w.-]+", str(folder))), folder.name))


def _read_config(path: Path) -> dict[str, Any]:
    inputs.note(path, "a file of the model")
    try:
        text = read_bytes(path, _MOST_CONFIG_BYTES)
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("YAML aliases can expand to gigabytes, and Kimodo's files use none.")
        config = yaml.safe_load(text)
        denoiser, features = config["denoiser"], config["denoiser"]["motion_rep"]
        layout, skeleton = (part["_target_"].rpartition(".")[2] for part in (features, features["skeleton"]))
        others = [f"{key}: {denoiser[key]}" for key, value in _REQUIRED.items() if denoiser.get(key, value) != value]
        settings = {gguf_key: denoiser[key] for key, gguf_key in _GGUF_KEYS.items()} | {
            "kimodo.text_embedding_width": denoiser["llm_shape"][1],
            "kimodo.base_diffusion_steps": config["num_base_steps"],
            "kimodo.fps": features["fps"],
        }
    except FileNotFoundError as error:
        raise KinemimeError(f"{path} is missing. {_WHOLE_FOLDER}") from error
    except OSError as error:
        raise unreadable(path, error) from error
    except KeyError as error:
        raise KinemimeError(f"{path} has no entry {error}. Give the checkpoint of a Kimodo model.") from error
    except (yaml.YAMLError, TypeError, AttributeError, IndexError, ValueError, RecursionError) as error:
        raise damaged(path, "cannot be read as a Kimodo configuration") from error

    others += [f"motion_rep: {layout}"] * (layout != "KimodoMotionRep")
    others += [f"skeleton: {skeleton}"] * (skeleton not in _SKELETONS)
    if others:
        raise KinemimeError(f"{path} has {others[0]}, which Kinemime does not run. Use an RP or SEED model of Kimodo.")
    return settings | {
        "general.name": _release(path.absolute().parent),
        "kimodo.format_version": 1,
        "kimodo.skeleton": _SKELETONS[skeleton],
    }
