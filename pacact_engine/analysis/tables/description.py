"""The neutral description of a table."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pacact_engine.analysis.statistics import Estimate
from pacact_engine.spec.labels import short_label

Cell = str | int | float | Estimate | None


class Column(NamedTuple):
    title: str
    format: str = ".1f"
    """Of its numbers."""
    optional: bool = False
    """Whether it is left out when it holds nothing but None or a count of 0."""


def _text(cell: Cell, format: str) -> str:
    if isinstance(cell, Estimate):
        details = []
        if cell.low is not None:
            details.append(f"{_text(cell.low, format)} to {_text(cell.high, format)}")
        if cell.by_seed:
            details.append("seeds " + ", ".join(_text(value, format) for value in cell.by_seed))
        return _text(cell.value, format) + (f" ({'; '.join(details)})" if details else "")
    if isinstance(cell, float):
        return f"{cell:{format.replace('.', 'z.')}}".replace("-", "−")
    return "–" if cell is None else short_label(str(cell))


@dataclass(frozen=True)
class Table:
    """Its `rows` name a variant by its key, for programs. Its `texts` use the short label, for people."""

    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    note: str = ""

    @property
    def titles(self) -> list[str]:
        return [column.title for column in self.columns]

    @property
    def texts(self) -> list[list[str]]:
        return [
            [_text(cell, one.format) for cell, one in zip(row, self.columns, strict=True)]
            for row in self.rows
        ]

    def json(self) -> dict[str, Any]:
        values = [[vars(cell) if isinstance(cell, Estimate) else cell for cell in row] for row in self.rows]
        return {
            "title": self.title,
            "columns": self.titles,
            "texts": self.texts,
            "values": values,
            "note": self.note,
        }
