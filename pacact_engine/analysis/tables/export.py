"""A table as a file. Users' text stays text in each format."""

import re
from typing import Any

from pacact_engine.analysis.spreadsheet import csv_bytes
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.analysis.tables.description import Table
from pacact_engine.analysis.tables.latex import latex

MEDIA_TYPES = {"csv": "text/csv", "tex": "application/x-tex", "md": "text/markdown"}


def _csv(table: Table) -> bytes:
    """Numbers in full, and an estimate as three columns."""
    estimated = [any(isinstance(row[i], Estimate) for row in table.rows) for i in range(len(table.columns))]

    def parts(cell: Any, wide: bool) -> list[Any]:
        return [cell.value, cell.low, cell.high] if isinstance(cell, Estimate) else [cell, *[None] * 2 * wide]

    header = [
        title + suffix
        for title, wide in zip(table.titles, estimated, strict=True)
        for suffix in (("", ", low", ", high") if wide else ("",))
    ]
    rows = [[part for one in zip(row, estimated, strict=True) for part in parts(*one)] for row in table.rows]
    return csv_bytes([header, *rows])


def _markdown(table: Table) -> bytes:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&#$~!]", r"\\\g<0>", text)

    rows = [list(map(escaped, row)) for row in (table.titles, ["---"] * len(table.columns), *table.texts)]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", escaped(table.note), ""]).encode()


def export(table: Table, extension: str) -> bytes:
    return {"csv": _csv, "tex": latex, "md": _markdown}[extension](table)
