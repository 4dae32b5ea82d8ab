"""What a simulator in its own Python environment offers. This module needs only NumPy."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array, Observation


@dataclass(kw_only=True)
class Report:
    """One episode after a reset or a control step. Every report of a task must fill the same fields and keys."""

    observation: Observation
    """The task's inputs other than images, such as `observation.state`."""
    pose: Array = field(default_factory=lambda: np.empty(0))
    """A vector of fixed length, from which `Simulator.draw` can draw the cameras at any later time."""
    true_state: Array | None = None
    """The simulator's state, near unit scale, on a task that declares `has_true_state`."""

    success: bool = False
    terminated: bool = False
    fault: bool = False
    """These fields and all the later ones are those of `Step`, for one episode."""
    reward_terms: dict[str, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    tip_m: Array | None = None
    loose_part: Array | None = None
    force_n: float | None = None
    peak_force_n: float | None = None
    regions: int | None = None
    coverage: float | None = None


class Simulator(ABC):
    """One copy of a task. Its constructor takes no arguments.

    An episode must follow from its seed and actions alone: after a crash or a stop, it is played again.
    """

    demonstration_noise: float | Array = 0.0
    """SD of noise that demonstrations execute but do not record, in the actions' units."""

    @abstractmethod
    def reset(self, seed: int) -> Report:
        """Start an episode."""

    @abstractmethod
    def step(self, action: Array) -> Report:
        """Execute an action for one control step, without drawing anything."""

    def draw(self, pose: Array) -> Observation:
        """Return the cameras' images in a reported pose. It is called on a copy that plays no episodes."""
        raise PacactError("The task declares cameras, and its simulator does not define draw.")

    def demonstrate(self) -> Array:
        """Return the scripted action. In a demonstration, it is called once before each step."""
        raise PacactError(
            "This task has no demonstrator. Import a dataset for it, and name that in the spec."
        )
