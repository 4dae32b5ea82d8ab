"""Settings that the pretraining and sampling of any policy read."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import (
    MAX_SEED,
    AnyCase,
    Count,
    Number,
    setting,
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because


class Pretrain(SettingsGroup):
    """Imitation of the demonstrations."""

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

    updates: Count = setting(1500, "Updates", "Length of pretraining.", "gradient steps", ge=1, le=10**7)
    batch_size: Count = setting(32, "Batch size", "Samples in each update.", "chunks", ge=1, le=4096)
    early_share: Number = setting(
        0.4,
        "Early share",
        "Share of each batch drawn from the first quarter of an episode: the approach is short, and varies most.",
        ge=0,
        le=1,
    )
    learning_rate: Number = setting(2e-3, "Learning rate", "AdamW's peak rate.", gt=0, le=1e6)
    schedule: Annotated[Literal["cosine", "constant"], AnyCase] = setting(
        "cosine", "Schedule", "Cosine warms up over the first 5% of updates, then decays to zero."
    )
    weight_decay: Number = setting(1e-4, "Weight decay", "AdamW's decay.", ge=0, le=1)
    kl_weight: Number = setting(
        10.0, "KL weight", "Weight of the KL of ACT's latent in the loss.", ge=0, le=1000
    )
    max_grad_norm: Number = setting(
        1.0, "Gradient clip", "Largest norm of an update's gradient.", gt=0, le=1e6
    )
    held_out: Number = setting(
        0.1,
        "Held-out share",
        "Of an imported dataset's episodes, kept for validation. At least one.",
        gt=0,
        le=0.5,
    )
    validations: Count = setting(
        1, "Validations", "Evenly spaced; each gives a candidate checkpoint.", ge=1, le=1000
    )

    def unread(self, situation: Situation) -> Reasons:
        if situation.imported_dataset:
            return {}
        return because("without an imported dataset", "held_out")


class Failures(SettingsGroup):
    """FACT trains once on the demonstrations, collects that policy's failures, and trains anew on both."""

    group = "failures"
    title = "Collecting failures"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 2, "attempts": 2}}

    episodes: Count = setting(
        40, "Failed episodes", "To keep at most. 0: train without failures.", ge=0, le=5000
    )
    attempts: Count = setting(100, "Attempts", "Episodes to run at most.", ge=1, le=20_000)
    first_seed: Count = setting(
        250_000,
        "First episode seed",
        "Must not overlap demonstrations, validation or tests.",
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

    seed: Count = setting(0, "Noise seed", "The same seed gives the same episodes.", ge=0, le=MAX_SEED)
    candidates: Count = setting(
        1,
        "Best of N",
        "FACT draws this many chunks, and takes the one of most predicted progress.",
        ge=1,
        le=64,
    )
