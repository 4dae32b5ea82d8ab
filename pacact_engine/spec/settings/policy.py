"""Settings of the ACT policy and its pretraining."""

from typing import Annotated, Literal

from pacact_engine.spec.fields import (
    AnyCase,
    Count,
    Number,
    NumberOrNone,
    Settings,
    setting,
)


class Act(Settings):
    """The policy network, and how the pretrained policy is run."""

    chunk_size: Count = setting(
        32, "Chunk size K", "Actions predicted at once.", "control steps", ge=1, le=400
    )
    replan_steps: Count = setting(
        8, "Replan every", "Actions that ACT executes before it looks again.", "control steps", ge=1, le=400
    )
    ensemble_decay: NumberOrNone = setting(
        None,
        "Ensemble decay",
        "Average overlapping predictions with weights exp(-decay × i), oldest first. Or none.",
        ge=0,
        le=10,
    )
    actions: Annotated[Literal["relative", "absolute"], AnyCase] = setting(
        "relative", "Actions", "Predict tip positions relative to the current tip, or absolute ones."
    )
    tip_history: Count = setting(
        0, "Tip history", "Past tip positions to observe, 1.5 mm apart along the path.", ge=0, le=32
    )
    backbone: Annotated[Literal["small", "resnet18"], AnyCase] = setting(
        "small", "Backbone", "Three convolutions from scratch, or ResNet-18 with ImageNet weights."
    )
    width: Count = setting(64, "Width", "Size of each token. A multiple of 4.", ge=8, le=1024, multiple_of=4)
    heads: Count = setting(2, "Attention heads", "Must divide the width.", ge=1, le=32)
    feedforward: Count = setting(128, "Feed-forward width", "Hidden size of each layer's MLP.", ge=8, le=8192)
    encoder_layers: Count = setting(2, "Encoder layers", "Layers over the observation.", ge=1, le=12)
    decoder_layers: Count = setting(1, "Decoder layers", "Layers over the K queries.", ge=1, le=12)
    cvae_layers: Count = setting(1, "CVAE layers", "Layers of the CVAE encoder. 0: no CVAE.", ge=0, le=12)
    latent_size: Count = setting(8, "Latent size", "Dimensions of the CVAE's latent.", ge=1, le=256)
    pre_norm: bool = setting(True, "Pre-norm", "Normalise before each block instead of after it.")
    dropout: Number = setting(0.0, "Dropout", "Used in pretraining only.", ge=0, le=0.9)


class Pretrain(Settings):
    """Imitation of the demonstrations."""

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
    kl_weight: Number = setting(10.0, "KL weight", "Weight of the latent's KL in the loss.", ge=0, le=1000)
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
