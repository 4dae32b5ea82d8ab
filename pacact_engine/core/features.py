"""Names of observations and actions, as LeRobot spells them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Observation = dict[str, Array]
"""Images are uint8, height x width x 3, and depth images uint16 millimetres, height x width x 1.
A batch adds a leading axis."""

Shapes = dict[str, tuple[int, ...]]
"""Of one observation's parts. Whatever has three axes is a camera."""

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
FORCE = "observation.force"
TIP_HISTORY = "observation.tip_history"
IMAGE_PREFIX = "observation.images."
IMAGE = "observation.image"
"""The only camera of PushT."""
ACTION = "action"
BASE_ACTIONS = "base_actions"
"""An input of a correction: the (K, d) chunk of the frozen policy that it corrects."""
WRENCH = "sensor.wrench"
TRUE_STATE = "sensor.true_state"
"""Both stay outside `observation.`, where LeRobot would take them for policy inputs."""
FAILING = "next.failing"
"""In a dataset of failed episodes: whether a frame's action is in the failing part."""
BENCHMARK_SCORE = "benchmark_score"
"""A signal: the reward of a benchmark's own package. An episode's score is its largest value."""


def is_depth(shape: tuple[int, ...]) -> bool:
    """Return whether a camera of this (height, width, channels) shape gives depth."""
    return shape[-1] == 1


def image_dtype(shape: tuple[int, ...]) -> np.dtype[Any]:
    """Return the type of the pixels of a camera of this shape."""
    return np.dtype(np.uint16 if is_depth(shape) else np.uint8)


def past_key(key: str, age: int) -> str:
    """Return the name of an observation's part as it was `age` control steps ago."""
    return f"{key}.past{age}" if age else key


def split_key(key: str) -> tuple[str, int]:
    """Return the part and the age that `past_key` made a name from."""
    name, marker, age = key.rpartition(".past")
    return (name, int(age)) if marker and age.isdecimal() else (key, 0)
