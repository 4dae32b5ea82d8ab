"""Checking that an uploaded run's plan is the plan of its spec.

It cannot be planned again and compared, since another release may have made it.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.layout import PLAN, SPEC
from pacact_engine.planning.plan import Plan, Run
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.experiment import Method, Spec
from pacact_engine.spec.variants import variants

_START = " (start)"


def _is_run_of(run: Run, entry: Method) -> bool:
    """A sweep adds words to a label. The start of a post-trained run is of another method."""
    label = entry.label or entry.server or entry.method
    has_label = run.variant == label or run.variant.startswith(f"{label} ")
    return has_label and (run.method == entry.method or run.variant.endswith(_START))


def _listing_differences(spec: Spec, plan: Plan) -> Iterator[str]:
    """Each variant of the spec is listed once at each of its seeds, and nothing else is."""
    listed = Counter((run.variant, run.seed) for run in plan.runs)
    for (variant, seed), count in listed.items():
        if count > 1:
            yield f"it lists {variant} at seed {seed} {count} times"
    for entry in spec.methods:
        seeds = {run.seed for run in plan.runs if _is_run_of(run, entry) and run.method == entry.method}
        if seeds != set(spec.seeds):
            yield f"it has {entry.label or entry.method} at the seeds {sorted(seeds)}, not {list(spec.seeds)}"


def _run_differences(spec: Spec, plan: Plan, run: Run) -> Iterator[str]:
    """A run's jobs lead to its test, and were trained with its seed unless the spec names a checkpoint."""
    entries = [entry for entry in spec.methods if _is_run_of(run, entry)]
    if not entries or not run.variant.isprintable():
        yield f"the spec has no variant {run.variant!r}"
    if run.starts_from and run.starts_from not in {other.variant for other in plan.runs}:
        yield f"the spec has no variant {run.starts_from!r}"
    chain = plan.chain(run.last_job)
    is_tested = "evaluate" in run.jobs
    if not set(run.jobs.values()) <= {job.id for job in chain} or (
        is_tested and (chain[-1].stage, chain[-1].input) != ("evaluate", run.checkpoint_job)
    ):
        yield f"the jobs of {run.variant} at seed {run.seed} do not follow from each other"
    starts_stored = any(entry.checkpoint for entry in entries)
    for job in chain:
        is_own = STAGES[job.stage].trains and not (starts_stored and job.id in plan.stored)
        if is_own and job.seed != run.seed:
            yield f"it lists {run.variant} at seed {run.seed}, and its job {job.id} has the seed {job.seed}"


def _given_values(spec: Spec, written: dict[str, Any]) -> dict[str, list[Any]]:
    """Return every value that the spec gives each setting: as it was written, and as it is read today."""
    sources = [variant.recipe.model_dump(mode="json") for variant in variants(spec)]
    sources += [written, *(entry.overrides for entry in spec.methods)]
    sources += [
        entry.get("overrides") or {} for entry in written.get("methods", ()) if isinstance(entry, dict)
    ]
    values = {path: list(axis) for path, axis in written.get("sweep", {}).items()}
    for source in sources:
        for group in (group for group in source if isinstance(source[group], dict)):
            for key, value in source[group].items():
                values.setdefault(f"{group}.{key}", []).append(value)
    return values


def _setting_differences(spec: Spec, written: dict[str, Any], plan: Plan) -> Iterator[str]:
    given = _given_values(spec, written)
    for job in (job for job in plan.jobs.values() if job.id not in plan.stored):
        if job.cell:
            if (job.cell.job, job.cell.facts.task) != (spec.cell, job.task):
                yield f"its job {job.id} did not run in the cell {spec.cell}"
        elif job.task != spec.task:
            yield f"its jobs are of the task {job.task}, not {spec.task}"
        for group, settings in job.settings.items():
            for key, value in settings.items():
                if value not in given.get(f"{group}.{key}", [value]):
                    yield f"its job {job.id} ran with {group}.{key} = {value}, which the spec does not give"


def _differences(spec: Spec, written: dict[str, Any], plan: Plan) -> Iterator[str]:
    yield from _setting_differences(spec, written, plan)
    for run in plan.runs:
        yield from _run_differences(spec, plan, run)
    yield from _listing_differences(spec, plan)


def check_agreement(spec: Spec, written: dict[str, Any], plan: Plan) -> None:
    """Refuse a plan that is not of this spec. `written` is the spec as its file holds it."""
    if difference := next(_differences(spec, written, plan), None):
        raise PacactError(f"{PLAN} is not the plan of {SPEC}: {difference}")
