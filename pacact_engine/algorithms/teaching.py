"""Teaching: fit a teacher to the demonstrations, then let it label what the student sees in new episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pacact_engine.algorithms.imitation import masked_l1, warm_cosine
from pacact_engine.algorithms.optimisation import Learner
from pacact_engine.algorithms.rollout import Collector
from pacact_engine.core.features import ACTION, STATE, TRUE_STATE, Array, Observation
from pacact_engine.data.chunks import Chunks
from pacact_engine.policies.policy import Policy
from pacact_engine.policies.teacher import Teacher
from pacact_engine.spec.settings import Teaching

_SCALE_SAMPLES = 5000
_BATCH = 128
_RATE = 5e-3
_WEIGHT_DECAY = 1e-2
_EARLY_SHARE = 0.3
_LESSON_CHUNKS = 8


def fit_teacher(
    student: Policy, shown: dict[str, Any], settings: Teaching, seed: int, tick: Callable[[], None]
) -> Teacher:
    """`shown` holds the demonstrations' joints, true states, actions and lengths. The same seed, the same teacher."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    inputs = {key: shown[key] for key in (STATE, TRUE_STATE)}
    chunks = Chunks(inputs, shown[ACTION], shown["lengths"], student.config.network.chunk_size)
    rows = chunks.sample(rng, _SCALE_SAMPLES, 0)
    teacher = Teacher(student, settings.teacher_width, chunks.observations(rows), chunks.actions(rows)[0])
    learner = Learner(teacher, _RATE, 1.0, _WEIGHT_DECAY)
    for update in range(settings.teacher_updates):
        rows = chunks.sample(rng, _BATCH, _EARLY_SHARE)
        seen, (actions, padding) = chunks.observations(rows), chunks.actions(rows)
        padded = torch.as_tensor(padding, device=student.device)
        loss = masked_l1(teacher(seen), teacher.targets(actions, seen), padded)
        learner.step(loss, warm_cosine(update, settings.teacher_updates))
        tick()
    return teacher


def _pushed(actions: Array, student: Policy, settings: Teaching, rng: np.random.Generator) -> Array:
    """Let each (n, c, d) chunk drift off by a random offset, so that the student meets errors to mend."""
    count, steps, _ = actions.shape
    size_mm = np.array([settings.noise_xy_mm, settings.noise_xy_mm, settings.noise_z_mm])
    shares = np.ones(steps) if student.config.increments else np.arange(1, steps + 1)
    actions[..., :3] += 1e-3 * size_mm * rng.normal(size=(count, 1, 3)) * shares[:, None] / steps
    return actions


@torch.no_grad()
def lesson(
    student: Policy,
    teacher: Teacher,
    collector: Collector,
    settings: Teaching,
    student_share: float,
    rng: np.random.Generator,
) -> tuple[Observation, Tensor, int]:
    """Observations, the teacher's chunks for them, and the control steps that it took.

    The student drives `student_share` of the environments, and the teacher the rest.
    """
    seen, advice, steps = [], [], 0
    own = round(student_share * settings.environments)
    brief = np.diff(np.floor(np.arange(settings.environments + 1) * settings.approach_share)) > 0
    for _ in range(_LESSON_CHUNKS):
        seen.append(collector.observe())
        advice.append(teacher.advise(seen[-1]))
        chunks = advice[-1].clone()
        if own:
            chunks[:own] = student.model(student.inputs({key: one[:own] for key, one in seen[-1].items()}))
        speeds = student.tensor(rng.uniform(1, settings.top_speed, (len(chunks), 1)))
        played = student.physical(
            student.paced(chunks, speeds.log(), student.config.executed_steps), seen[-1]
        )
        steps += collector.run(_pushed(played, student, settings, rng), brief)
    return {key: np.concatenate([one[key] for one in seen]) for key in seen[0]}, torch.cat(advice), steps
