"""The new-experiment form: its fields from the spec's models, and its input back to a spec."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo
from starlette.datastructures import FormData

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec import reading
from pacact_engine.spec.catalog import DEFAULT_METHODS, METHODS
from pacact_engine.spec.fields import first_repeat, shown
from pacact_engine.spec.merging import merge
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.resolve import preset_spec
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.tasks import TASKS

MORE = "more"
"""The text box for what has no field: labelled variants, conditions and stored inputs."""
SERVED = "remote:"
"""Before a policy server's name, among the methods."""
_HEADING = ("name", "task", "preset", "seeds")

SWEEP, SWEPT, VALUES = "sweep", "sweep-setting", "sweep-values"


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


@cache
def _default_specs() -> list[dict[str, Any]]:
    return [preset_spec(task, preset).dump() for task in TASKS for preset in PRESETS]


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
        # Left out, the task's own baselines join the default methods.
        raw["methods"] = [
            {"method": "remote", "server": str(one).removeprefix(SERVED)}
            if str(one).startswith(SERVED)
            else one
            for one in methods
        ]
    for field in (field for group in groups() for field in group.fields if field.name in given):
        group, name = field.name.split(".")
        raw.setdefault(group, {})[name] = given[field.name]
    axes = [
        (str(path), str(text)) for path, text in zip(form.getlist(SWEPT), form.getlist(VALUES), strict=False)
    ]
    axes = [(path, text) for path, text in axes if path or text.strip()]
    if repeat := first_repeat(path for path, _ in axes):
        raise SpecError(Problem(f"{SWEEP}.{repeat}", "is given twice"))
    raw[SWEEP] = dict(axes)
    return merge(raw, reading.parse(str(form[MORE]).encode())) if MORE in given else raw


def filled(raw: dict[str, Any]) -> FormData:
    """The form that gives this raw spec. What has no field goes into the text box."""
    rest: dict[str, Any] = {"task": "contour", "preset": "quick", "seeds": [22]} | deepcopy(raw)
    pairs = [(name, shown(rest.pop(name))) for name in _HEADING if name in rest]
    methods = rest.get("methods", list(DEFAULT_METHODS))
    pairs += [("methods", one if isinstance(one, str) else one["method"]) for one in methods]
    # The boxes can give only bare names in their own order, and the default ones bring a task's baselines along.
    if methods == [name for name in METHODS if name in methods] and tuple(methods) != DEFAULT_METHODS:
        del rest["methods"]
    for field in (field for group in groups() for field in group.fields):
        group, name = field.name.split(".")
        if name in rest.get(group, {}):
            pairs.append((field.name, shown(rest[group].pop(name))))
    for path, values in list(rest.get(SWEEP, {}).items()):
        if not any(isinstance(value, list) for value in values):
            pairs += [(SWEPT, path), (VALUES, shown(rest[SWEEP].pop(path)))]
    if not rest.pop("reuse", True):
        pairs.append(("rerun", "on"))
    if rest.get(SWEEP):  # The text box would replace the rows.
        rest[SWEEP], pairs = raw[SWEEP], [pair for pair in pairs if pair[0] not in (SWEPT, VALUES)]
    more = {key: value for key, value in rest.items() if value}
    return FormData(
        [*pairs, (MORE, yaml.safe_dump(more, sort_keys=False, allow_unicode=True) if more else "")]
    )


def errors_by_field(error: SpecError, form: FormData) -> dict[str, list[str]]:
    """Each message under the input that caused it."""
    names = [*_HEADING, "methods", SWEEP, *(field.name for group in groups() for field in group.fields)]
    placed: dict[str, list[str]] = {}
    for problem in error.problems:
        name = next((name for name in names if f"{problem.field}.".startswith(f"{name}.")), None)
        if name is None or _in_text_box(problem, form):
            placed.setdefault(MORE, []).append(str(problem))
        elif name == SWEEP:
            placed.setdefault(name, []).append(str(problem))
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
