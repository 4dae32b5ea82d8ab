"""What every task offers: a batch of environments that reset, observe and step by index."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np

from pacact_engine.core.features import Array, Observation
from pacact_engine.spec.settings import Demos, Disturbances, Recipe
from pacact_engine.spec.tasks import TASKS


@dataclass(frozen=True)
class Step:
    """One control step of n environments. Every array has n rows."""

    tip_m: Array
    wrench: Array
    """The sensor's force (N) and torque (N m) at the step's end, less the tool's weight."""
    force_n: Array
    peak_force_n: Array
    regions: Array
    coverage: Array
    success: Array
    fault: Array
    """The simulation failed, and must be reset before its next step."""
    reward_terms: dict[str, Array]
    loose_part: Array | None = None
    """If the part can move: its position in mm and its yaw, (n, 4)."""

    @property
    def reward(self) -> Array:
        return sum(self.reward_terms.values())  # type: ignore[return-value]


Demonstrator = Callable[[Array, int], tuple[Array, Array, Array]]
"""(environment ids, control step) to the actions to record, the noisy ones to execute, and which are last."""


@dataclass(frozen=True)
class Setup:
    count: int
    recipe: Recipe
    control_hz: int
    horizon: int
    disturbances: Disturbances
    randomised: bool
    tip_history: int


class Task(ABC):
    joint_names: tuple[str, ...] = ()
    action_names: tuple[str, ...]
    has_loose_part = False

    @abstractmethod
    def reset(self, ids: Array, seeds: Array) -> None:
        """Start new episodes. Each depends on its seed alone, not on its place in the batch."""

    @abstractmethod
    def step(self, ids: Array, actions: Array) -> Step: ...

    @abstractmethod
    def observe(self, ids: Array) -> Observation:
        """All that a policy may see."""

    @abstractmethod
    def true_state(self, ids: Array) -> Array:
        """(n, size) features near unit scale, of all that decides what to do next, force apart."""

    @abstractmethod
    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        """The script for environments 0 to len(seeds) - 1, which were just reset with `seeds`."""

    @abstractmethod
    def retreat(self, ids: Array) -> Array:
        """The next actions that lift the tool clear."""

    @abstractmethod
    def part_m(self, ids: Array) -> Array:
        """(n, 3) positions at which the part was placed, for drawings and analysis."""

    @abstractmethod
    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        """Distance of one environment's path, (steps, 3), from its reference. None if it never started."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Live views of all the state, after a first reset. Saved values are written into them to resume."""

    def restored(self) -> None:  # noqa: B027 (most tasks need nothing more)
        """Called once saved values are in `arrays`."""

    def poses(self, ids: Array) -> Array:
        """(n, size) values from which the cameras can be drawn again, if they can."""
        return np.empty((len(ids), 0))

    def unseen(self, ids: Array) -> Observation:
        """What a dataset records beside the observations."""
        return {}


def make_task(
    name: str,
    count: int,
    recipe: Recipe,
    condition: Disturbances | None = None,
    *,
    training: bool = False,
    tip_history: int = 0,
) -> Task:
    """In `training`, the recipe's randomisation takes the place of a condition."""
    disturbances = recipe.randomise if training else condition or Disturbances()
    setup = Setup(
        count, recipe, TASKS[name].control_hz, TASKS[name].horizon, disturbances, training, tip_history
    )
    return resolve_name(TASKS[name].implementation)(setup)
