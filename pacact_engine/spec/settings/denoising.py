"""Settings of the policies that sample their actions: Diffusion Policy and FACT."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from pacact_engine.spec.fields import MAX_SEED, AnyCase, Count, Listed, Number, Settings, setting, whole

Channels = Annotated[int, Field(ge=8, le=4096, multiple_of=8), BeforeValidator(whole)]


def _weight(default: float, title: str, help: str) -> Any:
    return setting(default, title, help, ge=0, le=1000)


class Denoising(Settings):
    chunk_size: Count = setting(16, "Chunk size", "Actions sampled at once.", "control steps", ge=1, le=400)
    replan_steps: Count = setting(
        8, "Replan every", "Actions executed before the policy looks again.", "control steps", ge=1, le=400
    )
    update_factor: Number = setting(1.0, "Update factor", "On pretrain.updates.", gt=0, le=1000)
    rate_factor: Number = setting(1.0, "Rate factor", "On pretrain.learning_rate.", gt=0, le=1000)
    noise_levels: Count = setting(100, "Noise levels", "Of the cosine schedule.", ge=2, le=1000)
    sampling_steps: Count = setting(4, "Sampling steps", "DDIM steps for each chunk.", ge=1, le=1000)
    loss: Annotated[Literal["l1", "l2"], AnyCase] = setting(
        "l1", "Action loss", "Absolute or squared error. The original papers square it."
    )
    ema_decay: Number = setting(
        0.99,
        "EMA decay",
        "The checkpoint is a moving average of the weights. 0: the latest ones.",
        ge=0,
        le=0.99999,
    )


class Diffusion(Denoising):
    """Diffusion Policy. It takes ACT's encoder and pretraining settings."""

    channels: Annotated[tuple[Channels, ...], Listed] = setting(
        (32, 64), "Channels", "Of each level of the U-Net. Multiples of 8.", min_length=1, max_length=5
    )
    kernel: Count = setting(3, "Kernel", "Of its convolutions. Odd.", "control steps", ge=1, le=15)
    predicts: Annotated[Literal["sample", "noise"], AnyCase] = setting(
        "sample", "Prediction", "The clean actions, or the noise, which takes many more updates."
    )


class Fact(Denoising):
    """FACT: one Transformer for actions, progress and the next frame. It takes ACT's sizes and pretraining settings."""

    layers: Count = setting(3, "Layers", "Of the Transformer.", ge=1, le=24)
    executed_action: bool = setting(
        True, "Executed action G", "Progress and frame follow from G. Otherwise from the noisy action."
    )
    future: bool = setting(True, "Future prediction", "Predict the last camera's frame at the next replan.")
    progress_weight: Number = _weight(0.2, "Progress weight", "In the loss, beside the actions' 1.")
    future_weight: Number = _weight(1.0, "Future weight", "In the loss, beside the actions' 1.")


class Failures(Settings):
    """FACT trains once on the demonstrations, collects that policy's failures, and trains anew on both."""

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


class FailureLoss(Settings):
    """What FACT learns from the failed episodes."""

    share: Number = setting(
        0.33, "Share", "Failed samples for each demonstrated one in a batch.", gt=0, le=10
    )
    penalty: Number = _weight(
        0.5, "Progress penalty", "Taken from the progress of actions in the failing part."
    )
    imitate: bool = setting(False, "Imitate failures", "An ablation: their actions are in the loss too.")


class Sampling(Settings):
    """How Diffusion Policy and FACT draw their actions in tests."""

    seed: Count = setting(0, "Noise seed", "The same seed gives the same episodes.", ge=0, le=MAX_SEED)
    candidates: Count = setting(
        1,
        "Best of N",
        "FACT draws this many chunks, and takes the one of most predicted progress.",
        ge=1,
        le=64,
    )
