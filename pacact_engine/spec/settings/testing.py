"""Settings of validation and test episodes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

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
)
from pacact_engine.spec.groups import Changes, Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.settings.world import Disturbances

if TYPE_CHECKING:
    from pacact_engine.spec.task_info import TaskInfo


Protocol = Literal["completion", "force"]


class Validation(SettingsGroup):
    """Episodes on which checkpoints are chosen."""

    group = "validation"
    title = "Validation"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 2, "horizon": 80}}

    episodes: Count = setting(50, "Episodes", "The number of episodes in each validation.", ge=1, le=1000)
    horizon: Count = setting(
        600,
        "Horizon",
        "A validation episode times out after this long. By default it is the task's own horizon.",
        "control steps",
        ge=1,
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
        if self.horizon <= situation.task.horizon:
            return {}
        return because(f"above the task's own horizon of {situation.task.horizon}", "horizon")


class Condition(Disturbances):
    """The world in which test episodes run, at exactly these strengths. The defaults are the task itself."""

    name: Label = "nominal"

    def ignored(self, situation: Situation) -> Reasons:
        """Return the disturbances that the condition asks for, and that would have no effect."""
        return {
            name: reason
            for name, reason in self.unread(situation).items()
            if getattr(self, name) != Disturbances.model_fields[name].default
        }


class Evaluation(SettingsGroup):
    """Test episodes: run once, on the chosen checkpoint, the same ones for every method."""

    group = "evaluation"
    title = "Evaluation"
    presets: ClassVar[Changes] = {"smoke": {"episodes": 3}}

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
    conditions: tuple[Condition, ...] = Field((Condition(),), min_length=1, max_length=50)

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        return {} if task.has_force else {"protocols": ["completion"]}

    def problems(self, situation: Situation) -> Iterator[Problem]:
        if repeat := first_repeat(condition.name for condition in self.conditions):
            yield Problem("evaluation.conditions", f"the name {repeat!r} is given twice")
        if "force" in self.protocols and not situation.task.has_force:
            yield Problem("evaluation.protocols", "cannot hold force: this task measures none")
        for condition in self.conditions:
            for name, reason in condition.ignored(situation).items():
                yield Problem("evaluation.conditions", f"{name} in {condition.name!r} has no effect {reason}")
