"""The cosine noise schedule, and deterministic DDIM sampling under it."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from pacact_engine.policies.layers.transformer import sequence_positions

_LIMIT = 10.0
"""On each estimate of the normalised actions. At the highest levels, one made from predicted noise is wild."""


class Schedule(nn.Module):
    """Nichol and Dhariwal's. Level 0 is almost clean, and the last level almost pure noise."""

    signal: Tensor
    codes: Tensor

    def __init__(self, levels: int, width: int) -> None:
        super().__init__()
        kept = (
            torch.cos((torch.arange(levels + 1, dtype=torch.float64) / levels + 0.008) / 1.008 * math.pi / 2)
            ** 2
        )
        signal = (kept[1:] / kept[:-1]).clamp(min=0.001).cumprod(dim=0)
        self.levels = levels
        self.register_buffer("signal", signal.float(), persistent=False)
        self.register_buffer("codes", sequence_positions(levels, width), persistent=False)
        self.embedding = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, level: Tensor) -> Tensor:
        """(n,) levels to their (n, width) embedding."""
        return self.embedding(self.codes[level])

    def draw(self, count: int) -> Tensor:
        return torch.randint(self.levels, (count,), device=self.signal.device)

    def noised(self, clean: Tensor, noise: Tensor, level: Tensor) -> Tensor:
        signal = self.signal[level].view(-1, *[1] * (clean.dim() - 1))
        return signal.sqrt() * clean + (1 - signal).sqrt() * noise

    def sample(
        self,
        predict: Callable[[Tensor, Tensor], Tensor],
        noise: Tensor,
        steps: int,
        predicts_noise: bool = False,
    ) -> Tensor:
        """`predict` takes the noisy values and their level, (1,)."""
        x = clean = noise
        levels = [math.ceil(self.levels * left / steps) - 1 for left in range(steps, 0, -1)]
        for level, lower in pairwise([*levels, 0]):
            signal, now = self.signal[level], torch.full((1,), level, device=x.device)
            clean = predict(x, now)
            if predicts_noise:
                clean = ((x - (1 - signal).sqrt() * clean) / signal.sqrt()).clamp(-_LIMIT, _LIMIT)
            x = self.noised(
                clean, (x - signal.sqrt() * clean) / (1 - signal).sqrt(), now.new_full((1,), lower)
            )
        return clean
