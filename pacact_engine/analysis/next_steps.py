"""The experiments to which an experiment's findings point, each as a spec.

Each keeps the experiment's variants and adds one or more, which then stand beside them in the results.
A sweep is narrowed to the point of the variant in question.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from pacact_engine.analysis.breakdown import EDGES
from pacact_engine.analysis.findings import ControlKind, Findings, control_method
from pacact_engine.analysis.groups import Group
from pacact_engine.core.errors import SpecError
from pacact_engine.planning.derive import shortest
from pacact_engine.planning.plan import Run
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.effects import without_ignored_changes
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.groups import Changes
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.merging import merge
from pacact_engine.spec.resolve import resolve, typed
from pacact_engine.spec.settings.testing import Condition
from pacact_engine.spec.variants import Variant, as_changes, variants

StepKind = Literal["controls", "longer", "wider", "randomise"]
Entry = dict[str, Any]
"""One of a spec's methods."""

_STEM_CHARACTERS = 70
_RISE_POINTS = 5
_FEWER_STEPS_SHARE = 0.05
"""A curve still improves if its last validation gained those points of success, or saved this share of steps."""
_WIDER = 1.25
_WIDEST_MM = 40


@dataclass(frozen=True)
class NextStep:
    """An experiment that is worth running next, and the evidence for it."""

    kind: StepKind
    title: str
    reason: str
    spec: dict[str, Any]


@dataclass(frozen=True)
class _Proposal:
    title: str
    reason: str
    origin: Variant
    entries: list[Entry]


def _origin(spec: Spec, group: Group) -> Variant | None:
    """Return the variant of the spec behind some results. A start that the planner added has none."""
    return next((variant for variant in variants(spec) if variant.label == group.variant), None)


def _like(origin: Variant, suffix: str, changes: Changes, **replaced: Any) -> Entry:
    """Return the origin's entry with some settings changed."""
    entry = origin.entry
    dumped = entry.model_dump(mode="json")
    kept = {"method": dumped} if isinstance(dumped, str) else dumped
    label = f"{(entry.label or entry.method)[:_STEM_CHARACTERS]}, {suffix}"
    return kept | {"label": label, "overrides": merge(entry.overrides, changes)} | replaced


def _updates_for_same_compute(origin: Variant, findings: Findings) -> int:
    """Return the further updates that would take as long as the variant's post-training took."""
    assert findings.pair
    pretrained = [findings.outputs.results[run.jobs["pretrain"]] for run in findings.runs[origin.label]]
    updates = findings.outputs.plan.jobs[
        findings.runs[origin.label][0].jobs["pretrain"]
    ].recipe.pretrain.updates
    before_s, after_s = (fmean(row["compute_s"] for row in group.rows) for group in findings.pair)
    return max(
        1, math.ceil(updates * (after_s - before_s) / fmean(result["seconds"] for result in pretrained))
    )


def _control_entry(kind: ControlKind, origin: Variant, findings: Findings) -> Entry | None:
    runs = [run for run in findings.outputs.plan.runs if run.variant == origin.label]
    policy = findings.outputs.plan.jobs[runs[0].jobs["pretrain"]].policy
    method = control_method(kind, policy)
    if kind == "speed-up":
        return _like(origin, "", {}, method=method, label=f"{method} control")
    if kind == "teacher":
        if not all(run.jobs["teach"] in findings.outputs.results for run in runs):
            return None
        checkpoints = {str(run.seed): run.jobs["teach"] for run in runs}
        return _like(origin, "", {}, method=policy, label="dagger control", checkpoint=checkpoints)
    updates = _updates_for_same_compute(origin, findings)
    if method:
        return _like(origin, "", {"longer": {"updates": updates}}, method=method, label=f"{method} control")
    if origin.entry.checkpoint:
        return None
    changes = {"pretrain": {"updates": origin.recipe.pretrain.updates + updates}}
    return _like(origin, "", changes, method=policy, label=f"{policy}, same compute")


def _controls(findings: Findings, spec: Spec) -> _Proposal | None:
    origin = _origin(spec, findings.pair[1]) if findings.pair else None
    if origin is None:
        return None
    missing = [control.kind for control in findings.controls if control.group is None]
    entries = [entry for kind in missing if (entry := _control_entry(kind, origin, findings))]
    if not entries:
        return None
    reason = f"The gain belongs to {origin.label} only if it beats them too."
    return _Proposal("Add the missing controls", reason, origin, entries)


def _best_before_and_last(
    findings: Findings, runs: list[Run], metric: str, best: Callable[[Any], float]
) -> tuple[float, float] | None:
    """Return a metric's best value before the last validation, and its value there, as means over the seeds."""
    curves = [findings.outputs.curves(run.checkpoint_job).get(metric) for run in runs]
    ends = [
        (best(curve.values[:-1]), curve.values[-1])
        for curve in curves
        if curve is not None and len(curve.values) > 1
    ]
    if len(ends) < len(runs):
        return None
    before, last = np.mean(ends, axis=0)
    return float(before), float(last)


