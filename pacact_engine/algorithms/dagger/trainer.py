"""DAgger's rounds: the teacher and the student play new episodes, and the student imitates the teacher's labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.collector import Experience
from pacact_engine.algorithms.dagger.settings import ROUND_CHUNKS, Teaching
from pacact_engine.algorithms.dagger.teacher import fit_teacher
from pacact_engine.algorithms.optimiser import Optimiser, warm_cosine
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.core.features import Array, Observation
from pacact_engine.core.layout import DEMONSTRATED
from pacact_engine.core.snapshot import read_snapshot
from pacact_engine.evaluation.selection import SimulatorSelector

_STUDENT_JOINS_AT = 0.25
"""Of the budget. Until then the student would mostly wander where the teacher knows nothing."""
_SOUND_SHARE = 0.9
"""A start that succeeds less often than this on validation is weak."""


class Dagger(Trainer):
    """One iteration collects labels in every environment, and fits the student to them."""

    steps_tolerance = 0.05
    rate_settings = "teaching.learning_rate"
    loss_metric = "teaching/l1"

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self._settings = settings = training.recipe.of(Teaching)
        self.policy = training.start.trainable_copy()
        self.budget = settings.steps
        self.validations = settings.validations

        demos = read_snapshot(training.context.input / DEMONSTRATED)
        relative = training.task.commands_tip
        self._teacher = fit_teacher(
            self.policy, demos, settings, relative, training.job.seed or 0, training.context.tick
        )
        self._collector = training.collector(settings.environments, patience=settings.patience)
        evenly_spread = np.floor(np.arange(settings.environments + 1) * settings.approach_share)
        self._collector.restarts_early[:] = np.diff(evenly_spread) > 0
        self.policy.model.encoder_latent_input_proj.weight.requires_grad_(False)
        self._optimiser = Optimiser(self.policy.model, settings.learning_rate)
        self.parts = {"optimiser": self._optimiser, "environments": self._collector}

    def begin(self, selector: SimulatorSelector) -> None:
        start = selector.validate_start(self.training.start)
        if start["successes"] < _SOUND_SHARE * start["episodes"]:
            self.budget = round(self._settings.steps * self._settings.weak_factor)

    def _drift(self, count: int, steps: int) -> Array:
        """Draw a random offset for each chunk, ramped over its steps, so that the student meets errors to mend."""
        settings, config, rng = self._settings, self.policy.config, self.training.rng
        drift = np.zeros((count, steps, config.action_size))
        ramp = np.ones(steps) if config.increments else np.arange(1, steps + 1)
        if axes := self.training.task.position_axes:
            size_m = 1e-3 * np.array([settings.noise_xy_mm, settings.noise_xy_mm, settings.noise_z_mm])
            drift[..., axes] = size_m * rng.normal(size=(count, 1, 3))
        else:
            size = settings.noise_share * self.policy.action_scale(1).std
            drift[:] = size * rng.normal(size=(count, 1, config.action_size))
        return drift * ramp[:, None] / steps

    @torch.no_grad()
    def _collect_labels(self, student_share: float) -> tuple[Experience, Tensor]:
        """The student drives a share of the environments, and the teacher the rest, each at a random speed."""
        student, labels = self.policy, list[Tensor]()
        driven = round(student_share * self._settings.environments)

        def choose(observation: Observation) -> Array:
            labels.append(self._teacher.label(observation))
            chunks = labels[-1].clone()
            if driven:
                own = {key: values[:driven] for key, values in observation.items()}
                chunks[:driven] = student.model(student.inputs(own))
            speeds = student.tensor(self.training.rng.uniform(1, self._settings.top_speed, (len(chunks), 1)))
            played = student.at_speed(chunks, speeds.log(), student.config.executed_steps)
            return student.physical(played, observation) + self._drift(*played.shape[:2])

        experience = self._collector.collect(choose, ROUND_CHUNKS, bootstrap=False)
        return experience, torch.cat(labels)

    def iterate(self, done: int) -> Iteration:
        settings = self._settings
        student_has_joined = done >= _STUDENT_JOINS_AT * self.budget
        experience, labels = self._collect_labels(settings.student_share if student_has_joined else 0)
        order = np.concatenate([self.training.rng.permutation(len(labels)) for _ in range(settings.epochs)])
        batches = np.array_split(order, max(1, len(order) // settings.batch_size))
        errors = []
        for index, rows in enumerate(batches):
            predicted = self.policy.model(self.policy.inputs(experience.observations_at(rows)))
            error = (predicted - labels[rows]).abs().mean()
            now = min(done + experience.steps * index // len(batches), self.budget)
            self._optimiser.step(error, warm_cosine(now, self.budget))
            errors.append(error.item())
            self.training.context.tick()
        return Iteration(experience.steps, {self.loss_metric: float(np.mean(errors))})

    def report(self, done: int) -> dict[str, Any]:
        return {"environment_steps": done, "teacher_steps": done}
