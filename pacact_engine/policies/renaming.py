"""Giving an imported checkpoint's inputs the names that a task has for them. Loads no torch."""

from collections.abc import Mapping
from typing import TypeVar

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import (
    ACTION,
    ENVIRONMENT_STATE,
    FORCE,
    STATE,
    TIP_HISTORY,
    Shapes,
    past_key,
    split_key,
)
from pacact_engine.data.renaming import Renaming
from pacact_engine.policies.config import PolicyConfig

_VECTORS = (ACTION, STATE, ENVIRONMENT_STATE, FORCE, TIP_HISTORY)
_MAX_NAME_LENGTH = 100

Value = TypeVar("Value")


def with_new_keys(values: Mapping[str, Value], renaming: Renaming) -> dict[str, Value]:
    """Return a mapping by input under the new names, in its old order. Past steps' inputs follow theirs."""
    renamed = {}
    for key, value in values.items():
        name, age = split_key(key)
        renamed[past_key(renaming.get(name, name), age)] = value
    return renamed


def renamed_inputs(inputs: Shapes, renaming: Renaming) -> Shapes:
    """Return a checkpoint's inputs under the new names. A renaming that cannot hold is refused."""
    for theirs, ours in renaming.items():
        if theirs not in inputs:
            raise PacactError(f"{theirs} cannot be renamed. The checkpoint's inputs are: {', '.join(inputs)}")
        is_camera_as_vector = len(inputs[theirs]) == 3 and ours in _VECTORS
        if (
            is_camera_as_vector
            or split_key(ours)[1]
            or not ours.isprintable()
            or len(ours) > _MAX_NAME_LENGTH
        ):
            raise PacactError(f"{theirs} cannot be renamed to {ours!r}")
    renamed = with_new_keys(inputs, renaming)
    if len(renamed) < len(inputs):
        raise PacactError("Two of the checkpoint's inputs would have the same name. Rename one of them")
    return renamed


def renamed_config(config: PolicyConfig, renaming: Renaming) -> PolicyConfig:
    """Return the config of the same network, with other names for its cameras."""
    inputs = renamed_inputs(config.inputs, renaming)
    for theirs, ours in renaming.items():
        if theirs != ours and theirs not in config.cameras:
            raise PacactError(
                f"{theirs} cannot be renamed: this policy knows all but its cameras by their names"
            )
    return config.model_copy(update={"inputs": inputs, "shrink": with_new_keys(config.shrink, renaming)})
