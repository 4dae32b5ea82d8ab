"""The new-experiment form: its fields from the spec's models, and its input back to a spec."""

import inspect
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from starlette.datastructures import FormData

from pacact_engine.errors import Problem, SpecError
from pacact_engine.spec import reading
from pacact_engine.spec.catalog import DEFAULT_METHODS, TASKS
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.resolve import merge, resolve
from pacact_engine.spec.settings import Recipe

MORE = "more"
"""The text box for what has no field: labelled variants, sweeps, conditions and stored inputs."""
_HEADING = ("name", "task", "preset", "seeds")

BLANK = FormData(
    [
        ("task", "contour"),
        ("preset", "quick"),
        ("seeds", "22"),
        *(("methods", name) for name in DEFAULT_METHODS),
    ]
)


@dataclass(frozen=True)
class Field:
    name: str
    title: str
    help: str
    unit: str
    limits: str
    choices: tuple[str, ...]
    defaults: dict[str, str]
    """By `task-preset`. An empty input keeps its default."""


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    summary: str
    fields: list[Field]


def shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, float):
        return f"{value:.10g}"
    return "none" if value is None else str(value).lower()


@cache
def _default_specs() -> list[dict[str, Any]]:
    return [resolve({"task": task, "preset": preset}).dump() for task in TASKS for preset in PRESETS]


def _field(group: str, name: str, info: FieldInfo) -> Field:
    bounds = {
        key: getattr(rule, key) for rule in info.metadata for key in ("gt", "ge", "le") if hasattr(rule, key)
    }
    words = {"gt": "above", "ge": "from", "le": "up to"}
    choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
    assert isinstance(info.json_schema_extra, dict)
    return Field(
        name=f"{group}.{name}",
        title=info.title or name,
        help=info.description or "",
        unit=str(info.json_schema_extra["unit"]),
        limits=" ".join(f"{words[key]} {value:,.10g}" for key, value in bounds.items()),
        choices=("true", "false") if info.annotation is bool else choices,
        defaults={spec["name"]: shown(spec[group][name]) for spec in _default_specs()},
    )


@cache
def groups() -> list[Group]:
    found = []
    for group, outer in Recipe.model_fields.items():
        model = type(outer.default)
        fields = [_field(group, name, info) for name, info in model.model_fields.items() if info.title]
        found.append(Group(group, outer.title or group, inspect.getdoc(model) or "", fields))
    return found


def raw_spec(form: FormData) -> dict[str, Any]:
    """What the user filled in. Settings in the text box win over the fields."""
    given = {name: text for name, value in form.items() if (text := str(value).strip())}
    raw: dict[str, Any] = {name: given[name] for name in _HEADING if name in given}
    raw["reuse"] = "rerun" not in given
    if tuple(methods := form.getlist("methods")) != DEFAULT_METHODS:
        raw["methods"] = methods  # Left out, the task's own baselines join the default methods.
    for field in (field for group in groups() for field in group.fields if field.name in given):
        group, name = field.name.split(".")
        raw.setdefault(group, {})[name] = given[field.name]
    return merge(raw, reading.parse(str(form[MORE]).encode())) if MORE in given else raw


def errors_by_field(error: SpecError, form: FormData) -> dict[str, list[str]]:
    """Each message under the input that caused it."""
    names = [*_HEADING, "methods", *(field.name for group in groups() for field in group.fields)]
    placed: dict[str, list[str]] = {}
    for problem in error.problems:
        name = next((name for name in names if f"{problem.field}.".startswith(f"{name}.")), None)
        if name is None or _in_text_box(problem, form):
            placed.setdefault(MORE, []).append(str(problem))
        else:
            placed.setdefault(name, []).append(problem.message[0].upper() + problem.message[1:])
    return placed


def _in_text_box(problem: Problem, form: FormData) -> bool:
    try:
        more = reading.parse(str(form.get(MORE, "")).strip().encode() or b"{}")
    except SpecError:
        return True
    group, _, rest = problem.field.partition(".")
    inner = more.get(group)
    return rest.partition(".")[0] in inner if isinstance(inner, dict) else group in more
