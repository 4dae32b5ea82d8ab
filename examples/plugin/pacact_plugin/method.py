"""The post-training method. pacact's loop validates, chooses the checkpoint, draws the curves and resumes."""

import numpy as np
import torch

from pacact_engine.algorithms.optimiser import Optimiser
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.core.features import Observation
from pacact_plugin import Rwr

DECISIONS = 8
MINIBATCH = 64


class RewardWeightedRegression(Trainer):
    """Plays noisy chunks, and fits the policy to them with weights that grow with their reward."""

    rate_settings = "rwr.learning_rate"
    loss_metric = "rwr/loss"

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.settings = training.recipe.of(Rwr)
        self.policy = training.start.trainable_copy()
        self.budget = self.settings.steps
        self.collector = training.collector(self.settings.environments)
        self.optimiser = Optimiser(self.policy.model, self.settings.learning_rate)
        self.parts = {"optimiser": self.optimiser, "environments": self.collector}

    def mean_chunk(self, observation: Observation) -> torch.Tensor:
        """Return the normalised actions that the policy would execute, (n, c, d)."""
        steps = self.policy.config.executed_steps
        chunk, log_speed = self.policy.model.with_speed(self.policy.inputs(observation), steps)
        return self.policy.at_speed(chunk, log_speed, steps)

    def iterate(self, done: int) -> Iteration:
        played = []

        @torch.no_grad()
        def choose(observation: Observation) -> np.ndarray:
            mean = self.mean_chunk(observation)
            played.append(mean + self.settings.noise * torch.randn_like(mean[:, :1]))
            return self.policy.physical(played[-1], observation)

        experience = self.collector.collect(choose, DECISIONS, bootstrap=False)
        chunks = torch.cat(played)
        rewards = self.policy.tensor(experience.outcomes.rewards.ravel())
        scores = (rewards - rewards.mean()) / (rewards.std() + 1e-8)
        weights = len(scores) * (scores / self.settings.temperature).softmax(dim=0)

        losses = []
        order = self.training.rng.permutation(len(chunks))
        for rows in np.array_split(order, max(1, len(order) // MINIBATCH)):
            errors = (
                (self.mean_chunk(experience.observations_at(rows)) - chunks[rows]).square().mean(dim=(1, 2))
            )
            loss = (weights[rows] * errors).mean()
            self.optimiser.step(loss)
            losses.append(loss.item())
        return Iteration(experience.steps, experience.metrics | {self.loss_metric: float(np.mean(losses))})
