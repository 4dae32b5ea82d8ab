"""What a chosen checkpoint does on the held-out episodes: by joint, by episode, and beside two trivial policies."""

import numpy as np

from pacact_engine.analysis.offline import PREDICTIONS, EpisodeError, Errors, JointError, OfflineReport
from pacact_engine.core.features import ACTION, STATE, Array
from pacact_engine.core.files import write_table
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.evaluation.held_out import measured_frames, predictions
from pacact_engine.evaluation.holding_still import holding_still
from pacact_engine.policies.policy import Policy, action_origin
from pacact_engine.runtime.context import Context

_DRAWN_EPISODES = 4
_DRAWN_CHUNKS = 120
"""Of each episode that is drawn."""


class _Measurement:
    """The actions at the measured frames, each (frames, executed steps, d)."""

    def __init__(self, policy: Policy, chunks: Chunks, dataset: Dataset, context: Context) -> None:
        self._policy = policy
        self._chunks = chunks
        self._context = context
        self._frames = measured_frames(chunks)
        steps = policy.config.executed_steps
        real, padding = chunks.actions(self._frames)
        self._real = real[:, :steps].astype(float)
        self._inside = ~padding[:, :steps]
        self._scale = policy.action_scale(steps).std

        actions = dataset.column(ACTION)
        self._states = dataset.column(STATE) if STATE in dataset.signals else None
        held = holding_still(chunks, actions, self._states, self._frames)
        self._holds = held.kinds
        self._predicted = predictions(policy, chunks, self._frames, tick=context.tick)
        self._errors = {
            "policy": np.abs(self._predicted - self._real),
            "hold_still": np.abs(held.actions[:, None] - self._real),
            "mean_action": np.abs(actions[chunks.training].mean(axis=0, dtype=float) - self._real),
        }

    def _normalised(self, differences: Array, frames: Array | slice = slice(None)) -> float:
        return float((np.abs(differences[frames]) / self._scale)[self._inside[frames]].mean())

    def l1(self, frames: Array | slice = slice(None)) -> Errors:
        """Return the normalised errors, over all measured frames or some."""
        return Errors(**{name: self._normalised(errors, frames) for name, errors in self._errors.items()})

    def by_joint(self, names: list[str]) -> list[JointError]:
        """Return each component's errors, in its own units."""
        means = {name: errors[self._inside].mean(axis=0).tolist() for name, errors in self._errors.items()}
        return [
            JointError(name=name, hold=hold, **{key: values[joint] for key, values in means.items()})
            for joint, (name, hold) in enumerate(zip(names, self._holds, strict=True))
        ]

    def by_episode(self) -> list[EpisodeError]:
        """Return each held-out episode's normalised errors."""
        owners = self._chunks.episode_of(self._frames)
        return [
            EpisodeError(episode=episode, **self.l1(owners == episode).model_dump())
            for episode in np.unique(owners).tolist()
        ]

    def variation(self) -> float | None:
        """Return how much the predictions vary from frame to frame, as a share of how much the real actions do."""
        observed = {} if self._states is None else {STATE: self._states[self._frames]}
        origin = action_origin(self._policy.config, observed)
        predicted, real = (
            float(((actions - origin).std(axis=0) / self._scale).mean())
            for actions in (self._predicted, self._real)
        )
        return predicted / real if real > 1e-3 else None

    def with_other_images(self) -> tuple[float | None, float | None]:
        """Return the error when each frame is given another's images, and how far that moves the actions."""
        if not self._policy.config.cameras or len(self._frames) < 2:
            return None, None
        others = np.random.default_rng(0).permutation(self._frames)
        predicted = predictions(self._policy, self._chunks, self._frames, others, tick=self._context.tick)
        return self._normalised(predicted - self._real), self._normalised(predicted - self._predicted)


def _write_predictions(policy: Policy, chunks: Chunks, fps: float, context: Context) -> None:
    """Store a few episodes' real actions, and the chunks that the policy would execute along them."""
    owners = chunks.episode_of(chunks.held_out)
    held_out = np.unique(owners)
    steps = policy.config.executed_steps
    parts = []
    for episode in np.unique(held_out[np.linspace(0, len(held_out) - 1, _DRAWN_EPISODES).astype(int)]):
        frames = chunks.held_out[owners == episode]
        starts = frames[:: max(steps, -(-len(frames) // _DRAWN_CHUNKS))]
        real, padding = chunks.actions(starts)
        predicted = predictions(policy, chunks, starts, tick=context.tick)
        inside = ~padding[:, :steps]
        times_s = ((starts - frames[0])[:, None] + np.arange(steps))[inside] / fps
        part = {"episode": np.full(len(times_s), episode), "time_s": times_s}
        for joint in range(policy.config.action_size):
            part[f"real_{joint}"] = real[:, :steps, joint][inside]
            part[f"predicted_{joint}"] = predicted[:, :, joint][inside].astype(np.float32)
        parts.append(part)
    write_table(
        context.folder / PREDICTIONS,
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
    )


def offline_report(policy: Policy, chunks: Chunks, dataset: Dataset, context: Context) -> OfflineReport:
    """Measure the policy as it is now, log what is wrong with it, and store the predictions that figures draw."""
    policy.model.eval()
    measurement = _Measurement(policy, chunks, dataset, context)
    l1_with_other_images, shift_with_other_images = measurement.with_other_images()
    report = OfflineReport(
        l1=measurement.l1(),
        joints=measurement.by_joint(dataset.names(ACTION)),
        episodes=measurement.by_episode(),
        variation=measurement.variation(),
        l1_with_other_images=l1_with_other_images,
        shift_with_other_images=shift_with_other_images,
        unused_inputs=[key for key in dataset.observations if key not in policy.config.inputs],
    )
    _write_predictions(policy, chunks, dataset.fps, context)
    for finding in report.findings:
        context.log(finding)
    return report
