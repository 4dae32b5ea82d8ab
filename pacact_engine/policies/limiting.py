"""Holding a chunk of actions to a checkpoint's limits. Tests, `load_policy` and the ONNX export all do it here.

It keeps no state, so an ONNX file can do the same, and a client may execute as little of a chunk as it likes.
"""

import math
from types import ModuleType

import numpy as np

from pacact_engine.core.features import STATE, Array, Observation
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.limits import Limits, as_array


def present_position(
    config: PolicyConfig, observation: Observation, library: ModuleType = np
) -> Array | None:
    """Return where the robot is, (n, d), if the observation has that in the actions' coordinates."""
    if config.arm and config.commands_tip:
        return config.arm.pose(observation[STATE], library)
    if config.inputs.get(STATE) == (config.action_size,):
        return observation[STATE]
    return None


def _limit_steps(
    config: PolicyConfig, limits: Limits, chunks: Array, observation: Observation, library: ModuleType
) -> Array:
    is_increment = np.array(config.increments or [False] * config.action_size)
    max_step = as_array(limits.max_step)
    previous = present_position(config, observation, library)
    max_lead = math.inf if previous is None or not limits.max_lead else as_array(limits.max_lead)

    def constant(values: Array) -> Array:
        return library.asarray(values.tolist(), dtype=chunks.dtype)

    is_position = constant(~is_increment)
    first_bound = constant(np.where(is_increment, max_step, max_lead))
    later_bound = constant(max_step)
    actions = []
    for index in range(chunks.shape[1]):
        centre = 0.0 if previous is None else previous * is_position
        bound = later_bound if index else first_bound
        previous = library.minimum(library.maximum(chunks[:, index], centre - bound), centre + bound)
        actions.append(previous)
    return library.stack(actions, 1)


def limit_actions(
    config: PolicyConfig, limits: Limits, chunks: Array, observation: Observation, library: ModuleType = np
) -> Array:
    """Return (n, steps, d) physical actions within the limits. Those that already are stay the same to the bit.

    Each coordinate is held to its largest step, and then to its range. `library` is torch for tensors.
    """
    limited = chunks
    if limits.max_step:
        limited = _limit_steps(config, limits, limited, observation, library)
    if limits.actions:
        low, high = (library.asarray(end.tolist(), dtype=chunks.dtype) for end in limits.actions.arrays())
        limited = library.minimum(library.maximum(limited, low), high)
    # An infinite action is a fault, and must not pass for one at the limit.
    return library.where(library.abs(chunks) < math.inf, limited, chunks)


def limits_in_test(config: PolicyConfig, task: str) -> Limits:
    """Return the limits under which a test on `task` executes exactly the actions that a deployment would.

    A range that is the task's own is left to the task, which counts the actions that it clips.
    An ensemble averages actions that are clipped already, so it keeps the range.
    """
    limits = config.limits or Limits()
    if limits.task == task and config.ensemble_decay is None:
        return limits.model_copy(update={"actions": None})
    return limits
