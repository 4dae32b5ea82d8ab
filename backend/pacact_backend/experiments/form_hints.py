"""What the form tells of its settings while it is filled in: their defaults, and which of them are read."""

from functools import cache

from pydantic import BaseModel

from pacact_backend.experiments.form import Entries
from pacact_backend.experiments.form_fields import fields_by_path, to_text
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.experiment import preset_spec
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.tasks import TASKS


class Hints(BaseModel):
    """The state of the settings' fields, by `group.key`."""

    defaults: dict[str, str]
    """What an empty field stands for."""
    unread: dict[str, str]
    """Why a setting would have no effect."""
    unavailable: dict[str, str]
    """By method, why it cannot be chosen."""


@cache
def _defaults(task: str, preset: str) -> dict[str, str]:
    spec = preset_spec(task, preset).model_dump(mode="json")
    defaults = {"name": spec["name"]}
    for path in fields_by_path():
        group, _, key = path.partition(".")
        defaults[path] = to_text(spec[group][key])
    return defaults


def _unavailable(task: str, has_servers: bool) -> dict[str, str]:
    reasons = {}
    for name, method in METHODS.items():
        if name not in (TASKS[task].methods or METHODS):
            reasons[name] = "Cannot run on this task."
        elif method.policy is None and not has_servers:
            reasons[name] = "An admin must first register a policy server, on the Team page."
    return reasons


def hints(entries: Entries, has_servers: bool) -> Hints:
    """Return the hints for the task, preset and variants that stand in the form."""
    task = entries.texts.get("task", "")
    preset = entries.texts.get("preset", "")
    if task not in TASKS or preset not in PRESETS:
        return Hints(defaults={}, unread={}, unavailable={})
    return Hints(defaults=_defaults(task, preset), unread={}, unavailable=_unavailable(task, has_servers))
