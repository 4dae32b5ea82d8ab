"""The settings of DAgger."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import (
    Count,
    Number,
    setting,
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.task_info import TaskInfo

ROUND_CHUNKS = 8
"""The chunks that each environment plays between two fits."""
STEPS_ALONE = 1500
"""For each environment: the budget of the method `dagger`, unless a spec gives one."""


class Teaching(SettingsGroup):
    """DAgger: ACT imitates a teacher that is fitted to the demonstrations' true states."""

    group = "teaching"
    title = "Teaching (DAgger)"
    presets: ClassVar[Changes] = {
        "smoke": {"steps": 0, "environments": 1, "teacher_updates": 50},
        "paper": {"environments": 16, "batch_size": 8, "learning_rate": 1e-5},
    }

    steps: Count = setting(
        0,
        "Budget",
        "How much simulation the teacher labels. Above 0, PAC-ACT+ starts with this teaching too. With 0 it has "
        f"no teacher, and the method dagger takes {STEPS_ALONE:,} steps for each environment.",
        "control steps",
        ge=0,
        le=10**9,
    )
    weak_factor: Number = setting(
        1.6,
        "Factor for a weak start",
        "Multiplies the budget if the pretrained policy fails more than a tenth of its validation episodes.",
        ge=1,
        le=100,
    )
    teacher_width: Count = setting(
        128, "Teacher's width", "The size of each of the teacher's two hidden layers.", ge=8, le=2048
    )
    teacher_updates: Count = setting(
        2000,
        "Teacher's updates",
        "How long the teacher is fitted to the demonstrations.",
        "gradient steps",
        ge=1,
        le=100_000,
    )
    environments: Count = setting(
        64, "Environments", "How many copies of the task are simulated side by side.", ge=1, le=1024
    )
    student_share: Number = setting(
        0.5,
        "Student's share",
        "The share of the environments that ACT, the student, drives after the first quarter of the budget."
        " The teacher drives the rest.",
        ge=0,
        le=1,
    )
    approach_share: Number = setting(
        0.3,
        "Approach share",
        "The share of the environments that restart on reaching the first milestone. That gives more "
        "practice at the approach, which is hardest.",
        ge=0,
        le=1,
    )
    top_speed: Number = setting(
        4.0, "Top speed", "Each chunk is played at a random speed between 1 and this.", ge=1, le=50
    )
    noise_xy_mm: Number = setting(
        0.7,
        "Noise in the plane",
        "The standard deviation of a horizontal drift that is added to each chunk, so that the student "
        "meets errors to correct.",
        "mm",
        ge=0,
        le=20,
    )
    noise_z_mm: Number = setting(
        0.15,
        "Noise in height",
        "The standard deviation of a vertical drift that is added to each chunk.",
        "mm",
        ge=0,
        le=20,
    )
    noise_share: Number = setting(
        0.1,
        "Noise",
        "The drift on a task whose actions hold no position, as a share of each action's standard deviation.",
        ge=0,
        le=5,
    )
    patience: Count = setting(
        60,
        "Patience",
        "An episode ends after this long without a new milestone.",
        "control steps",
        ge=1,
        le=10_000,
    )
    epochs: Count = setting(
        2,
        "Epochs",
        "Passes over each round of new labels. In a round, every environment plays 8 chunks.",
        ge=1,
        le=64,
    )
    batch_size: Count = setting(
        32, "Batch size", "The number of samples in each gradient step.", "chunks", ge=1, le=4096
    )
    learning_rate: Number = setting(
        1e-3, "Learning rate", "Adam's learning rate, at the top of a cosine schedule.", gt=0, le=1e6
    )
    validations: Count = setting(
        1,
        "Validations",
        "How many times to validate, evenly spread over training. The best of those checkpoints is kept.",
        ge=1,
        le=1000,
    )

    @classmethod
    def defaults_for(cls, task: TaskInfo) -> dict[str, Any]:
        defaults: dict[str, Any] = {} if task.has_true_state else {"steps": 0}
        if not task.position_axes:
            defaults["top_speed"] = 1
        if task.implementation and task.milestone_count < 2:
            defaults |= {"patience": task.horizon, "approach_share": 0}
        return defaults

    def unread(self, situation: Situation) -> Reasons:
        reasons: Reasons = {}
        if situation.task.position_axes:
            reasons |= because("on a task whose actions hold a position", "noise_share")
        else:
            reasons |= because("unless the task's actions hold a position", "noise_xy_mm", "noise_z_mm")
        if not situation.task.milestone_count:
            reasons |= because("on a task without milestones", "approach_share")
        return reasons

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if self.steps and not situation.task.has_true_state:
            yield Problem(
                "teaching.steps",
                "must be 0, and dagger cannot run: the teacher needs a true state, which this task does not offer",
            )
