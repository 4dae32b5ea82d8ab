"""Settings that the pretraining and sampling of any policy read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import (
    MAX_SEED,
    AnyCase,
    Count,
    Number,
    setting,
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because

if TYPE_CHECKING:
    from pacact_engine.spec.task_info import TaskInfo


class Pretrain(SettingsGroup):
    """Behaviour cloning: how a policy learns from the demonstrations."""

    group = "pretrain"
    title = "Pretraining"
    presets: ClassVar[Changes] = {
        "smoke": {"updates": 60, "batch_size": 16, "validations": 2},
        "paper": {
            "updates": 200_000,
            "batch_size": 8,
            "early_share": 0,
            "learning_rate": 1e-5,
            "schedule": "constant",
            "max_grad_norm": 10,
            "validations": 10,
        },
    }

    updates: Count = setting(1500, "Updates", "How long pretraining runs.", "gradient steps", ge=1, le=10**7)
    batch_size: Count = setting(
        32, "Batch size", "The number of samples in each gradient step.", "chunks", ge=1, le=4096
    )
    early_share: Number = setting(
        0.4,
        "Early share",
        "The share of each batch that is drawn from the first quarter of an episode. The approach is short "
        "and varies most, so it needs more samples.",
        ge=0,
        le=1,
    )
    learning_rate: Number = setting(
        2e-3, "Learning rate", "AdamW's learning rate, at the top of the schedule.", gt=0, le=1e6
    )
    schedule: Annotated[Literal["cosine", "constant"], AnyCase] = setting(
        "cosine",
        "Schedule",
        "How the learning rate changes. Cosine warms up over the first 5% of the updates, then decays to zero.",
    )
    weight_decay: Number = setting(1e-4, "Weight decay", "AdamW's weight decay.", ge=0, le=1)
    kl_weight: Number = setting(
        10.0, "KL weight", "The weight in ACT's loss of the KL term on its CVAE's latent.", ge=0, le=1000
    )
    max_grad_norm: Number = setting(
        1.0, "Gradient clip", "A gradient with a larger norm is scaled down to this.", gt=0, le=1e6
    )
    held_out: Number = setting(
        0.1,
        "Held-out share",
        "The share of an imported dataset's episodes that is kept out of training, for validation. At least"
        " one episode is.",
        gt=0,
        le=0.5,
    )
    validations: Count = setting(
        8,
        "Validations",
        "How many times to validate, evenly spread over training. The best of those checkpoints is kept.",
        ge=1,
        le=1000,
    )

    def unread(self, situation: Situation) -> Reasons:
        if situation.imported_dataset:
            return {}
        return because("without an imported dataset", "held_out")


class Augment(SettingsGroup):
    """Random changes to the images that a policy trains on, in pretraining and in post-training."""

    group = "augment"
    title = "Image augmentation"
    presets: ClassVar[Changes] = {"paper": {"brightness": 0, "colour": 0, "shift": 0}}

    brightness: Number = setting(
        0.25,
        "Brightness",
        "Each colour image is multiplied by a factor between 1 / (1 + this) and 1 + this.",
        ge=0,
        le=3,
    )
    colour: Number = setting(
        0.05, "Colour", "Each of its three channels is then multiplied in the same way.", ge=0, le=1
    )
    shift: Number = setting(
        0.02,
        "Shift",
        "Each image is moved by up to this share of its height and its width: by whole pixels, and by up to "
        "one at least.",
        ge=0,
        le=0.25,
    )

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        # A task that can move its cameras does so instead, which is finer than a whole pixel.
        return {"shift": 0} if "randomise.camera_shift_mm" in task.implements else {}

    def unread(self, situation: Situation) -> Reasons:
        if situation.has_images:
            return {}
        return because("without cameras", *Augment.model_fields)


class Failures(SettingsGroup):
    """FACT trains once on the demonstrations, collects that policy's failures, and trains anew on both."""

    group = "failures"
    title = "Collecting failures"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 2, "attempts": 2}}

    episodes: Count = setting(
        40,
        "Failed episodes",
        "The most failed episodes to keep. With 0, FACT trains on the demonstrations alone.",
        ge=0,
        le=5000,
    )
    attempts: Count = setting(
        100, "Attempts", "The most episodes to run in search of failures.", ge=1, le=20_000
    )
    first_seed: Count = setting(
        250_000,
        "First episode seed",
        "The attempts use consecutive seeds from here. They must not overlap those of demonstrations, "
        "validation or tests.",
        ge=0,
        le=MAX_SEED,
    )

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if self.episodes and not situation.task.implementation:
            yield Problem("failures.episodes", "must be 0 without a task to fail at")


class Sampling(SettingsGroup):
    """How Diffusion Policy and FACT draw their actions in tests."""

    group = "sampling"
    title = "Sampling"

    seed: Count = setting(
        0,
        "Noise seed",
        "Seeds the noise that actions are denoised from, so that a test can be repeated.",
        ge=0,
        le=MAX_SEED,
    )
    candidates: Count = setting(
        1,
        "Best of N",
        "FACT samples this many chunks, and executes the one for which it predicts the most progress.",
        ge=1,
        le=64,
    )
