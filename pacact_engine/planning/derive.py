"""New specs from old experiments: a clone, a longer run, or a new start from one checkpoint."""

from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.planning.fitting import fits, nearest_scene
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.resolve import preset_spec, resolve, variants
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.task_info import OFFLINE

_NAME_CHARACTERS = 100
_OF_PRETRAINING = ("act", "pretrain", "diffusion", "fact", "failures", "failure_loss")


def _named(name: str, suffix: str) -> str:
    return name[: _NAME_CHARACTERS - len(suffix)] + suffix


def _changes(settings: dict[str, Any], usual: dict[str, Any]) -> dict[str, dict[str, Any]]:
    groups = {
        group: {key: value for key, value in settings[group].items() if value != usual[group].get(key)}
        for group in Recipe.model_fields
        if group in settings
    }
    return {group: values for group, values in groups.items() if values}


def _usual(heading: dict[str, Any]) -> dict[str, Any]:
    return preset_spec(heading["task"], heading["preset"]).dump() | heading


def shortest(spec: dict[str, Any]) -> dict[str, Any]:
    """A resolved spec without what its task and preset give anyway."""
    heading = {key: spec[key] for key in ("name", "task", "preset", "seeds")}
    usual = _usual(heading)
    others = {
        key: value for key, value in spec.items() if key not in Recipe.model_fields and value != usual[key]
    }
    return heading | others | _changes(spec, usual)


def from_checkpoint(spec: dict[str, Any], chain: list[StageJob], method: str) -> dict[str, Any]:
    """Test the last job's checkpoint again (`act`), or improve it. `spec` is of an experiment that has the job."""
    heading = {"task": spec["task"], "preset": spec["preset"], "seeds": [chain[-1].seed or 0]}
    again = not METHODS[method].stage
    settings = {"evaluation": spec["evaluation"]}
    for job in chain:
        settings |= {group: values for group, values in job.settings.items() if group not in _OF_PRETRAINING}
    return {
        "name": _named(spec["name"], ", tested again" if again else f", {method}"),
        **heading,
        "methods": [
            {
                "method": chain[-1].family if again else method,
                "label": "checkpoint" if again else method,
                "checkpoint": chain[-1].id,
            }
        ],
        **_changes(settings, _usual(heading)),
    }


def from_import(job: StageJob) -> dict[str, Any]:
    """Pretrain on an imported dataset, or test an imported checkpoint, on the first task that it fits."""
    task = next((task for task, found in fits(job.arguments).items() if not found), OFFLINE)
    spec: dict[str, Any] = {"name": _named(job.arguments["name"], ""), "task": task}
    spec["scene"] = {} if task == OFFLINE else nearest_scene(job.arguments, task)
    if job.stage == "dataset":
        return spec | {"dataset": job.id, "methods": ["act"]}
    if task == OFFLINE:
        raise PacactError("This checkpoint fits no task, so it cannot be tested or post-trained.")
    methods = [{"method": method, "checkpoint": job.id} for method in ("act", "pac-act")]
    return spec | {"methods": methods, "posttrain": {"chunk_steps": min(job.arguments["executed_steps"], 8)}}


def extended(spec: dict[str, Any], plan: Plan, steps: int) -> dict[str, Any]:
    """Each post-trained variant carries on for `steps` more, at each seed from its own chosen checkpoint."""
    resolved, methods = resolve(spec), []
    spec = resolved.dump()  # A stored one lacks the settings that have been added since.
    for variant in variants(resolved):
        if METHODS[variant.method].stage == "posttrain":
            overrides = _changes(variant.settings.model_dump(mode="json"), spec)
            overrides["posttrain"] = overrides.get("posttrain", {}) | {"steps": steps}
            if "plus" in METHODS[variant.method].groups:
                overrides["plus"] = overrides.get("plus", {}) | {"budget_share": 1}
            starts = {run.seed: run.checkpoint_job for run in plan.runs if run.variant == variant.label}
            label = _named(variant.label, "")
            methods.append(
                {"method": variant.method, "label": label, "overrides": overrides, "checkpoint": starts}
            )
    if not methods:
        raise PacactError(
            "Nothing here was post-trained. To pretrain for longer, clone it and raise pretrain.updates."
        )
    name = _named(spec["name"], f", {steps:,} more steps")
    return shortest(spec) | {"name": name, "methods": methods, "sweep": {}, "dataset": None}
