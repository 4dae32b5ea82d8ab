"""Raw settings to a resolved spec, and a spec to its variants."""

import math
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import Any

from pacact_engine.errors import Problem, SpecError
from pacact_engine.spec.catalog import DEFAULT_METHODS, METHODS, STAGES, TASKS
from pacact_engine.spec.checking import contradictions, validated
from pacact_engine.spec.experiment import Heading, Method, Spec
from pacact_engine.spec.fields import first_repeat, shown
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.settings import Recipe

MAX_RUNS = 256
"""Variants times seeds."""


@dataclass(frozen=True)
class Variant:
    """One method at one point of the sweep."""

    label: str
    method: str
    recipe: Recipe
    checkpoint: dict[str, str]
    settings: Recipe
    """As the spec gives them, before the method changes any."""


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Groups merge setting by setting. An empty group, as when its lines are commented out, changes nothing."""
    merged = dict(base)
    for key, value in changes.items():
        if key in Recipe.model_fields and isinstance(value, dict | None):
            value = {**base.get(key, {}), **(value or {})}
        merged[key] = value
    return merged


def defaults(task: str, preset: str) -> dict[str, Any]:
    """A raw spec of all that the task and the preset change."""
    methods = {"methods": [*DEFAULT_METHODS, *TASKS[task].baselines]}
    raw = merge(methods | TASKS[task].settings, PRESETS[preset].settings)
    return merge(raw, TASKS[task].paper_settings) if preset == "paper" else raw


def _changed(recipe: Recipe, changes: dict[str, Any], where: str) -> Recipe:
    try:
        return validated(Recipe, merge(recipe.model_dump(), changes))
    except SpecError as error:
        raise SpecError(*(Problem(f"{where}.{p.field}", p.message) for p in error.problems)) from None


def _typed_method(recipe: Recipe, method: Method, index: int) -> Method:
    values = _changed(recipe, method.overrides, f"methods.{index}.overrides").model_dump(mode="json")
    overrides = {group: {key: values[group][key] for key in keys} for group, keys in method.overrides.items()}
    return method.model_copy(update={"overrides": overrides})


def _typed_axis(recipe: Recipe, path: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    group, _, key = path.partition(".")
    if not key:
        raise SpecError(Problem(f"sweep.{path}", "must name a setting with its group, as in posttrain.beta1"))
    recipes = [_changed(recipe, {group: {key: value}}, "sweep") for value in values]
    typed = tuple(one.model_dump(mode="json")[group][key] for one in recipes)
    if (repeat := first_repeat(map(str, typed))) is not None:
        raise SpecError(Problem(f"sweep.{path}", f"{repeat} is given twice"))
    return typed


def _groups_read(spec: Spec, method: Method) -> set[str]:
    info = METHODS[method.method]
    first = [] if method.checkpoint else ["pretrain"] if spec.dataset else ["collect", "pretrain"]
    stages = filter(None, [*first, "teach" if info.taught else None, info.stage, "evaluate"])
    return {*info.groups, *(group for stage in stages for group in STAGES[stage].groups)}


def _step_wise(recipe: Recipe) -> Recipe:
    """The same control steps in a rollout and a minibatch, and the same reach of GAE, one step at a time."""
    chunked, c = recipe.posttrain, recipe.posttrain.chunk_steps
    changes = {
        "chunk_steps": 1,
        "rollout_chunks": c * chunked.rollout_chunks,
        "minibatch": c * chunked.minibatch,
        "gae_lambda": chunked.gae_lambda ** (1 / c),
    }
    return _changed(recipe, {"posttrain": changes}, "methods.step-ppo")


def variants(spec: Spec) -> list[Variant]:
    found = []
    for method in spec.methods:
        recipe = _changed(spec.recipe, method.overrides, "overrides")
        read = _groups_read(spec, method)
        axes = [
            [(group, key, value) for value in values]
            for (group, _, key), values in (
                (path.partition("."), values) for path, values in spec.sweep.items()
            )
            if group in read
        ]
        for point in product(*axes):
            changes: dict[str, dict[str, Any]] = {}
            for group, key, value in point:
                changes.setdefault(group, {})[key] = value
            label = " ".join([method.label or method.method, *(f"{g}.{k}={shown(v)}" for g, k, v in point)])
            swept = _changed(recipe, changes, "sweep")
            run = _step_wise(swept) if method.method == "step-ppo" else swept
            found.append(Variant(label, method.method, run, method.checkpoint, swept))
    return found


def _check_together(spec: Spec) -> None:
    runs = len(spec.methods) * len(spec.seeds) * math.prod(map(len, spec.sweep.values()))
    if runs > MAX_RUNS:
        where = "sweep" if spec.sweep else "seeds"
        raise SpecError(Problem(where, f"methods × sweep × seeds gives {runs} runs; the limit is {MAX_RUNS}"))
    problems = []
    read = set().union(*(_groups_read(spec, method) for method in spec.methods))
    for path in spec.sweep:
        group, _, key = path.partition(".")
        if group not in read:
            problems.append(Problem(f"sweep.{path}", "is not used by any of the methods"))
        if any(key in method.overrides.get(group, {}) for method in spec.methods):
            problems.append(Problem(f"sweep.{path}", "is also set in a method's overrides"))
    found = variants(spec)
    if repeat := first_repeat(variant.label for variant in found):
        problems.append(Problem("methods", f"{repeat!r} is given twice; give each variant its own label"))
    usual = validated(Spec, {"task": spec.task} | defaults(spec.task, spec.preset))
    for path in TASKS[spec.task].unused:
        if any(attrgetter(path)(variant.recipe) != attrgetter(path)(usual) for variant in found):
            problems.append(Problem(path, f"has no effect on {spec.task}; leave it out"))
    for variant in found:
        posttrains = METHODS[variant.method].stage == "posttrain"
        for problem in contradictions(
            variant.recipe, pretrains=not variant.checkpoint, posttrains=posttrains
        ):
            note = "" if variant.recipe == spec.recipe else f" (in {variant.label})"
            problems.append(Problem(problem.field, problem.message + note))
    if problems:
        raise SpecError(*dict.fromkeys(problems))


def resolve(raw: dict[str, Any]) -> Spec:
    """Apply the preset and check everything. Resolving a resolved spec changes nothing."""
    try:
        heading = validated(Heading, {key: raw[key] for key in ("task", "preset") if key in raw})
    except SpecError:
        heading = Heading(task="contour")  # What is wrong is reported below, with any other problems.
    spec = validated(Spec, merge(defaults(heading.task, heading.preset), raw))
    spec = spec.model_copy(
        update={
            "name": spec.name or f"{spec.task}-{spec.preset}",
            "methods": tuple(_typed_method(spec.recipe, m, index) for index, m in enumerate(spec.methods)),
            "sweep": {path: _typed_axis(spec.recipe, path, values) for path, values in spec.sweep.items()},
        }
    )
    _check_together(spec)
    return spec
