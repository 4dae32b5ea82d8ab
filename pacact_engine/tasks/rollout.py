"""The one loop that plays episodes. Demonstrations, training, validation and tests all run through it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation
from pacact_engine.tasks.base import Step, Task

Observe = Callable[[Array], Observation]


class Driver(Protocol):
    """Whatever chooses the actions: a policy, a script, or chunks that were chosen before."""

    def act(self, ids: Array, observe: Observe, /) -> Array:
        """Return the next (n, d) actions. Cameras are drawn only for the environments that it observes."""


class Transition(NamedTuple):
    """One control step of the environments that are still playing."""

    now: int
    """The step's number in this rollout, from 0."""
    ids: Array
    actions: Array
    step: Step


class Replay:
    """A driver that plays given actions, (environments, steps, d), from the first step on."""

    def __init__(self, actions: Array) -> None:
        self._steps = iter(actions.swapaxes(0, 1))

    def act(self, ids: Array, observe: Observe) -> Array:
        return next(self._steps)[ids]


def _episode_ended(transition: Transition) -> Array:
    return transition.step.ended


def _refuse(ids: Array) -> None:
    raise PacactError("An action holds NaN or infinity.")


def rollout(
    task: Task,
    driver: Driver,
    ids: Array,
    steps: int,
    stops: Callable[[Transition], Array] = _episode_ended,
    on_broken_action: Callable[[Array], None] = _refuse,
) -> Iterator[Transition]:
    """Play the environments `ids` for up to `steps` control steps, and yield each.

    `stops` says which of them play no further. It is asked after the caller has seen the transition.
    An action that is not finite is never executed: its environment stops, and goes to `on_broken_action`.
    """
    for now in range(steps):
        if not len(ids):
            return
        actions = driver.act(ids, task.observe)
        finite = np.isfinite(actions).all(axis=1)
        if not finite.all():
            on_broken_action(ids[~finite])
            ids, actions = ids[finite], actions[finite]
        if len(ids):
            transition = Transition(now, ids, actions, task.step(ids, actions))
            yield transition
            ids = ids[~stops(transition)]
