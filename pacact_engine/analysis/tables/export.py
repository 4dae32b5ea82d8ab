"""A table as a file. Users' text stays text in each format."""

import re
from typing import Any

from pacact_engine.analysis.spreadsheet import csv_bytes
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.analysis.tables.description import Table

MEDIA_TYPES = {"csv": "text/csv", "tex": "application/x-tex", "md": "text/markdown"}

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "→": r"$\rightarrow$",
    }
)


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


def _latex(table: Table) -> bytes:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    texts = table.texts

    def alignment(index: int) -> str:
        longest = max((len(row[index]) for row in texts), default=0)
        return (
            "p{5cm}"
            if longest > 50
            else "l"
            if any(isinstance(row[index], str) for row in table.rows)
            else "r"
        )

    lines = [
        r"% Needs \usepackage{booktabs}. For text outside Latin scripts, use LuaLaTeX or XeLaTeX.",
        r"\begin{table*}\centering\small",
        rf"\caption{{{f'{table.title}. {table.note}'.strip().translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{{''.join(map(alignment, range(len(table.columns))))}}}",
        r"\toprule",
        line(table.titles),
        r"\midrule",
        *map(line, texts),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""]).encode()


def _markdown(table: Table) -> bytes:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&#$~!]", r"\\\g<0>", text)

    rows = [list(map(escaped, row)) for row in (table.titles, ["---"] * len(table.columns), *table.texts)]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", escaped(table.note), ""]).encode()


def export(table: Table, extension: str) -> bytes:
    return {"csv": _csv, "tex": _latex, "md": _markdown}[extension](table)
