"""Imitation: batches of demonstrations, and the loss of ACT or Diffusion Policy on them."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pacact_engine.core.features import Array
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.act.network import ACT, Inputs
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.settings import Recipe

ERROR = "imitation/l1"
"""The metric of the actions' absolute error, normalised. For a denoiser, at a random level of noise."""
Losses = tuple[Tensor, dict[str, Tensor]]
"""What to minimise, and the metrics by name."""


class Batch(NamedTuple):
    inputs: Inputs
    actions: Tensor
    """(n, K, d), normalised."""
    padding: Tensor
    """(n, K), true where an action gives no loss."""


def load_batch(policy: Policy, chunks: Chunks, indices: Array) -> Batch:
    observation, (actions, padding) = chunks.observations(indices), chunks.actions(indices)
    targets = policy.normalised(actions, observation)
    return Batch(policy.inputs(observation), targets, torch.as_tensor(padding, device=policy.device))


def masked_l1(predicted: Tensor, target: Tensor, padding: Tensor, squared: bool = False) -> Tensor:
    """The mean absolute error over the elements of (batch, K, d) that are not padding, (batch, K)."""
    valid, errors = ~padding[..., None], (predicted - target).abs()
    return ((errors.square() if squared else errors) * valid).sum() / (valid.sum() * target.shape[-1]).clamp(
        min=1
    )


def latent_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL to the unit Gaussian, summed over the latent and averaged over the batch."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=-1).mean()


def imitation_losses(model: ACT, inputs: Inputs, actions: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
    """ACT's L1 and KL terms."""
    if not model.config.network.use_vae:
        return masked_l1(model(inputs), actions, padding), actions.new_zeros(())
    mean, log_variance = model.posterior(inputs, actions, padding)
    latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    return masked_l1(model(inputs, latent), actions, padding), latent_kl(mean, log_variance)


class Objective:
    """ACT's. `draw` alone uses the generator, so another thread can `load` while the network learns."""

    def __init__(self, policy: Policy, demonstrated: Chunks, recipe: Recipe) -> None:
        self._policy, self._demonstrated, self._recipe = policy, demonstrated, recipe

    def draw(self, rng: np.random.Generator) -> Any:
        return self._demonstrated.sample(
            rng, self._recipe.pretrain.batch_size, self._recipe.pretrain.early_share
        )

    def load(self, drawn: Any) -> Any:
        return load_batch(self._policy, self._demonstrated, drawn)

    def losses(self, model: Any, batch: Any) -> Losses:
        l1, kl = imitation_losses(model, *batch)
        return l1 + self._recipe.pretrain.kl_weight * kl, {ERROR: l1, "imitation/kl": kl}


class DiffusionObjective(Objective):
    def losses(self, model: Any, batch: Any) -> Losses:
        inputs, actions, padding = batch
        noise, level = torch.randn_like(actions), model.schedule.draw(len(actions))
        predicted = model(model.summary(inputs), model.schedule.noised(actions, noise, level), level)
        target = noise if model.settings.predicts == "noise" else actions
        # Padding repeats the last action. Left without a loss, it would be sampled as anything.
        padding = torch.zeros_like(padding)
        loss = masked_l1(predicted, target, padding, squared=model.settings.loss == "l2")
        return loss, {ERROR: masked_l1(predicted.detach(), target, padding)}


@torch.no_grad()
def held_out_error(policy: Policy, chunks: Chunks, most: int = 1000) -> dict[str, float]:
    """The mean absolute error of the actions that would be executed, normalised and as stored."""
    rows, steps = chunks.held_out[:: 1 + len(chunks.held_out) // most], policy.config.executed_steps
    errors, scaled = [], []
    for part in np.array_split(rows, 1 + len(rows) // 16):
        actions, padding = (one[:, :steps] for one in chunks.actions(part))
        error = np.abs(policy.predict(chunks.observations(part), steps) - actions)
        errors.append(error[~padding])
        scaled.append((error / policy.action_scale(steps).std)[~padding])
    return {"l1": float(np.concatenate(scaled).mean()), "error": float(np.concatenate(errors).mean())}


def warm_cosine(update: int, updates: int) -> float:
    """The share of the peak learning rate at `update`, counted from 0."""
    return min(1.0, (update + 1) / (0.05 * updates)) * (1 + math.cos(math.pi * update / updates)) / 2
