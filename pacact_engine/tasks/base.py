"""What every task offers: a batch of environments that reset, observe and step by index."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from pacact_engine.features import Array, Observation
from pacact_engine.kinematics import Arm
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.settings import Condition, Demos, Recipe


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

    @property
    def reward(self) -> Array:
        return sum(self.reward_terms.values())  # type: ignore[return-value]


Demonstrator = Callable[[Array, int], tuple[Array, Array, Array]]
"""(environment ids, control step) to the actions to record, the noisy ones to execute, and which are last."""


class Task(ABC):
    arm: Arm
    joint_names: tuple[str, ...]
    action_names: tuple[str, ...]
    action_low: Array
    action_high: Array

    @abstractmethod
    def __init__(self, count: int, recipe: Recipe, condition: Condition, control_hz: int) -> None: ...

    @abstractmethod
    def reset(self, ids: Array, seeds: Array) -> None:
        """Start new episodes. Each depends on its seed alone, not on its place in the batch."""

    @abstractmethod
    def observe(self, ids: Array) -> Observation:
        """All that a policy may see."""

    @abstractmethod
    def step(self, ids: Array, actions: Array) -> Step: ...

    @abstractmethod
    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        """The script for environments 0 to len(seeds) - 1, which were just reset with `seeds`."""

    @abstractmethod
    def retreat(self, ids: Array) -> Array:
        """The next actions that lift the tool clear."""

    @abstractmethod
    def part_m(self, ids: Array) -> Array:
        """(n, 3) positions of the part, for drawings and analysis."""

    @abstractmethod
    def path_error_mm(self, index: int, tip_m: Array, regions: Array) -> float | None:
        """Distance of one environment's path, (steps, 3), from its reference. None if it never started."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Live views of all the state. Writing saved values into them restores it."""


def make_task(name: str, count: int, recipe: Recipe, condition: Condition | None = None) -> Task:
    info = TASKS[name]
    return resolve_name(info.implementation)(count, recipe, condition or Condition(), info.control_hz)
