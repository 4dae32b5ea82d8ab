"""The cosine noise schedule, and deterministic DDIM sampling under it."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from pacact_engine.policies.layers.transformer import sequence_positions

_LIMIT = 10.0
"""On each estimate of the normalised actions. At the last timesteps, one made from predicted noise is wild."""
_MAX_ERROR_GAIN = 10.0
"""An error in predicted noise grows by 1 / sqrt(alphas_cumprod) in the estimate of the clean values: 2,000 times at
the last of 100 timesteps. So a network that predicts noise starts sampling where that gain is still below this."""


class NoiseSchedule(nn.Module):
    """Nichol and Dhariwal's cosine schedule. Timestep 0 is almost clean, and the last almost pure noise."""

    alphas_cumprod: Tensor
    codes: Tensor

    def __init__(self, timesteps: int, width: int) -> None:
        super().__init__()
        self.timesteps = timesteps
        shares = torch.arange(timesteps + 1, dtype=torch.float64) / timesteps
        alpha_bars = torch.cos((shares + 0.008) / 1.008 * math.pi / 2) ** 2
        alphas = (alpha_bars[1:] / alpha_bars[:-1]).clamp(min=0.001)
        self.register_buffer("alphas_cumprod", alphas.cumprod(dim=0).float(), persistent=False)
        self._stable_timesteps = int((self.alphas_cumprod >= _MAX_ERROR_GAIN**-2).sum())
        self.register_buffer("codes", sequence_positions(timesteps, width), persistent=False)
        self.embedding = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, timestep: Tensor) -> Tensor:
        """Embed (n,) timesteps as (n, width)."""
        return self.embedding(self.codes[timestep])

    def draw(self, count: int) -> Tensor:
        """Draw timesteps uniformly."""
        return torch.randint(self.timesteps, (count,), device=self.alphas_cumprod.device)

    def noised(self, clean: Tensor, noise: Tensor, timestep: Tensor) -> Tensor:
        """Return sqrt(a) × clean + sqrt(1 − a) × noise, where a is the timestep's `alphas_cumprod`."""
        alpha_bar = self.alphas_cumprod[timestep].view(-1, *[1] * (clean.dim() - 1))
        return alpha_bar.sqrt() * clean + (1 - alpha_bar).sqrt() * noise

    def sample(
        self,
        predict: Callable[[Tensor, Tensor], Tensor],
        noise: Tensor,
        steps: int,
        predicts_noise: bool = False,
        starts_at_last_timestep: bool = False,
    ) -> Tensor:
        """Denoise in `steps` DDIM steps. `predict` takes the noisy values and their timestep, (1,).

        With `starts_at_last_timestep`, even a network that predicts noise is first asked there.
        """
        starts_late = predicts_noise and not starts_at_last_timestep
        count = self._stable_timesteps if starts_late else self.timesteps
        timesteps = [math.ceil(count * left / steps) - 1 for left in range(steps, 0, -1)]
        noisy = clean = noise
        for index, (timestep, following) in enumerate(pairwise([*timesteps, 0])):
            alpha_bar = self.alphas_cumprod[timestep]
            now = torch.full((1,), timestep, device=noisy.device)
            clean = predict(noisy, now)
            if predicts_noise:
                clean = ((noisy - (1 - alpha_bar).sqrt() * clean) / alpha_bar.sqrt()).clamp(-_LIMIT, _LIMIT)
            if starts_late and index == 0:
                # The start holds no signal. Taking some out of it would pull every sample towards 0.
                implied_noise = noise
            else:
                implied_noise = (noisy - alpha_bar.sqrt() * clean) / (1 - alpha_bar).sqrt()
            noisy = self.noised(clean, implied_noise, now.new_full((1,), following))
        return clean
