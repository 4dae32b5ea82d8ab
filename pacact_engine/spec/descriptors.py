"""Descriptors of policies, methods and reward terms: all that the form, the planner and the figures know of them.

The web server imports every descriptor, so a descriptor names its heavy code by import string, `module:Name`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import Count, Settings, setting
from pacact_engine.spec.groups import BaseRecipe, Changes, Reasons, SettingsGroup, Situation

EPISODE_S = 0.07
TRAINING_STEP_S = 7e-4
"""Rough times of a validation episode and of a control step in training, for the `quick` model on two cores."""


@dataclass(frozen=True)
class CurveInfo:
    """A panel for metrics that training logs. A metric that no panel names is drawn among the diagnostics."""

    title: str
    y_label: str
    metric: str
    figure: Literal["learning-curve", "diagnostics"] = "diagnostics"


class Schedule(NamedTuple):
    """How a policy's pretraining differs from what the group `pretrain` says."""

    update_factor: float = 1.0
    rate_factor: float = 1.0
    ema_decay: float = 0.0
    """Above 0, the checkpoint is an exponential moving average of the weights."""


class PolicySettings(SettingsGroup):
    """The settings that every policy has. A policy's own group extends this class."""

    chunk_size: Count = setting(16, "Chunk size", "Actions predicted at once.", "control steps", ge=1, le=400)
    replan_steps: Count = setting(
        8, "Replan every", "Actions executed before the policy looks again.", "control steps", ge=1, le=400
    )

    def schedule(self) -> Schedule:
        """Return how this policy's pretraining differs from ACT's."""
        return Schedule()

    def encoder_changes(self) -> dict[str, Any]:
        """Return the fields of `policies.config.Network` that do not follow the group `act`."""
        return {}

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if self.replan_steps > self.chunk_size:
            message = f"must not be above {self.group}.chunk_size (K = {self.chunk_size})"
            yield Problem(f"{self.group}.replan_steps", message)


@dataclass(frozen=True, kw_only=True)
class PolicyInfo:
    """A kind of policy. Its name is also a method, which pretrains it by imitation and tests it."""

    title: str
    summary: str
    network: str
    """A subclass of `policies.network.ChunkNetwork`."""
    objective: str
    """A subclass of `policies.objective.Objective`."""
    settings: type[PolicySettings]
    """Its own group. A checkpoint keeps the values, and the network finds them in `config.own_settings()`."""
    more_settings: tuple[type[SettingsGroup], ...] = ()
    """Further groups that it brings, which are read only where they are named below."""
    reads: tuple[str, ...] = ()
    """What pretraining reads beside its own group, as `group` or `group.setting`."""
    test_reads: tuple[str, ...] = ()
    """What a test reads beside the scene and the group `evaluation`."""
    failure_reads: tuple[str, ...] = ()
    """If not empty, the policy is pretrained a second time with its own failures, and that also reads these."""
    run_settings: tuple[str, ...] = ("replan_steps",)
    """Those of its own settings that only say how it is run, and so apply to a stored checkpoint too."""
    samples: bool = False
    """Whether `predict` needs noise."""
    traceable: bool = False
    """Whether its network can be traced, which the ONNX export and the fast paths of a deployed policy need."""
    test_driver: str = "pacact_engine.policies.controller:Controller"
    """The subclass of `Controller` that runs it in a test."""
    parameters: Callable[[BaseRecipe], dict[str, float]] = lambda recipe: {}
    """For the memory check: its large counts of parameters beside the encoder's, by the setting behind each."""
    curves: tuple[CurveInfo, ...] = ()
    colour: str = ""


class SampleBytes(NamedTuple):
    """The memory of one training sample."""

    observation: float
    activations: float


@dataclass(frozen=True, kw_only=True)
class AlgorithmInfo:
    """One stage that improves a policy. Methods that list the same algorithm share its jobs."""

    name: str
    """Jobs name the algorithm by this. Give it the name of the method that it completes."""
    trainer: str
    """A subclass of `algorithms.training.Trainer`."""
    stage: Literal["imitate", "teach", "speedup", "posttrain"] = "posttrain"
    settings: tuple[type[SettingsGroup], ...] = ()
    """The groups that it brings and reads."""
    reads: tuple[str, ...] = ("reward", "augment")
    """What it reads beside those, `scene`, `validation` and `randomise`, as `group` or `group.setting`."""
    unread: Callable[[Situation], Reasons] = lambda situation: {}
    """Which of all these have no effect on this algorithm, as `group.setting`."""
    switch: str = ""
    """A setting at whose value 0 the stage is left out."""
    needs_demonstrations: bool = False
    """Whether it reads the demonstrations' true states, which only pretraining leaves behind."""
    trains_correction: bool = False
    """Whether it trains a correction on a frozen policy. No other algorithm can start from such a checkpoint."""
    executed_steps: str = ""
    """A setting that replaces the number of actions that its start executes from each chunk."""
    extension: Callable[[int], Changes] | None = None
    """The settings with which Extend trains for a number of control steps more."""
    seconds: Callable[[BaseRecipe], float] = lambda recipe: 60.0
    """Its rough running time for the `quick` model on two cores."""
    memory: Callable[[BaseRecipe, SampleBytes], dict[str, float]] = lambda recipe, sample: {}
    """For the memory check: the bytes of its large arrays, by the setting that lowers each."""
    curves: tuple[CurveInfo, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MethodInfo:
    """What a spec lists under `methods`: a policy, and the algorithms that improve it in turn."""

    title: str
    summary: str
    policy: str | None = "act"
    """The name of the policy that it starts from. With None, it starts from a server or tests an import."""
    algorithms: tuple[AlgorithmInfo, ...] = ()
    adjust: Callable[[BaseRecipe], Changes] = lambda recipe: {}
    """The values that its jobs get in place of the spec's."""
    foreign_settings: type[SettingsGroup] | None = None
    """If set, it tests an imported checkpoint that LeRobot's own code runs, and its test reads this group."""
    colour: str = ""

    @property
    def needs_server(self) -> bool:
        """Whether it starts from a policy server."""
        return self.policy is None and self.foreign_settings is None


@dataclass(frozen=True, kw_only=True)
class RewardInfo:
    """A term of the post-training reward. Its name is its weight's, in the group `reward`."""

    title: str
    summary: str
    term: str
    """A function from a `Step` and the group `reward` to the term before its weight, one value for each environment."""
    unit: str = ""
    """Of the weight, such as `per mm`."""
    weight: float = 0.0
    """Its default on tasks that bring no reward of their own. On the others it is 0."""
    signals: tuple[str, ...] = ()
    """The signals that it needs of a task."""
    settings: type[Settings] = Settings
    """Further settings, which join the group `reward`."""
