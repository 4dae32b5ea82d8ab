"""Every setting of every stage. The defaults are those of the `quick` preset."""

from typing import Annotated, Literal

from pydantic import Field

from pacact_engine.spec.fields import AnyCase, Count, Distinct, Label, Listed, Number, Settings, setting

MAX_SEED = 2**32 - 1
Protocol = Literal["completion", "force"]


class Scene(Settings):
    """What the cameras give the policy."""

    image_size_px: Count = setting(
        48, "Image size", "Height and width of both cameras' images.", "px", ge=16, le=512
    )


class Demos(Settings):
    """Scripted demonstrations. Only successful ones are kept."""

    episodes: Count = setting(200, "Demonstrations", "Successful episodes to keep.", "", ge=1, le=5000)
    first_seed: Count = setting(
        0, "First episode seed", "Attempts use consecutive seeds from here.", ge=0, le=MAX_SEED
    )
    noise_xy_mm: Number = setting(
        1.0,
        "Noise in the plane",
        "Amplitude of a smooth offset that is executed but not recorded, so the policy learns to recover.",
        "mm",
        ge=0,
        le=2,
    )
    noise_z_mm: Number = setting(0.25, "Noise in height", "The same, for height.", "mm", ge=0, le=0.5)
    noise_approach_mm: Number = setting(
        2.0,
        "Noise on the approach",
        "Added on every axis, and faded out over the last 10 mm.",
        "mm",
        ge=0,
        le=5,
    )

    @property
    def max_attempts(self) -> int:
        return 4 * self.episodes + 20


