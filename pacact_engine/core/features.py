"""Names of observations and actions, as LeRobot spells them."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Observation = dict[str, Array]
"""Images are uint8, height x width x 3. A batch adds a leading axis."""

Shapes = dict[str, tuple[int, ...]]
"""Of one observation's parts. Whatever has three axes is a camera."""

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
FORCE = "observation.force"
TIP_HISTORY = "observation.tip_history"
IMAGE_PREFIX = "observation.images."
ACTION = "action"
WRENCH = "sensor.wrench"
TRUE_STATE = "sensor.true_state"
"""Both stay outside `observation.`, where LeRobot would take them for policy inputs."""
FAILING = "next.failing"
"""In a dataset of failed episodes: whether a frame's action is in the failing part."""
