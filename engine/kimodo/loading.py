"""Loads Kimodo's network from a GGUF file or from NVIDIA's checkpoint."""

from pathlib import Path

import numpy as np

from ...errors import KinemimeError
from ...motion.clip import RESEARCH_LICENCE
from ...motion.skeleton import built_in
from ..layers import Linear, PostNormBlock
from ..weights.gguf_file import read_gguf
from ..weights.tensors import WeightFile, damaged
from .features import ROOT, Layout, Scaling
from .network import KimodoNetwork, Stage

ARCHITECTURE = "kimodo-motion"
_OPEN_LICENCE = "nvidia-open-model-license"
_SKELETONS = {"soma30": "soma30", "g1skel34": "g1", "smplx22": "smplx"}


def is_checkpoint(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".safetensors"


def load_kimodo(path: Path) -> KimodoNetwork:
    """Open a .gguf file, a .safetensors file, or the folder of one."""
    if is_checkpoint(path):
        from .checkpoint import Checkpoint  # Imports yaml, which is slow.

        return from_file(Checkpoint(path))
    return from_file(read_gguf(path, ARCHITECTURE))


def from_file(file: WeightFile) -> KimodoNetwork:
    path = file.path
    file.check_version("kimodo.format_version", 1)

    skeleton = file.setting("kimodo.skeleton", str)
    if skeleton not in _SKELETONS:
        raise KinemimeError(f"{path} is for the skeleton {skeleton!r}. Use a model for {', '.join(_SKELETONS)}.")
    layout = Layout(built_in(_SKELETONS[skeleton]), float(file.count("kimodo.fps", 1000)))
    columns = layout.width
    _agree(file, motion_dim=columns, global_root_dim=ROOT, local_root_dim=4, body_dim=columns - ROOT)

    model = KimodoNetwork(
        name=file.setting("general.name", str, path.stem),
        # Checkpoints and the earliest GGUF files do not state their licence.
        licence=file.setting("kimodo.license", str, RESEARCH_LICENCE if skeleton == "smplx22" else _OPEN_LICENCE),
        layout=layout,
        root=_stage(file, "root_model.", 2 * columns, ROOT),
        body=_stage(file, "body_model.", 2 * columns - 1, columns - ROOT),
        scaling=_scaling(file, global_root=ROOT, body=columns - ROOT),
        local_root_scaling=_scaling(file, local_root=4),
        base_steps=file.count("kimodo.base_diffusion_steps", 100_000),
        step_power=_factor(file, "kinemime.step_power"),
        joint_guidance=_factor(file, "kinemime.joint_guidance"),
        fingerprint=file.fingerprint(),
    )
    file.close()
    return model


def _factor(file: WeightFile, key: str) -> float | None:
    """One of the starter's own settings, which Kimodo's files lack."""
    value = file.setting(key, float) if key in file.metadata else None
    if value is not None and not 0.1 <= value <= 10:
        raise damaged(file.path, f"sets {key} to {value}")
    return value


def _agree(file: WeightFile, **sizes: int) -> None:
    """The skeleton gives these sizes. A setting that says otherwise is a sign of damage."""
    for name, size in sizes.items():
        if (stated := file.setting(f"kimodo.{name}", int, size)) != size:
            raise damaged(file.path, f"sets kimodo.{name} to {stated}, where its skeleton needs {size}")


def _stage(file: WeightFile, prefix: str, inputs: int, outputs: int) -> Stage:
    layers = f"{prefix}seqTransEncoder.layers."
    width, inner = file.count("kimodo.hidden_size"), file.count("kimodo.feed_forward_size")
    if width % 2:
        raise damaged(file.path, f"has the odd width {width}")

    def edge(name: str, outputs: int, inputs: int) -> Linear:
        return Linear.load(file, f"{prefix}{name}.", outputs, inputs, exact=True)

    heads, count = file.count("kimodo.heads"), file.count("kimodo.layers")
    return Stage(
        embed_text=edge("embed_text", width, file.count("kimodo.text_embedding_width")),
        embed_time=(
            edge("embed_timestep.time_embed.0", width, width),
            edge("embed_timestep.time_embed.2", width, width),
        ),
        embed_heading=edge("linear_first_heading_angle", width, 2),
        embed_frames=edge("input_linear", width, inputs),
        blocks=tuple(PostNormBlock.load(file, f"{layers}{n}.", width, inner, heads, 1e-5) for n in range(count)),
        output=edge("output_linear", outputs, width),
        text_tokens=file.count("kimodo.num_text_tokens", 1000),
    )


def _scaling(file: WeightFile, **groups: int) -> Scaling:
    mean, deviation = (
        np.concatenate([file.vector(f"stats.{group}.{kind}", size) for group, size in groups.items()])
        for kind in ("mean", "std")
    )
    if max(np.abs(mean).max(), np.abs(deviation).max()) > 1e6:  # They are metres, speeds and cosines.
        raise damaged(file.path, "has impossible statistics")
    epsilon = file.setting("kimodo.normalization_epsilon", float, 1e-5)
    if not 0 < epsilon < 1:
        raise damaged(file.path, f"sets kimodo.normalization_epsilon to {epsilon}")
    return Scaling(mean, np.sqrt(deviation**2 + np.float32(epsilon)))
