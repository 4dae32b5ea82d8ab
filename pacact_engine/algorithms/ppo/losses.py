"""PAC-ACT's losses. A sample is a whole chunk: actions and means are (batch, c, d), the rest (batch,)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def chunk_log_probability(actions: Tensor, mean: Tensor, log_sigma: Tensor) -> Tensor:
    """The sum over all c x d numbers. `log_sigma` is (c, d)."""
    scores = (actions - mean) / log_sigma.exp()
    return (-0.5 * scores.square() - log_sigma - _LOG_SQRT_2PI).sum(dim=(1, 2))


def chunk_entropy(log_sigma: Tensor) -> Tensor:
    return (log_sigma + 0.5 + _LOG_SQRT_2PI).sum()


def drift(mean: Tensor, baseline_mean: Tensor, reduction: str) -> Tensor:
    """The squared distance from the frozen pretrained policy, which beta2 takes from the reward."""
    squares = (mean - baseline_mean).square()
    return squares.sum(dim=(1, 2)) if reduction == "sum" else squares.mean(dim=(1, 2))


class ActorLoss(NamedTuple):
    loss: Tensor
    kl: Tensor
    clip_fraction: Tensor


def actor_loss(
    log_ratio: Tensor,
    advantages: Tensor,
    entropy: Tensor,
    *,
    clip: float,
    beta1: float,
    entropy_weight: float,
) -> ActorLoss:
    """Minus the clipped surrogate, plus beta1 times the empirical KL to the previous policy, less entropy."""
    ratio = log_ratio.exp()
    surrogate = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
    # This estimate of KL(old || new) is never negative, and its gradient pulls the ratio back to 1.
    kl = (ratio - 1 - log_ratio).mean()
    loss = -surrogate + beta1 * kl - entropy_weight * entropy
    return ActorLoss(loss, kl.detach(), ((ratio - 1).abs() > clip).float().mean())
