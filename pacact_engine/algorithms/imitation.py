"""ACT's imitation loss."""

import math

import torch
from torch import Tensor

from pacact_engine.policies.act import ACT, Inputs


def masked_l1(predicted: Tensor, target: Tensor, padding: Tensor) -> Tensor:
    """The mean absolute error over the elements of (batch, K, d) that are not padding, (batch, K)."""
    valid = ~padding[..., None]
    return ((predicted - target).abs() * valid).sum() / (valid.sum() * target.shape[-1])


def latent_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL to the unit Gaussian, summed over the latent and averaged over the batch."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=-1).mean()


def imitation_losses(model: ACT, inputs: Inputs, actions: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
    """The L1 and KL terms."""
    if not model.config.network.use_vae:
        return masked_l1(model(inputs), actions, padding), actions.new_zeros(())
    mean, log_variance = model.posterior(inputs, actions, padding)
    latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    return masked_l1(model(inputs, latent), actions, padding), latent_kl(mean, log_variance)


def warm_cosine(update: int, updates: int) -> float:
    """The share of the peak learning rate at `update`, counted from 0."""
    return min(1.0, (update + 1) / (0.05 * updates)) * (1 + math.cos(math.pi * update / updates)) / 2
