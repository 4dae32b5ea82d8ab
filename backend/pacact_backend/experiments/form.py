"""What stands in the new-experiment form, and its translation to and from a raw spec.

Each part of a spec has one place in the form, so nothing that is out of sight can beat a visible field.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from typing import Any

import yaml
from starlette.datastructures import FormData

from pacact_backend.experiments.form_fields import fields_by_path, from_text, to_text
from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec import reading
from pacact_engine.spec.experiment import Heading, preset_spec
from pacact_engine.spec.fields import shown
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.variants import as_changes, settings_read

HEADING = ("name", "task", "preset", "seeds", "cell", "dataset", "device")
"""The keys of a spec, apart from its settings, that have an input each."""
INPUT_NAMES = {"dataset": "stored-dataset"}
"""Where an input is not named as its key. In a browser, one named `dataset` would hide its form's own property."""
METHODS = "methods"
SWEEP = "sweep"
MORE = "more"
"""The YAML box for what has no field, such as test conditions."""


@dataclass(frozen=True)
class Change:
    """A row of the sweep or of a variant's overrides: a setting, as `group.key`, and the text of its value."""

    path: str
    text: str


@dataclass(frozen=True)
class VariantRow:
    """One entry of the spec's `methods`."""

    method: str
    label: str = ""
    checkpoint: str = ""
    """A job id, or a line of `seed: id` for each seed."""
    server: str = ""
    overrides: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Entries:
    """All that stands in the form, as text."""

    texts: dict[str, str] = field(default_factory=dict)
    """The inputs that are not empty, by a key of `HEADING` or by a setting's `group.key`."""
    variants: tuple[VariantRow, ...] = ()
    sweep: tuple[Change, ...] = ()
    rerun: bool = False
    more: str = ""


def posted(data: FormData) -> Entries:
    """Read the form as a browser sends it."""

    def text(name: str) -> str:
        return str(data.get(INPUT_NAMES.get(name, name), "")).strip()

    def changes(prefix: str) -> tuple[Change, ...]:
        rows = zip_longest(data.getlist(f"{prefix}.setting"), data.getlist(f"{prefix}.value"), fillvalue="")
        return tuple(Change(str(path), str(value).strip()) for path, value in rows)

    variants = [
        VariantRow(
            method=str(method),
            label=text(f"{METHODS}.{index}.label"),
            checkpoint=text(f"{METHODS}.{index}.checkpoint"),
            server=text(f"{METHODS}.{index}.server"),
            overrides=changes(f"{METHODS}.{index}.overrides"),
        )
        for index, method in enumerate(data.getlist(METHODS))
    ]
    return Entries(
        texts={name: text(name) for name in (*HEADING, *fields_by_path()) if text(name)},
        variants=tuple(variants),
        sweep=changes(SWEEP),
        rerun="rerun" in data,
        more=str(data.get(MORE, "")).rstrip(),
    )


def variant_row(method: str | dict[str, Any]) -> VariantRow:
    """Return the row that shows one entry of a spec's `methods`."""
    if isinstance(method, str):
        return VariantRow(method)
    checkpoint = method.get("checkpoint", "")
    if isinstance(checkpoint, dict):
        checkpoint = "\n".join(f"{seed}: {job_id}" for seed, job_id in checkpoint.items())
    overrides = [
        Change(f"{group}.{key}", to_text(value))
        for group, values in method.get("overrides", {}).items()
        for key, value in values.items()
    ]
    return VariantRow(
        method=method["method"],
        label=method.get("label") or "",
        checkpoint=checkpoint,
        server=method.get("server") or "",
        overrides=tuple(overrides),
    )


@cache
def usual_variants(task: str) -> tuple[VariantRow, ...]:
    """Return the rows of the methods that a spec gets on this task if it names none."""
    spec = preset_spec(task, Heading(task=task).preset)
    return tuple(map(variant_row, spec.dump()[METHODS]))


def filled(raw: dict[str, Any]) -> Entries:
    """Return the form that gives this raw spec. A setting that the spec names is kept, whatever its value."""
    first = Heading(task=next(iter(TASKS)))
    rest: dict[str, Any] = {"task": first.task, "preset": first.preset, "seeds": first.seeds} | deepcopy(raw)
    texts = {name: shown(value) for name in HEADING if (value := rest.pop(name, None)) is not None}
    for path in fields_by_path():
        group, _, key = path.partition(".")
        if key in rest.get(group, {}):
            texts[path] = to_text(rest[group].pop(key))
    variants = tuple(map(variant_row, rest.pop(METHODS, ()))) or usual_variants(texts["task"])
    sweep = tuple(Change(path, to_text(values)) for path, values in rest.pop(SWEEP, {}).items())
    rerun = not rest.pop("reuse", True)
    more = {key: value for key, value in rest.items() if value not in ({}, None)}
    return Entries(texts, variants, sweep, rerun, _yaml(more) if more else "")


