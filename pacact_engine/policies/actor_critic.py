"""PAC-ACT's actor and critic, both transferred from a pretrained ACT."""

from torch import Tensor, nn

from pacact_engine.features import Array
from pacact_engine.policies.act import Inputs, ObservationEncoder
from pacact_engine.policies.policy import Policy

_VALUE_WIDTH = 256


class Actor(nn.Module):
    """ACT without its CVAE encoder, as the mean of a diagonal Gaussian over the first c actions."""

    def __init__(self, pretrained: Policy, chunk_steps: int, sigma: Array) -> None:
        """`sigma` is the starting SD of each action component, in physical units."""
        super().__init__()
        self.policy = pretrained.without_cvae(chunk_steps)
        self.model = self.policy.model
        # The latent is zero, so its token is this layer's bias alone.
        self.model.encoder_latent_input_proj.weight.requires_grad_(False)
        self.log_sigma = nn.Parameter(
            pretrained.tensor(sigma / pretrained.action_scale(chunk_steps).std).log()
        )

    def forward(self, inputs: Inputs) -> Tensor:
        """The mean, (batch, c, d)."""
        return self.model(inputs, steps=self.policy.config.executed_steps)


class Critic(ObservationEncoder):
    """An independent copy of the visual and Transformer encoders, mean-pooled, then an MLP."""

    def __init__(self, pretrained: Policy) -> None:
        super().__init__(pretrained.config)
        weights = pretrained.model.state_dict()
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
        self.encoder_latent_input_proj.weight.requires_grad_(False)
        self.value_head = nn.Sequential(
            nn.Linear(pretrained.config.network.dim_model, _VALUE_WIDTH),
            nn.ReLU(),
            nn.Linear(_VALUE_WIDTH, _VALUE_WIDTH),
            nn.ReLU(),
            nn.Linear(_VALUE_WIDTH, 1),
        )
        self.to(pretrained.device).eval()

    def forward(self, inputs: Inputs) -> Tensor:
        """The value, (batch,)."""
        return self.value_head(self.encode(inputs)[0].mean(dim=1))[:, 0]
