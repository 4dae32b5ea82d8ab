"""The group `reward`, which has the weight and the further settings of every installed term."""

from typing import TYPE_CHECKING, Any

from pydantic import create_model

from pacact_engine.spec.catalog import REWARDS
from pacact_engine.spec.fields import Number, setting, weight
from pacact_engine.spec.groups import Reasons, SettingsGroup, Situation, because
from pacact_engine.spec.task_info import TaskInfo


class _Reward(SettingsGroup):
    group = "reward"
    title = "Reward"

    sparse: bool = setting(
        False, "Sparse", "Rewards only success, with 12, as in the paper's ablation. All other terms are off."
    )

    @classmethod
    def defaults_for(cls, task: TaskInfo) -> dict[str, Any]:
        return {
            name: 0
            for name, term in REWARDS.items()
            if task.has_own_reward or not set(term.signals) <= task.signal_names
        }

    def unread(self, situation: Situation) -> Reasons:
        reasons: Reasons = {}
        for name, term in REWARDS.items():
            further = tuple(term.settings.model_fields)
            if missing := set(term.signals) - situation.task.signal_names:
                reasons |= because(f"on a task without the signal {min(missing)}", name, *further)
            elif self.sparse:
                reasons |= because("while reward.sparse is on", name, *further)
            elif not getattr(self, name):
                reasons |= because(f"while reward.{name} is 0", *further)
        return reasons


def _term_fields() -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, term in REWARDS.items():
        short = f"{name.replace('_', ' ')} weight"
        fields[name] = (Number, weight(term.weight, term.title, term.summary, term.unit, short=short))
        for key, field in term.settings.model_fields.items():
            fields[key] = (field.annotation, field)
    return fields


if TYPE_CHECKING:
    Reward = _Reward
else:
    Reward = create_model(
        "Reward",
        __base__=_Reward,
        __doc__="Weights of the post-training reward. Penalties are given as positive numbers.",
        **_term_fields(),
    )
