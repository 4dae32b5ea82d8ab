"""The groups of settings that belong to no one policy or method. Their defaults are `quick`'s on `contour`."""

from pacact_engine.spec.settings.pretraining import Augment, Failures, Pretrain, Sampling
from pacact_engine.spec.settings.testing import Condition, Evaluation, Validation
from pacact_engine.spec.settings.world import Demos, Disturbances, Scene

__all__ = [
    "Augment",
    "Condition",
    "Demos",
    "Disturbances",
    "Evaluation",
    "Failures",
    "Pretrain",
    "Sampling",
    "Scene",
    "Validation",
]