class Act(Settings):
    """The policy network, and how the pretrained policy is run."""

    chunk_size: Count = setting(
        32, "Chunk size K", "Actions predicted at once.", "control steps", ge=1, le=400
    )
    replan_steps: Count = setting(
        8, "Replan every", "Actions that ACT executes before it looks again.", "control steps", ge=1, le=400
    )
    ensemble_decay: Number | None = setting(
        None,
        "Ensemble decay",
        "Average overlapping predictions with weights exp(-decay × i), oldest first. Empty: no ensembling.",
        ge=0,
        le=10,
    )
    actions: Annotated[Literal["relative", "absolute"], AnyCase] = setting(
        "relative", "Actions", "Predict tip positions relative to the current tip, or absolute ones."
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

    updates: Count = setting(2000, "Updates", "Length of pretraining.", "gradient steps", ge=1, le=10**7)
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
    validations: Count = setting(
        2, "Validations", "Evenly spaced; each gives a candidate checkpoint.", ge=1, le=1000
    )


class Posttrain(Settings):
    """PAC-ACT: PPO on whole chunks, starting from the pretrained policy."""

    steps: Count = setting(
        120_000, "Budget", "Training ends with the iteration that passes it.", "control steps", ge=1, le=10**9
    )
    chunk_steps: Count = setting(
        8, "Executed chunk c", "Actions in one decision. At most K.", "control steps", ge=1, le=400
    )
    environments: Count = setting(64, "Environments", "Simulated side by side.", ge=1, le=1024)
    rollout_chunks: Count = setting(
        8, "Rollout length", "Decisions of each environment in an iteration.", "chunks", ge=1, le=1024
    )
    horizon: Count = setting(
        512, "Horizon", "A training episode times out here.", "control steps", ge=1, le=10_000
    )
    patience: Count = setting(
        100,
        "Patience",
        "A training episode also times out after this long without reaching a new region.",
        "control steps",
        ge=1,
        le=10_000,
    )
    epochs: Count = setting(2, "Epochs", "Passes over each rollout.", ge=1, le=64)
    minibatch: Count = setting(128, "Minibatch", "Samples in each gradient step.", "chunks", ge=1, le=65_536)
    actor_learning_rate: Number = setting(5e-5, "Actor learning rate", "Adam's rate.", gt=0, le=1e6)
    head_rate_factor: Number = setting(
        20.0,
        "Head rate factor",
        "The actor's output layer learns this many times faster. It sets how far each action reaches.",
        gt=0,
        le=1000,
    )
    critic_learning_rate: Number = setting(3e-4, "Critic learning rate", "Adam's rate.", gt=0, le=1e6)
    schedule: Annotated[Literal["linear", "constant"], AnyCase] = setting(
        "linear", "Schedule", "Linear lowers the actor's rate to zero over the budget."
    )
    critic_warmup: Count = setting(
        2, "Critic warm-up", "At the start only the critic learns.", "iterations", ge=0, le=1000
    )
    gamma: Number = setting(
        0.99, "Discount gamma", "Per control step; decisions are gamma^c apart.", ge=0, le=1
    )
    gae_lambda: Number = setting(0.65, "GAE lambda", "Per decision.", ge=0, le=1)
    clip: Number = setting(0.2, "PPO clip", "Limit on a whole chunk's probability ratio.", gt=0, le=1)
    beta1: Number = setting(
        0.3, "beta1", "Weight of the KL to the previous policy, in the loss.", ge=0, le=1000
    )
    beta2: Number = setting(
        0.1,
        "beta2",
        "Weight of the squared distance from the pretrained policy's mean, taken from the reward.",
        ge=0,
        le=1000,
    )
    beta2_reduction: Annotated[Literal["mean", "sum"], AnyCase] = setting(
        "mean", "beta2 reduction", "Average or sum the c × d squared differences. The paper sums."
    )
    entropy_weight: Number = setting(0.001, "Entropy weight", "Bonus for a wider Gaussian.", ge=0, le=1)
    sigma_xy_mm: Number = setting(
        0.8, "Exploration in the plane", "Starting SD of each action.", "mm", ge=0.001, le=20
    )
    sigma_z_mm: Number = setting(0.2, "Exploration in height", "The same, for height.", "mm", ge=0.001, le=20)
    max_grad_norm: Number = setting(1.0, "Gradient clip", "For the actor and the critic apart.", gt=0, le=1e6)
    validations: Count = setting(
        6, "Validations", "Evenly spaced; each gives a candidate checkpoint.", ge=1, le=1000
    )


def _weight(default: float, title: str, help: str, unit: str) -> float:
    return setting(default, title, help, unit, ge=0, le=1000)


class Reward(Settings):
    """Weights of the post-training reward. Penalties are given as positive numbers."""

    progress: Number = _weight(0.1, "Progress", "Along the path, up to the next untouched region.", "per mm")
    touch: Number = _weight(0.1, "Touch", "For each region reached in order.", "per region")
    success: Number = _weight(0.2, "Success", "Once, when the task is done.", "")
    time: Number = _weight(0.05, "Time", "Cancels progress at the demonstrator's speed.", "per step")
    off_path: Number = _weight(0.02, "Off the path", "Distance from it, after the first touch.", "per mm")
    lost_contact: Number = _weight(0.02, "Lost contact", "Under 0.5 N, after the first touch.", "per step")
    force: Number = _weight(0.01, "Force", "The step's peak force above the threshold.", "per N")
    force_threshold_n: Number = _weight(30.0, "Force threshold", "Where the force penalty starts.", "N")
    jerk: Number = _weight(0.002, "Jerk", "Change in the commanded step.", "per mm")


class Validation(Settings):
    """Episodes on which checkpoints are chosen."""

    episodes: Count = setting(50, "Episodes", "Run at each validation.", ge=1, le=1000)
    first_seed: Count = setting(
        500_000, "First episode seed", "Must not overlap demonstrations or tests.", ge=0, le=MAX_SEED
    )


class Condition(Settings):
    """The world in which test episodes run. The defaults are the task as it is defined."""

    name: Label = "nominal"
    position_range_mm: Number = setting(20.0, "Position range", "Shift of the part.", "mm", ge=0, le=40)
    part_height_mm: Number = setting(0.0, "Part height", "Added to the part's height.", "mm", ge=-5, le=10)


class Evaluation(Settings):
    """Test episodes: run once, on the chosen checkpoint, the same ones for every method."""

    episodes: Count = setting(50, "Episodes", "For each protocol and condition.", ge=1, le=2000)
    first_seed: Count = setting(
        1_000_000, "First episode seed", "Must not overlap demonstrations or validation.", ge=0, le=MAX_SEED
    )
    protocols: Annotated[tuple[Annotated[Protocol, AnyCase], ...], Listed, Distinct] = setting(
        ("completion", "force"),
        "Protocols",
        "completion ends on success; force always runs 300 steps.",
        min_length=1,
    )
    conditions: tuple[Condition, ...] = Field((Condition(),), min_length=1, max_length=50)


class Recipe(Settings):
    """All the settings of one variant."""

    scene: Scene = Field(Scene(), title="Cameras")
    demos: Demos = Field(Demos(), title="Demonstrations")
    act: Act = Field(Act(), title="ACT policy")
    pretrain: Pretrain = Field(Pretrain(), title="Pretraining")
    posttrain: Posttrain = Field(Posttrain(), title="Post-training")
    reward: Reward = Field(Reward(), title="Reward")
    validation: Validation = Field(Validation(), title="Validation")
    evaluation: Evaluation = Field(Evaluation(), title="Evaluation")
