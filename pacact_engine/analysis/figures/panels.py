"""One panel of a figure description, on matplotlib's axes."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import patches, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from pacact_engine.analysis.figures.description import Heat, Panel, Series
from pacact_engine.analysis.figures.scales import scales
from pacact_engine.analysis.palette import ALARM_COLOUR
from pacact_engine.core.features import Array
from pacact_engine.spec.drawing import Shape

MUTED = "#6b7280"
INK = "#111827"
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
    "reference": {"fill": False, "edgecolor": INK, "linewidth": 0.6, "linestyle": "--", "zorder": 3},
    "region": {"fill": False, "edgecolor": INK, "linewidth": 0.8, "zorder": 3},
}


def sample(style: str, colour: str) -> Artist:
    """Return what stands for a series in a legend."""
    if style in ("bars", "bins"):
        return patches.Patch(facecolor=(colour, 1 if style == "bars" else 0.18), edgecolor=colour)
    return Line2D([], [], color=colour, **(_LINES["line" if style == "thin" else style]))


def _draw_series(axes: Axes, series: Series) -> None:
    x, colour = series.x, series.colour
    y = np.where(np.isfinite(series.y), series.y, np.nan)
    if series.low is not None and series.high is not None:
        if series.style in ("line", "dotted"):
            axes.fill_between(x, series.low, series.high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, series.low, series.high, INK if series.style == "bars" else colour, linewidth=0.8)
    if series.style == "bars":
        axes.bar(x, y, series.width, color=colour)
        # A bar of no height would show nothing, so a dot in its colour stands in for it.
        axes.plot(x[y == 0], y[y == 0], "o", color=colour, markersize=5, clip_on=False, zorder=3)
    elif series.style == "bins":
        edges = np.append(x, 2 * x[-1] - x[-2])
        axes.stairs(y, edges, color=colour, fill=True, alpha=0.18)
        axes.stairs(y, edges, color=colour, linewidth=1)
    else:
        style = "dots" if len(x) == 1 and series.style == "line" else series.style
        axes.plot(x, y, color=colour, **_LINES[style])
    if len(broken := series.broken_x):
        along_top = axes.get_xaxis_transform()
        axes.plot(broken, np.full(len(broken), 0.96), "x", color=ALARM_COLOUR, transform=along_top)


def draw_shape(axes: Axes, shape: Shape) -> patches.Patch:
    """Draw one shape of a task's view from above."""
    style = _SHAPES[shape["role"]]
    if "points" in shape:
        points = shape["points"]
        # An open polygon would lose its last point, if that is also its first.
        is_closed = shape["role"] != "reference" or np.array_equal(points[0], points[-1])
        return axes.add_patch(patches.Polygon(points, closed=is_closed, **style))
    return axes.add_patch(patches.Circle((shape["x"], shape["y"]), shape["radius"], **style))


def darkness(heat: Heat) -> Array:
    """Return each cell's place between the lightest colour, 0, and the darkest, 1. An empty cell is NaN."""
    lightest, darkest = heat.scale
    return np.clip((np.array(heat.values, float) - lightest) / (darkest - lightest), 0, 1)


def _draw_heat(axes: Axes, heat: Heat) -> None:
    shades = darkness(heat)
    edges = (np.arange(size + 1) - 0.5 for size in shades.shape[::-1])
    colours = LinearSegmentedColormap.from_list("heat", heat.colours)
    axes.pcolormesh(*edges, shades, cmap=colours, vmin=0, vmax=1, edgecolor="white", linewidth=0.8)
    axes.spines[:].set_visible(False)


def draw_data(axes: Axes, panel: Panel) -> None:
    """Draw all of a panel but its text."""
    x, y = scales(panel)
    for name, scale in (("x", x), ("y", y)):
        if scale.axis.log:
            axes.set(**{f"{name}scale": "log"})
            getattr(axes, f"{name}axis").set_minor_locator(ticker.NullLocator())
    axes.set(xlim=x.limits, ylim=y.limits)
    for shape in panel.shapes:
        draw_shape(axes, shape)
    if panel.heat:
        _draw_heat(axes, panel.heat)
    for series in panel.series:
        _draw_series(axes, series)
    for guide in panel.guides:
        line = axes.axvline if guide.axis == "x" else axes.axhline
        line(guide.value, color=MUTED, linewidth=0.7, linestyle="--")
    if panel.shapes:
        axes.set_aspect("equal")
    elif not panel.heat:
        axes.grid(axis="y")


def draw_panel(axes: Axes, panel: Panel, characters: int) -> None:
    """Draw a panel with its text, on axes that the caller has placed. `characters` fit across them."""
    draw_data(axes, panel)
    axes.set_title(textwrap.fill(panel.title, characters))
    axes.set_xlabel(panel.x.label)
    axes.set_ylabel(panel.y.label)
    for axis, scale in zip((axes.xaxis, axes.yaxis), scales(panel), strict=True):
        ticks = scale.ticks()
        axis.set_ticks([place for place, _ in ticks], [name for _, name in ticks])
    for guide in panel.guides:
        if guide.axis == "x":
            along, place, side = axes.get_xaxis_transform(), (guide.value, 1.0), "left"
        else:
            along, place, side = axes.get_yaxis_transform(), (1.0, guide.value), "right"
        axes.annotate(guide.label, place, (0, -2), along, "offset points", color=MUTED, ha=side, va="top")
