"""What is wrong with a request's field, in words for the person who filled it in."""

from collections.abc import Mapping
from typing import Any

_PHRASES = {
    "missing": "must be given",
    "extra_forbidden": "is not a known field",
    "int_parsing": "must be a whole number, not {input}",
    "int_from_float": "must be a whole number, not {input}",
    "int_type": "must be a whole number, not {input}",
    "float_parsing": "must be a number, not {input}",
    "finite_number": "must be a finite number",
    "bool_parsing": "must be true or false, not {input}",
    "string_type": "must be text",
    "string_unicode": "holds a broken character",
    "string_too_short": "must have at least {min_length:,} characters",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_short": "must have at least {min_length:,} entries",
    "too_long": "must have at most {max_length:,} entries, not {actual_length:,}",
    "greater_than": "must be more than {gt:,}",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than": "must be less than {lt:,}",
    "less_than_equal": "must be at most {le:,}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "union_tag_invalid": "must have a {discriminator} of {expected_tags}",
    "union_tag_not_found": "must have a {discriminator}",
}


def plain_message(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a phrase that follows the field's name."""
    context = error.get("ctx", {})
    if context.get("min_length") == 1:
        return "must not be empty"
    if error["type"] not in _PHRASES or None in context.values():
        return error["msg"].removeprefix("Value error, ")
    return _PHRASES[error["type"]].format(**context, input=f"{error.get('input')!r:.60}")
