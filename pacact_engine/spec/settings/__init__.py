"""Every setting of every stage. The defaults are those of the `quick` preset on `contour`."""

from pydantic import Field

from pacact_engine.spec.fields import Settings
from pacact_engine.spec.settings.denoising import Diffusion, Fact, FailureLoss, Failures, Sampling
from pacact_engine.spec.settings.policy import Act, Pretrain
from pacact_engine.spec.settings.posttraining import Pace, Plus, Posttrain, Reward
from pacact_engine.spec.settings.teaching import Teaching
from pacact_engine.spec.settings.testing import Condition, Evaluation, Validation
from pacact_engine.spec.settings.world import Demos, Disturbances, Scene

__all__ = [
    "Condition",
    "Demos",
    "Disturbances",
    "Plus",
    "Posttrain",
    "Recipe",
    "Sampling",
    "Scene",
    "Teaching",
]


class Recipe(Settings):
    """All the settings of one variant."""

    scene: Scene = Field(Scene(), title="Scene")
    demos: Demos = Field(Demos(), title="Demonstrations")
    act: Act = Field(Act(), title="ACT policy")
    pretrain: Pretrain = Field(Pretrain(), title="Pretraining")
    posttrain: Posttrain = Field(Posttrain(), title="Post-training")
    pace: Pace = Field(Pace(), title="Fixed pace")
    teaching: Teaching = Field(Teaching(), title="Teaching")
    plus: Plus = Field(Plus(), title="PAC-ACT+")
    diffusion: Diffusion = Field(Diffusion(), title="Diffusion Policy")
    fact: Fact = Field(Fact(), title="FACT")
    failures: Failures = Field(Failures(), title="FACT: collecting failures")
    failure_loss: FailureLoss = Field(FailureLoss(), title="FACT: learning from failures")
    sampling: Sampling = Field(Sampling(), title="Sampling")
    reward: Reward = Field(Reward(), title="Reward")
    randomise: Disturbances = Field(Disturbances(), title="Randomisation")
    validation: Validation = Field(Validation(), title="Validation")
    evaluation: Evaluation = Field(Evaluation(), title="Evaluation")
