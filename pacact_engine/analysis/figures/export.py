"""A figure as a file."""

import csv
import io
from collections.abc import Collection

from pacact_engine.analysis.figures.description import Figure

MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png", "csv": "text/csv"}


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _csv(figure: Figure) -> bytes:
    """Every point, not thinned. The byte-order mark tells Excel that the text is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["panel", "series", "part", "x_label", "x", "y_label", "y"])
    for panel in figure.panels:
        for series in panel.series:
            names = _inert(panel.title), _inert(series.label), series.part
            points = zip(series.x.tolist(), series.y.tolist(), strict=True)
            writer.writerows((*names, panel.x.label, x, panel.y.label, y) for x, y in points)
    return text.getvalue().encode("utf-8-sig")


def export_all(figure: Figure, extensions: Collection[str]) -> dict[str, bytes]:
    files = {"csv": _csv(figure)} if "csv" in extensions else {}
    if drawn := set(extensions) - {"csv"}:
        from pacact_engine.analysis.figures.printing import draw  # matplotlib is slow to load

        files |= draw(figure, drawn)
    return files


def export(figure: Figure, extension: str) -> bytes:
    return export_all(figure, [extension])[extension]
