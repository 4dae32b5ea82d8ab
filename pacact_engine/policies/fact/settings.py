"""The settings of FACT."""

from typing import Any, ClassVar

from pacact_engine.policies.layers.denoising_settings import FULL_SIZE, Denoising
from pacact_engine.spec.fields import Count, Number, setting, weight
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because


class Fact(Denoising):
    """FACT: one Transformer for actions, progress and the next frame. It takes ACT's sizes and pretraining settings."""

    group = "fact"
    title = "FACT"
    presets: ClassVar[Changes] = {
        "smoke": {"layers": 1, "sampling_steps": 2},
        "paper": {"layers": 8, **FULL_SIZE},
    }

    layers: Count = setting(3, "Layers", "Of the Transformer.", ge=1, le=24)
    executed_action: bool = setting(
        True, "Executed action G", "Progress and frame follow from G. Otherwise from the noisy action."
    )
    future: bool = setting(True, "Future prediction", "Predict the last camera's frame at the next replan.")
    progress_weight: Number = weight(0.2, "Progress weight", "In the loss, beside the actions' 1.")
    future_weight: Number = weight(1.0, "Future weight", "In the loss, beside the actions' 1.")

    def encoder_changes(self) -> dict[str, Any]:
        return {"n_encoder_layers": self.layers}

    def unread(self, situation: Situation) -> Reasons:
        if not situation.has_images:
            return because("without cameras", "future", "future_weight")
        return {} if self.future else because("while fact.future is off", "future_weight")


class FailureLoss(SettingsGroup):
    """What FACT learns from the failed episodes."""

    group = "failure_loss"
    title = "FACT: learning from failures"

    share: Number = setting(
        0.33, "Share", "Failed samples for each demonstrated one in a batch.", gt=0, le=10
    )
    penalty: Number = weight(
        0.5, "Progress penalty", "Taken from the progress of actions in the failing part."
    )
    imitate: bool = setting(False, "Imitate failures", "An ablation: their actions are in the loss too.")
