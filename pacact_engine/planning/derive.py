"""New specs from old experiments: a clone, a longer run, or a new start from one checkpoint."""

from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.planning.cells import settings_of_cell
from pacact_engine.planning.fitting import checkpoint_facts, fits, nearest_scene
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.planning.stored import FindStored, Stored, stored_facts
from pacact_engine.policies.in_lerobot.description import METHOD_NAME
from pacact_engine.spec.catalog import METHODS, POLICIES
from pacact_engine.spec.effects import without_ignored_changes
from pacact_engine.spec.experiment import Spec, preset_spec
from pacact_engine.spec.groups import Changes
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import GROUPS
from pacact_engine.spec.resolve import resolve, typed
from pacact_engine.spec.task_info import CELL, OFFLINE
from pacact_engine.spec.variants import Variant, as_changes, variants

_NAME_CHARACTERS = 100


def _named(name: str, suffix: str = "") -> str:
    return name[: _NAME_CHARACTERS - len(suffix)] + suffix


def _changes(settings: dict[str, Any], usual: dict[str, Any]) -> Changes:
    groups = {
        name: {key: value for key, value in settings[name].items() if value != usual[name].get(key)}
        for name in GROUPS
        if name in settings
    }
    return {name: values for name, values in groups.items() if values}


def _run_settings_of_checkpoints(spec: dict[str, Any]) -> Changes:
    """Left out, these would be the checkpoints' own values and not the preset's."""
    kept: Changes = {}
    for entry in spec["methods"]:
        if isinstance(entry, dict) and entry.get("checkpoint") and METHODS[entry["method"]].policy:
            policy = POLICIES[str(METHODS[entry["method"]].policy)]
            kept[policy.settings.group] = {
                key: spec[policy.settings.group][key] for key in policy.run_settings
            }
    return kept


def shortest(spec: dict[str, Any]) -> dict[str, Any]:
    """Return a resolved spec without what its task and preset give anyway."""
    heading = {key: spec[key] for key in ("name", "task", "preset", "seeds")}
    usual = preset_spec(spec["task"], spec["preset"]).model_dump(mode="json") | heading
    others = {key: value for key, value in spec.items() if key not in GROUPS and value != usual[key]}
    short = merge(heading | others | _changes(spec, usual), _run_settings_of_checkpoints(spec))
    return merge(short, settings_of_cell(spec)) if spec.get("cell") else short


def _only_what_is_read(raw: dict[str, Any], find_stored: FindStored) -> dict[str, Any]:
    """Shorten a spec that was put together from others, whose methods read more than its own do."""
    spec = typed(raw)
    kept = without_ignored_changes(spec, variants(spec, stored_facts(spec, find_stored)))
    return shortest(typed(kept).model_dump(mode="json"))


def _how_it_runs(checkpoint: Stored) -> Changes:
    """Return the checkpoint's own run settings, so that the form shows them."""
    return {POLICIES[checkpoint.config.policy].settings.group: checkpoint.config.run_settings()}


def _without_teacher(method: str, checkpoint: Stored, task: str) -> Changes:
    algorithms = [] if checkpoint.has_true_states(task) else METHODS[method].algorithms
    return as_changes({algorithm.switch: 0 for algorithm in algorithms if algorithm.needs_demonstrations})


def _settings_behind(spec: Spec, chain: list[StageJob]) -> Changes:
    """Return the settings of the variant that comes nearest to having made some jobs."""

    def agreement(variant: Variant) -> int:
        values = variant.recipe.model_dump(mode="json")
        return sum(
            values.get(group, {}).get(key) == value
            for job in chain
            for group, settings in job.settings.items()
            for key, value in settings.items()
        )

    return max(variants(spec), key=agreement).settings.model_dump(mode="json")


