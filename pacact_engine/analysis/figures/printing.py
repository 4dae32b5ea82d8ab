"""A figure description drawn by matplotlib, at the width of two columns of a paper."""

import io
import textwrap
import threading
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, patches, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pacact_engine.analysis.figures.description import Figure, Panel, Series, reduced

_WIDTH_IN = 7.2
_MUTED = "#6b7280"
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans CJK KR", "NanumGothic", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "text.parse_math": False,  # A label with two `$` is text, not a formula.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "thin": {"linewidth": 0.5, "alpha": 0.6},
    "dotted": {"linewidth": 1.0, "linestyle": ":"},
    "points": {"linewidth": 1.2, "marker": "o", "markersize": 2.8},
}
_SHAPES: dict[str, dict[str, Any]] = {
    "rim": {"facecolor": "#c9ccd2"},
    "disc": {"facecolor": "#f4f5f7"},
    "reference": {"fill": False, "edgecolor": "#111827", "linewidth": 0.6, "linestyle": "--", "zorder": 3},
    "region": {"fill": False, "edgecolor": "#111827", "linewidth": 0.8, "zorder": 3},
}
_rc_lock = threading.Lock()


def _draw_series(axes: Axes, series: Series) -> Artist:
    if series.style == "bins":
        edges = np.append(series.x, 2 * series.x[-1] - series.x[-2])
        axes.stairs(series.y, edges, color=series.colour, fill=True, alpha=0.18)
        return axes.stairs(series.y, edges, color=series.colour, linewidth=1)
    finite = np.where(np.isfinite(series.y), series.y, np.nan)
    return axes.plot(series.x, finite, color=series.colour, **_LINES[series.style])[0]


def _draw_shape(axes: Axes, shape: dict[str, Any]) -> None:
    style = _SHAPES[shape["role"]]
    if "points" in shape:
        axes.add_patch(patches.Polygon(shape["points"], closed=False, **style))
    else:
        axes.add_patch(patches.Circle((shape["x"], shape["y"]), shape["radius"], **style))


def _draw_panel(axes: Axes, panel: Panel, title_width: int) -> dict[str, Artist]:
    """Returns the legend's entries."""
    entries = {}
    for shape in panel.shapes:
        _draw_shape(axes, shape)
    for series in panel.series:
        entries[series.label] = _draw_series(axes, series)
        if len(broken := series.broken_x):
            along_top = axes.get_xaxis_transform()
            marks = axes.plot(broken, np.full(len(broken), 0.96), "x", color="#d1242f", transform=along_top)
            entries["not finite"] = marks[0]
    for guide in panel.guides:
        text: dict[str, Any] = {"color": _MUTED, "textcoords": "offset points", "va": "top"}
        (axes.axvline if guide.axis == "x" else axes.axhline)(
            guide.value, color=_MUTED, linewidth=0.7, linestyle="--"
        )
        if guide.axis == "x":
            axes.annotate(guide.label, (guide.value, 1), (2, -1), xycoords=("data", "axes fraction"), **text)
        else:
            axes.annotate(
                guide.label, (1, guide.value), (0, -2), xycoords=("axes fraction", "data"), ha="right", **text
            )
    axes.set(title=textwrap.fill(panel.title, title_width), xlabel=panel.x.label, ylabel=panel.y.label)
    if panel.y.log:
        axes.set_yscale("log")
        axes.set_ylim(bottom=0.6)
        axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    axes.set_xlim(panel.x.limits or (-0.03 * axes.get_xlim()[1], axes.get_xlim()[1]))
    if panel.y.limits:
        axes.set_ylim(panel.y.limits)
    if panel.shapes:
        axes.set_aspect("equal")
    else:
        axes.grid(axis="y")
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        axes.locator_params(axis="x", nbins=5)
    return entries


def draw(figure: Figure, extensions: Iterable[str]) -> dict[str, bytes]:
    columns = min(figure.columns, len(figure.panels))
    rows = -(-len(figure.panels) // columns)
    panel_in = _WIDTH_IN / max(columns, 2)
    height_in = panel_in * (1.0 if figure.panels[0].shapes else 0.75 if columns > 2 else 0.66)
    labels = {series.label for panel in figure.panels for series in panel.series}
    legend_columns = max(1, min(4, int(panel_in * columns * 15 / (max(map(len, labels)) + 7))))
    size_in = panel_in * columns, rows * height_in + 0.4 + 0.16 * -(-len(labels) // legend_columns)
    layout = ConstrainedLayoutEngine()
    installed = set(font_manager.get_font_names())
    with (
        _rc_lock,
        matplotlib.rc_context(
            {**_STYLE, "font.family": [f for f in _FONTS if f in installed] + ["sans-serif"]}
        ),
    ):
        canvas = Canvas(figsize=size_in, layout=layout)
        entries: dict[str, Artist] = {}
        for index, panel in enumerate(figure.panels, start=1):
            entries |= _draw_panel(
                canvas.add_subplot(rows, columns, index), reduced(panel), int(panel_in * 13)
            )
        canvas.suptitle(textwrap.fill(figure.title, int(size_in[0] * 12)), x=0.01, ha="left", weight="bold")
        legend = canvas.legend(
            entries.values(), [""] * len(entries), loc="outside lower center", ncols=legend_columns
        )
        # Set afterwards, because matplotlib drops a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)
        # The layout is most of the work, so it is done once for all formats.
        layout.execute(canvas)
        canvas.set_layout_engine(None)
        files = {extension: io.BytesIO() for extension in extensions}
        for extension, file in files.items():
            canvas.savefig(file, format=extension, dpi=300)
    return {extension: file.getvalue() for extension, file in files.items()}
