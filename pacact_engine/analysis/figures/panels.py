"""One panel of a figure description, on matplotlib's axes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import patches, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from pacact_engine.analysis.figures.description import Axis, Guide, Heat, Panel, Series
from pacact_engine.analysis.palette import ALARM_COLOUR, HEAT_COLOURS
from pacact_engine.spec.drawing import Shape

_MUTED, _INK = "#6b7280", "#111827"
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "thin": {"linewidth": 0.5, "alpha": 0.6},
    "dotted": {"linewidth": 1.0, "linestyle": ":"},
    "points": {"linewidth": 1.2, "marker": "o", "markersize": 2.8},
    "stairs": {"linewidth": 1.1, "drawstyle": "steps-pre"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 4.5},
    "rings": {"linestyle": "", "marker": "o", "markersize": 7.5, "markerfacecolor": "none"},
}
_SHAPES: dict[str, dict[str, Any]] = {
    "rim": {"facecolor": "#c9ccd2"},
    "disc": {"facecolor": "#f4f5f7"},
    "nut": {"facecolor": "#e0b73c"},
    "reference": {"fill": False, "edgecolor": _INK, "linewidth": 0.6, "linestyle": "--", "zorder": 3},
    "region": {"fill": False, "edgecolor": _INK, "linewidth": 0.8, "zorder": 3},
}


def _draw_series(axes: Axes, series: Series) -> Artist:
    x, colour, y = series.x, series.colour, np.where(np.isfinite(series.y), series.y, np.nan)
    if series.low is not None and series.high is not None:
        if series.style in ("line", "dotted"):
            axes.fill_between(x, series.low, series.high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, series.low, series.high, _INK if series.style == "bars" else colour, linewidth=0.8)
    if series.style == "bars":
        return axes.bar(x, y, series.width, color=colour)[0]
    if series.style == "bins":
        edges = np.append(x, 2 * x[-1] - x[-2])
        axes.stairs(y, edges, color=colour, fill=True, alpha=0.18)
        return axes.stairs(y, edges, color=colour, linewidth=1)
    return axes.plot(
        x, y, color=colour, **_LINES["dots" if len(x) == 1 and series.style == "line" else series.style]
    )[0]


def draw_shape(axes: Axes, shape: Shape) -> patches.Patch:
    style = _SHAPES[shape["role"]]
    if "points" in shape:
        return axes.add_patch(patches.Polygon(shape["points"], closed=shape["role"] != "reference", **style))
    return axes.add_patch(patches.Circle((shape["x"], shape["y"]), shape["radius"], **style))


def _draw_heat(axes: Axes, heat: Heat) -> None:
    values = np.array(heat.values, float)
    darkness = np.clip((values - heat.scale[0]) / (heat.scale[1] - heat.scale[0]), 0, 1)
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    colours = LinearSegmentedColormap.from_list("heat", HEAT_COLOURS)
    axes.pcolormesh(*edges, darkness, cmap=colours, vmin=0, vmax=1, edgecolor="white", linewidth=0.8)
    for row, column in np.argwhere(np.isfinite(values)):
        colour = "white" if darkness[row, column] > 0.6 else _INK
        axes.text(column, row, f"{values[row, column]:.0f}", ha="center", va="center", color=colour)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _draw_guide(axes: Axes, guide: Guide) -> None:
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


def _set_axis(axes: Axes, name: str, axis: Axis, tick_width: int) -> None:
    scale = getattr(axes, f"{name}axis")
    if axis.log:
        axes.set(**{f"{name}scale": "log"})
        scale.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
        scale.set_minor_locator(ticker.NullLocator())
    if axis.ticks:
        places, names = zip(*axis.ticks, strict=True)
        scale.set_ticks(places, [textwrap.fill(one, tick_width) for one in names])
    if axis.limits:
        axes.set(**{f"{name}lim": axis.limits})


def draw_panel(axes: Axes, panel: Panel, characters: int) -> dict[str, Artist]:
    """`characters` fit across the panel. Returns the legend's entries."""
    entries = {}
    for shape in panel.shapes:
        draw_shape(axes, shape)
    if panel.heat:
        _draw_heat(axes, panel.heat)
    for series in panel.series:
        entries[series.label] = _draw_series(axes, series)
        if len(broken := series.broken_x):
            along_top = axes.get_xaxis_transform()
            marks = axes.plot(
                broken, np.full(len(broken), 0.96), "x", color=ALARM_COLOUR, transform=along_top
            )
            entries["not finite"] = marks[0]
    for guide in panel.guides:
        _draw_guide(axes, guide)
    axes.set_title(textwrap.fill(panel.title, characters))
    if not panel.x.ticks:
        axes.set_xlim(-0.03 * axes.get_xlim()[1], axes.get_xlim()[1])
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        axes.locator_params(axis="x", nbins=5)
    _set_axis(axes, "x", panel.x, max(8, int(0.7 * characters / max(len(panel.x.ticks), 1))))
    axes.set_xlabel(textwrap.fill(panel.x.label, characters + 3))
    _set_axis(axes, "y", panel.y, 26)
    axes.set_ylabel(panel.y.label)
    if panel.shapes:
        axes.set_aspect("equal")
    elif not panel.heat:
        axes.grid(axis="y")
    return entries
