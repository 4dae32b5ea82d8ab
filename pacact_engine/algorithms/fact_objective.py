"""FACT's loss. Demonstrations teach actions, progress and frames; failed episodes only the last two."""

from typing import Any, NamedTuple

import numpy as np
import torch

from pacact_engine.algorithms.imitation import ERROR, Batch, Losses, Objective, load_batch, masked_l1
from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.fact.network import FACT, Outcome, frame_of
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.settings import Recipe

_BLIND_SHARE = 0.5
"""Of the outcomes, those that are hidden wholly. Inference predicts them from nothing."""


class Failed(NamedTuple):
    chunks: Chunks
    failing: Array
    """For each frame, whether it is in the failing part of its episode."""


def progress_targets(
    lengths: Array, steps: int, failing: Array | None, usual_length: float, penalty: float
) -> Array:
    """For each frame, t / T once `steps` more actions are done.

    A failed episode has no T of its own, so it takes the `usual_length`. Its progress stops where its failing part
    starts, and actions that enter that part lose `penalty`.
    """
    starts, length = np.cumsum(lengths) - lengths, np.repeat(lengths, lengths)
    reached = np.minimum(np.arange(lengths.sum()) - np.repeat(starts, lengths) + steps, length)
    if failing is None:
        return reached / length
    sound = np.repeat(np.add.reduceat((~failing).astype(np.int64), starts), lengths)
    return np.minimum(np.minimum(reached, sound) / usual_length, 1) - penalty * (reached > sound)


class FactObjective(Objective):
    def __init__(
        self, policy: Policy, demonstrated: Chunks, recipe: Recipe, failed: Failed | None = None
    ) -> None:
        super().__init__(policy, demonstrated, recipe)
        self._steps, usual = policy.config.executed_steps, demonstrated.lengths.mean()
        sources = [(demonstrated, None), *([failed] if failed else [])]
        self._sources = [
            (
                chunks,
                progress_targets(chunks.lengths, self._steps, failing, usual, recipe.failure_loss.penalty),
            )
            for chunks, failing in sources
        ]

    def draw(self, rng: np.random.Generator) -> list[Array]:
        count = max(1, round(self._recipe.failure_loss.share * self._recipe.pretrain.batch_size))
        return [super().draw(rng), *(chunks.sample(rng, count, 0) for chunks, _ in self._sources[1:])]

    def load(self, drawn: list[Array]) -> tuple[Batch, Outcome]:
        policy, camera, batches, outcomes = self._policy, self._policy.model.camera, [], []
        for (chunks, progress), rows in zip(self._sources, drawn, strict=True):
            batch = load_batch(policy, chunks, rows)
            imitated = chunks is self._demonstrated or self._recipe.failure_loss.imitate
            batches.append(batch._replace(padding=torch.full_like(batch.padding, not imitated)))
            change = batch.actions.new_zeros(len(rows), 3, 0, 0)
            if camera:
                future = policy.image(camera, chunks.inputs[camera][chunks.later(rows, self._steps)])
                change = frame_of(future - batch.inputs[camera])
            outcomes.append(Outcome(policy.tensor(progress[rows, None]), change))
        inputs = {key: torch.cat([batch.inputs[key] for batch in batches]) for key in batches[0].inputs}
        _, *targets = zip(*batches, strict=True)
        return Batch(inputs, *map(torch.cat, targets)), Outcome(*map(torch.cat, zip(*outcomes, strict=True)))

    def losses(self, model: FACT, batch: Any) -> Losses:
        (inputs, actions, unlearnt), outcome = batch
        schedule, settings, count = model.schedule, model.settings, len(actions)
        level, blind = schedule.draw(count), torch.rand(count, device=actions.device) < _BLIND_SHARE
        outcome_level = torch.where(blind, schedule.levels - 1, schedule.draw(count))

        def hidden(clean: torch.Tensor) -> torch.Tensor:
            noisy = schedule.noised(clean, torch.randn(clean.shape, device=clean.device), outcome_level)
            return noisy * ~blind.view(-1, *[1] * (clean.dim() - 1))

        noisy = schedule.noised(actions, torch.randn_like(actions), level)
        predicted, foreseen = model(
            inputs, noisy, level, actions, Outcome(*map(hidden, outcome)), outcome_level
        )
        loss = masked_l1(predicted, actions, unlearnt, squared=settings.loss == "l2")
        metrics = {ERROR: masked_l1(predicted.detach(), actions, unlearnt)}
        metrics["fact/progress"] = (foreseen.progress - outcome.progress).square().mean()
        loss = loss + settings.progress_weight * metrics["fact/progress"]
        if model.camera:
            metrics["fact/frame"] = (foreseen.change - outcome.change).square().mean()
            loss = loss + settings.future_weight * metrics["fact/frame"]
        return loss, metrics
