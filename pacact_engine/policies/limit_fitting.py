"""Setting a checkpoint's limits from its demonstrations, and from what it did in validation."""

import numpy as np

from pacact_engine.core.features import STATE, Array, Observation
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.limiting import present_position
from pacact_engine.policies.limits import Limits, Range, as_array, as_stored

STEP_MARGIN = 3.0
"""The limit on a step, as a multiple of the largest that was seen."""
RANGE_MARGIN = 0.25
"""Where no task declares a range of actions, the one that was seen grows by this share of its width each way."""
_FOLLOWING_SHARE = 1 / 3
"""An action is a target for the state's component if it never lies further from it than this share of its range."""


def widened(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the range of actions that is allowed where this one was seen."""
    margin = RANGE_MARGIN * (high - low)
    return low - margin, high + margin


class ActionExtent:
    """The range, the largest step and the largest lead of the chunks that it is shown, for each coordinate."""

    def __init__(self, config: PolicyConfig) -> None:
        self._config = config
        self.low = np.full(config.action_size, np.inf)
        self.high = np.full(config.action_size, -np.inf)
        self.step = np.zeros(config.action_size)
        self.lead = np.zeros(config.action_size)

    def add(self, chunks: Array, observation: Observation) -> None:
        """Take in (n, steps, d) physical actions, and the observations that they answer."""
        finite = np.isfinite(chunks).all(axis=(1, 2))
        if not finite.any():
            return
        chunks = chunks[finite]
        self.low = np.minimum(self.low, chunks.min(axis=(0, 1)))
        self.high = np.maximum(self.high, chunks.max(axis=(0, 1)))
        step = np.abs(np.diff(chunks, axis=1)).max(axis=(0, 1), initial=0)
        if self._config.increments:
            step = np.where(self._config.increments, np.abs(chunks).max(axis=(0, 1)), step)
        self.step = np.maximum(self.step, step)
        position = present_position(self._config, observation)
        if position is not None:
            self.lead = np.maximum(self.lead, np.abs(chunks[:, 0] - position[finite]).max(axis=0))

    def covered_by(self, limits: Limits) -> Limits:
        """Return `limits`, widened until all that was seen lies inside with a margin. A task's own range stays."""
        if (self.low > self.high).any():
            return limits
        changes: dict[str, object] = {}
        if not limits.task:
            low, high = widened(self.low, self.high)
            earlier_low, earlier_high = limits.actions.arrays() if limits.actions else (low, high)
            changes["actions"] = Range.between(np.minimum(low, earlier_low), np.maximum(high, earlier_high))
        changes["max_step"] = _at_least(STEP_MARGIN * self.step, limits.max_step)
        if limits.max_lead or self._config.commands_tip:
            changes["max_lead"] = _at_least(STEP_MARGIN * self.lead, limits.max_lead)
        return limits.model_copy(update=changes)


def _at_least(bounds: Array, earlier: tuple[float | None, ...]) -> tuple[float | None, ...]:
    return as_stored(np.maximum(bounds, as_array(earlier)) if earlier else bounds)


def demonstrated_limits(config: PolicyConfig, demos: Chunks, actions: Array) -> Limits:
    """Return the limits that the training episodes give. `actions` has one row for each frame of `demos`."""
    rows = demos.training
    vectors = {key: demos.inputs[key][rows] for key in config.present_inputs if key not in config.cameras}
    extent = ActionExtent(config)
    extent.add(np.stack([actions[rows], actions[demos.later(rows, 1)]], axis=1).astype(float), vectors)
    max_lead: tuple[float | None, ...] = ()
    if not config.commands_tip and config.inputs.get(STATE) == (config.action_size,):
        # Joint targets stay near the joints. Velocities or torques of the same size do not, and get no such limit.
        follows = extent.lead < _FOLLOWING_SHARE * (extent.high - extent.low)
        max_lead = as_stored(np.where(follows, 0.0, np.inf))
    ranges = {key: Range.between(values.min(axis=0), values.max(axis=0)) for key, values in vectors.items()}
    return extent.covered_by(Limits(max_lead=max_lead, training_inputs=ranges))