def _yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


class _Reader:
    """Builds a raw spec from the form's inputs, and gathers what is wrong with their text."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def value(self, text: str, where: str) -> Any:
        try:
            return from_text(text)
        except SpecError:
            self.problems.append(Problem(where, "has a bracket or a quote that does not match"))
            return text

    def changes(self, rows: tuple[Change, ...], prefix: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for row in rows:
            where = f"{prefix}.{row.path}"
            if not row.path:
                if row.text:
                    self.problems.append(Problem(where, "choose the setting that this value is for"))
            elif not row.text:
                self.problems.append(Problem(where, "needs a value"))
            elif row.path in values:
                self.problems.append(Problem(where, "is given twice"))
            else:
                values[row.path] = self.value(row.text, where)
        return values

    def checkpoint(self, text: str, where: str) -> str | dict[str, str]:
        if ":" not in text:
            return text
        by_seed: dict[str, str] = {}
        for line in text.replace(",", "\n").splitlines():
            seed, _, job_id = (part.strip() for part in line.partition(":"))
            if seed in by_seed:
                self.problems.append(Problem(where, f"seed {seed} is given twice"))
            if line.strip():
                by_seed[seed] = job_id
        return by_seed

    def method(self, row: VariantRow, where: str) -> dict[str, Any]:
        parts = {
            "label": row.label,
            "checkpoint": self.checkpoint(row.checkpoint, f"{where}.checkpoint"),
            "server": row.server,
            "overrides": as_changes(self.changes(row.overrides, f"{where}.overrides")),
        }
        return {"method": row.method} | {key: value for key, value in parts.items() if value}

    def spec(self, entries: Entries) -> dict[str, Any]:
        raw: dict[str, Any] = {name: entries.texts[name] for name in HEADING if name in entries.texts}
        raw |= as_changes(
            {path: self.value(text, path) for path, text in entries.texts.items() if path not in HEADING}
        )
        if entries.variants:
            raw[METHODS] = [self.method(row, f"{METHODS}.{i}") for i, row in enumerate(entries.variants)]
        if sweep := self.changes(entries.sweep, SWEEP):
            raw[SWEEP] = sweep
        if entries.rerun:
            raw["reuse"] = False
        return raw


def _from_fields(entries: Entries) -> dict[str, Any]:
    reader = _Reader()
    raw = reader.spec(entries)
    if reader.problems:
        raise SpecError(*reader.problems)
    return raw


def from_more(entries: Entries) -> dict[str, Any]:
    """Return the part of the spec that stands in More."""
    if all(line.strip()[:1] in ("", "#") for line in entries.more.splitlines()):
        return {}
    return reading.parse(entries.more.encode())


def paths_in(raw: dict[str, Any]) -> Iterator[str]:
    """Yield what a raw spec sets: `group.key`, `sweep.group.key`, or a key of its own such as `task`."""
    for key, value in raw.items():
        if _merges(key, value):
            yield from (f"{key}.{inner}" for inner in value or {})
        else:
            yield str(key)


def _merges(key: str, value: Any) -> bool:
    return (key == SWEEP or key in Recipe.model_fields) and isinstance(value, dict | None)


def _joined(fields: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    raw: dict[str, Any] = {METHODS: []} | fields
    for key, value in more.items():
        raw[key] = fields.get(key, {}) | (value or {}) if _merges(key, value) else value
    return raw


def raw_spec(entries: Entries) -> dict[str, Any]:
    """Return the spec that the form says. A key that stands both in a field and in More is refused."""
    fields = _from_fields(entries)
    more = from_more(entries)
    in_fields = set(paths_in(fields))
    if twice := [path for path in paths_in(more) if path in in_fields]:
        message = "is set both in its field and in More. Keep one, or move More into the fields"
        raise SpecError(*(Problem(path, message) for path in twice))
    return _joined(fields, more)


def with_more_in_fields(entries: Entries) -> Entries:
    """Return the form with what stands in More moved into its fields, in place of what they held."""
    raw = _joined(_from_fields(entries), from_more(entries))
    spec = resolve(raw)
    values = spec.model_dump(mode="json")
    # A printed spec lists every setting. Once it is accepted, those that no variant reads have the preset's value.
    read = settings_read(spec)
    given = {key: values[key] for key in raw if key not in (*Recipe.model_fields, "format")}
    settings = {}
    for path in read.intersection({*paths_in(raw), *spec.given}):
        group, _, key = path.partition(".")
        settings[path] = values[group][key]
    return filled(given | as_changes(settings))
