"""A policy's error on the episodes of an imported dataset that it was not trained on."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks
from pacact_engine.evaluation.selection import Selector
from pacact_engine.policies.limit_fitting import ActionExtent
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context

_MAX_FRAMES = 1000
_LEAST_PER_EPISODE = 4
_BATCH = 16


class HeldOutError(TypedDict):
    """The mean absolute error of the actions that would be executed."""

    l1: float
    """Normalised."""
    error: float
    """In the actions' units."""


def measured_frames(chunks: Chunks) -> Array:
    """Return frames that are spread evenly over the held-out episodes, with a few from even the shortest."""
    stride = 1 + len(chunks.held_out) // _MAX_FRAMES
    episodes = chunks.episode_of(chunks.held_out)
    by_episode = np.split(chunks.held_out, np.flatnonzero(np.diff(episodes)) + 1)
    return np.concatenate(
        [frames[:: max(1, min(stride, len(frames) // _LEAST_PER_EPISODE))] for frames in by_episode]
    )


def predictions(
    policy: Policy,
    chunks: Chunks,
    frames: Array,
    images_from: Array | None = None,
    extent: ActionExtent | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Array:
    """Return the (frames, executed steps, d) actions that the policy would execute at some frames.

    `images_from` gives, for each frame, another whose images it is shown instead. `extent` is shown the actions.
    """
    predicted = []
    for batch in np.array_split(np.arange(len(frames)), 1 + len(frames) // _BATCH):
        observations = chunks.observations(frames[batch])
        if images_from is not None:
            others = chunks.observations(images_from[batch])
            observations |= {camera: others[camera] for camera in policy.config.cameras}
        predicted.append(policy.predict(observations, policy.config.executed_steps))
        if extent:
            extent.add(predicted[-1], observations)
        tick()
    return np.concatenate(predicted)


def held_out_error(policy: Policy, chunks: Chunks, extent: ActionExtent | None = None) -> HeldOutError:
    """Measure the error on frames spread evenly over the held-out episodes. `extent` is shown the predictions."""
    frames = measured_frames(chunks)
    steps = policy.config.executed_steps
    actions, padding = chunks.actions(frames)
    error = np.abs(predictions(policy, chunks, frames, extent=extent) - actions[:, :steps])
    normalised = error / policy.action_scale(steps).std
    inside = ~padding[:, :steps]
    return HeldOutError(l1=float(normalised[inside].mean()), error=float(error[inside].mean()))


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
