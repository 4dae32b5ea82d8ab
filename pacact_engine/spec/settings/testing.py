"""Settings of validation and test episodes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import (
    MAX_SEED,
    AnyCase,
    Count,
    Distinct,
    Label,
    Listed,
    first_repeat,
    setting,
    whole,
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.settings.world import Disturbances

if TYPE_CHECKING:
    from pacact_engine.spec.task_info import TaskInfo


Protocol = Literal["completion", "force"]


class Validation(SettingsGroup):
    """Episodes on which checkpoints are chosen. They are randomised as training episodes are."""

    group = "validation"
    title = "Validation"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 2, "horizon": 80}, "paper": {"stall_steps": 0}}

    episodes: Count = setting(50, "Episodes", "The number of episodes in each validation.", ge=1, le=1000)
    horizon: Count = setting(
        600,
        "Horizon",
        "A validation episode times out after this long. By default it is the task's own horizon.",
        "control steps",
        ge=1,
        le=10_000,
    )
    stall_steps: Count = setting(
        60,
        "Stall limit",
        "A validation episode fails after this long without getting further than it has been, which saves "
        "simulating it to the horizon. With 0 it never does. Tests have no such limit.",
        "control steps",
        ge=0,
        le=10_000,
    )
    first_seed: Count = setting(
        500_000,
        "First episode seed",
        "The episodes use consecutive seeds from here. They must not overlap those of demonstrations or tests.",
        ge=0,
        le=MAX_SEED,
    )

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        return {"horizon": task.horizon} if task.implementation else {}

    def unread(self, situation: Situation) -> Reasons:
        reasons: Reasons = {}
        if self.horizon > situation.task.horizon:
            reasons |= because(f"above the task's own horizon of {situation.task.horizon}", "horizon")
        if "progress_mm" not in situation.task.signal_names:
            reasons |= because("on a task without the signal progress_mm", "stall_steps")
        return reasons


class Condition(Disturbances):
    """The world in which test episodes run, at exactly these strengths. The defaults are the task itself."""

    name: Label = "nominal"
    episodes: Annotated[int, Field(ge=1, le=2000), BeforeValidator(whole)] | None = None
    """If given, only this many of the test's episodes run under this condition: the first ones."""

    def strengths(self) -> dict[str, Any]:
        """Return its disturbances by name."""
        return self.model_dump(include=set(Disturbances.model_fields))

    def ignored(self, situation: Situation) -> Reasons:
        """Return the disturbances that the condition asks for, and that would have no effect."""
        return {
            name: reason
            for name, reason in self.unread(situation).items()
            if getattr(self, name) != Disturbances.model_fields[name].default
        }


_BRIEF_EPISODES = 20
USUAL_CONDITIONS = (
    Condition(),
    Condition(name="darker", lighting_scale=0.6, episodes=_BRIEF_EPISODES),
    Condition(name="brighter", lighting_scale=1.4, episodes=_BRIEF_EPISODES),
    Condition(name="cameras moved", camera_shift_mm=2, camera_turn_deg=1, episodes=_BRIEF_EPISODES),
    Condition(name="delayed", observation_delay_steps=2, episodes=_BRIEF_EPISODES),
)
"""A test runs under those of these that its task and its scene support, so that a brittle policy shows."""


def _or_nominal(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    return conditions or (Condition(),)


class Evaluation(SettingsGroup):
    """Test episodes: run once, on the chosen checkpoint, the same ones for every method."""

    group = "evaluation"
    title = "Evaluation"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 3, "conditions": []}}

    episodes: Count = setting(
        50, "Episodes", "The number of test episodes under each protocol and condition.", ge=1, le=2000
    )
    first_seed: Count = setting(
        1_000_000,
        "First episode seed",
        "The episodes use consecutive seeds from here. They must not overlap those of demonstrations or validation.",
        ge=0,
        le=MAX_SEED,
    )
    protocols: Annotated[tuple[Annotated[Protocol, AnyCase], ...], Listed, Distinct] = setting(
        ("completion", "force"),
        "Protocols",
        "Under completion, an episode ends on success. Under force it runs 300 steps, or the task's "
        "horizon if that is shorter, so that every policy gives as many force readings.",
        min_length=1,
    )
    conditions: Annotated[tuple[Condition, ...], AfterValidator(_or_nominal)] = Field(
        (Condition(),), max_length=50
    )
    """The first is the one in which results are compared. An empty list stands for the task itself."""

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        defaults: dict[str, Any] = {} if task.has_force else {"protocols": ["completion"]}
        if task.implementation:
            defaults["conditions"] = [
                condition.model_dump(exclude_unset=True) for condition in USUAL_CONDITIONS
            ]
        return defaults

    def episodes_under(self, condition: Condition) -> int:
        """Return the number of episodes that run under one of the conditions."""
        return min(self.episodes, condition.episodes or self.episodes)

    def suited_to(self, situation: Situation) -> "Evaluation":
        """Return the settings without the usual conditions that would have no effect. A spec's own list stays."""
        # A cell writes its own range into them.
        usual_range = {"position_range_mm": Condition().position_range_mm}
        if (
            tuple(condition.model_copy(update=usual_range) for condition in self.conditions)
            != USUAL_CONDITIONS
        ):
            return self
        supported = tuple(condition for condition in self.conditions if not condition.ignored(situation))
        return self.model_copy(update={"conditions": supported})

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if repeat := first_repeat(condition.name for condition in self.conditions):
            yield Problem("evaluation.conditions", f"the name {repeat!r} is given twice")
        if "force" in self.protocols and not situation.task.has_force:
            yield Problem("evaluation.protocols", "cannot hold force: this task measures none")
        for condition in self.conditions:
            for name, reason in condition.ignored(situation).items():
                yield Problem("evaluation.conditions", f"{name} in {condition.name!r} has no effect {reason}")
