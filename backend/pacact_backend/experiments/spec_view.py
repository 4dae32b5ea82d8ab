"""What an experiment ran. It is read from the jobs of its plan, which hold the settings that they were given."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pacact_backend.experiments.form_fields import fields_by_path, groups, to_text
from pacact_engine.analysis.replanning import replan_steps
from pacact_engine.core.errors import PacactError
from pacact_engine.planning.plan import RUN_SETTINGS, Plan, Run, StageJob
from pacact_engine.planning.stored import FindStored
from pacact_engine.spec.catalog import POLICIES
from pacact_engine.spec.experiment import preset_spec
from pacact_engine.spec.settings import Condition
from pacact_engine.spec.tasks import TASKS

_CONDITIONS = "evaluation.conditions"


@dataclass(frozen=True)
class VariantView:
    """One variant, over all its training seeds."""

    label: str
    method: str
    checkpoints: list[str]
    """The ids of the stored jobs that it starts from."""
    server: str | None
    differences: dict[str, str]
    """By `group.key`, the values that its jobs got in place of the spec's own."""


@dataclass(frozen=True)
class SettingView:
    """One setting that a job read."""

    path: str
    title: str
    unit: str
    value: str | None
    """That of the variants which do not list it among their differences. None if each has its own."""
    varies: bool
    usual: str | None
    """The preset's value, if `value` is another."""


@dataclass(frozen=True)
class SpecView:
    """The contents of an experiment's Spec tab."""

    variants: list[VariantView]
    groups: dict[str, list[SettingView]]
    """By the group's title."""


def _by_path(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{group}.{key}": value
        for group, values in settings.items()
        if isinstance(values, dict)
        for key, value in values.items()
    }


def _condition_text(condition: dict[str, Any]) -> str:
    usual = Condition().model_dump()
    changes = [
        f"{key} {to_text(value)}"
        for key, value in condition.items()
        if key != "name" and value != usual.get(key)
    ]
    return f"{condition['name']} ({', '.join(changes)})" if changes else condition["name"]


def _text(path: str, value: Any) -> str:
    return "\n".join(map(_condition_text, value)) if path == _CONDITIONS else to_text(value)


def _stored_start(plan: Plan, run: Run) -> str | None:
    """Return the stored checkpoint that a run starts from, in place of pretraining."""
    first_stage, first_job = next(iter(run.jobs.items()))
    return first_job if first_stage == "pretrain" and first_job in plan.stored else None


def _own_jobs(plan: Plan, run: Run) -> list[StageJob]:
    """Return a run's jobs without the stored dataset or checkpoint that it starts from."""
    first, *later = run.jobs.values()
    own = later if first in plan.stored else [first, *later]
    return [plan.jobs[job_id] for job_id in own]


def _run_settings(plan: Plan, run: Run, find_stored: FindStored) -> dict[str, Any]:
    """Return how a stored checkpoint was run in its test: as it was stored, but for what the test's job changed."""
    start = _stored_start(plan, run)
    if start is None or plan.jobs[start].policy not in POLICIES:
        return {}
    group = POLICIES[str(plan.jobs[start].policy)].settings.group
    if run.starts_from:  # Post-training may replan in its own way.
        steps = replan_steps(plan, run.last_job)
        return {f"{group}.replan_steps": steps} if steps else {}
    values: dict[str, Any] = {}
    with suppress(PacactError):  # The tab also opens when the checkpoint is damaged.
        if checkpoint := find_stored(start):
            values = checkpoint.config.run_settings()
    values |= plan.jobs[run.last_job].arguments.get(RUN_SETTINGS, {})
    return _by_path({group: values})


def _settings_read(plan: Plan, run: Run, find_stored: FindStored) -> dict[str, Any]:
    read = _run_settings(plan, run, find_stored)
    for job in _own_jobs(plan, run):
        read |= _by_path(job.settings)
    return read


def _variant(plan: Plan, runs: list[Run], read: dict[str, Any], shared: dict[str, Any]) -> VariantView:
    first = runs[0]
    connection = plan.jobs.get(first.jobs.get("connect", ""))
    starts = [start for run in runs if (start := _stored_start(plan, run))]
    return VariantView(
        label=first.variant,
        method=first.method,
        checkpoints=list(dict.fromkeys(starts)),
        server=connection.arguments["name"] if connection else None,
        differences={
            path: _text(path, value) for path, value in read.items() if value != shared.get(path, value)
        },
    )


def _setting(path: str, values: list[Any], shared: dict[str, Any], usual: dict[str, Any]) -> SettingView:
    field = fields_by_path().get(path)
    varies = any(value != values[0] for value in values)
    common = [value for value in values if not varies or value == shared.get(path)]
    is_changed = bool(common) and usual.get(path, common[0]) != common[0]
    return SettingView(
        path=path,
        title=field.title if field else path.partition(".")[2].replace("_", " ").capitalize(),
        unit=field.unit if field else "",
        value=_text(path, common[0]) if common else None,
        varies=varies,
        usual=_text(path, usual[path]) if is_changed else None,
    )


def spec_view(spec: dict[str, Any], plan: Plan, find_stored: FindStored) -> SpecView:
    """Describe a stored experiment. Its task, or a package that brought settings, may no longer be installed."""
    runs_by_variant: dict[str, list[Run]] = {}
    for run in plan.runs:
        runs_by_variant.setdefault(run.variant, []).append(run)
    shared = _by_path(spec)
    variants = []
    values_by_path: dict[str, list[Any]] = {}
    for runs in runs_by_variant.values():
        read = _settings_read(plan, runs[0], find_stored)
        variants.append(_variant(plan, runs, read, shared))
        for path, value in read.items():
            values_by_path.setdefault(path, []).append(value)

    usual = (
        _by_path(preset_spec(spec["task"], spec["preset"]).model_dump(mode="json"))
        if spec["task"] in TASKS
        else {}
    )
    titles = {group.name: group.title for group in groups()}
    settings: dict[str, list[SettingView]] = {title: [] for title in titles.values()}
    for path, values in values_by_path.items():
        group = path.partition(".")[0]
        settings.setdefault(titles.get(group, group), []).append(_setting(path, values, shared, usual))
    return SpecView(variants, {title: views for title, views in settings.items() if views})
