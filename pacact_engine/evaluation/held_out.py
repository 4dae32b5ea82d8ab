"""A policy's error on the episodes of an imported dataset that it was not trained on."""

from typing import TypedDict

import numpy as np

from pacact_engine.data.chunks import Chunks
from pacact_engine.evaluation.selection import Selector
from pacact_engine.policies.limit_fitting import ActionExtent
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context

_MAX_FRAMES = 1000
_BATCH = 16


class HeldOutError(TypedDict):
    """The mean absolute error of the actions that would be executed."""

    l1: float
    """Normalised."""
    error: float
    """In the actions' units."""


def held_out_error(policy: Policy, chunks: Chunks, extent: ActionExtent | None = None) -> HeldOutError:
    """Measure the error on frames spread evenly over the held-out episodes. `extent` is shown the predictions."""
    rows = chunks.held_out[:: 1 + len(chunks.held_out) // _MAX_FRAMES]
    steps = policy.config.executed_steps
    errors, normalised = [], []
    for batch in np.array_split(rows, 1 + len(rows) // _BATCH):
        actions, padding = chunks.actions(batch)
        observations = chunks.observations(batch)
        predicted = policy.predict(observations, steps)
        if extent:
            extent.add(predicted, observations)
        error = np.abs(predicted - actions[:, :steps])
        inside = ~padding[:, :steps]
        errors.append(error[inside])
        normalised.append((error / policy.action_scale(steps).std)[inside])
    return HeldOutError(
        l1=float(np.concatenate(normalised).mean()), error=float(np.concatenate(errors).mean())
    )


def log_held_out_error(
    context: Context, policy: Policy, chunks: Chunks, step: int, extent: ActionExtent | None = None
) -> HeldOutError:
    """Measure the error, and put it on the curves and in the log."""
    policy.model.eval()
    measured = held_out_error(policy, chunks, extent)
    context.metrics(step, {"validation/l1": measured["l1"]})
    context.log(f"Validation at {step:,}: L1 {measured['l1']:.3f} on the held-out episodes")
    return measured


class HeldOutSelector(Selector):
    """Without a task, the checkpoint with the least error is chosen."""

    def __init__(self, context: Context, policy: Policy, chunks: Chunks) -> None:
        super().__init__(context, policy)
        self._chunks = chunks

    def validate(self, step: int) -> None:
        extent = ActionExtent(self.policy.config)
        measured = log_held_out_error(self.context, self.policy, self._chunks, step, extent)
        if not self.best or measured["l1"] <= self.best["validation"]["l1"]:
            self.keep(step, measured, extent)
