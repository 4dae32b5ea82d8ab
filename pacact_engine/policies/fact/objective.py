"""FACT's loss. Demonstrations teach actions, progress and frames; failed episodes only the last two."""

from typing import NamedTuple

import numpy as np
import torch

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.fact.network import FACT, Outcome, frame_of
from pacact_engine.policies.fact.settings import FailureLoss
from pacact_engine.policies.objective import ERROR, Batch, Failed, Losses, Objective, load_batch, masked_error
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.groups import BaseRecipe

_BLIND_SHARE = 0.5
"""Of the outcomes, those that are hidden wholly. Inference predicts them from nothing."""


def progress_targets(
    lengths: Array, steps: int, failing: Array | None, usual_length: float, penalty: float
) -> Array:
    """Return, for each frame, t / T once `steps` more actions are done.

    A failed episode has no T of its own, so it takes the `usual_length`. Its progress stops where its failing part
    starts, and actions that enter that part lose `penalty`.
    """
    starts = np.cumsum(lengths) - lengths
    length = np.repeat(lengths, lengths)
    reached = np.minimum(np.arange(lengths.sum()) - np.repeat(starts, lengths) + steps, length)
    if failing is None:
        return reached / length
    sound = np.repeat(np.add.reduceat((~failing).astype(np.int64), starts), lengths)
    return np.minimum(np.minimum(reached, sound) / usual_length, 1) - penalty * (reached > sound)


class _Source(NamedTuple):
    chunks: Chunks
    progress: Array
    is_imitated: bool


class FactObjective(Objective):
    """The actions' error, plus the weighted squared errors of the progress and of the next frame."""

    def __init__(
        self, policy: Policy, demos: Chunks, recipe: BaseRecipe, failed: Failed | None = None
    ) -> None:
        super().__init__(policy, demos, recipe, failed)
        self._steps = policy.config.executed_steps
        usual_length = demos.lengths.mean()
        self._sources = [
            _Source(demos, progress_targets(demos.lengths, self._steps, None, usual_length, 0), True)
        ]
        if failed:
            settings = recipe.of(FailureLoss)
            progress = progress_targets(
                failed.chunks.lengths, self._steps, failed.failing, usual_length, settings.penalty
            )
            self._sources.append(_Source(failed.chunks, progress, settings.imitate))

    def draw(self, rng: np.random.Generator) -> list[Array]:
        drawn = [super().draw(rng)]
        if self.failed:
            count = max(1, round(self.recipe.of(FailureLoss).share * self.recipe.pretrain.batch_size))
            drawn.append(self.failed.chunks.sample(rng, count, 0))
        return drawn

    def _load(self, source: _Source, rows: Array) -> tuple[Batch, Outcome]:
        camera = self.policy.model.camera
        batch = load_batch(self.policy, source.chunks, rows)
        change = batch.actions.new_zeros(len(rows), 3, 0, 0)
        if camera:
            future = source.chunks.inputs[camera][source.chunks.later(rows, self._steps)]
            future = source.chunks.augment({camera: future})[camera]
            change = frame_of(self.policy.image(camera, future) - batch.inputs[camera])
        without_loss = torch.full_like(batch.padding, not source.is_imitated)
        return batch._replace(padding=without_loss), Outcome(
            self.policy.tensor(source.progress[rows, None]), change
        )

    def load(self, drawn: list[Array]) -> tuple[Batch, Outcome]:
        batches, outcomes = zip(*map(self._load, self._sources, drawn), strict=True)
        batch = Batch(
            inputs={key: torch.cat([part.inputs[key] for part in batches]) for key in batches[0].inputs},
            actions=torch.cat([part.actions for part in batches]),
            padding=torch.cat([part.padding for part in batches]),
        )
        return batch, Outcome(*map(torch.cat, zip(*outcomes, strict=True)))

    def losses(self, model: FACT, batch: tuple[Batch, Outcome]) -> Losses:
        (inputs, actions, without_loss), outcome = batch
        schedule, settings = model.schedule, model.settings
        timestep = schedule.draw(len(actions))
        blind = torch.rand(len(actions), device=actions.device) < _BLIND_SHARE
        outcome_timestep = torch.where(blind, schedule.timesteps - 1, schedule.draw(len(actions)))

        def hidden(clean: torch.Tensor) -> torch.Tensor:
            noisy = schedule.noised(clean, torch.randn(clean.shape, device=clean.device), outcome_timestep)
            return noisy * ~blind.view(-1, *[1] * (clean.dim() - 1))

        noisy = schedule.noised(actions, torch.randn_like(actions), timestep)
        predicted, expected = model(
            inputs, noisy, timestep, actions, Outcome(*map(hidden, outcome)), outcome_timestep
        )
        loss = masked_error(predicted, actions, without_loss, squared=settings.loss == "l2")
        metrics = {ERROR: masked_error(predicted.detach(), actions, without_loss)}
        metrics["fact/progress"] = (expected.progress - outcome.progress).square().mean()
        loss = loss + settings.progress_weight * metrics["fact/progress"]
        if model.camera:
            metrics["fact/frame"] = (expected.change - outcome.change).square().mean()
            loss = loss + settings.future_weight * metrics["fact/frame"]
        return loss, metrics
