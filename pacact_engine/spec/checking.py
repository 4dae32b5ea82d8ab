"""Validation that names the field, in plain words."""

from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pacact_engine.core.errors import Problem, SpecError

Model = TypeVar("Model", bound=BaseModel)

_PLAIN = {
    "missing": "is required",
    "model_type": "must be a mapping of settings",
    "dict_type": "must be a mapping",
    "tuple_type": "must be a list",
    "string_type": "must be text",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "too_short": "needs at least one value",
    "too_long": "has more than {max_length} values",
    "string_too_short": "must not be empty",
    "string_too_long": "is longer than {max_length} characters",
    "string_pattern_mismatch": "must be a job id: 20 hexadecimal digits",
    "greater_than": "must be above {gt:,.10g}",
    "greater_than_equal": "must be at least {ge:,.10g}",
    "less_than_equal": "must be at most {le:,.10g}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "literal_error": "must be {expected}",
    "value_error": "{error}",
}


def _keys_at(model: Any, path: tuple[Any, ...]) -> list[str]:
    for part in path:
        model = get_args(model)[0] if isinstance(part, int) else model.model_fields[part].annotation
        model = getattr(model, "__origin__", model) if hasattr(model, "__metadata__") else model
    return list(model.model_fields)


def _explain(model: type[BaseModel], error: Any) -> Problem:
    path = error["loc"]
    if error["type"] == "extra_forbidden":
        valid = _keys_at(model, path[:-1])
        hint = "".join(f" Did you mean {key}?" for key in get_close_matches(path[-1].lower(), valid, n=1))
        message = f"is not a setting.{hint} Valid here: {', '.join(valid)}"
    elif error["type"] in _PLAIN:
        message = _PLAIN[error["type"]].format(**error.get("ctx", {}))
    else:
        message = error["msg"]
    return Problem(".".join(map(str, path)) or "spec", message)


def validated(model: type[Model], data: Any) -> Model:
    """Validate raw data, or raise a `SpecError` with a problem for each wrong field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_explain(model, item) for item in error.errors()]
    # A list whose only item is wrong is also reported as too short.
    causes = [
        one for one in problems if not any(other.field.startswith(f"{one.field}.") for other in problems)
    ]
    raise SpecError(*causes)
