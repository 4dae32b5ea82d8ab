"""A figure description drawn by matplotlib, for a paper's columns or a slide."""

import html
import io
import re
import textwrap
import threading
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pacact_engine.analysis.figures.description import Figure, reduced
from pacact_engine.analysis.figures.fonts import FAMILIES, font_faces
from pacact_engine.analysis.figures.panels import draw_panel

_WIDTHS_IN = {"one-column": 3.4, "two-column": 7.0, "slide": 13.333}
_SLIDE_HEIGHT_IN = 7.5
_CHARACTERS_PER_IN = 110
"""At a font size of one point."""
STYLE: dict[Any, Any] = {
    "font.family": FAMILIES,
    "font.size": 7.5,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "path.simplify": False,  # Curves are thinned already, in a way that keeps their spikes.
    "text.parse_math": False,  # A label with two `$` is text, not a formula.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_rc_lock = threading.Lock()


def _with_fonts(svg: bytes) -> bytes:
    text = html.unescape("".join(re.findall(r"<text[^>]*>(.*?)</text>", svg.decode(), re.DOTALL)))
    return svg.replace(b"</style>", font_faces(text).encode() + b"</style>", 1)


def _panel_height_in(figure: Figure, width_in: float) -> float:
    first = figure.panels[0]
    if first.heat:
        return 0.8 + 0.2 * len(first.y.ticks)
    if first.shapes and first.x.limits and first.y.limits:
        shape = (first.y.limits[1] - first.y.limits[0]) / (first.x.limits[1] - first.x.limits[0])
        return min(width_in, 3.4) * shape + 0.1
    return min(max(0.66 * width_in, 1.75), 3.0)


def draw(figure: Figure, extensions: Iterable[str], size: str) -> dict[str, bytes]:
    width_in, font_pt = _WIDTHS_IN[size], 13 if size == "slide" else 7.5
    columns = 1 if size == "one-column" else min(figure.columns, len(figure.panels))
    rows, characters = -(-len(figure.panels) // columns), int(width_in * _CHARACTERS_PER_IN / font_pt)
    labels = {series.label for panel in figure.panels for series in panel.series}
    legend_columns = max(1, min(4, characters // (max(map(len, labels), default=0) + 7)))
    height_in = (
        rows * _panel_height_in(figure, width_in / columns) + 0.4 + 0.16 * -(-len(labels) // legend_columns)
    )
    dpi = 200 if size == "slide" else 300  # Of the layout too: text is measured in whole pixels.
    layout = ConstrainedLayoutEngine()
    with _rc_lock, matplotlib.rc_context({**STYLE, "font.size": font_pt}):
        canvas = Canvas(
            figsize=(width_in, _SLIDE_HEIGHT_IN if size == "slide" else height_in), dpi=dpi, layout=layout
        )
        entries: dict[str, Artist] = {}
        for index, panel in enumerate(figure.panels, start=1):
            axes = canvas.add_subplot(rows, columns, index)
            entries |= draw_panel(axes, reduced(panel), int(0.85 * characters / columns))
        if figure.title:
            canvas.suptitle(textwrap.fill(figure.title, int(0.9 * characters)), x=0.01, ha="left")
        entries.pop("", None)
        if entries:
            legend = canvas.legend(
                entries.values(), [""] * len(entries), loc="outside lower center", ncols=legend_columns
            )
            # Set afterwards, because matplotlib drops a label that starts with an underscore.
            for text, label in zip(legend.get_texts(), entries, strict=True):
                text.set_text(textwrap.fill(label, characters - 8))
        # The layout is most of the work, so it is done once for all formats.
        layout.execute(canvas)
        canvas.set_layout_engine(None)
        files = {extension: io.BytesIO() for extension in extensions}
        for extension, file in files.items():
            canvas.savefig(file, format=extension, dpi=dpi)
        return {
            name: _with_fonts(file.getvalue()) if name == "svg" else file.getvalue()
            for name, file in files.items()
        }
