"""Migrating a resolved spec of format 1, as release 0.1.0 printed and stored them.

Such a spec lists every setting, whether or not its jobs read it, and 0.1.0 accepted values that it then ignored.
"""

from typing import Any

from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.groups import Situation
from pacact_engine.spec.merging import merge
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.settings import Augment, Condition
from pacact_engine.spec.tasks import TASKS

_ALWAYS_LISTED = (
    "reuse",
    "scene",
    "demos",
    "act",
    "pretrain",
    "posttrain",
    "reward",
    "validation",
    "evaluation",
)


def is_format_1(raw: dict[str, Any]) -> bool:
    """Return whether 0.1.0 resolved this spec. One that a person wrote is read as it stands."""
    return str(raw.get("format")) == "1" and all(key in raw for key in _ALWAYS_LISTED)


def upgraded(spec: Spec) -> dict[str, Any]:
    """Return the raw spec without what the task could not honour. Settings that no job reads are still in it."""
    raw = spec.model_dump(mode="json")
    task = TASKS[spec.task]
    # Defaults did not follow from the task then. Where they now do, the old default gives way.
    declared = merge(task.settings, PRESETS[spec.preset].settings)
    for name, group in GROUPS.items():
        old_defaults = group.model_validate(declared.get(name, {})).model_dump(mode="json")
        for key in group.defaults_for(task):
            if raw[name][key] == old_defaults[key] and name != "randomise":
                del raw[name][key]
    # What it could not choose stays as it was then.
    raw["augment"] = dict.fromkeys(Augment.model_fields, 0)
    raw["act"]["camera_tokens"] = "grid"
    raw["validation"]["stall_steps"] = 0
    situation = Situation(spec.recipe, task)
    honoured = [condition for condition in spec.evaluation.conditions if not condition.ignored(situation)]
    raw["evaluation"]["conditions"] = [condition.model_dump() for condition in honoured or [Condition()]]
    if not task.has_force:
        raw["evaluation"].pop("protocols", None)
    return raw
