"""A figure as a file, at the user's size and in the user's words."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pacact_engine.analysis.figures.description import Figure, Heat, Panel
from pacact_engine.analysis.figures.naming import renamed
from pacact_engine.analysis.spreadsheet import csv_bytes

MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png", "csv": "text/csv"}
Size = Literal["one-column", "two-column", "slide"]


def edited(figure: Figure, labels: dict[str, str], panels: Collection[int] = ()) -> Figure:
    """Return the figure in the user's words, and with only `panels` if any are given."""
    kept = [panel for index, panel in enumerate(figure.panels) if not panels or index in panels]
    return renamed(replace(figure, panels=kept), labels)


def _heat_rows(panel: Panel, heat: Heat) -> Iterator[list[Any]]:
    for (_, name), values in zip(panel.y.ticks, heat.values, strict=True):
        for (_, column), value in zip(panel.x.ticks, values, strict=True):
            series = f"{panel.x.label} = {column}" if panel.x.label else column
            yield [
                panel.title,
                series,
                "",
                panel.y.label or "Condition",
                name,
                panel.title,
                value,
                None,
                None,
            ]


def _rows(panel: Panel) -> Iterator[list[Any]]:
    if panel.heat:
        yield from _heat_rows(panel, panel.heat)
    names = dict(panel.x.ticks)
    for series in panel.series:
        x = series.x.tolist()
        if names and not panel.x.log:
            x = [names.get(round(place), place) for place in x]
        spread = [np.full(len(x), None) if one is None else one for one in (series.low, series.high)]
        for at, *values in zip(x, series.y.tolist(), *(one.tolist() for one in spread), strict=True):
            yield [panel.title, series.label, series.part, panel.x.label, at, panel.y.label, *values]


def _csv(figure: Figure) -> bytes:
    """Every point, not thinned."""
    header = ["panel", "series", "part", "x_label", "x", "y_label", "y", "low", "high"]
    rows = [row for panel in figure.panels for row in _rows(panel)]
    if figure.remarks and rows:
        header.append("remarks")
        rows[0].append("; ".join(figure.remarks))
        for row in rows[1:]:
            row.append(None)
    return csv_bytes([header, *rows])


def export_all(figure: Figure, extensions: Collection[str], size: Size = "two-column") -> dict[str, bytes]:
    files = {"csv": _csv(figure)} if "csv" in extensions else {}
    if drawn := set(extensions) - {"csv"}:
        from pacact_engine.analysis.figures.printing import draw  # matplotlib is slow to load

        files |= draw(figure, drawn, size)
    return files


def export(figure: Figure, extension: str, size: Size = "two-column") -> bytes:
    return export_all(figure, [extension], size)[extension]
