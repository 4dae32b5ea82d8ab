"""Building a task by its name, with the wrappers that a job asks for."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.spec.groups import BaseRecipe
from pacact_engine.spec.settings import Disturbances
from pacact_engine.spec.settings.world import DELAYS, IMAGE_DISTURBANCES
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import Setup, Task
from pacact_engine.tasks.randomisation import NOMINAL, is_disturbed
from pacact_engine.tasks.wrappers.checks import Checked
from pacact_engine.tasks.wrappers.images import DisturbedImages
from pacact_engine.tasks.wrappers.past import ActionDelay, ObservationDelay, PastFrames, WithTipHistory
from pacact_engine.tasks.wrappers.reward import Rewarded


def make_task(
    name: str,
    count: int,
    recipe: BaseRecipe,
    condition: Disturbances | None = None,
    *,
    training: bool = False,
    memory: tuple[int, int] = (0, 1),
) -> Task:
    """Build `count` environments. In `training`, the recipe's randomisation takes the place of a condition.

    `memory` is the length of the tip's history and the number of observed steps, as `PolicyConfig.memory` gives.
    """
    info = TASKS[name]
    disturbances = recipe.randomise if training else condition or NOMINAL
    setup = Setup(count, info, recipe, disturbances, training)
    left_to_wrappers = {key: getattr(NOMINAL, key) for key in (*DELAYS, *IMAGE_DISTURBANCES)}
    own_setup = replace(setup, disturbances=disturbances.model_copy(update=left_to_wrappers))

    task: Task = Checked(resolve_name(info.implementation)(own_setup), info)
    task = Rewarded(task, info, recipe.reward)
    tip_history, observation_steps = memory
    if tip_history and info.arm:
        task = WithTipHistory(task, count, info.arm, tip_history)
    if is_disturbed(disturbances, *IMAGE_DISTURBANCES):
        task = DisturbedImages(task, setup)
    if disturbances.observation_delay_steps:
        task = ObservationDelay(task, setup)
    if observation_steps > 1:
        task = PastFrames(task, count, observation_steps)
    if disturbances.action_delay_steps:
        task = ActionDelay(task, setup)
    return task


def check_declared(task: Task, name: str, recipe: BaseRecipe) -> None:
    """Raise unless a task shows what its description says. The planner trusts that, and a lab writes it by hand."""
    info, first = TASKS[name], np.zeros(1, np.int64)
    task.reset(first, first)
    observation = {key: values.copy() for key, values in task.observe(first).items()}
    shown = {key: values.shape[1:] for key, values in observation.items()}
    action_size = len(task.action_names) or info.action_size
    if (shown, action_size) != (info.observed(recipe.scene), info.action_size):
        raise PacactError(
            f"The task {name} is described wrongly. It has inputs={shown} and action_size={action_size}."
        )
    task.reset(first, first)
    for key, values in task.observe(first).items():
        # Images are left out, since a GPU need not draw a scene alike twice.
        if values.ndim == 2 and not np.allclose(values, observation[key], atol=1e-4):
            raise PacactError(
                f"The task {name} starts with another {key} when it is reset with the same seed. Paired tests, "
                "resuming and videos need an episode to follow from its seed: draw from a generator seeded with it."
            )
