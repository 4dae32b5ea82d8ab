"""The labels of a sweep's variants.

A variant's key, such as `pac-act posttrain.beta1=0.3`, identifies it in plans, results and the API. People read its
short label, `pac-act, β1 = 0.3`. The key holds all that the label needs, so stored results of any age have one.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from pacact_engine.spec.fields import shown
from pacact_engine.spec.recipe import GROUPS, PATHS

SweptValue = bool | int | float | str

_SETTING = re.compile(rf" ({'|'.join(map(re.escape, PATHS))})=")
_ENDING = re.compile(r"(?: \(start\)| \(pacact [^)]*\)| #\d+)*$")
"""What planning, Resume and a comparison add to a key."""


def _declared_name(key: str, field: FieldInfo) -> str:
    """Return a setting's `short` name. Without one, return its title as it would stand inside a sentence."""
    declared = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    if short := declared.get("short"):
        return str(short)
    name = field.title or key
    if name[1:2].islower():
        name = name[0].lower() + name[1:]
    unit = str(declared.get("unit", ""))
    return f"{name} ({unit})" if key.endswith(f"_{unit.lower()}") else name


def short_names(declared: Mapping[str, str]) -> dict[str, str]:
    """Make names by `group.setting` unique. A shared name gains its group, or else gives way to the path."""
    names = dict(declared)
    for fallback in ("{group} {name}", "{path}"):
        uses = Counter(names.values())
        for path, name in declared.items():
            if uses[names[path]] > 1:
                names[path] = fallback.format(group=path.partition(".")[0], name=name, path=path)
    return names


SHORT_NAMES = short_names(
    {
        f"{name}.{key}": _declared_name(key, field)
        for name, group in GROUPS.items()
        for key, field in group.model_fields.items()
    }
)
"""What a label calls each installed setting. No two are the same."""


def variant_key(label: str, point: Mapping[str, Any]) -> str:
    """Return the key of a method's variant at one point of a sweep."""
    return " ".join([label, *(f"{path}={shown(value)}" for path, value in point.items())])


def short_label(text: str) -> str:
    """Return a variant's key, or any text that holds keys, as people read it."""
    return _SETTING.sub(lambda match: f", {SHORT_NAMES[match[1]]} = ", text)


@dataclass(frozen=True)
class KeyParts:
    """A variant's key, taken apart."""

    label: str
    """Of the method's entry in the spec."""
    point: dict[str, SweptValue]
    ending: str

    def without(self, *paths: str) -> str:
        """Return the key that the variants share which differ from this one in these settings alone."""
        point = {path: value for path, value in self.point.items() if path not in paths}
        return variant_key(self.label, point) + self.ending


def _value(text: str) -> SweptValue:
    with suppress(ValueError):
        value = json.loads(text, parse_constant=str)
        if isinstance(value, int | float) and abs(value) != float("inf"):
            return value
    return text


def key_parts(key: str) -> KeyParts:
    """Take a key apart. A value is a number or a switch if it reads as one, and otherwise text."""
    body = _ENDING.sub("", key)
    label, *pieces = _SETTING.split(body)
    point = {path: _value(text) for path, text in zip(pieces[::2], pieces[1::2], strict=True)}
    return KeyParts(label, point, key[len(body) :])
