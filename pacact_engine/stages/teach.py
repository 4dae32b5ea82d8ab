"""Teach: a teacher that knows the true state shows ACT many more episodes."""

from typing import Any

import numpy as np

from pacact_engine.algorithms.imitation import warm_cosine
from pacact_engine.algorithms.optimisation import DivergenceError, Learner
from pacact_engine.algorithms.rollout import Collector
from pacact_engine.algorithms.teaching import fit_teacher, lesson
from pacact_engine.core.errors import DivergedError
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import DEMONSTRATED, JOB, POLICY, RESULT
from pacact_engine.core.snapshot import read_snapshot
from pacact_engine.evaluation.selection import Selector, validation_due
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.checkpoint import read_policy
from pacact_engine.policies.policy import choose_device
from pacact_engine.runtime.context import Context
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.base import make_task

_STUDENT_JOINS_AT = 0.25
"""Of the budget. Until then the student would mostly wander where the teacher knows nothing."""
_STEPS_TOLERANCE = 0.05
_SOUND_SHARE = 0.9


def run(job: StageJob, context: Context) -> dict[str, Any]:
    assert job.seed is not None
    settings = job.recipe.teaching
    saved = context.restore()
    pretrained = read_policy(context.input / POLICY, choose_device())
    student = pretrained.without_cvae(pretrained.config.executed_steps)
    selector = Selector(job, context, student, _STEPS_TOLERANCE)
    same_episodes = read_json(context.input / JOB)["settings"]["validation"] == job.settings["validation"]
    if not saved and same_episodes and pretrained.config.ensemble_decay is None:
        selector.inherit(read_json(context.input / RESULT)["validation"])
    elif not saved:
        selector.validate(0)
    if not (context.input / DEMONSTRATED).exists():
        context.log("Not taught: the dataset holds no true states")
        context.progress(1, 1, dict)
        return {"environment_steps": 0, **selector.finish()}

    teacher = fit_teacher(
        student, read_snapshot(context.input / DEMONSTRATED), settings, job.seed, context.tick
    )
    rng = np.random.default_rng([job.seed, 1])
    task = make_task(
        job.task, settings.environments, job.recipe, training=True, tip_history=student.config.tip_history
    )
    collector = Collector(task, settings.environments, TASKS[job.task].horizon, settings.patience, rng)
    student.model.encoder_latent_input_proj.weight.requires_grad_(False)
    learner = Learner(student.model, settings.learning_rate, 1.0)
    start = selector.best.get("validation", {"successes": 0, "episodes": 1})
    is_weak = start["successes"] < _SOUND_SHARE * start["episodes"]
    steps, budget = (
        0,
        saved["budget"] if saved else round(settings.steps * (settings.weak_factor if is_weak else 1)),
    )
    if saved:
        steps, selector.best, rng.bit_generator.state = (saved[key] for key in ("steps", "best", "rng"))
        learner.restore(saved["learner"])
        collector.restore(saved["environments"])

    def state() -> dict[str, Any]:
        return {
            "steps": steps,
            "budget": budget,
            "best": selector.state(),
            "rng": rng.bit_generator.state,
            "learner": learner.state(),
            "environments": collector.arrays(),
        }

    while steps < budget:
        share = settings.student_share * (steps >= _STUDENT_JOINS_AT * budget)
        seen, advice, taken = lesson(student, teacher, collector, settings, share, rng)
        order = np.concatenate([rng.permutation(len(advice)) for _ in range(settings.epochs)])
        batches, errors = np.array_split(order, max(1, len(order) // settings.batch_size)), []
        for index, rows in enumerate(batches):
            inputs = student.inputs({key: values[rows] for key, values in seen.items()})
            error = (student.model(inputs) - advice[rows]).abs().mean()
            now = min(steps + taken * index // len(batches), budget)
            try:
                learner.step(error, warm_cosine(now, budget))
            except DivergenceError:
                context.metrics(steps + taken, {"teaching/l1": np.nan})
                raise DivergedError(f"step {steps + taken:,}", "teaching.learning_rate") from None
            errors.append(error.item())
            context.tick()
        steps += taken
        context.metrics(steps, {"teaching/l1": float(np.mean(errors))})
        if validation_due(steps - taken, steps, budget, settings.validations):
            selector.validate(steps)
        context.progress(steps, budget, state)
    return {"environment_steps": steps, **selector.finish()}
