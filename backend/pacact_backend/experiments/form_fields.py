"""The form's fields, which come from the settings' own models, and the text that stands in them."""

import inspect
import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from pacact_engine.spec import reading
from pacact_engine.spec.fields import shown
from pacact_engine.spec.recipe import Recipe

_BOUNDS = {"gt": "above", "ge": "from", "le": "up to"}
_WORD = re.compile(r'[^\s,\[{"]+')
"""Text that can stand alone or in a list, without quotes."""


@dataclass(frozen=True)
class Field:
    """The input for one setting."""

    path: str
    """The setting's name with its group, as `group.key`."""
    title: str
    help: str
    unit: str
    limits: str
    choices: tuple[str, ...]
    """Empty if the value is typed."""


@dataclass(frozen=True)
class Group:
    """The fields of one group of settings."""

    name: str
    title: str
    summary: str
    fields: list[Field]


def _choices(info: FieldInfo) -> tuple[str, ...]:
    if info.annotation is bool:
        return ("true", "false")
    if get_origin(info.annotation) is Literal:
        return tuple(map(shown, get_args(info.annotation)))
    return ()


def _field(path: str, title: str, info: FieldInfo) -> Field:
    limits = [
        f"{words} {getattr(rule, bound):,.10g}"
        for rule in info.metadata
        for bound, words in _BOUNDS.items()
        if hasattr(rule, bound)
    ]
    extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
    return Field(
        path=path,
        title=title,
        help=info.description or "",
        unit=str(extra.get("unit", "")),
        limits=" ".join(limits),
        choices=_choices(info),
    )


@cache
def groups() -> list[Group]:
    """Return every group of settings, those of plugins included. A setting without a title has no field."""
    result = []
    for name, outer in Recipe.model_fields.items():
        model = type(outer.default)
        fields = [
            _field(f"{name}.{key}", info.title, info)
            for key, info in model.model_fields.items()
            if info.title
        ]
        result.append(Group(name, outer.title or name, inspect.getdoc(model) or "", fields))
    return result


@cache
def fields_by_path() -> dict[str, Field]:
    """Return every field, by `group.key`."""
    return {field.path: field for group in groups() for field in group.fields}


def _is_word(value: Any) -> bool:
    return not isinstance(value, list | tuple | dict) and bool(_WORD.fullmatch(shown(value)))


def to_text(value: Any) -> str:
    """Write a value as a person would type it, or as JSON where that would be ambiguous."""
    items = value if isinstance(value, list | tuple) else [value]
    if items and all(map(_is_word, items)):
        return shown(value)
    return json.dumps(value, ensure_ascii=False)


def from_text(text: str) -> Any:
    """Read what `to_text` writes. Plain text stays text, for the setting's own type to read.

    The outer brackets of a list of lists may be left out, as in `[1], [2, 3]`.
    """
    if not text.startswith(("[", "{", '"')):
        return text
    values = reading.parse(f"values: [{text}]".encode())["values"]
    return values[0] if len(values) == 1 else values
