"""PAC-ACT's actor and its critic."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from pacact_engine.core.features import Array
from pacact_engine.policies.layers.encoder import ObservationEncoder
from pacact_engine.policies.network import Inputs
from pacact_engine.policies.policy import Policy

_VALUE_WIDTH = 256


class Actor(nn.Module):
    """ACT without its CVAE encoder, as the mean of a diagonal Gaussian over the first c actions."""

    def __init__(self, policy: Policy, sigma: Array, samples_latent: bool) -> None:
        """`sigma` is each action's starting SD, (c, d), normalised."""
        super().__init__()
        self.policy = policy
        self.model = policy.model
        self._samples_latent = samples_latent
        self.steps = policy.config.executed_steps
        # A zero latent's token is this layer's bias alone.
        self.model.encoder_latent_input_proj.weight.requires_grad_(samples_latent)
        self.log_sigma = nn.Parameter(policy.tensor(sigma).log())
        if policy.config.paced:
            self.model.pace_head.requires_grad_(False)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """The chunk before any playback speed, and the log of a paced policy's playback speed, (batch, 1)."""
        size = len(next(iter(inputs.values()))), self.policy.config.network.latent_dim
        latent = torch.randn(size, device=self.policy.device) if self._samples_latent else None
        return self.model.with_speed(inputs, self.steps, latent)


def _value_head(size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(size, _VALUE_WIDTH),
        nn.ReLU(),
        nn.Linear(_VALUE_WIDTH, _VALUE_WIDTH),
        nn.ReLU(),
        nn.Linear(_VALUE_WIDTH, 1),
        nn.Flatten(0),
    )


class Critic(ObservationEncoder):
    """An independent copy of the visual and Transformer encoders, mean-pooled, then an MLP."""

    def __init__(self, pretrained: Policy, keeps_decoder: bool = False) -> None:
        super().__init__(pretrained.config)
        weights, network = pretrained.model.state_dict(), pretrained.config.network
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
        self.encoder_latent_input_proj.weight.requires_grad_(False)
        self.decoder = deepcopy(pretrained.model.decoder) if keeps_decoder else None
        self.queries = deepcopy(pretrained.model.decoder_pos_embed.weight) if keeps_decoder else None
        self.value_head = _value_head(network.dim_model * (network.chunk_size if keeps_decoder else 1))
        self.to(pretrained.device).eval()

    def forward(self, inputs: Inputs) -> Tensor:
        """The value, (batch,)."""
        memory, positions = self.encode(inputs)
        if self.decoder is None:
            return self.value_head(memory.mean(dim=1))
        return self.value_head(self.decoder(self.queries, memory, positions, None).flatten(1))
