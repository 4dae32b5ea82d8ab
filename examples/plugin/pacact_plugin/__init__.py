"""What pacact knows of the three additions. The web server imports this too, so it loads no torch."""

from typing import ClassVar

from pacact_engine.policies.act import INPUT_SETTINGS
from pacact_engine.spec.descriptors import (
    AlgorithmInfo,
    CurveInfo,
    MethodInfo,
    PolicyInfo,
    PolicySettings,
    RewardInfo,
)
from pacact_engine.spec.fields import Count, Number, Settings, setting
from pacact_engine.spec.groups import Changes, SettingsGroup


class Spike(Settings):
    spike_margin_n: Number = setting(1.0, "Spike margin", "Smaller spikes cost nothing.", "N", ge=0, le=100)


SPIKE = RewardInfo(
    title="Spike",
    summary="How far a step's peak force lies above its reading, which is what a force log would miss.",
    unit="per N",
    signals=("force_n", "peak_force_n"),
    settings=Spike,
    term="pacact_plugin.reward:spike",
)


class Mlp(PolicySettings):
    """A multilayer perceptron on the state and on coarse images."""

    group = "mlp"
    title = "MLP policy"
    presets: ClassVar[Changes] = {"smoke": {"width": 32}}

    width: Count = setting(256, "Width", "The size of each hidden layer.", ge=8, le=4096)


MLP = PolicyInfo(
    title="MLP",
    summary="A baseline without attention or convolutions.",
    network="pacact_plugin.policy:MlpNetwork",
    objective="pacact_plugin.policy:MlpObjective",
    settings=Mlp,
    reads=INPUT_SETTINGS,
    traceable=True,
)


class Rwr(SettingsGroup):
    """Reward-weighted regression: ACT imitates its own noisy chunks, the better ones more."""

    group = "rwr"
    title = "Reward-weighted regression"
    presets: ClassVar[Changes] = {"smoke": {"steps": 500, "environments": 4}}

    steps: Count = setting(60_000, "Budget", "How long to train.", "control steps", ge=1, le=10**9)
    environments: Count = setting(64, "Environments", "How many are simulated side by side.", ge=2, le=1024)
    noise: Number = setting(
        0.3, "Noise", "The standard deviation of each chunk's offset, normalised.", gt=0, le=10
    )
    temperature: Number = setting(1.0, "Temperature", "Lower favours the best chunks more.", gt=0, le=100)
    learning_rate: Number = setting(1e-4, "Learning rate", "Adam's learning rate.", gt=0, le=1)


RWR = MethodInfo(
    title="RWR",
    summary="Post-trains ACT by reward-weighted regression.",
    algorithms=(
        AlgorithmInfo(
            name="rwr",
            trainer="pacact_plugin.method:RewardWeightedRegression",
            settings=(Rwr,),
            extension=lambda steps: {"rwr": {"steps": steps}},
            curves=(CurveInfo("RWR: loss", "Weighted squared error", "rwr/loss"),),
        ),
    ),
)
