"""Raw settings to a resolved spec, with every check that needs no stored input."""

import logging
import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.catalog import METHODS, POLICIES
from pacact_engine.spec.checking import validated
from pacact_engine.spec.effects import ignored_changes, without_ignored_changes
from pacact_engine.spec.experiment import FORMAT, Heading, Method, Spec, defaults, preset_spec
from pacact_engine.spec.fields import first_repeat
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import GROUPS, PATHS, Recipe
from pacact_engine.spec.seeds import seed_ranges
from pacact_engine.spec.task_info import CELL, OFFLINE
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.upgrading import is_format_1, upgraded
from pacact_engine.spec.variants import StoredFacts, Variant, changed, variants

MAX_RUNS = 256
"""Variants times seeds."""


def _typed_method(recipe: Recipe, method: Method, index: int) -> Method:
    values = changed(recipe, method.overrides, f"methods.{index}.overrides").model_dump(mode="json")
    overrides = {
        group: {key: values[group][key] for key in keys} for group, keys in method.overrides.items() if keys
    }
    return method.model_copy(update={"overrides": overrides})


def _typed_axis(recipe: Recipe, path: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    group, _, key = path.partition(".")
    if not key:
        raise SpecError(Problem(f"sweep.{path}", "must name a setting with its group, as in posttrain.beta1"))
    recipes = [changed(recipe, {group: {key: value}}, "sweep") for value in values]
    axis = tuple(getattr(point, group).model_dump(mode="json")[key] for point in recipes)
    if (repeat := first_repeat(map(str, axis))) is not None:
        raise SpecError(Problem(f"sweep.{path}", f"{repeat} is given twice"))
    return axis


def typed(raw: dict[str, Any]) -> Spec:
    """Apply the preset, and check each value by itself and the number of runs. The rest is unchecked."""
    try:
        heading = validated(Heading, {key: raw[key] for key in ("task", "preset") if key in raw})
    except SpecError:
        heading = Heading(task="contour")  # What is wrong is reported below, with any other problems.
    spec = validated(Spec, merge(defaults(heading.task, heading.preset), raw))
    runs = len(spec.methods) * len(spec.seeds) * math.prod(map(len, spec.sweep.values()))
    if runs > MAX_RUNS:
        where = "sweep" if spec.sweep else "seeds"
        raise SpecError(Problem(where, f"methods × sweep × seeds gives {runs} runs; the limit is {MAX_RUNS}"))
    recipe = spec.recipe
    spec = spec.model_copy(
        update={
            "format": FORMAT,
            "name": spec.name or f"{spec.task}-{spec.preset}",
            "methods": tuple(
                _typed_method(recipe, method, index) for index, method in enumerate(spec.methods)
            ),
            "sweep": {path: _typed_axis(recipe, path, values) for path, values in spec.sweep.items()},
        }
    )
    return spec.with_given(f"{name}.{key}" for name in GROUPS for key in raw.get(name) or ())


def methods_able(task: str) -> tuple[str, ...]:
    """Return the names of the methods that can run on a task."""
    if task == OFFLINE:
        return (*POLICIES, *(name for name, method in METHODS.items() if method.foreign_settings))
    return TASKS[task].methods or tuple(METHODS)


def _misplaced(spec: Spec) -> Iterator[Problem]:
    able = methods_able(spec.task)
    for index, entry in enumerate(spec.methods):
        field = f"methods.{index}"
        needs_server = METHODS[entry.method].needs_server
        if entry.method not in able:
            yield Problem(
                f"{field}.method", f"{entry.method} cannot run on {spec.task}. These can: {', '.join(able)}"
            )
        if needs_server and (not entry.server or entry.checkpoint):
            yield Problem(f"{field}.server", f"{entry.method} needs a server's name, and no checkpoint")
        if METHODS[entry.method].foreign_settings and not entry.checkpoint:
            yield Problem(f"{field}.checkpoint", f"{entry.method} needs the id of an imported checkpoint")
        if entry.server and not needs_server:
            yield Problem(
                f"{field}.server", f"is only for remote and residual-remote, not for {entry.method}"
            )
        for path in spec.sweep:
            group, _, key = path.partition(".")
            if key in entry.overrides.get(group, {}):
                yield Problem(f"sweep.{path}", "is also set in a method's overrides")
    if spec.cell and spec.task != CELL:
        yield Problem("cell", f"has no effect on {spec.task}. Say `task: {CELL}`, or leave it out")
    if spec.task == OFFLINE and not (spec.dataset or all(entry.checkpoint for entry in spec.methods)):
        yield Problem("dataset", "is required without a task. Import one, and give its id")
    if spec.dataset and all(entry.checkpoint or entry.server for entry in spec.methods):
        yield Problem("dataset", "has no effect, since no method is pretrained; leave it out")


def _contradictions(variant: Variant) -> Iterator[Problem]:
    recipe, method = variant.recipe, METHODS[variant.entry.method]
    # A stored checkpoint has its own K, and the planner checks its run settings against that.
    stored = POLICIES[method.policy].settings if method.policy and variant.entry.checkpoint else None
    for group in GROUPS.values():
        if group is not stored:
            yield from recipe.of(group).problems(variant.situation)
    if method.policy and not variant.entry.checkpoint:
        policy = recipe.of(POLICIES[method.policy].settings)
        for algorithm in method.algorithms:
            if algorithm.executed_steps and recipe.value(algorithm.executed_steps) > policy.chunk_size:
                message = f"must not be above {policy.group}.chunk_size (K = {policy.chunk_size})"
                yield Problem(algorithm.executed_steps, message)
    for first, second in combinations(seed_ranges(recipe, variant.usage.paths), 2):
        if problem := first.overlap(second):
            yield problem


def check(spec: Spec, facts: StoredFacts | None = None) -> None:
    """Raise a `SpecError` unless the spec's settings agree with each other, and every changed one has an effect."""
    problems = list(_misplaced(spec))
    if problems:
        raise SpecError(*dict.fromkeys(problems))
    every = variants(spec, facts)
    if repeat := first_repeat(variant.label for variant in every):
        last = max(variant.index for variant in every if variant.label == repeat)
        problems.append(
            Problem(f"methods.{last}.label", f"{repeat!r} is given twice; give each variant its own label")
        )
    for variant in every:
        for problem in _contradictions(variant):
            if problem.field in variant.usage.paths:
                note = "" if variant.recipe == spec.recipe else f" (in {variant.label})"
                problems.append(Problem(variant.source(problem.field), problem.message + note))
    problems += ignored_changes(spec, every)
    if problems:
        raise SpecError(*dict.fromkeys(problems))


def _migrated(raw: dict[str, Any]) -> Spec:
    spec = typed(upgraded(typed(raw)))
    if all(entry.checkpoint or entry.server for entry in spec.methods):
        spec = spec.model_copy(update={"dataset": None})
    every = variants(spec)
    if ignored := [problem.field for problem in ignored_changes(spec, every)]:
        logging.getLogger(__name__).warning(
            "Left out of a 0.1.0 spec, having no effect: %s", ", ".join(ignored)
        )
    spec = typed(without_ignored_changes(spec, every))
    usual = preset_spec(spec.task, spec.preset)
    return spec.with_given(path for path in PATHS if spec.value(path) != usual.value(path))


def resolve(raw: dict[str, Any]) -> Spec:
    """Apply the preset and check everything. Resolving a resolved spec changes nothing."""
    spec = _migrated(raw) if is_format_1(raw) else typed(raw)
    check(spec)
    return spec
