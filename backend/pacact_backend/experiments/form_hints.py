"""What the form tells of its settings while it is filled in: their defaults, and which of them are read."""

from contextlib import suppress
from functools import cache

from pydantic import BaseModel

from pacact_backend.experiments import form
from pacact_backend.experiments.form_fields import fields_by_path, to_text
from pacact_engine.core.errors import SpecError
from pacact_engine.planning.cells import CELL_DEFAULTS
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.experiment import Spec, preset_spec
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.resolve import methods_able, typed
from pacact_engine.spec.task_info import CELL
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.variants import unread_settings, variants

_ANY_JOB = "0" * 20


class Hints(BaseModel):
    """The state of the form's inputs. A setting is named `group.key`."""

    defaults: dict[str, str] = {}
    """What an empty field stands for."""
    unread: dict[str, str] = {}
    """Why a setting would have no effect."""
    read_by_variant: list[set[str]] = []
    """For each row of the methods, the settings that are worth overriding."""
    unavailable: dict[str, str] = {}
    """By method, why it cannot be chosen."""


@cache
def _defaults(task: str, preset: str) -> dict[str, str]:
    spec = preset_spec(task, preset)
    values = spec.model_dump(mode="json")
    defaults = {"name": str(spec.name)}
    for path in fields_by_path():
        group, _, key = path.partition(".")
        defaults[path] = to_text(values[group][key])
    if task == CELL:
        defaults |= dict.fromkeys(CELL_DEFAULTS, "the cell’s")
    return defaults


def _unavailable(task: str, has_servers: bool) -> dict[str, str]:
    reasons = {}
    for name, method in METHODS.items():
        if name not in methods_able(task):
            reasons[name] = "Cannot run on this task."
        elif method.needs_server and not has_servers:
            reasons[name] = "An admin must first register a policy server, on the Team page."
    return reasons


def _outline(entries: form.Entries) -> Spec:
    """Return the form's task, preset and methods, without any of the text that may be half typed."""
    methods = [
        {"method": row.method, "checkpoint": _ANY_JOB if row.checkpoint else None} for row in entries.variants
    ]
    dataset = _ANY_JOB if "dataset" in entries.texts else None
    heading = {name: entries.texts[name] for name in ("task", "preset")}
    return typed(heading | {"methods": methods, "dataset": dataset})


def _note_usage(hints: Hints, spec: Spec) -> None:
    unread = unread_settings(spec)
    read_by_variant: list[set[str]] = [set() for _ in spec.methods]
    for variant in variants(spec):
        read_by_variant[variant.index] |= variant.usage.paths
    hints.unread = {path: f"This {reason}." for path, reason in unread.items()}
    hints.read_by_variant = read_by_variant


def hints(entries: form.Entries, has_servers: bool) -> Hints:
    """Return the hints for what stands in the form, which need not be valid."""
    task = entries.texts.get("task", "")
    preset = entries.texts.get("preset", "")
    if task not in TASKS or preset not in PRESETS:
        return Hints()
    result = Hints(defaults=_defaults(task, preset), unavailable=_unavailable(task, has_servers))
    try:
        _note_usage(result, typed(form.raw_spec(entries)))
    except SpecError:
        with suppress(SpecError):  # Without a method, no setting is ruled out.
            _note_usage(result, _outline(entries))
    return result
