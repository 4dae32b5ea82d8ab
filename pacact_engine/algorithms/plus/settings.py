"""The settings of PAC-ACT+."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import Count, Number, Speed, setting
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.task_info import TaskInfo

PROGRESS = "progress_mm"
"""The signal by which an episode is seen to stall."""


class Plus(SettingsGroup):
    """What PAC-ACT+ does differently from PAC-ACT. It takes the rest from the post-training settings."""

    group = "plus"
    title = "PAC-ACT+"
    presets: ClassVar[Changes] = {"smoke": {"critic_updates": 4}}

    budget_share: Number = setting(
        1.0,
        "Budget share",
        "The share of posttrain.steps that PAC-ACT+ spends. It spends at least twice the critic's warm-up.",
        gt=0,
        le=1,
    )
    noise_factor: Number = setting(
        1.3,
        "Exploration factor",
        "Multiplies the exploration noise. The product is the noise's size at the end of a chunk.",
        gt=0,
        le=10,
    )
    motion_noise: Number = setting(
        0.1,
        "Exploration with motion",
        "A coordinate that moves within a chunk gets further noise, of this share of its motion.",
        ge=0,
        le=1,
    )
    final_noise: Number = setting(
        0.3,
        "Final exploration",
        "The noise shrinks evenly over training, to this share of its starting size.",
        gt=0,
        le=1,
    )
    noise_ramps: Count = setting(
        2,
        "Noise ramps",
        "A chunk is cut into this many parts, and the noise drifts by one random amount along each. With more, "
        "training can reshape a chunk more finely, and learns more slowly.",
        ge=1,
        le=16,
    )
    actor_rate_factor: Number = setting(
        20.0, "Actor rate factor", "Multiplies posttrain.actor_learning_rate.", gt=0, le=100
    )
    step_factor: Number = setting(
        2.0,
        "Step factor",
        "Multiplies posttrain.clip and divides posttrain.beta1. A critic's scores are less noisy than returns, so "
        "each update can go further.",
        ge=1,
        le=10,
    )
    value_lambda: Number = setting(
        0.3, "Value lambda", "The lambda of the returns that the value critic is fitted to.", ge=0, le=1
    )
    state_critic: bool = setting(
        True,
        "State critic",
        "The critics see the simulator's true state. Otherwise they see what the starting policy's encoder "
        "makes of the observation. Only training needs them.",
    )
    state_loss: Number = setting(
        0.5,
        "State loss",
        "The weight of a second loss, by which the policy's encoder learns to predict the true state from the images.",
        ge=0,
        le=100,
    )
    critic_learning_rate: Number = setting(
        2e-3, "Critics' learning rate", "Adam's learning rate for the two critics.", gt=0, le=1e6
    )
    critic_updates: Count = setting(
        50,
        "Critics' updates",
        "How long each critic is fitted in each iteration.",
        "gradient steps",
        ge=2,
        le=10_000,
    )
    stall_steps: Count = setting(
        8,
        "Stall limit",
        "A training episode fails after this long without getting further than it has been. With 0 it never does.",
        "control steps",
        ge=0,
        le=10_000,
    )
    start_speed: Speed = setting(
        2.75,
        "Starting speed",
        "The playback speed at which training starts. A checkpoint that has a speed already keeps its own.",
    )
    learned_pace: bool = setting(
        True,
        "Learned pace",
        "Lets a small head choose each chunk's playback speed. Otherwise the starting speed is kept.",
    )
    pace_sigma: Number = setting(
        0.1,
        "Pace exploration",
        "The starting standard deviation of the noise on the log of the playback speed.",
        gt=0,
        le=2,
    )
    pace_learning_rate: Number = setting(
        1e-3,
        "Pace learning rate",
        "Adam's learning rate for the head that chooses the playback speed.",
        gt=0,
        le=1e6,
    )

    def steps(self, shared: Posttrain) -> int:
        """Return its share of the budget, but never so little that only the critics would learn."""
        return max(
            min(shared.steps, max(round(self.budget_share * shared.steps), 2 * shared.warmup_steps)), 1
        )

    @classmethod
    def defaults_for(cls, task: TaskInfo) -> dict[str, Any]:
        defaults: dict[str, Any] = {} if task.has_true_state else {"state_critic": False}
        # Along a path, an episode that stalls has missed a milestone, and playing faster keeps to the path.
        if not {PROGRESS, "off_path_mm"} <= task.signal_names:
            defaults |= {"stall_steps": 0, "start_speed": 1}
        return defaults

    def unread(self, situation: Situation) -> Reasons:
        reasons: Reasons = {}
        if not self.state_critic:
            reasons |= because("while plus.state_critic is off", "state_loss")
        if not situation.has_images:
            reasons |= because("without cameras", "state_loss")
        if PROGRESS not in situation.task.signal_names:
            reasons |= because(f"on a task without the signal {PROGRESS}", "stall_steps")
        if situation.starts_paced:
            reasons |= because("on a checkpoint that has a playback speed already", "start_speed")
        if not self.learned_pace:
            reasons |= because("while plus.learned_pace is off", "pace_sigma", "pace_learning_rate")
        return reasons

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if self.state_critic and not situation.task.has_true_state:
            yield Problem(
                "plus.state_critic", "needs the simulator's true state, which this task does not offer"
            )
