"""The policy: its network, and its loss on demonstrations."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.network import ChunkNetwork, Inputs
from pacact_engine.policies.objective import ERROR, Batch, Losses, Objective, masked_error

IMAGE_SIDE = 16


class MlpNetwork(ChunkNetwork):
    """Flattens all its inputs into one vector, and predicts the whole chunk from it."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        settings = config.own_settings()
        pixels = 3 * IMAGE_SIDE**2 * len(config.cameras)
        self.layers = nn.Sequential(
            nn.Linear(config.state_size + config.environment_size + pixels, settings.width),
            nn.SiLU(),
            nn.Linear(settings.width, settings.width),
            nn.SiLU(),
            nn.Linear(settings.width, settings.chunk_size * config.action_size),
            nn.Unflatten(1, (settings.chunk_size, config.action_size)),
        )

    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        parts = [
            functional.adaptive_avg_pool2d(values, IMAGE_SIDE).flatten(1) if values.dim() == 4 else values
            for values in inputs.values()
        ]
        return self.layers(torch.cat(parts, dim=1))[:, :steps]


class MlpObjective(Objective):
    """The L1 error of the actions."""

    def losses(self, model: MlpNetwork, batch: Batch) -> Losses:
        predicted = model.predict(batch.inputs, batch.actions.shape[1], None)
        error = masked_error(predicted, batch.actions, batch.padding)
        return error, {ERROR: error}
