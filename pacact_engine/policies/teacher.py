"""The teacher: a small network from the simulator's true state to a chunk of actions.

That state is measured from the part, so a few demonstrations cover every place that the part can lie in.
"""

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.core.features import TRUE_STATE, Array, Observation
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.policy import Policy, action_origin

_SCALE_FLOOR = 1e-6


class Teacher(nn.Module):
    def __init__(self, student: Policy, width: int, seen: Observation, actions: Array) -> None:
        """`seen` and their (n, K, d) `actions` are samples of the demonstrations, which set the scale."""
        super().__init__()
        self._student = student
        self._relative = student.config.model_copy(update={"relative_actions": not student.config.increments})
        offsets = actions - action_origin(self._relative, seen)
        self._scale = Scale(offsets.mean(axis=0), np.maximum(offsets.std(axis=0), _SCALE_FLOOR))
        # Far from the demonstrations the network extrapolates, and increments beyond theirs are never right.
        self._limits = (
            (actions.min(axis=(0, 1)), actions.max(axis=(0, 1))) if student.config.increments else None
        )
        self.layers = nn.Sequential(
            nn.Linear(seen[TRUE_STATE].shape[1], width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, actions[0].size),
            nn.Unflatten(1, actions.shape[1:]),
        ).to(student.device)

    def forward(self, seen: Observation) -> Tensor:
        """(n, K, d), on the scale of `targets`."""
        return self.layers(self._student.tensor(seen[TRUE_STATE]))

    def targets(self, actions: Array, seen: Observation) -> Tensor:
        mean, std = self._scale
        return self._student.tensor((actions - action_origin(self._relative, seen) - mean) / std)

    @torch.no_grad()
    def advise(self, seen: Observation) -> Tensor:
        """(n, K, d), on the student's scale."""
        mean, std = self._scale
        actions = self(seen).cpu().numpy() * std + mean + action_origin(self._relative, seen)
        return self._student.normalised(actions.clip(*self._limits) if self._limits else actions, seen)
