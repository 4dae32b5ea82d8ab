"""What a checkpoint says of the actions that it may give, and of the inputs that it knows."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from pacact_engine.core.features import FORCE, Array, split_key
from pacact_engine.spec.fields import Settings

INPUT_MARGIN = 10.0
"""How far an input may leave its training range, in widths of that range.

An arm that wanders through its whole workspace stays well inside. Joint angles in degrees are 57 times too large.
"""
FORCE_MARGIN = 10_000.0
"""The same for force, since a collision is real, and can be thousands of times as hard as a demonstration's touch."""
_ROUNDING = 1e-6
_STILL_SHARE = 1e-4
"""A component counts as still if its range is narrower than rounding, or than this share of the widest."""


def as_stored(values: Any) -> tuple[float | None, ...]:
    """Return bounds as JSON can hold them: None where there is no bound."""
    return tuple(float(value) if math.isfinite(value) else None for value in values)


def as_array(values: tuple[float | None, ...], unbounded: float = math.inf) -> Array:
    """Return stored bounds as an array, with `unbounded` where there is none."""
    return np.array([unbounded if value is None else value for value in values])


class Range(Settings):
    """The lowest and the highest value of each component of a vector. None is no bound."""

    low: tuple[float | None, ...]
    high: tuple[float | None, ...]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        low, high = self.arrays()
        if len(low) != len(high) or (low > high).any():
            raise ValueError("needs a high for each low, and no lower than it")
        return self

    @classmethod
    def between(cls, low: Any, high: Any) -> Self:
        """Make a range from two vectors, which may hold infinity."""
        return cls(low=as_stored(low), high=as_stored(high))

    def arrays(self) -> tuple[Array, Array]:
        """Return the lows and the highs, with infinity where there is no bound."""
        return as_array(self.low, -math.inf), as_array(self.high)


class Limits(Settings):
    """A checkpoint's limits, in the units of its actions and inputs. What is left out is not limited."""

    actions: Range | None = None
    task: str | None = None
    """The task that clips its actions to this same range. None if the range comes from data."""
    max_step: tuple[NonNegativeFloat | None, ...] = ()
    """The largest change from one action of a chunk to the next. For an increment, its largest size."""
    max_lead: tuple[NonNegativeFloat | None, ...] = ()
    """The largest distance of a chunk's first action from where the robot is seen to be."""
    training_inputs: dict[str, Range] = Field(default_factory=dict)
    """The range of each vector input in the training data."""

    def accepted_inputs(self, key: str) -> tuple[Array, Array] | None:
        """Return the lowest and highest values that are accepted of an input, or None if any are."""
        name = split_key(key)[0]
        if name not in self.training_inputs:
            return None
        low, high = self.training_inputs[name].arrays()
        widths = high - low
        # A joint that the demonstrations hardly move can still move, so it gets the width of a typical one.
        # That is not the widest, which may be a gripper in units of its own.
        finite = widths[np.isfinite(widths)]
        varied = finite[finite > max(_ROUNDING, _STILL_SHARE * finite.max(initial=0))]
        typical = np.quantile(varied, 0.75, method="lower") if len(varied) else 1.0
        margin = (FORCE_MARGIN if name == FORCE else INPUT_MARGIN) * np.maximum(widths, typical)
        return low - margin, high + margin

    def of_task(self, task: str, low: Any, high: Any) -> "Limits":
        """Return these limits with the range of actions that a task declares."""
        return self.model_copy(update={"actions": Range.between(low, high), "task": task})
