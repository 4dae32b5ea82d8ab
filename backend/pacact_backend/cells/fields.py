"""The keys of `cell.yaml` that its page can edit. The others name files, and change only with an upload."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.spec.cell_file import CellFile
from pacact_engine.spec.checking import validated
from pacact_engine.spec.fields import shown

_SECTIONS = {
    "part": "Placement",
    "tool": "Tool",
    "force_n": "Force",
    "cameras.front": "Front camera",
    "cameras.wrist": "Wrist camera",
}


@dataclass(frozen=True)
class EditableField:
    """One input of the page."""

    key: str
    title: str
    unit: str
    help: str
    text: str


def editable_fields(file: CellFile) -> dict[str, list[EditableField]]:
    """Return the inputs with a cell's values, by the title of their section."""
    sections = {}
    for path, title in _SECTIONS.items():
        values: Any = reduce(getattr, path.split("."), file)
        sections[title] = [
            EditableField(
                f"{path}.{name}",
                field.title,
                field.json_schema_extra["unit"],
                field.description,
                shown(getattr(values, name)),
            )
            for name, field in type(values).model_fields.items()
            if field.title
        ]
    return sections


def edited(file: CellFile, changes: dict[str, Any]) -> CellFile:
    """Return a cell's file with new values for some dotted keys, or raise an error that names the key."""
    keys = [field.key for fields in editable_fields(file).values() for field in fields]
    raw = file.model_dump(mode="json")
    for key, value in changes.items():
        if key not in keys:
            raise PacactError(f"{key} cannot be edited. These can: {', '.join(keys)}")
        *outer, name = key.split(".")
        reduce(dict.__getitem__, outer, raw)[name] = value
    try:
        return validated(CellFile, raw)
    except SpecError as error:
        # A page would shorten a problem's key to its last part, which the two cameras share.
        raise PacactError(str(error)) from None