def _rise(findings: Findings, runs: list[Run]) -> str | None:
    """Say how training was still improving at its end, if it was. Recovering from a dip does not count."""
    success = _best_before_and_last(findings, runs, "validation/success", max)
    if success is None or success[1] < success[0]:
        return None
    if success[1] - success[0] >= _RISE_POINTS:
        return "success rose from {:.0f}% to {:.0f}%".format(*success)
    steps = _best_before_and_last(findings, runs, "validation/steps", min)
    if steps and steps[1] <= (1 - _FEWER_STEPS_SHARE) * steps[0]:
        return "the mean steps fell from {:.0f} to {:.0f}".format(*steps)
    return None


def _longer(findings: Findings, spec: Spec) -> _Proposal | None:
    origin = _origin(spec, findings.best)
    runs = findings.runs[findings.best.variant]
    if origin is None or not (rise := _rise(findings, runs)):
        return None
    algorithms = METHODS[origin.entry.method].algorithms
    if not algorithms:
        changes: Changes = {"pretrain": {"updates": 2 * origin.recipe.pretrain.updates}}
    elif algorithms[-1].extension:
        steps = findings.outputs.curves(runs[0].checkpoint_job)["validation/success"].steps[-1]
        changes = algorithms[-1].extension(2 * int(steps))
    else:
        return None
    reason = f"{origin.label} was still improving: from its best earlier validation to its last, {rise}."
    return _Proposal("Train twice as long", reason, origin, [_like(origin, "longer", changes)])


def _condition(group: Group) -> Condition:
    job = group.outputs.plan.jobs[group.outputs.job_of(group.rows[0])]
    return next(each for each in job.recipe.evaluation.conditions if each.name == group.condition)


def _wider(findings: Findings, spec: Spec) -> _Proposal | None:
    origin, pattern = _origin(spec, findings.best), findings.failures.start_pattern
    if origin is None or pattern is None or pattern.half != EDGES:
        return None
    trained_mm = origin.recipe.randomise.position_range_mm
    range_mm = min(_WIDEST_MM, _WIDER * max(trained_mm, _condition(findings.best).position_range_mm))
    if range_mm <= trained_mm:
        return None
    reason = (
        f"{origin.label} fails on {pattern.failed} of the {pattern.starts} starts far from the middle, "
        f"and on {pattern.failed_elsewhere} of the other {pattern.starts_elsewhere}."
    )
    entry = _like(origin, "wider starts", {"randomise": {"position_range_mm": range_mm}})
    return _Proposal("Train on wider starts", reason, origin, [entry])


def _randomise(findings: Findings, spec: Spec) -> _Proposal | None:
    origin, weakest = _origin(spec, findings.best), findings.weakest_condition
    if origin is None or weakest is None:
        return None
    first, trained = _condition(findings.best), origin.recipe.randomise
    strengths = {
        name: value
        for name, value in _condition(weakest).strengths().items()
        if value not in (getattr(first, name), getattr(trained, name))
    }
    if not strengths:
        return None
    reason = (
        f"{origin.label} falls from {findings.best.success.value:.0f}% to {weakest.success.value:.0f}% "
        f"under “{weakest.condition}”, which it was not trained for."
    )
    entry = _like(origin, "randomised", {"randomise": strengths})
    return _Proposal("Train with that disturbance", reason, origin, [entry])


_PROPOSERS: dict[StepKind, Callable[[Findings, Spec], _Proposal | None]] = {
    "controls": _controls,
    "longer": _longer,
    "wider": _wider,
    "randomise": _randomise,
}


def _spec_with(spec: Spec, kind: StepKind, proposal: _Proposal) -> dict[str, Any] | None:
    """Return the spec with the proposal's variants, or None if they would only repeat their origin."""
    origin = proposal.origin
    raw = spec.model_dump(mode="json")
    swept = origin.settings.model_dump(mode="json")
    point = {path: swept[path.partition(".")[0]][path.partition(".")[2]] for path in origin.swept}
    raw = merge(raw, as_changes(point))
    raw["sweep"] = {}
    raw["name"] = f"{raw['name'][:_STEM_CHARACTERS]}, {kind}"
    raw["methods"] = [*raw["methods"], *proposal.entries]
    unchecked = typed(raw)
    checked = resolve(without_ignored_changes(unchecked, variants(unchecked)))
    added = checked.methods[-1].model_copy(update={"label": origin.entry.label})
    overrides = {group: values for group, values in added.overrides.items() if values}
    if added.model_copy(update={"overrides": overrides}) == origin.entry:
        return None
    return shortest(checked.dump())


def next_steps(findings: Findings) -> list[NextStep]:
    """Return the next experiments for which there is evidence, and whose spec is valid today."""
    try:
        spec = resolve(findings.outputs.spec)
    except SpecError:
        return []  # Its task or one of its methods is not installed.
    steps = []
    for kind, propose in _PROPOSERS.items():
        if proposal := propose(findings, spec):
            # The spec may be full already, or the task may not allow a control.
            with suppress(SpecError):
                if raw := _spec_with(spec, kind, proposal):
                    steps.append(NextStep(kind, proposal.title, short_label(proposal.reason), raw))
    return steps
