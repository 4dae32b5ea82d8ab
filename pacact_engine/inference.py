"""Running a trained policy in your own control loop. Needs torch, but no simulator."""

from collections import deque
from os import PathLike
from pathlib import Path

import numpy as np

from pacact_engine.core.features import (
    STATE,
    TIP_HISTORY,
    Array,
    Observation,
    image_dtype,
    is_depth,
    split_key,
)
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.controller import Controller
from pacact_engine.policies.devices import choose_device
from pacact_engine.policies.limits import Limits
from pacact_engine.policies.policy import Policy
from pacact_engine.robots.tip_history import TipHistory

_ONLY = np.zeros(1, np.int64)


class LoadedPolicy:
    """A policy with the memory of one episode: its queue of actions, and whatever it sees of the past.

    Its actions keep to the checkpoint's limits. An input that is far outside the training range raises a ValueError.
    """

    def __init__(self, policy: Policy) -> None:
        self._controller = Controller(policy, _ONLY)
        self.limits = self._controller.limits = policy.config.limits or Limits()
        self._accepted = {key: self.limits.accepted_inputs(key) for key in policy.config.inputs}
        self._tips = TipHistory(1, policy.config.tip_history)
        self._earlier: deque[Observation] = deque(maxlen=policy.config.observation_steps)
        self.config = policy.config
        """`inputs` gives each input's name and shape; `arm` the kinematics behind relative actions."""

    def _check_range(self, key: str, values: Array) -> None:
        accepted = self._accepted[key]
        if accepted is None:
            return
        outside = (values < accepted[0]) | (values > accepted[1])
        if outside.any():
            index = outside.argmax()
            low, high = self.limits.training_inputs[split_key(key)[0]].arrays()
            raise ValueError(
                f"{key!r} is far outside the training range: its component {index} is {values[index]:.4g}, and was "
                f"between {low[index]:.4g} and {high[index]:.4g} in training. Check its units and its order"
            )

    def _act(self, batch: Observation) -> Array:
        """Return the next action, as a batch of one."""
        action = self._controller.act(_ONLY, lambda _: batch)
        if not np.isfinite(action).all():
            raise ValueError("The policy's action holds NaN or infinity")
        return action

    def _checked(self, observation: Observation, key: str) -> Array:
        """Return one input as a batch of one."""
        shape = self.config.inputs[key]
        if key not in observation:
            needed = [name for name in self.config.inputs if name != TIP_HISTORY]
            raise ValueError(f"The observation has no {key!r}. It needs: {', '.join(needed)}")
        values = np.array(observation[key], order="C")
        if values.shape != shape:
            raise ValueError(f"{key!r} has the shape {values.shape}; the policy was trained on {shape}")
        if key in self.config.cameras and values.dtype != image_dtype(shape):
            wanted = (
                "depth must be uint16, in mm" if is_depth(shape) else "images must be uint8, from 0 to 255"
            )
            raise ValueError(f"{key!r} is {values.dtype}; {wanted}")
        if not np.isfinite(values).all():
            raise ValueError(f"{key!r} holds NaN or infinity")
        self._check_range(key, values)
        return values[None]

    def _present(self, observation: Observation) -> Observation:
        """Check the present inputs, and unless they have the tip's history add ours, which moves on with each call."""
        keys = [key for key in self.config.present_inputs if key != TIP_HISTORY or key in observation]
        batch = {key: self._checked(observation, key) for key in keys}
        if self.config.arm and self.config.tip_history and TIP_HISTORY not in batch:
            tip = self.config.arm.tip(batch[STATE])
            self._tips.update(_ONLY, tip)
            batch[TIP_HISTORY] = self._tips.seen_from(_ONLY, tip)
        return batch

    def predict_chunk(self, observation: Observation) -> Array:
        """Return the actions to execute before looking again, (steps, action size), in physical units.

        It does not see the steps in between, so a policy that observes past steps must be given them.
        """
        batch = self._present(observation)
        batch |= {key: self._checked(observation, key) for key in self.config.inputs if key not in batch}
        steps = self.config.executed_steps
        return np.concatenate([self._act(batch) for _ in range(steps)])

    def select_action(self, observation: Observation) -> Array:
        """Return the action for this control step. The network runs only when a new chunk is due."""
        self._earlier.appendleft(self._present(observation))
        batch = {}
        for key in self.config.inputs:
            name, age = split_key(key)
            batch[key] = self._earlier[min(age, len(self._earlier) - 1)][name]
        return self._act(batch)[0]

    def reset(self) -> None:
        """Call at the start of each episode."""
        self._controller.reset(_ONLY)
        self._tips.reset(_ONLY)
        self._earlier.clear()


def load_policy(path: str | PathLike[str], device: str | None = None) -> LoadedPolicy:
    """Load a checkpoint folder of ours, or a LeRobot ACT one. By default on CUDA if there is one."""
    return LoadedPolicy(read_policy(Path(path), choose_device(device)).freeze())
