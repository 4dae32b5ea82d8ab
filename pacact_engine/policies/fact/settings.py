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

    layers: Count = setting(3, "Layers", "The number of Transformer layers.", ge=1, le=24)
    executed_action: bool = setting(
        True,
        "Executed action G",
        "Predicts progress and the next frame from the executed actions, FACT's G tokens. Otherwise the "
        "noisy chunk is used.",
    )
    future: bool = setting(
        True, "Future prediction", "Also predicts what the last camera will show at the next replan."
    )
    progress_weight: Number = weight(
        0.2, "Progress weight", "The weight of the predicted progress in the loss. The actions' weight is 1."
    )
    future_weight: Number = weight(
        1.0, "Future weight", "The weight of the predicted frame in the loss. The actions' weight is 1."
    )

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
        0.33,
        "Share",
        "How many samples from failed episodes a batch has for each one from a demonstration.",
        gt=0,
        le=10,
    )
    penalty: Number = weight(
        0.5, "Progress penalty", "Is subtracted from the progress target once an episode has started to fail."
    )
    imitate: bool = setting(
        False, "Imitate failures", "An ablation: the actions of failed episodes are imitated too."
    )
