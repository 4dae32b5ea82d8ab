"""The settings of PPO on whole chunks."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import (
    AnyCase,
    Count,
    Number,
    NumberOrNone,
    setting,
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.task_info import TaskInfo


class Posttrain(SettingsGroup):
    """PAC-ACT: PPO on whole chunks, starting from the pretrained policy."""

    group = "posttrain"
    title = "Post-training"
    presets: ClassVar[Changes] = {
        "smoke": {
            "steps": 768,
            "environments": 4,
            "horizon": 96,
            "minibatch": 16,
            "critic_warmup": 1,
            "validations": 2,
        },
        "paper": {
            "steps": 320_000,
            "environments": 16,
            "rollout_chunks": 32,
            "patience": 512,
            "epochs": 8,
            "minibatch": 32,
            "actor_learning_rate": 1e-6,
            "head_rate_factor": 1,
            "critic_learning_rate": 1e-5,
            "schedule": "constant",
            "critic_warmup": 0,
            "gae_lambda": 0.95,
            "beta1": 3,
            "beta2": 2,
            "beta2_reduction": "sum",
            "log_sigma": -5.5,
            "validations": 20,
        },
    }

    steps: Count = setting(
        480_000,
        "Budget",
        "How much simulation to train on, summed over the environments. The last iteration may go past it.",
        "control steps",
        ge=1,
        le=10**9,
    )
    chunk_steps: Count = setting(
        8,
        "Executed chunk c",
        "How many actions of each predicted chunk are executed, as one PPO decision. At most act.chunk_size.",
        "control steps",
        short="c",
        ge=1,
        le=400,
    )
    environments: Count = setting(
        64, "Environments", "How many copies of the task are simulated side by side.", ge=1, le=1024
    )
    rollout_chunks: Count = setting(
        8,
        "Rollout length",
        "How many decisions each environment makes in one PPO iteration.",
        "chunks",
        ge=1,
        le=1024,
    )
    horizon: Count = setting(
        512, "Horizon", "A training episode times out after this long.", "control steps", ge=1, le=10_000
    )
    patience: Count = setting(
        100,
        "Patience",
        "A training episode also times out after this long without reaching a new milestone.",
        "control steps",
        ge=1,
        le=10_000,
    )
    epochs: Count = setting(2, "Epochs", "Passes over each iteration's rollouts.", ge=1, le=64)
    minibatch: Count = setting(
        64, "Minibatch", "The number of samples in each gradient step.", "chunks", ge=1, le=65_536
    )
    actor_learning_rate: Number = setting(
        5e-5, "Actor learning rate", "Adam's learning rate for the policy.", gt=0, le=1e6
    )
    head_rate_factor: Number = setting(
        20.0,
        "Head rate factor",
        "Multiplies the learning rate of the actor's output layer, which sets how far each action reaches.",
        gt=0,
        le=1000,
    )
    critic_learning_rate: Number = setting(
        3e-4, "Critic learning rate", "Adam's learning rate for the value function.", gt=0, le=1e6
    )
    schedule: Annotated[Literal["linear", "constant"], AnyCase] = setting(
        "linear",
        "Schedule",
        "How the actor's learning rate changes. Linear lowers it to zero over the budget.",
    )
    critic_warmup: Count = setting(
        2,
        "Critic warm-up",
        "For this long at the start, only the critic learns. PAC-ACT+ waits for 2.5% of its budget at least.",
        "iterations",
        ge=0,
        le=1000,
    )
    gamma: Number = setting(
        0.99,
        "Discount gamma",
        "The discount for one control step. A decision of c actions is discounted by gamma^c.",
        short="\N{GREEK SMALL LETTER GAMMA}",
        ge=0,
        le=1,
    )
    gae_lambda: Number = setting(
        0.65,
        "GAE lambda",
        "The lambda of generalised advantage estimation, applied once for each decision.",
        short="λ",
        ge=0,
        le=1,
    )
    clip: Number = setting(
        0.2,
        "PPO clip",
        "PPO's epsilon: how far a whole chunk's probability ratio may move from 1.",
        gt=0,
        le=1,
    )
    beta1: Number = setting(
        0.3,
        "beta1",
        "Keeps each update small. It weighs the KL divergence from the last iteration's policy, in the loss.",
        short="β1",
        ge=0,
        le=1000,
    )
    beta2: Number = setting(
        0.1,
        "beta2",
        "Keeps the policy near the pretrained one. It weighs the squared distance between their mean "
        "actions, which is taken from the reward.",
        short="β2",
        ge=0,
        le=1000,
    )
    beta2_reduction: Annotated[Literal["mean", "sum"], AnyCase] = setting(
        "mean",
        "beta2 reduction",
        "Whether beta2's squared differences are averaged or summed over all the executed actions of a "
        "chunk. The paper sums.",
    )
    entropy_weight: Number = setting(
        0.001,
        "Entropy weight",
        "The weight of the entropy bonus, which favours wider exploration.",
        ge=0,
        le=1,
    )
    sigma_xy_mm: Number = setting(
        0.8,
        "Exploration in the plane",
        "The starting standard deviation of the noise on each action's x and y.",
        "mm",
        ge=0.001,
        le=20,
    )
    sigma_z_mm: Number = setting(
        0.15,
        "Exploration in height",
        "The starting standard deviation of the noise on each action's z.",
        "mm",
        ge=0.001,
        le=20,
    )
    log_sigma: NumberOrNone = setting(
        None,
        "Log sigma",
        "The log of the noise's starting standard deviation, in normalised units. If given, it replaces the"
        " exploration in mm.",
        ge=-10,
        le=1,
    )
    critic_keeps_decoder: bool = setting(
        False,
        "Critic keeps the decoder",
        "An ablation from the paper: the critic reads its value from ACT's decoder, not from the encoder.",
    )
    actor_samples_latent: bool = setting(
        False,
        "Actor samples the latent",
        "An ablation from the paper: in training, the CVAE's latent is sampled on every pass instead of being zero.",
    )
    max_grad_norm: Number = setting(
        1.0,
        "Gradient clip",
        "A gradient with a larger norm is scaled down to this, separately for the actor and the critic.",
        gt=0,
        le=1e6,
    )
    validations: Count = setting(
        8,
        "Validations",
        "How many times to validate, evenly spread over training. The best of those checkpoints is kept.",
        ge=1,
        le=1000,
    )

    @property
    def warmup_steps(self) -> int:
        """The control steps during which only the critic learns."""
        return self.critic_warmup * self.environments * self.rollout_chunks * self.chunk_steps

    @classmethod
    def defaults_for(cls, task: TaskInfo) -> dict[str, Any]:
        defaults: dict[str, Any] = {} if task.position_axes else {"log_sigma": -2}
        if task.implementation and task.milestone_count < 2:
            defaults |= {"horizon": task.horizon, "patience": task.horizon}
        return defaults

    def unread(self, situation: Situation) -> Reasons:
        if self.log_sigma is None:
            return {}
        return because("while posttrain.log_sigma is given", "sigma_xy_mm", "sigma_z_mm")

    def problems(self, situation: Situation) -> Iterator[Problem]:
        rollout = self.environments * self.rollout_chunks
        if self.minibatch > rollout:
            yield Problem(
                "posttrain.minibatch", f"must not be above environments × rollout_chunks ({rollout})"
            )
        if self.steps <= self.warmup_steps:
            yield Problem(
                "posttrain.steps",
                f"must be above the {self.warmup_steps} steps of posttrain.critic_warmup, or the actor never learns",
            )
        if self.log_sigma is None and not situation.task.position_axes:
            yield Problem(
                "posttrain.log_sigma", "is needed on a task that names no position among its actions"
            )
