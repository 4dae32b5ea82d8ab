"""A spec's variants: each of its methods, at each point of the sweep that changes that method."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.checking import validated
from pacact_engine.spec.experiment import Method, Spec
from pacact_engine.spec.groups import Changes, Situation
from pacact_engine.spec.labels import variant_key
from pacact_engine.spec.recipe import GROUPS, PATHS, Recipe
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.usage import Usage


@dataclass(frozen=True)
class StoredFacts:
    """What only the stored inputs of a spec can tell. Until they are looked up, no setting is ruled out."""

    imported_dataset: bool = True
    paced_methods: Collection[int] = ()
    """The indices of the methods whose checkpoint has a playback speed."""


@dataclass(frozen=True)
class Variant:
    """One method at one point of the sweep."""

    label: str
    """Its key in plans and results. `labels.short_label` puts it as people read it."""
    index: int
    """Of its entry among the spec's methods."""
    entry: Method
    swept: tuple[str, ...]
    settings: Recipe
    """As the spec gives them, before the method adjusts any."""
    situation: Situation
    usage: Usage

    @property
    def recipe(self) -> Recipe:
        """The settings that its jobs get."""
        return self.situation.recipe

    def source(self, path: str) -> str:
        """Return the field of the spec that gives this variant its value of a setting."""
        group, _, key = path.partition(".")
        if path in self.swept:
            return f"sweep.{path}"
        if key in self.entry.overrides.get(group, {}):
            return f"methods.{self.index}.overrides.{path}"
        return path


def changed(recipe: Recipe, changes: Changes, where: str) -> Recipe:
    """Return the recipe with some values replaced. A refusal's field starts with `where`."""
    groups: dict[str, Any] = dict(recipe)
    for name, values in changes.items():
        groups[name] = {**dict(groups[name]), **(values or {})} if name in GROUPS else values
    try:
        return validated(Recipe, groups)
    except SpecError as error:
        problems = [Problem(f"{where}.{problem.field}", problem.message) for problem in error.problems]
        raise SpecError(*problems) from None


def as_changes(values: dict[str, Any]) -> Changes:
    """Turn values by `group.setting` into values by group and setting."""
    changes: Changes = {}
    for path, value in values.items():
        group, _, key = path.partition(".")
        changes.setdefault(group, {})[key] = value
    return changes


def _grid(spec: Spec, index: int, axes: list[str], facts: StoredFacts) -> list[Variant]:
    entry = spec.methods[index]
    overridden = changed(spec.recipe, entry.overrides, f"methods.{index}.overrides")
    grid = []
    for values in product(*(spec.sweep[path] for path in axes)):
        point = dict(zip(axes, values, strict=True))
        settings = changed(overridden, as_changes(point), "sweep")
        situation = Situation(
            recipe=changed(settings, METHODS[entry.method].adjust(settings), f"methods.{entry.method}"),
            task=TASKS[spec.task],
            imported_dataset=bool(spec.dataset) and facts.imported_dataset,
            starts_paced=index in facts.paced_methods,
        )
        evaluation = situation.recipe.evaluation.suited_to(situation)
        situation = replace(situation, recipe=situation.recipe.model_copy(update={"evaluation": evaluation}))
        label = variant_key(entry.label or entry.server or entry.method, point)
        usage = Usage(entry, situation, bool(spec.dataset))
        grid.append(Variant(label, index, entry, tuple(axes), settings, situation, usage))
    return grid


def variants(spec: Spec, facts: StoredFacts | None = None) -> list[Variant]:
    """Return every variant, in the order of the spec's methods."""
    facts = facts or StoredFacts()
    every = []
    for index in range(len(spec.methods)):
        grid = _grid(spec, index, list(spec.sweep), facts)
        axes = [path for path in spec.sweep if any(path in variant.usage.paths for variant in grid)]
        every += grid if len(axes) == len(spec.sweep) else _grid(spec, index, axes, facts)
    return every


def reason_unread(path: str, among: Collection[Variant]) -> str:
    """Say why a setting has no effect on some variants, in words that follow "has no effect"."""
    reasons = [reason for variant in among if (reason := variant.usage.reason(path))]
    methods = dict.fromkeys(variant.entry.method for variant in among)
    return reasons[0] if reasons else f"on {', '.join(methods)}"


def settings_read(spec: Spec) -> set[str]:
    """Return the settings that have an effect on any variant, as `group.setting`. The spec may be unchecked."""
    return {path for variant in variants(spec) for path in variant.usage.paths}


def unread_settings(spec: Spec) -> dict[str, str]:
    """Return every other setting, with a sentence on why it has no effect."""
    every = variants(spec)
    read = {path for variant in every for path in variant.usage.paths}
    return {path: f"has no effect {reason_unread(path, every)}" for path in PATHS if path not in read}
