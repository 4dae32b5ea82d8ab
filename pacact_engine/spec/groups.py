"""A group of settings, such as `pretrain`, and a recipe, which holds one of every group."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pacact_engine.core.errors import Problem
from pacact_engine.spec.fields import Settings

if TYPE_CHECKING:
    from pacact_engine.spec.settings import (
        Augment,
        Demos,
        Disturbances,
        Evaluation,
        Failures,
        Pretrain,
        Sampling,
        Scene,
        Validation,
    )
    from pacact_engine.spec.task_info import TaskInfo

Changes = dict[str, dict[str, Any]]
"""Values by group and then by setting, as a spec writes them."""
Reasons = dict[str, str]
"""Why each of some settings has no effect. A reason completes the words "has no effect"."""


class SettingsGroup(Settings):
    """Settings that stand under one key of a spec.

    Declare each with `setting`. They then appear in the form, in sweeps and in the reference, where this
    docstring's place is taken by the subclass's own.
    """

    group: ClassVar[str]
    """The key in a spec."""
    title: ClassVar[str]
    presets: ClassVar[Changes] = {}
    """The values that `smoke` and `paper` change. The fields' defaults are those of `quick`."""

    @classmethod
    def defaults_for(cls, task: "TaskInfo") -> dict[str, Any]:
        """Return the defaults that follow from what a task offers. The task's own settings come on top."""
        return {}

    def unread(self, situation: "Situation") -> Reasons:
        """Return those of the group's settings that have no effect in this situation, by their names.

        A setting of another group that one of these switches off is named as `group.setting`.
        """
        return {}

    def problems(self, situation: "Situation") -> Iterator[Problem]:
        """Yield the contradictions among the settings. Only those of settings that are read are reported."""
        return iter(())


Group = TypeVar("Group", bound=SettingsGroup)


class BaseRecipe(Settings):
    """All the settings of one variant. `spec.recipe.Recipe` gives it a field for each installed group."""

    if TYPE_CHECKING:
        scene: Scene = Scene()
        demos: Demos = Demos()
        pretrain: Pretrain = Pretrain()
        failures: Failures = Failures()
        sampling: Sampling = Sampling()
        reward: Any = None
        augment: Augment = Augment()
        randomise: Disturbances = Disturbances()
        validation: Validation = Validation()
        evaluation: Evaluation = Evaluation()

    def of(self, kind: type[Group]) -> Group:
        """Return the recipe's values for a group, given by its class."""
        return getattr(self, kind.group)

    def value(self, path: str) -> Any:
        """Return one setting, given as `group.setting`."""
        group, _, name = path.partition(".")
        return getattr(getattr(self, group), name)


@dataclass(frozen=True)
class Situation:
    """All that decides whether a setting has an effect."""

    recipe: BaseRecipe
    task: "TaskInfo"
    imported_dataset: bool = False
    """Whether pretraining reads a dataset that was made elsewhere."""
    starts_paced: bool = False
    """Whether post-training starts from a checkpoint that has a playback speed already."""

    @property
    def has_images(self) -> bool:
        """Whether the policy may see a camera. Without a task, that is up to the dataset."""
        shapes = self.task.observed(self.recipe.scene).values()
        return not self.task.implementation or any(len(shape) == 3 for shape in shapes)


def because(reason: str, *names: str) -> Reasons:
    """Give several settings the same reason for having no effect."""
    return dict.fromkeys(names, reason)
