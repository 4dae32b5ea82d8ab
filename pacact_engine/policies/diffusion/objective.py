"""Diffusion Policy's loss."""

import torch

from pacact_engine.policies.diffusion.network import DiffusionPolicy
from pacact_engine.policies.objective import ERROR, Batch, Losses, Objective, masked_error


class DiffusionObjective(Objective):
    """The error of the predicted clean actions, or of the predicted noise, at a random timestep."""

    def losses(self, model: DiffusionPolicy, batch: Batch) -> Losses:
        noise = torch.randn_like(batch.actions)
        timestep = model.schedule.draw(len(batch.actions))
        noisy = model.schedule.noised(batch.actions, noise, timestep)
        predicted = model(model.summary(batch.inputs), noisy, timestep)
        target = noise if model.settings.predicts == "noise" else batch.actions
        # Padding repeats the last action. Left without a loss, it would be sampled as anything.
        nothing = torch.zeros_like(batch.padding)
        loss = masked_error(predicted, target, nothing, squared=model.settings.loss == "l2")
        return loss, {ERROR: masked_error(predicted.detach(), target, nothing)}
