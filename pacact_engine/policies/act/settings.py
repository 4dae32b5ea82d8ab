"""The settings of ACT, some of which shape every policy's inputs and encoder."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.descriptors import PolicySettings
from pacact_engine.spec.fields import (
    AnyCase,
    Count,
    Number,
    NumberOrNone,
    setting,
)
from pacact_engine.spec.groups import Changes, Reasons, Situation, because
from pacact_engine.spec.task_info import TaskInfo

INPUT_SETTINGS = ("act.actions", "act.tip_history", "act.observation_steps")
"""What every policy's pretraining reads, since they say what it sees and predicts."""
ENCODER_SETTINGS = tuple(
    f"act.{name}"
    for name in (
        "backbone",
        "camera_tokens",
        "width",
        "heads",
        "feedforward",
        "encoder_layers",
        "pre_norm",
        "dropout",
    )
)
"""What a policy reads if its network is built on `ObservationEncoder`."""


class Act(PolicySettings):
    """ACT's network, and how it is run. The other policies take their inputs and their encoder from here too."""

    group = "act"
    title = "ACT policy"
    presets: ClassVar[Changes] = {
        "smoke": {"chunk_size": 16, "width": 32, "feedforward": 64, "encoder_layers": 1},
        # What the paper leaves out has LeRobot's default.
        "paper": {
            "chunk_size": 100,
            "replan_steps": 10,
            "ensemble_decay": 0.01,
            "actions": "absolute",
            "backbone": "resnet18",
            "camera_tokens": "grid",
            "width": 256,
            "heads": 8,
            "feedforward": 3200,
            "encoder_layers": 4,
            "cvae_layers": 4,
            "latent_size": 32,
            "pre_norm": False,
            "dropout": 0.1,
        },
    }

    chunk_size: Count = setting(
        32,
        "Chunk size K",
        "How many future actions the policy predicts in one call.",
        "control steps",
        short="K",
        ge=1,
        le=400,
    )
    replan_steps: Count = setting(
        8,
        "Replan every",
        "How many of those actions ACT executes before it looks again.",
        "control steps",
        ge=1,
        le=400,
    )
    ensemble_decay: NumberOrNone = setting(
        None,
        "Ensemble decay",
        "Turns on temporal ensembling, which averages overlapping chunks with weights exp(-decay × i), "
        "oldest first. With none, only the latest chunk counts.",
        ge=0,
        le=10,
    )
    actions: Annotated[Literal["relative", "absolute"], AnyCase] = setting(
        "relative",
        "Actions",
        "Whether the policy predicts the tip's positions relative to where it is now, or absolute ones.",
    )
    tip_history: Count = setting(
        0,
        "Tip history",
        "How many past positions of the tip the policy also sees. They lie 1.5 mm apart along its path.",
        ge=0,
        le=32,
    )
    observation_steps: Count = setting(
        1,
        "Observed steps",
        "How many consecutive observations the policy sees, the present one included.",
        "control steps",
        ge=1,
        le=8,
    )
    backbone: Annotated[Literal["small", "resnet18"], AnyCase] = setting(
        "small",
        "Backbone",
        "The image encoder: three convolutions trained from scratch, or ResNet-18 with ImageNet weights.",
    )
    camera_tokens: Annotated[Literal["one", "grid"], AnyCase] = setting(
        "one",
        "Camera tokens",
        "Whether a camera's whole feature map becomes one token, or each of its cells does, as in the ACT paper. "
        "On small images, one token trains faster and locates objects more precisely.",
    )
    width: Count = setting(
        64,
        "Width",
        "The size of each of the Transformer's tokens. It must be a multiple of 4.",
        ge=8,
        le=1024,
        multiple_of=4,
    )
    heads: Count = setting(
        2, "Attention heads", "The number of heads in each layer. It must divide the width.", ge=1, le=32
    )
    feedforward: Count = setting(
        128, "Feed-forward width", "The hidden size of each layer's MLP.", ge=8, le=8192
    )
    encoder_layers: Count = setting(
        2, "Encoder layers", "The number of Transformer layers that encode the observation.", ge=1, le=12
    )
    decoder_layers: Count = setting(
        1, "Decoder layers", "The number of Transformer layers that decode the chunk of actions.", ge=1, le=12
    )
    cvae_layers: Count = setting(
        1, "CVAE layers", "The number of layers in the CVAE's encoder. With 0 there is no CVAE.", ge=0, le=12
    )
    latent_size: Count = setting(
        8, "Latent size", "The number of dimensions of the CVAE's latent.", ge=1, le=256
    )
    pre_norm: bool = setting(
        True, "Pre-norm", "Applies layer normalisation before each block instead of after it."
    )
    dropout: Number = setting(
        0.0, "Dropout", "The Transformer's dropout probability, in pretraining only.", ge=0, le=0.9
    )

    @classmethod
    def defaults_for(cls, task: TaskInfo) -> dict[str, Any]:
        return {} if task.commands_tip else {"actions": "absolute"}

    @property
    def layer_parameters(self) -> int:
        """The weights of one Transformer layer."""
        return self.width * (4 * self.width + 2 * self.feedforward)

    def encoder_changes(self) -> dict[str, Any]:
        return {"use_vae": self.cvae_layers > 0, "n_vae_encoder_layers": self.cvae_layers}

    def unread(self, situation: Situation) -> Reasons:
        reasons: Reasons = {}
        if not situation.task.commands_tip:
            reasons |= because("unless the task's actions are positions of its arm's tip", "actions")
        if not situation.task.arm:
            reasons |= because("on a task without an arm's kinematics", "tip_history")
        if not situation.has_images:
            reasons |= because("without cameras", "backbone", "camera_tokens")
        if not self.cvae_layers:
            reasons |= because("while act.cvae_layers is 0", "latent_size", "pretrain.kl_weight")
        return reasons

    def problems(self, situation: Situation) -> Iterator[Problem]:
        yield from super().problems(situation)
        if self.width % self.heads:
            yield Problem("act.heads", f"must divide act.width ({self.width})")
