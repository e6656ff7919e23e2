"""Kimodo's denoising step in PyTorch, as upstream runs it: F32, stock Transformer layers, three passes in one batch."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..engine.gguf_file import read_gguf
from ..engine.kimodo import MotionModel, sinusoids
from ..motion.rotations import Array


class _Stage(nn.Module):
    def __init__(self, model: MotionModel, inputs: int, outputs: int) -> None:
        super().__init__()
        width, block = model.width, model.root.blocks[0]
        self.text_tokens = model.root.text_tokens
        self.embed_text, self.linear_first_heading_angle = nn.Linear(model.text_width, width), nn.Linear(2, width)
        time_embed = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.embed_timestep = nn.ModuleDict({"time_embed": time_embed})
        self.input_linear, self.output_linear = nn.Linear(inputs, width), nn.Linear(width, outputs)
        heads, inner = width // block.head_size, len(block.expand.bias)
        layer = nn.TransformerEncoderLayer(width, heads, inner, 0.0, "gelu", batch_first=True)
        self.seqTransEncoder = nn.TransformerEncoder(layer, len(model.root.blocks), enable_nested_tensor=False)
        self.places = torch.from_numpy(sinusoids(torch.arange(1000).numpy(), width))

    def forward(self, frames: Tensor, text: Tensor, timestep: int) -> Tensor:
        each = (len(frames), 1, -1)
        tokens = [
            self.embed_text(nn.functional.pad(text[:, None], (0, 0, 0, self.text_tokens - 1))),
            self.embed_timestep["time_embed"](self.places[timestep]).expand(each),
            self.linear_first_heading_angle(torch.tensor([1.0, 0.0])).expand(each),
            self.input_linear(frames),
        ]
        h = torch.cat(tokens, 1)
        return self.output_linear(self.seqTransEncoder(h + self.places[: h.shape[1]])[:, self.text_tokens + 2 :])


class Peer(nn.Module):
    def __init__(self, model: MotionModel, path: Path, threads: int) -> None:
        super().__init__()
        torch.set_num_threads(threads)
        self.model, columns = model, model.layout.width
        self.root_model, self.body_model = _Stage(model, 2 * columns, 5), _Stage(model, 2 * columns - 1, columns - 5)
        weights = [w for w in read_gguf(path, "kimodo-motion").weights if not w.name.startswith("stats.")]
        self.load_state_dict({w.name: torch.from_numpy(w.rows().reshape(w.shape)) for w in weights})
        self.eval()

    @torch.inference_mode()
    def guided(self, noisy: Array, embedding: Array, timestep: int) -> Array:
        """Text, constraint and unconditioned passes, with weights of 2 and no constraints."""
        x = torch.from_numpy(noisy).expand(3, -1, -1)
        text, mask = torch.from_numpy(embedding) * torch.tensor([[1.0], [0.0], [0.0]]), torch.zeros_like(x)
        root = self.root_model(torch.cat([x, mask], -1), text, timestep)
        local = self.model.layout.local_root(self.model.scaling.restore(root.numpy()))
        frames = torch.cat([torch.from_numpy(self.model.local_root_scaling.normalise(local)), x[..., 5:], mask], -1)
        with_text, held, plain = torch.cat([root, self.body_model(frames, text, timestep)], -1)
        return (plain + 2 * (with_text - plain) + 2 * (held - plain)).numpy()
