"""Field types that read values as people type them, and the base class of all settings."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

MAX_SEED = 2**32 - 1
JOB_ID = r"^[0-9a-f]{20}$"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def _number(value: Any) -> float:
    try:
        number = float(str(value)) if isinstance(value, str | int | float) else None
    except ValueError:
        number = None
    if number is None or not math.isfinite(number):
        raise ValueError(f"must be a finite number, such as 200, 0.5 or 1e-6, not {value!r:.60}")
    return number


def whole(value: Any) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ValueError(f"must be a whole number, not {value}")
    return int(number)


def _printable(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", text):
        raise ValueError("must be one line of text, without control characters")
    return text


def fold_name(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part for part in re.split(r"[,\s]+", value) if part]
    return [value] if isinstance(value, int | float) else value


def first_repeat(values: Iterable[Any]) -> Any:
    """The first value that was seen before, or None."""
    seen = []
    for value in values:
        if value in seen:
            return value
        seen.append(value)
    return None


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if (repeat := first_repeat(values)) is not None:
        raise ValueError(f"{repeat} is given twice")
    return values


AnyCase = BeforeValidator(fold_name)
"""`Contour` and `PAC_ACT` read as `contour` and `pac-act`."""
Listed = BeforeValidator(_listed)
"""`22` and `22, 32` read as lists."""
Distinct = AfterValidator(_distinct)

Number = Annotated[float, BeforeValidator(_number)]
NumberOrNone = Annotated[
    float | None,
    BeforeValidator(lambda value: None if fold_name(value) in (None, "none") else _number(value)),
]
"""A form has no other way to say null."""
Count = Annotated[int, BeforeValidator(whole)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED), BeforeValidator(whole)]
Speed = Annotated[float, Field(ge=1, le=50), BeforeValidator(_number)]
Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_printable)
]
StoredId = Annotated[str, StringConstraints(pattern=JOB_ID)]


def setting(default: Any, title: str, help: str, unit: str = "", *, short: str = "", **limits: Any) -> Any:
    """Declare a setting, with all that the form and the reference page show of it.

    `short` is its name in the labels of a sweep, such as `β1`. By default they use its title.
    """
    extra: dict[str, Any] = {"unit": unit}
    if short:
        extra["short"] = short
    return Field(default, title=title, description=help, json_schema_extra=extra, **limits)


def shown(value: Any) -> str:
    """A value as a person would type it."""
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def weight(default: float, title: str, help: str, unit: str = "", *, short: str = "") -> Any:
    """Declare the weight of a term in a loss or a reward."""
    return setting(default, title, help, unit, short=short, ge=0, le=1000)
