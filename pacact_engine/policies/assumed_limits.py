"""The limits of a checkpoint that stores none, as those of release 0.1.0 and of LeRobot. Loads no torch.

Its task gives the range of actions, and its normalisation's statistics give the rest. Nothing in it says how large
its steps are, so they are not limited.
"""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from pacact_engine.core.features import ACTION, Array
from pacact_engine.core.files import reading
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.lerobot_config import WEIGHTS, read_config
from pacact_engine.policies.lerobot_scales import read_statistics
from pacact_engine.policies.limit_fitting import widened
from pacact_engine.policies.limits import Limits, Range
from pacact_engine.spec.tasks import TASKS

_ENDS = (("min", "max"), ("q01", "q99"), ("q10", "q90"))
_INPUT_DEVIATIONS = 2.0
_ACTION_DEVIATIONS = 3.0
_ACTION_DEVIATIONS_WITHOUT_ENDS = 15.0
"""A gripper that shuts in one frame of a hundred is then 10 standard deviations from its mean."""


def _own_statistics(folder: Path) -> dict[str, Array]:
    with reading(folder / WEIGHTS) as path:
        try:
            with safe_open(path, "numpy") as file:
                names = [name for name in file.keys() if not name.startswith("model.")]  # noqa: SIM118 (no dict)
                return {name: file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise ValueError(error) from None


def _seen(statistics: dict[str, Array], key: str, size: int, deviations: float) -> tuple[Array, Array] | None:
    """Return the range that holds all that the statistics say of a vector, or None if they say nothing."""

    def vector(name: str) -> Array:
        # After the joint angles, our statistics of the state go on with the tip's position.
        return statistics[f"{key}.{name}"].astype(float).ravel()[:size]

    def has(names: tuple[str, str]) -> bool:
        return all(f"{key}.{name}" in statistics and len(vector(name)) == size for name in names)

    ends = [vector(name) for pair in _ENDS if has(pair) for name in pair]
    if has(("mean", "std")):
        ends += [vector("mean") - deviations * vector("std"), vector("mean") + deviations * vector("std")]
    if not ends or not np.isfinite(ends).all():
        return None
    return np.min(ends, axis=0), np.max(ends, axis=0)


def assumed_limits(folder: Path, config: PolicyConfig, is_lerobot: bool) -> Limits:
    """Return the limits that follow from what the checkpoint in `folder` does hold."""
    statistics = read_statistics(folder, config) if is_lerobot else _own_statistics(folder)
    ranges = {}
    for key, shape in config.present_inputs.items():
        if key not in config.cameras and (seen := _seen(statistics, key, shape[0], _INPUT_DEVIATIONS)):
            ranges[key] = Range.between(*seen)
    limits = Limits(training_inputs=ranges)

    task = str(config.trained_on.get("task"))
    declared = TASKS[task].action_limits if task in TASKS else None
    if declared and len(declared[0]) == config.action_size:
        return limits.of_task(task, *declared)
    deviations = _ACTION_DEVIATIONS if f"{ACTION}.min" in statistics else _ACTION_DEVIATIONS_WITHOUT_ENDS
    seen = _seen(statistics, ACTION, config.action_size, deviations)
    # The statistics of relative actions are of offsets from the tip, and say nothing of where it may go.
    if seen is None or config.relative_actions:
        return limits
    return limits.model_copy(update={"actions": Range.between(*widened(*seen))})


def with_limits(folder: Path, config: PolicyConfig, is_lerobot: bool) -> PolicyConfig:
    """Return a checkpoint's config with its own limits, or else with assumed ones."""
    if config.limits:
        return config
    return config.model_copy(update={"limits": assumed_limits(folder, config, is_lerobot)})


def read_limited_config(folder: Path) -> PolicyConfig:
    """Read a checkpoint's config, with the limits that `load_policy` would enforce."""
    return with_limits(folder, *read_config(folder))
