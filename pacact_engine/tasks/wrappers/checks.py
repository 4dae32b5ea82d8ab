"""Holding a task to its description. A lab writes both, and NumPy would broadcast many a mistake in silence."""

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.tasks.base import Demonstrator, Step, Task
from pacact_engine.tasks.wrappers.base import Wrapper


def check_shape(what: str, values: Array, expected: tuple[int, ...]) -> None:
    """Raise unless a batch of values has this shape, whose first axis is the environments."""
    if np.shape(values) != expected:
        raise PacactError(
            f"{what} has the shape {np.shape(values)}. For {expected[0]} environments it must be {expected}."
        )


class Checked(Wrapper):
    """Refuses actions and steps of the wrong shape, and counts a force or reward that is not finite as a fault."""

    def __init__(self, inner: Task, info: TaskInfo) -> None:
        super().__init__(inner)
        self._info = info
        self._row_shapes = {"tip_m": (3,), "loose_part": (4 * info.drawing.loose_parts,), "wrench": (6,)}
        """The fields of a step that have more than one value for each environment."""
        self._checked_counts: set[int] = set()
        """A wrong shape can look right for one number of environments, so each number is checked once."""

    def _check_step(self, step: Step, count: int) -> None:
        if set(step.signals) != set(self._info.signals):
            raise PacactError(
                f"The task declares the signals {sorted(self._info.signals)}, and its step gave {sorted(step.signals)}."
            )
        if self._info.has_force and step.force_n is None:
            raise PacactError(
                "The task's step gave no force_n. If it measures none, declare has_force=False."
            )
        for name, given in vars(step).items():
            named = given if isinstance(given, dict) else {name: given}
            for key, values in named.items():
                if values is not None:
                    check_shape(f"The task's {key}", values, (count, *self._row_shapes.get(name, ())))

    def step(self, ids: Array, actions: Array) -> Step:
        check_shape("The batch of actions", actions, (len(ids), self._info.action_size))
        step = self.inner.step(ids, actions)
        if len(ids) not in self._checked_counts:
            self._check_step(step, len(ids))
            self._checked_counts.add(len(ids))
        forces = (step.force_n, step.peak_force_n) if self._info.has_force else ()
        broken = ~np.isfinite(sum((*forces, *step.reward_terms.values()), 0.0))
        if broken.any():
            step.fault = step.fault | broken
            step.reward_terms = {name: np.where(broken, 0, term) for name, term in step.reward_terms.items()}
        return step

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        script = self.inner.demonstrator(seeds, demos)

        def checked(ids: Array, now: int) -> tuple[Array, Array, Array]:
            recorded, executed, is_last = script(ids, now)
            for actions in (recorded, executed):
                check_shape("The demonstrator's action", actions, (len(ids), self._info.action_size))
            if not np.isfinite(recorded).all():
                raise PacactError("The demonstrator's action holds NaN or infinity.")
            return recorded, executed, is_last

        return checked