def from_checkpoint(
    spec: dict[str, Any], chain: list[StageJob], method: str, find_stored: FindStored
) -> dict[str, Any]:
    """Test the last job's checkpoint again, or improve it by `method`. `spec` is of an experiment that has the job."""
    checkpoint = find_stored(chain[-1].id)
    assert checkpoint
    is_retest = not METHODS[method].algorithms
    raw: dict[str, Any] = {
        "name": _named(spec["name"], ", tested again" if is_retest else f", {method}"),
        "task": spec["task"],
        "cell": spec.get("cell"),
        "preset": spec["preset"],
        "seeds": [chain[-1].seed or 0],
        "methods": [
            {
                "method": checkpoint.job.policy if is_retest else method,
                "label": checkpoint.method if is_retest else method,
                "checkpoint": checkpoint.job.id,
            }
        ],
    }
    if spec["task"] == OFFLINE:
        task = _first_task(checkpoint_facts(checkpoint.config))
        raw |= {"task": task, "scene": nearest_scene(checkpoint_facts(checkpoint.config), task)}
    else:
        raw = _settings_behind(resolve(spec), chain) | raw
    raw = merge(merge(raw, _how_it_runs(checkpoint)), _without_teacher(method, checkpoint, raw["task"]))
    return _only_what_is_read(raw, find_stored)


def _first_task(facts: dict[str, Any]) -> str:
    task = next((task for task, differences in fits(facts).items() if not differences), None)
    if task is None:
        raise PacactError("This checkpoint fits no task, so it cannot be tested or post-trained.")
    return task


def from_import(stored: Stored) -> dict[str, Any]:
    """Train in a cell, pretrain on a dataset, or test a checkpoint. The last two get the first task that they fit."""
    job = stored.job
    raw: dict[str, Any] = {"name": _named(job.arguments["name"])}
    if job.stage == "cell":
        return raw | {"task": CELL, "cell": job.id}
    if job.stage == "dataset":
        task = next((task for task, differences in fits(job.arguments).items() if not differences), OFFLINE)
        scene = nearest_scene(job.arguments, task)
        return raw | {"task": task, "scene": scene, "dataset": job.id, "methods": [next(iter(POLICIES))]}

    task = _first_task(stored.facts)
    raw |= {"task": task, "scene": nearest_scene(stored.facts, task)}
    if stored.is_foreign:
        label = f"{METHOD_NAME}-{stored.facts['family']}"
        raw["methods"] = [{"method": METHOD_NAME, "label": label, "checkpoint": job.id}]
        return _only_what_is_read(raw, {job.id: stored}.get)

    config = stored.config
    raw |= _how_it_runs(stored)
    methods = [config.policy]
    improving = [
        name for name, method in METHODS.items() if method.policy == config.policy and method.algorithms
    ]
    for name in improving[:1]:
        methods.append(name)
        for path in filter(None, (algorithm.executed_steps for algorithm in METHODS[name].algorithms)):
            steps = min(config.executed_steps, preset_spec(task, "quick").value(path))
            raw = merge(raw, as_changes({path: steps}))
    raw["methods"] = [{"method": name, "checkpoint": job.id} for name in methods]
    return _only_what_is_read(raw, {job.id: stored}.get)


def extended(spec: dict[str, Any], plan: Plan, steps: int, find_stored: FindStored) -> Spec:
    """Let each post-trained variant carry on for `steps` more, at each seed from its own chosen checkpoint."""
    resolved = resolve(spec)
    shared = resolved.model_dump(mode="json")
    methods: list[dict[str, Any]] = []
    for variant in variants(resolved):
        algorithms = METHODS[variant.entry.method].algorithms
        starts = {str(run.seed): run.checkpoint_job for run in plan.runs if run.variant == variant.label}
        if not (algorithms and algorithms[-1].extension and starts):
            continue
        checkpoint = find_stored(next(iter(starts.values())))
        assert checkpoint
        overrides = _changes(variant.settings.model_dump(mode="json"), shared)
        for changes in (algorithms[-1].extension(steps), _how_it_runs(checkpoint)):
            overrides = merge(overrides, changes)
        overrides = merge(overrides, _without_teacher(variant.entry.method, checkpoint, resolved.task))
        overrides = _changes(overrides, shared)
        label = variant.label
        if len(label) > _NAME_CHARACTERS:
            label = short_label(label)
        if len(label) > _NAME_CHARACTERS:  # Labels of a sweep differ only at their ends.
            label = _named(label, f" #{len(methods) + 1}")
        methods.append(
            {"method": variant.entry.method, "label": label, "overrides": overrides, "checkpoint": starts}
        )
    if not methods:
        raise PacactError(
            "Nothing here was post-trained. To pretrain for longer, clone it and raise pretrain.updates."
        )
    name = _named(shared["name"], f", {steps:,} more steps")
    raw: dict[str, Any] = shared | {"name": name, "methods": methods, "sweep": {}, "dataset": None}
    return resolve(_only_what_is_read(raw, find_stored))
