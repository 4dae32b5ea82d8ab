"""ACT's loss: the L1 error of the actions inside the episode, plus the weighted KL of the latent."""

import torch
from torch import Tensor

from pacact_engine.policies.act.network import ACT
from pacact_engine.policies.objective import ERROR, Batch, Losses, Objective, masked_error


def latent_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the KL to the unit Gaussian, summed over the latent and averaged over the batch."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=-1).mean()


def imitation_losses(model: ACT, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the L1 and the KL term. Without a CVAE the second is 0."""
    inputs, actions, padding = batch
    if not model.config.network.use_vae:
        return masked_error(model(inputs), actions, padding), actions.new_zeros(())
    mean, log_variance = model.posterior(inputs, actions, padding)
    latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
    return masked_error(model(inputs, latent), actions, padding), latent_kl(mean, log_variance)


class ActObjective(Objective):
    """L1 + kl_weight × KL."""

    def losses(self, model: ACT, batch: Batch) -> Losses:
        l1, kl = imitation_losses(model, batch)
        return l1 + self.recipe.pretrain.kl_weight * kl, {ERROR: l1, "imitation/kl": kl}
