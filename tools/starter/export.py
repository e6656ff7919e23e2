"""Write the denoiser as a GGUF file of Kimodo's layout, and read one back to train it further.

Training multiplies MiniLM's vector by a `text_map`. The file has that folded into `embed_text`, so the engine gives it
the vector as it comes.
"""

from pathlib import Path

import gguf
import numpy as np
import torch
from torch import Tensor

from . import network
from .features import WIDTH
from .measures import FPS

STEP_POWER = 2.5  # Crowds the sampler's steps under heavy noise, where the action is decided.
JOINT_GUIDANCE = 0.5  # Makes the default weight of constraints 1. More overshoots the keys.
STATISTICS = {"global_root": slice(0, 5), "local_root": slice(WIDTH, None), "body": slice(5, WIDTH)}
SIZES = {
    "text_embedding_width": network.TEXT_WIDTH,
    "motion_dim": WIDTH,
    "global_root_dim": 5,
    "local_root_dim": 4,
    "body_dim": WIDTH - 5,
    "hidden_size": network.HIDDEN,
    "layers": network.LAYERS,
    "heads": network.HEADS,
    "feed_forward_size": network.FEED_FORWARD,
    "num_text_tokens": network.TEXT_TOKENS,
    "base_diffusion_steps": network.STEPS,
    "fps": FPS,
}


def _kimodo_name(name: str) -> str:
    name = name.replace(".layers.", ".seqTransEncoder.layers.").replace("time_embed", "embed_timestep.time_embed")
    return name.replace("in_proj.", "self_attn.in_proj_").replace("out_proj", "self_attn.out_proj")


def write_gguf(model: network.TrainedDenoiser, text_map: Tensor, path: Path) -> None:
    """Matrices are stored as F16, and all else as F32."""
    writer = gguf.GGUFWriter(path, "kimodo-motion")
    writer.add_name("Kinemime starter")
    writer.add_uint32("general.alignment", 32)
    writer.add_uint64("kimodo.format_version", 1)
    writer.add_string("kimodo.skeleton", "soma30")
    writer.add_string("kimodo.model_identity", "kinemime/starter")
    writer.add_string("kimodo.license", "GPL-3.0-or-later")
    writer.add_uint64("kimodo.commercial_use", 1)
    for key, size in SIZES.items():
        writer.add_uint64(f"kimodo.{key}", size)
    writer.add_float32("kimodo.normalization_epsilon", 1e-5)
    writer.add_float32("kinemime.step_power", STEP_POWER)
    writer.add_float32("kinemime.joint_guidance", JOINT_GUIDANCE)
    weights = {_kimodo_name(name): weight.detach().cpu() for name, weight in model.named_parameters()}
    for name, weight in sorted(weights.items()):
        folded = weight @ text_map.T.cpu() if name.endswith("embed_text.weight") else weight
        writer.add_tensor(name, folded.numpy().astype(np.float16 if weight.ndim == 2 else np.float32))
    for part, columns in STATISTICS.items():
        for moment in ("mean", "std"):
            writer.add_tensor(f"stats.{part}.{moment}", getattr(model, moment)[columns].cpu().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@torch.no_grad()
def read_gguf(path: Path, text_map: Tensor) -> network.TrainedDenoiser:
    """The inverse of `write_gguf`, for any `text_map`."""
    tensors = {each.name: torch.from_numpy(each.data.astype(np.float32)) for each in gguf.GGUFReader(path).tensors}
    model = network.TrainedDenoiser()
    for name, weight in model.named_parameters():
        stored = tensors[_kimodo_name(name)]
        weight.copy_(stored @ text_map.T.cpu().inverse() if name.endswith("embed_text.weight") else stored)
    for part, columns in STATISTICS.items():
        for moment in ("mean", "std"):
            getattr(model, moment)[columns] = tensors[f"stats.{part}.{moment}"]
    return model
