"""Diffusion Policy (Chi et al., 2023): a 1-D U-Net over the chunk, conditioned on the observation by FiLM."""

import torch
from torch import Tensor, nn

from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.diffusion.settings import NORM_GROUPS, Diffusion
from pacact_engine.policies.layers.denoising import NoiseSchedule
from pacact_engine.policies.layers.encoder import ObservationEncoder
from pacact_engine.policies.network import ChunkNetwork, Inputs


def _convolution(before: int, after: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(before, after, kernel, padding=kernel // 2), nn.GroupNorm(NORM_GROUPS, after), nn.SiLU()
    )


class _Block(nn.Module):
    def __init__(self, before: int, after: int, kernel: int, condition: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(before, after, kernel), _convolution(after, after, kernel)
        self.film = nn.Linear(condition, 2 * after)
        self.shortcut = nn.Identity() if before == after else nn.Conv1d(before, after, 1)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        gain, shift = self.film(condition)[..., None].chunk(2, dim=1)
        return self.second(torch.addcmul(shift, self.first(x), 1 + gain)) + self.shortcut(x)


class UNet(nn.Module):
    def __init__(self, size: int, channels: tuple[int, ...], kernel: int, condition: int) -> None:
        super().__init__()
        outer = channels[:-1]
        self.down = nn.ModuleList(
            _Block(before, after, kernel, condition)
            for before, after in zip((size, *outer), channels, strict=True)
        )
        self.halve = nn.ModuleList(nn.Conv1d(width, width, 3, 2, 1) for width in outer)
        self.middle = _Block(channels[-1], channels[-1], kernel, condition)
        self.widen = nn.ModuleList(
            nn.ConvTranspose1d(inner, width, 4, 2, 1)
            for width, inner in zip(outer, channels[1:], strict=True)
        )
        self.up = nn.ModuleList(_Block(2 * width, width, kernel, condition) for width in outer)
        self.head = nn.Conv1d(channels[0], size, 1)

    def forward(self, actions: Tensor, condition: Tensor) -> Tensor:
        """(n, K, d) to the same shape."""
        x, skips = actions.transpose(1, 2), []
        for level, block in enumerate(self.down):
            x = block(x, condition)
            if level < len(self.halve):
                skips.append(x)
                x = self.halve[level](x)
        x = self.middle(x, condition)
        for level in reversed(range(len(skips))):
            x = self.up[level](torch.cat([self.widen[level](x), skips[level]], dim=1), condition)
        return self.head(x).transpose(1, 2)


class DiffusionPolicy(ObservationEncoder, ChunkNetwork):
    """A U-Net that denoises the chunk, conditioned on a summary of the encoded observation."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        self.settings: Diffusion = config.own_settings()
        width = config.network.dim_model
        self.encoder_latent_input_proj.weight.requires_grad_(False)
        self.schedule = NoiseSchedule(self.settings.noise_levels, width)
        self.unet = UNet(config.action_size, self.settings.channels, self.settings.kernel, 4 * width)

    def summary(self, inputs: Inputs) -> Tensor:
        """(n, 3 * width): the encoder's first two tokens, and the mean of all."""
        memory, _ = self.encode(inputs)
        return torch.cat([memory[:, :2].flatten(1), memory.mean(dim=1)], dim=1)

    def forward(self, summary: Tensor, noisy: Tensor, timestep: Tensor) -> Tensor:
        """The clean actions or the noise, as the settings say."""
        return self.unet(noisy, torch.cat([summary, self.schedule(timestep).expand(len(summary), -1)], dim=1))

    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        assert noise is not None
        summary = self.summary(inputs)
        actions = self.schedule.sample(
            lambda noisy, timestep: self(summary, noisy, timestep),
            noise[:, 0],
            self.settings.sampling_steps,
            self.settings.predicts == "noise",
            self.config.starts_at_last_timestep,
        )
        return actions[:, :steps]
