"""Names of observations and actions, as LeRobot spells them."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Observation = dict[str, Array]
"""Images are uint8, height x width x 3. A batch adds a leading axis."""

STATE = "observation.state"
ENVIRONMENT_STATE = "observation.environment_state"
FORCE = "observation.force"
TIP_HISTORY = "observation.tip_history"
IMAGE_PREFIX = "observation.images."
ACTION = "action"
WRENCH = "sensor.wrench"
TRUE_STATE = "sensor.true_state"
"""Both stay outside `observation.`, where LeRobot would take them for policy inputs."""
