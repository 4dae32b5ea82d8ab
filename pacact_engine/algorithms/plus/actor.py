"""What PAC-ACT+'s PPO trains: a policy with a playback speed, and a head that predicts the true state."""

from typing import NamedTuple

from torch import Tensor, nn

from pacact_engine.core.features import Observation
from pacact_engine.policies.policy import Policy

_HIDDEN = 128


class Proposal(NamedTuple):
    """What the actor makes of n observations."""

    chunk: Tensor
    """All K normalised actions, before any playback speed: (n, K, d)."""
    log_speed: Tensor
    """(n, 1)."""
    summary: Tensor
    """The encoder's output, averaged over its tokens: (n, width)."""


class Actor(nn.Module):
    """A paced policy, whose network is an `ObservationEncoder` with a `pace_head` and `with_summary`, as ACT is.

    Only the policy is saved, so the state's head costs a deployed policy nothing.
    """

    def __init__(self, policy: Policy, state_size: int) -> None:
        """With a `state_size` of 0 it predicts no state."""
        super().__init__()
        self.policy = policy
        self.model = policy.model
        self.state_head = None
        if state_size:
            width = policy.config.network.dim_model
            layers = nn.Linear(width, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, state_size)
            self.state_head = nn.Sequential(*layers).to(policy.device)

    def forward(self, observation: Observation) -> Proposal:
        return Proposal(*self.model.with_summary(self.policy.inputs(observation)))

    def summary(self, observation: Observation) -> Tensor:
        """Return a proposal's summary alone, for which only the encoder runs."""
        memory, _ = self.model.encode(self.policy.inputs(observation))
        return memory.mean(dim=1)

    def played(self, chunk: Tensor, log_speed: Tensor) -> Tensor:
        """Return the (n, c, d) normalised actions that chunks give at these playback speeds."""
        return self.policy.at_speed(chunk, log_speed, self.policy.config.executed_steps)
