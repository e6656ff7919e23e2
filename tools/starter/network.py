"""Kimodo's two-stage denoiser in PyTorch, at the starter's size."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .features import WIDTH, local_root

HIDDEN, LAYERS, HEADS, FEED_FORWARD, TEXT_TOKENS, TEXT_WIDTH = 320, 5, 5, 768, 4, 384
STEPS = 1000
LARGEST_GAIN = 3.0  # The largest singular value that a head's queries or keys may have.


class TrainedBlock(nn.Module):
    """One post-norm layer."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj, self.out_proj = nn.Linear(HIDDEN, 3 * HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.linear1, self.linear2 = nn.Linear(HIDDEN, FEED_FORWARD), nn.Linear(FEED_FORWARD, HIDDEN)
        # Free gains grow until attention is so sharp that 16-bit products change the motion.
        self.norm1, self.norm2 = (nn.LayerNorm(HIDDEN).requires_grad_(False) for _ in range(2))

    def forward(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Return the tokens, and how far the mean squares of queries and keys exceed 4."""
        # Only the blocks' products are bf16: 8 bits cannot place a root that is metres from the origin.
        with torch.autocast("cuda", torch.bfloat16, enabled=self.training and h.is_cuda, cache_enabled=False):
            q, k, v = self.in_proj(h).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            k = k - k.mean(2, keepdim=True)  # Softmax ignores this shift; bf16 gradients do not.
            excess = ((q.float().square().mean(-1) - 4).relu() + (k.float().square().mean(-1) - 4).relu()).mean()
            h = self.norm1(h + self.out_proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)))
            return self.norm2(h + self.linear2(F.gelu(self.linear1(h)))), excess

    @torch.no_grad()
    def tame(self) -> None:
        """Shrink each head's queries and keys along their strongest direction, if that is too strong.

        The penalty alone lets a head run away now and then. The keys' bias does nothing but cost bf16 its precision.
        """
        self.in_proj.bias[HIDDEN : 2 * HIDDEN] = 0
        heads = self.in_proj.weight[: 2 * HIDDEN].view(2 * HEADS, -1, HIDDEN)
        gram = heads @ heads.mT
        for _ in range(5):  # This ends near u uT, where u is the first singular vector.
            gram = gram @ gram
            gram = gram / gram.diagonal(0, 1, 2).sum(1).clamp(min=1e-30)[:, None, None]
        strongest = gram @ heads
        heads -= strongest * (1 - LARGEST_GAIN / strongest.norm(dim=(1, 2), keepdim=True)).clamp(min=0)


class TrainedStage(nn.Module):
    """The root model or the body model."""

    places: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.embed_text, self.linear_first_heading_angle = nn.Linear(TEXT_WIDTH, HIDDEN), nn.Linear(2, HIDDEN)
        self.time_embed = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, HIDDEN))
        self.input_linear, self.output_linear = nn.Linear(inputs, HIDDEN), nn.Linear(HIDDEN, outputs)
        self.layers = nn.ModuleList(TrainedBlock() for _ in range(LAYERS))
        angles = torch.arange(STEPS)[:, None] * 10000 ** (-torch.arange(0, HIDDEN, 2) / HIDDEN)
        self.register_buffer("places", torch.stack([angles.sin(), angles.cos()], -1).flatten(1), persistent=False)

    def forward(self, frames: Tensor, text: Tensor, step: Tensor, heading: Tensor) -> tuple[Tensor, Tensor]:
        tokens = [
            self.embed_text(text)[:, None],
            self.embed_text.bias.expand(len(text), TEXT_TOKENS - 1, -1),
            self.time_embed(self.places[step])[:, None],
            self.linear_first_heading_angle(torch.stack([heading.cos(), heading.sin()], -1))[:, None],
            self.input_linear(frames),
        ]
        h = torch.cat(tokens, 1)
        h, total = h + self.places[: h.shape[1]], h.new_zeros(())
        for layer in self.layers:
            h, excess = layer(h)
            total = total + excess
        return self.output_linear(h[:, TEXT_TOKENS + 2 :]), total


class TrainedDenoiser(nn.Module):
    """Both stages, and the statistics: 369 of the features, then 4 of the local root."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.root_model, self.body_model = TrainedStage(2 * WIDTH, 5), TrainedStage(2 * WIDTH - 1, WIDTH - 5)
        self.register_buffer("mean", torch.zeros(WIDTH + 4))
        self.register_buffer("std", torch.ones(WIDTH + 4))

    def normalise(self, values: Tensor, columns: slice = slice(0, WIDTH)) -> Tensor:
        return (values - self.mean[columns]) / (self.std[columns] ** 2 + 1e-5).sqrt()

    def restore(self, values: Tensor, columns: slice = slice(0, WIDTH)) -> Tensor:
        return values * (self.std[columns] ** 2 + 1e-5).sqrt() + self.mean[columns]

    def forward(
        self, x: Tensor, text: Tensor, step: Tensor, heading: Tensor, mask: Tensor, observed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the clean normalised motion, and the blocks' summed excess."""
        x = torch.where(mask > 0, observed, x)
        root, root_excess = self.root_model(torch.cat([x, mask], -1), text, step, heading)
        local = self.normalise(local_root(self.restore(root.detach(), slice(0, 5))), slice(WIDTH, None))
        body, body_excess = self.body_model(torch.cat([local, x[..., 5:], mask], -1), text, step, heading)
        return torch.cat([root, body], -1), root_excess + body_excess


def signal_shares() -> Tensor:
    """The cosine schedule: at each step, the share of the variance that is motion and not noise."""
    g = torch.cos((torch.arange(STEPS + 1, dtype=torch.float64) / STEPS + 0.008) / 1.008 * math.pi / 2) ** 2
    return (1 - (1 - g[1:] / g[:-1]).clamp(max=0.999).float()).cumprod(0)
