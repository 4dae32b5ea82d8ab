"""Raw settings to a resolved spec, and a spec to its variants."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.catalog import DEFAULT_METHODS, METHODS, STAGES
from pacact_engine.spec.checking import contradictions, validated
from pacact_engine.spec.experiment import Heading, Method, Spec
from pacact_engine.spec.fields import first_repeat, shown
from pacact_engine.spec.merging import merge
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS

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
    server: str | None


def defaults(task: str, preset: str) -> dict[str, Any]:
    """A raw spec of all that the task and the preset change."""
    usual = [name for name in DEFAULT_METHODS if name in (TASKS[task].methods or METHODS)]
    methods = {"methods": [*usual, *TASKS[task].baselines]}
    raw = merge(methods | TASKS[task].settings, PRESETS[preset].settings)
    return merge(raw, TASKS[task].paper_settings) if preset == "paper" else raw


def preset_spec(task: str, preset: str) -> Spec:
    """Every setting at its default. Unchecked: a task may need more than its defaults to run."""
    heading = {"name": f"{task}-{preset}", "task": task, "preset": preset}
    return validated(Spec, heading | defaults(task, preset))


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
    given = method.checkpoint or method.server
    first = [] if given else ["pretrain"] if spec.dataset else ["collect", "pretrain"]
    stages = filter(None, [*first, "teach" if info.taught else None, info.stage, "evaluate"])
    own = {"diffusion": ["diffusion"], "fact": ["fact", "failures", "failure_loss"]}.get(info.family, [])
    sampled = [*own * (not given), "sampling"] if own else []
    return {*info.groups, *sampled, *(group for stage in stages for group in STAGES[stage].groups)}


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
            label = " ".join(
                [
                    method.label or method.server or method.method,
                    *(f"{g}.{k}={shown(v)}" for g, k, v in point),
                ]
            )
            swept = _changed(recipe, changes, "sweep")
            run = _step_wise(swept) if method.method == "step-ppo" else swept
            found.append(Variant(label, method.method, run, method.checkpoint, swept, method.server))
    return found


def _misplaced(spec: Spec) -> Iterator[Problem]:
    able = TASKS[spec.task].methods or METHODS
    for method in spec.methods:
        if method.method not in able:
            yield Problem(
                "methods", f"{method.method} cannot run on {spec.task}. These can: {', '.join(able)}"
            )
        if method.method == "remote" and (not method.server or method.checkpoint):
            yield Problem("methods.server", "remote needs a server's name, and no checkpoint")
        if method.method != "remote" and method.server:
            yield Problem("methods.server", f"is only for remote, not for {method.method}")
        if spec.task == OFFLINE and method.checkpoint:
            yield Problem("methods.checkpoint", "needs a task to be tested on")
    if spec.task == OFFLINE and not spec.dataset:
        yield Problem("dataset", "is required without a task. Import one, and give its id")


def _check_together(spec: Spec) -> None:
    runs = len(spec.methods) * len(spec.seeds) * math.prod(map(len, spec.sweep.values()))
    if runs > MAX_RUNS:
        where = "sweep" if spec.sweep else "seeds"
        raise SpecError(Problem(where, f"methods × sweep × seeds gives {runs} runs; the limit is {MAX_RUNS}"))
    problems = list(_misplaced(spec))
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
    usual = preset_spec(spec.task, spec.preset)
    for path in TASKS[spec.task].unused:
        if any(attrgetter(path)(variant.recipe) != attrgetter(path)(usual) for variant in found):
            problems.append(Problem(path, f"has no effect on {spec.task}; leave it out"))
    for variant in found:
        posttrains = METHODS[variant.method].stage == "posttrain"
        for problem in contradictions(
            variant.recipe, pretrains=not (variant.checkpoint or variant.server), posttrains=posttrains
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
