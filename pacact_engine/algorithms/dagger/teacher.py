"""The teacher: a small network from the simulator's true state to a chunk of actions.

That state is measured from the part, so a few demonstrations cover every place that the part can lie in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pacact_engine.algorithms.dagger.settings import Teaching
from pacact_engine.algorithms.optimiser import Optimiser, warm_cosine
from pacact_engine.core.features import ACTION, STATE, TRUE_STATE, Array, Observation
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.normalisation import Scale
from pacact_engine.policies.objective import masked_error
from pacact_engine.policies.policy import Policy, action_origin

_SCALE_FLOOR = 1e-6
_SCALE_SAMPLES = 5000
_BATCH = 128
_RATE = 5e-3
_WEIGHT_DECAY = 1e-2
_EARLY_SHARE = 0.3


class Teacher(nn.Module):
    """An MLP. Where actions are positions of the tip, it predicts them from the tip, whatever the student does."""

    def __init__(
        self, student: Policy, width: int, relative: bool, observations: Observation, actions: Array
    ) -> None:
        """`observations` and their (n, K, d) `actions` are samples of the demonstrations, which set the scale."""
        super().__init__()
        self._student = student
        self._config = student.config.model_copy(update={"relative_actions": relative})
        offsets = actions - action_origin(self._config, observations)
        self._scale = Scale(offsets.mean(axis=0), np.maximum(offsets.std(axis=0), _SCALE_FLOOR))
        # Far from the demonstrations the network extrapolates, and commands beyond theirs are never right.
        self._limits = None if relative else (actions.min(axis=(0, 1)), actions.max(axis=(0, 1)))
        self.layers = nn.Sequential(
            nn.Linear(observations[TRUE_STATE].shape[1], width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, actions[0].size),
            nn.Unflatten(1, actions.shape[1:]),
        ).to(student.device)

    def forward(self, observations: Observation) -> Tensor:
        """Return (n, K, d) actions on the scale of `targets`."""
        return self.layers(self._student.tensor(observations[TRUE_STATE]))

    def targets(self, actions: Array, observations: Observation) -> Tensor:
        """Bring physical actions to the teacher's own scale."""
        mean, std = self._scale
        return self._student.tensor((actions - action_origin(self._config, observations) - mean) / std)

    @torch.no_grad()
    def label(self, observations: Observation) -> Tensor:
        """Return (n, K, d) actions on the student's scale."""
        mean, std = self._scale
        actions = self(observations).cpu().numpy() * std + mean + action_origin(self._config, observations)
        if self._limits:
            actions = actions.clip(*self._limits)
        return self._student.normalised(actions, observations)


def fit_teacher(
    student: Policy,
    demos: dict[str, Any],
    settings: Teaching,
    relative: bool,
    seed: int,
    tick: Callable[[], None],
) -> Teacher:
    """Fit a teacher to the demonstrations' joints, true states, actions and lengths. A seed gives one teacher."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    inputs = {key: demos[key] for key in (STATE, TRUE_STATE) if key in demos}
    chunks = Chunks(inputs, demos[ACTION], demos["lengths"], student.config.network.chunk_size)
    rows = chunks.sample(rng, _SCALE_SAMPLES, 0)
    teacher = Teacher(
        student, settings.teacher_width, relative, chunks.observations(rows), chunks.actions(rows)[0]
    )
    optimiser = Optimiser(teacher, _RATE, weight_decay=_WEIGHT_DECAY)
    for update in range(settings.teacher_updates):
        rows = chunks.sample(rng, _BATCH, _EARLY_SHARE)
        observations = chunks.observations(rows)
        actions, padding = chunks.actions(rows)
        targets = teacher.targets(actions, observations)
        loss = masked_error(teacher(observations), targets, torch.as_tensor(padding, device=student.device))
        optimiser.step(loss, warm_cosine(update, settings.teacher_updates))
        tick()
    return teacher
