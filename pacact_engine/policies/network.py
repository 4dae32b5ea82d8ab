"""What every policy's network offers. All values in and out are normalised."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from pacact_engine.policies.config import PolicyConfig

Inputs = dict[str, Tensor]
"""A batch of normalised observations.

Each camera is (batch, channels, height, width) under its own name. `observation.state` is
(batch, config.state_size), with any force, tip history and past steps in it, and
`observation.environment_state` is (batch, config.environment_size).
"""


class ChunkNetwork(nn.Module, ABC):
    """From observations to a chunk of actions. Its constructor takes a `PolicyConfig`, and nothing else."""

    config: PolicyConfig

    @abstractmethod
    def predict(self, inputs: Inputs, steps: int, noise: Tensor | None) -> Tensor:
        """Return the first `steps` of the K actions, (batch, steps, d).

        A policy that declares `samples` gets unit Gaussian `noise`, (batch, candidates, K, d), and draws no other.
        """

    def with_speed(self, inputs: Inputs, steps: int) -> tuple[Tensor, Tensor | None]:
        """Return `predict`'s actions and None, or all K actions and the log of their playback speed, (batch, 1)."""
        return self.predict(inputs, steps, None), None
