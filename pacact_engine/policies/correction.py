"""A learnt correction to the chunks of a frozen policy, its base. All values are normalised."""

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.core.features import BASE_ACTIONS
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.layers.encoder import ObservationEncoder
from pacact_engine.policies.network import ChunkNetwork, Inputs
from pacact_engine.policies.playback import SpeedHead

_KNOTS = 5
_HIDDEN = 256
MLP_GAIN = 2.5
LINEAR_GAIN = 16.0
"""Adam moves every weight about equally far. With these gains, a step moves the chunk about as far as ACT's."""


def linear_splines(steps: int, count: int) -> Tensor:
    """Return the (steps, knots) weights that interpolate between up to `count` knots, which lie closest at first."""
    knots = np.unique(np.round((steps - 1) * np.linspace(0, 1, count) ** 2))
    weights = [np.interp(np.arange(steps), knots, unit) for unit in np.eye(len(knots))]
    return torch.tensor(np.column_stack(weights), dtype=torch.float32)


class Correction(nn.Module):
    """From an observation's features and the base's (n, K, d) chunk to a smooth change of it, which starts at 0.

    The change is an MLP's, plus a linear function of the chunk. By that it can take away what the base got wrong,
    without having to learn the base's errors from the observation.
    """

    splines: Tensor
    fitting: Tensor

    def __init__(self, feature_size: int, chunk_size: int, action_size: int) -> None:
        super().__init__()
        splines = linear_splines(chunk_size, _KNOTS)
        self.register_buffer("splines", splines)
        self.register_buffer("fitting", torch.linalg.pinv(splines).contiguous())
        knots = splines.shape[1]
        output = nn.Linear(_HIDDEN, knots * action_size)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.mlp = nn.Sequential(
            nn.Linear(feature_size + knots * action_size, _HIDDEN),
            nn.LayerNorm(_HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.SiLU(),
            output,
        )
        self.linear = nn.Parameter(torch.zeros(knots, knots, action_size))

    def forward(self, features: Tensor, chunk: Tensor) -> Tensor:
        at_knots = self.fitting @ chunk
        change = self.mlp(torch.cat([features, at_knots.flatten(1)], dim=1)).view(at_knots.shape)
        linear_change = (self.linear * at_knots[:, None]).sum(dim=2)
        return self.splines @ (MLP_GAIN * change + LINEAR_GAIN * linear_change)


class Corrected(ObservationEncoder, ChunkNetwork):
    """A frozen base, and a correction with an encoder and a playback speed of its own."""

    def __init__(self, config: PolicyConfig, base: ChunkNetwork | None) -> None:
        """Without a `base`, as for a policy server, the base's chunk must be among the inputs."""
        super().__init__(config)
        width = config.network.dim_model
        self.base = base.requires_grad_(False) if base else None
        self.correction = Correction(3 * width, config.network.chunk_size, config.action_size)
        self.pace_head = SpeedHead(width)

    def start_from(self, network: ChunkNetwork) -> None:
        """Make `network` the base. If it has our kind of encoder, the correction's starts as a copy of it."""
        assert self.base
        weights = network.state_dict()
        for module in (self, self.base) if isinstance(network, ObservationEncoder) else (self.base,):
            module.load_state_dict(weights, strict=False)

    def base_chunk(self, inputs: Inputs, noise: Tensor | None) -> Tensor:
        """Return the base's K actions, (batch, K, d). If the inputs hold them, the base is not run."""
        if BASE_ACTIONS in inputs:
            return inputs[BASE_ACTIONS]
        assert self.base
        return self.base.predict(inputs, self.config.network.chunk_size, noise)

    def with_summary(self, inputs: Inputs, noise: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the K corrected actions, the log of their speed, and the mean of the encoder's tokens."""
        chunk = self.base_chunk(inputs, noise)
        memory, _ = self.encode(inputs)
        summary = memory.mean(dim=1)
        features = torch.cat([memory[:, :2].flatten(1), summary], dim=1)
        return chunk + self.correction(features, chunk), self.pace_head(summary), summary

    def with_speed(self, inputs: Inputs, steps: int) -> tuple[Tensor, Tensor | None]:
        chunk, log_speed, _ = self.with_summary(inputs)
        return chunk, log_speed

    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        return self.with_summary(inputs, noise)[0][:, :steps]
