"""Kimodo's sampler in PyTorch, as upstream runs it: F32, stock Transformer layers, three passes in one batch."""

import math
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.kimodo.network import KimodoNetwork, sinusoids
from ..engine.kimodo.sampler import signal_shares, timesteps
from ..engine.weights.gguf_file import read_gguf
from ..motion.rotations import Array
from .starter.features import local_root


class _Stage(nn.Module):
    def __init__(self, model: KimodoNetwork, inputs: int, outputs: int) -> None:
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
        self.register_buffer("places", torch.from_numpy(sinusoids(np.arange(1000), width)), persistent=False)
        self.register_buffer("heading", torch.tensor([1.0, 0.0]), persistent=False)

    def forward(self, frames: Tensor, text: Tensor, timestep: int) -> Tensor:
        each = (len(frames), 1, -1)
        tokens = [
            self.embed_text(nn.functional.pad(text[:, None], (0, 0, 0, self.text_tokens - 1))),
            self.embed_timestep["time_embed"](self.places[timestep]).expand(each),
            self.linear_first_heading_angle(self.heading).expand(each),
            self.input_linear(frames),
        ]
        h = torch.cat(tokens, 1)
        return self.output_linear(self.seqTransEncoder(h + self.places[: h.shape[1]])[:, self.text_tokens + 2 :])


class Peer(nn.Module):
    def __init__(self, model: KimodoNetwork, path: Path, threads: int, device: str) -> None:
        super().__init__()
        torch.set_num_threads(threads)
        self.model, columns = model, model.layout.width
        self.root_model, self.body_model = _Stage(model, 2 * columns, 5), _Stage(model, 2 * columns - 1, columns - 5)
        weights = [w for w in read_gguf(path, "kimodo-motion").weights if not w.name.startswith("stats.")]
        self.load_state_dict({w.name: torch.from_numpy(w.rows().reshape(w.shape)) for w in weights})
        self.eval().to(device)
        self.device = device

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    @torch.inference_mode()
    def sample(self, noise: Array, embedding: Array, steps: int) -> Array:
        """DDIM with text, constraint and unconditioned passes, weights of 2 and no constraints."""
        model, x = self.model, self._tensor(noise)
        text, mask = self._tensor(embedding * [[1], [0], [0]]), torch.zeros_like(x).expand(3, -1, -1)
        mean, deviation = self._tensor(model.scaling.mean[:5]), self._tensor(model.scaling.deviation[:5])
        local_mean, local_deviation = map(self._tensor, vars(model.local_root_scaling).values())
        times = timesteps(steps, model.base_steps).tolist()
        shares = [1.0, *signal_shares(model.base_steps)[times].tolist()]
        for step in reversed(range(steps)):
            passes = x.expand(3, -1, -1)
            root = self.root_model(torch.cat([passes, mask], -1), text, times[step])
            local = (local_root(root * deviation + mean) - local_mean) / local_deviation
            body = self.body_model(torch.cat([local, passes[..., 5:], mask], -1), text, times[step])
            with_text, held, plain = torch.cat([root, body], -1)
            clean, now, after = plain + 2 * (with_text - plain) + 2 * (held - plain), shares[step + 1], shares[step]
            x = math.sqrt(after) * clean + math.sqrt((1 - after) / (1 - now)) * (x - math.sqrt(now) * clean)
        return x.cpu().numpy()


def peak_gigaflops(device: str, half: bool = False) -> float:
    """What the machine reaches on large products, in the vendor's own library."""
    size, seconds = 2048 if device == "cpu" else 8192, []
    x = torch.randn(size, size, device=device, dtype=torch.float16 if half else torch.float32)
    for _ in range(5):
        started = time.perf_counter()
        float((x @ x)[0, 0])
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / 1e9 / min(seconds)
