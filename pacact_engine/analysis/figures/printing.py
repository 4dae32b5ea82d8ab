"""A figure description drawn by matplotlib, for a paper's columns or a slide."""

import html
import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Canvas

from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.figures.fonts import FAMILIES, font_faces
from pacact_engine.analysis.figures.lettering import letter
from pacact_engine.analysis.figures.pages import FORMATS, fit
from pacact_engine.analysis.figures.panels import draw_data
from pacact_engine.analysis.figures.typesetting import LINE_SPACING

_POINTS_PER_IN = 72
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
    "text.hinting": "no_hinting",  # Hinting would make text wider than it was measured.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_rc_lock = threading.Lock()


def _with_fonts(svg: bytes) -> bytes:
    text = html.unescape("".join(re.findall(r"<text[^>]*>(.*?)</text>", svg.decode(), re.DOTALL)))
    return svg.replace(b"</style>", font_faces(text).encode() + b"</style>", 1)


@contextmanager
def composed(figure: Figure, size: str) -> Iterator[Canvas]:
    """Put a figure on a canvas. matplotlib's style is global, so the canvas is valid only inside the context."""
    paper = FORMATS[size]
    with _rc_lock, matplotlib.rc_context(STYLE):
        page = fit(figure, paper)
        width = paper.width
        height = paper.most_height if paper.is_slide else page.height
        canvas = Canvas(figsize=(width / _POINTS_PER_IN, height / _POINTS_PER_IN), dpi=paper.dpi)
        corner = page.margin / width, 1 - page.margin / height
        canvas.text(*corner, page.title, va="top", fontsize=page.font.size, linespacing=LINE_SPACING)
        for cell in page.grid.cells:
            box = cell.axes
            left = page.margin + box.left
            bottom = height - page.grid_top - box.top - box.height
            axes = canvas.add_axes((left / width, bottom / height, box.width / width, box.height / height))
            draw_data(axes, cell.panel)
            letter(axes, cell, page.font)
        page.legend.draw(canvas, (height - page.height + page.margin) / height)
        yield canvas


def draw(figure: Figure, extensions: Iterable[str], size: str) -> dict[str, bytes]:
    """Return the figure's files by extension."""
    files = {}
    with composed(figure, size) as canvas:
        for extension in extensions:
            file = io.BytesIO()
            canvas.savefig(file, format=extension, dpi=canvas.dpi)
            files[extension] = _with_fonts(file.getvalue()) if extension == "svg" else file.getvalue()
    return files
