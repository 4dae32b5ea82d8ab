"""Running a trained policy in your own control loop. Needs torch, but no simulator."""

from os import PathLike
from pathlib import Path

import numpy as np

from pacact_engine.core.features import STATE, TIP_HISTORY, Array, Observation
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.devices import choose_device
from pacact_engine.policies.policy import Policy
from pacact_engine.robots.tip_history import TipHistory

_ONLY = np.zeros(1, np.int64)


class LoadedPolicy:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._controller = policy, Controller(policy, 1)
        self._history = TipHistory(1, policy.config.tip_history)
        self.config = policy.config
        """`inputs` gives each input's name and shape; `arm` the kinematics behind relative actions."""

    def _batch(self, observation: Observation) -> Observation:
        """Check the observation, and unless it has the tip's history add ours, which moves on with each call."""
        batch = {}
        given = {
            key: shape
            for key, shape in self.config.inputs.items()
            if key != TIP_HISTORY or key in observation
        }
        for key, shape in given.items():
            if key not in observation:
                raise ValueError(f"The observation has no {key!r}. It needs: {', '.join(given)}")
            values = np.array(observation[key], order="C")
            if values.shape != shape:
                raise ValueError(f"{key!r} has the shape {values.shape}; the policy was trained on {shape}")
            if key in self.config.cameras and values.dtype != np.uint8:
                raise ValueError(f"{key!r} is {values.dtype}; images must be uint8, from 0 to 255")
            if not np.isfinite(values).all():
                raise ValueError(f"{key!r} holds NaN or infinity")
            batch[key] = values[None]
        if self.config.arm and self.config.tip_history and TIP_HISTORY not in batch:
            tip = self.config.arm.tip(batch[STATE])
            self._history.update(_ONLY, tip)
            batch[TIP_HISTORY] = self._history.seen_from(_ONLY, tip)
        return batch

    def predict_chunk(self, observation: Observation) -> Array:
        """The actions to execute before looking again, (steps, action size), in physical units."""
        batch = self._batch(observation)
        return np.concatenate(
            [self._controller.act(_ONLY, lambda _: batch) for _ in range(self.config.executed_steps)]
        )

    def select_action(self, observation: Observation) -> Array:
        """The action for this control step. The network runs only when a new chunk is due."""
        batch = self._batch(observation)
        return self._controller.act(_ONLY, lambda _: batch)[0]

    def reset(self) -> None:
        """Call at the start of each episode."""
        self._controller.reset(_ONLY)
        self._history.reset(_ONLY)


def load_policy(path: str | PathLike[str], device: str | None = None) -> LoadedPolicy:
    """Load a checkpoint folder of ours, or a LeRobot ACT one. By default on CUDA if there is one."""
    return LoadedPolicy(read_policy(Path(path), choose_device(device)).freeze())
