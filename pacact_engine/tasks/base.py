"""What every task offers: a batch of environments that reset, observe and step by index.

Every array has one row for each of the environments in `ids`. Only `reset`, `step` and `observe` are required.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation
from pacact_engine.spec.groups import BaseRecipe
from pacact_engine.spec.settings import Demos, Disturbances
from pacact_engine.spec.task_info import TaskInfo

_NOWHERE: Any = False
_FLAGS = ("terminated", "truncated", "fault", "clipped")


@dataclass(kw_only=True)
class Step:
    """One control step of n environments. A task gives `success`, and of the rest whatever it has."""

    success: Array
    terminated: Array = _NOWHERE
    """The episode is over and has failed, as when a robot has fallen. Its value from here on is 0."""
    truncated: Array = _NOWHERE
    """The environment's own time limit has ended the episode."""
    fault: Array = _NOWHERE
    """The simulation failed, and must be reset before its next step."""
    clipped: Array = _NOWHERE
    """The action lay outside the task's limits, and was moved inside them."""
    reward_terms: dict[str, Array] = field(default_factory=dict)
    """The task's own reward, by term. The terms of the group `reward` are added to them."""
    signals: dict[str, Array] = field(default_factory=dict)
    """The (n,) values that `TaskInfo.signals` declares."""

    tip_m: Array | None = None
    """The (n, 3) point whose path the replay traces."""
    loose_part: Array | None = None
    """A part that can move: its position in mm and its yaw, (n, 4). Each further part adds four columns."""
    force_n: Array | None = None
    """The size of the contact force at the step's end."""
    peak_force_n: Array | None = None
    """Its largest size within the step. By default it is the reading."""
    wrench: Array | None = None
    """A sensor's force (N) and torque (N m) at the step's end, (n, 6)."""
    regions: Array | None = None
    """The number of milestones that the episode has reached."""
    coverage: Array | None = None
    """The share of the task that is done, from 0 to 1."""

    def __post_init__(self) -> None:
        self.success = np.atleast_1d(np.asarray(self.success, bool))
        for name in _FLAGS:
            flags = np.asarray(getattr(self, name), bool)
            setattr(self, name, flags if flags.ndim else np.full(len(self.success), flags))
        if self.peak_force_n is None:
            self.peak_force_n = self.force_n

    @property
    def reward(self) -> Array:
        """The sum of the reward's terms."""
        return sum(self.reward_terms.values(), np.zeros(len(self.success)))

    @property
    def terminal(self) -> Array:
        """Whether nothing more can be earned in the episode."""
        return self.success | self.terminated | self.fault

    @property
    def ended(self) -> Array:
        """Whether the episode is over, for whatever reason."""
        return self.terminal | self.truncated

    def signal(self, name: str) -> Array:
        """Return a declared signal, or `force_n` or `peak_force_n`."""
        return self.signals[name] if name in self.signals else getattr(self, name)


Demonstrator = Callable[[Array, int], tuple[Array, Array, Array]]
"""(environment ids, control step) to the actions to record, the noisy ones to execute, and which are last."""


@dataclass(frozen=True)
class Setup:
    """All that a task is built from."""

    count: int
    """The number of environments."""
    info: TaskInfo
    recipe: BaseRecipe
    disturbances: Disturbances
    """Those that the task applies itself. Delays, lighting and image noise are applied around it."""
    randomised: bool
    """If so, each episode draws its disturbances up to these strengths. Otherwise it gets exactly them."""

    @property
    def control_hz(self) -> int:
        return self.info.control_hz

    @property
    def horizon(self) -> int:
        return self.info.horizon


class Task(ABC):
    """A batched simulator. Its constructor takes a `Setup`."""

    joint_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()
    """The names of the state's and the action's components in a dataset."""

    @abstractmethod
    def reset(self, ids: Array, seeds: Array) -> None:
        """Start new episodes. Each depends on its seed alone, not on its place in the batch."""

    @abstractmethod
    def step(self, ids: Array, actions: Array) -> Step:
        """Execute (n, d) actions for one control step."""

    @abstractmethod
    def observe(self, ids: Array) -> Observation:
        """Return all that a policy may see."""

    def sense(self, ids: Array) -> Observation:
        """Return what `present` needs in order to make the observation later.

        Delays and past frames keep this at every step. A task whose images are costly returns its pose here.
        """
        return self.observe(ids)

    def present(self, ids: Array, sensed: Observation) -> Observation:
        """Make the observation from what `sense` returned."""
        return sensed

    def action_bounds(self) -> tuple[Array, Array] | None:
        """Return the lowest and highest actions to which `step` clips, if its description cannot declare them."""
        return None

    def true_state(self, ids: Array) -> Array:
        """Return (n, size) features of the simulator's state, near unit scale. Only training sees them."""
        raise PacactError("The task declares has_true_state, and does not define true_state.")

    def demonstrator(self, seeds: Array, demos: Demos) -> Demonstrator:
        """Return the script for environments 0 to len(seeds) - 1, which were just reset with `seeds`."""
        raise PacactError(
            "This task has no demonstrator. Import a dataset for it, and name that in the spec."
        )

    def unseen(self, ids: Array) -> Observation:
        """Return what a dataset records beside the observations and the true state."""
        return {}

    def hold(self, ids: Array) -> Array | None:
        """Return the actions that keep a new episode still while its first ones are delayed.

        With None, the first action is executed until the delay is over.
        """
        return None

    def retreat(self, ids: Array) -> Array | None:
        """Return the actions that lift the tool clear after a success. With None, the policy acts on."""
        return None

    def part_m(self, ids: Array) -> Array | None:
        """Return the (n, 3) positions at which the part was placed, for drawings and analysis."""
        return None

    def path_error_mm(self, index: int, tip_m: Array) -> float | None:
        """Return the distance of one environment's path, (steps, 3), from a reference path."""
        return None

    def poses(self, ids: Array) -> Array:
        """Return (n, size) values from which `sensed_in` can make a video. Without any, it replays the actions."""
        return np.empty((len(ids), 0))

    def sensed_in(self, poses: Array) -> Observation:
        """Return what `sense` would in these poses, as far as the cameras need it."""
        raise NotImplementedError

    def render(self, ids: Array) -> Observation:
        """Return (n, height, width, 3) views for a video, beside the cameras that the policy sees."""
        return {}

    def arrays(self) -> dict[str, Array]:
        """Return live views of all the state. The two methods below then save and load it."""
        raise PacactError(
            "The task cannot be saved. Define its arrays, or its state_dict and load_state_dict."
        )

    def restored(self) -> None:  # noqa: B027 (most tasks need nothing more)
        """Do whatever must follow once saved values are in `arrays`."""

    def state_dict(self) -> dict[str, Any]:
        """Return all the state after a first reset, as arrays and plain values, so that a job resumes exactly."""
        return dict(self.arrays())

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state. The task has been reset once."""
        for name, array in self.arrays().items():
            array[...] = saved[name]
        self.restored()
