"""The rule that a changed setting either takes effect or is refused."""

from collections.abc import Iterator
from typing import Any

from pacact_engine.core.errors import Problem
from pacact_engine.spec.experiment import Spec, preset_spec
from pacact_engine.spec.recipe import PATHS
from pacact_engine.spec.variants import Variant, reason_unread


def _without_effect(field: str, reason: str) -> Problem:
    return Problem(field, f"has no effect {reason}; leave it out")


def _of_sweep(spec: Spec, variants: list[Variant]) -> Iterator[Problem]:
    for path in spec.sweep:
        if not any(path in variant.swept for variant in variants):
            yield _without_effect(f"sweep.{path}", reason_unread(path, variants))


def _of_overrides(spec: Spec, variants: list[Variant], usual: Spec) -> Iterator[Problem]:
    for index, entry in enumerate(spec.methods):
        own = [variant for variant in variants if variant.index == index]
        for path in (f"{group}.{key}" for group, values in entry.overrides.items() for key in values):
            is_changed = own[0].settings.value(path) != usual.value(path)
            if is_changed and not any(path in variant.usage.paths for variant in own):
                yield _without_effect(f"methods.{index}.overrides.{path}", reason_unread(path, own))


def _of_groups(spec: Spec, variants: list[Variant], usual: Spec) -> Iterator[Problem]:
    for path in PATHS:
        if spec.value(path) == usual.value(path):
            continue
        readers = [variant for variant in variants if path in variant.usage.paths]
        if not readers:
            yield _without_effect(path, reason_unread(path, variants))
        elif path in spec.sweep:
            yield _without_effect(path, "while it is swept")
        elif all(variant.source(path) != path for variant in readers):
            yield _without_effect(path, f"because {readers[0].label} overrides it")


def ignored_changes(spec: Spec, variants: list[Variant]) -> list[Problem]:
    """Return a problem for each value that differs from the preset's, and that no job would read."""
    usual = preset_spec(spec.task, spec.preset)
    return [
        *_of_sweep(spec, variants),
        *_of_overrides(spec, variants, usual),
        *_of_groups(spec, variants, usual),
    ]


def without_ignored_changes(spec: Spec, variants: list[Variant]) -> dict[str, Any]:
    """Return a raw spec of the same jobs, in which those values are the preset's again."""
    raw = spec.model_dump(mode="json")
    for problem in ignored_changes(spec, variants):
        *outer, group, key = problem.field.split(".")
        if outer == ["sweep"]:
            del raw["sweep"][f"{group}.{key}"]
        elif outer:
            del raw["methods"][int(outer[1])]["overrides"][group][key]
        else:
            del raw[group][key]
    return raw
