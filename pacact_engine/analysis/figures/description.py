"""The neutral description of a figure. plotly draws it on screen, and matplotlib for print."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import HEAT_COLOURS
from pacact_engine.analysis.recordings import task_limits
from pacact_engine.analysis.remarks import named, remarks
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array

MAX_POINTS = 2000
VALIDATION = "validation"
TRAINING = "training (with noise)"
"""The two kinds of a training job's curves."""


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    limits: tuple[float, float] | None = None
    ticks: tuple[tuple[float, str], ...] = ()
    """Places and their names, instead of a scale of numbers."""


SUCCESS_AXIS = Axis("Success (%)", limits=(-4, 104))


@dataclass(frozen=True)
class Series:
    """Series with the same label share one legend entry; `part` tells them apart."""

    label: str
    colour: str
    x: Array
    y: Array
    style: Literal[
        "line", "thin", "dotted", "points", "stairs", "bins", "bars", "dots", "crosses", "rings"
    ] = "line"
    """`points` is a line with markers. For `bins`, x holds the left edges of bins of equal width."""
    part: str = ""
    low: Array | None = None
    high: Array | None = None
    """A band around a `line` or `dotted`, and whiskers on the other styles."""
    width: float = 0.0
    """Of `bars`."""
    kind: str = ""
    """What its label says after the variant's name, such as `validation`."""

    @property
    def broken_x(self) -> Array:
        """Where the value is NaN or infinite. Both backends mark these."""
        return self.x[~np.isfinite(self.y)]


@dataclass(frozen=True)
class Guide:
    axis: Literal["x", "y"]
    value: float
    label: str


def limit_guides(tasks: Iterable[str]) -> list[Guide]:
    """Return a level line at the force limit of each task that has one."""
    limits_n = {limits.max_n for limits in map(task_limits, set(tasks)) if limits}
    return [Guide("y", limit_n, f"{limit_n:g} N") for limit_n in sorted(limits_n)]


@dataclass(frozen=True)
class Heat:
    values: list[list[float | None]]
    """A row for each tick of y, from the top, and a column for each tick of x."""
    scale: tuple[float, float]
    """The values that are drawn lightest and darkest."""
    colours: tuple[str, ...] = HEAT_COLOURS


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    guides: list[Guide] = field(default_factory=list)
    shapes: tuple[dict[str, Any], ...] = ()
    """A task's top-down drawing. With shapes, both axes have the same scale."""
    heat: Heat | None = None
    episodes: dict[str, str] | None = None
    """The episode browser's filters behind this panel. `from_x` names the one that a place on the x axis sets."""


@dataclass(frozen=True)
class Figure:
    title: str
    panels: list[Panel]
    """Empty until there is something to draw."""
    columns: int
    remarks: tuple[str, ...] = ()
    """What its title says of faults and missing variants, for formats that have no title."""
    names: tuple[str, ...] = ()
    """The variants and kinds of curve that it shows. Renaming one reaches every text that holds it."""


def of_tests(title: str, outputs: Outputs, rows: list[Row], panels: list[Panel], columns: int) -> Figure:
    """Return a figure of these rows, whose title names their faults and any variant that is not among them."""
    texts = remarks(outputs, rows)
    return Figure("; ".join([title, *texts]), panels, columns, tuple(texts))


def titled(subject: str, rows: list[Row]) -> str:
    """Return the title of a figure that shows these rows."""
    if not rows:
        return subject
    seeds = list(dict.fromkeys(str(row["seed"]) for row in rows))
    trained = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {', '.join(seeds)}"
    protocol = f"{rows[0]['protocol']} protocol"
    if others := [row for row in rows if row["protocol"] != rows[0]["protocol"]]:
        protocol += f" ({others[0]['protocol']} for {named([row['variant'] for row in others])})"
    return f"{subject}: {protocol}, {trained}, {rows[0]['condition']} condition"


def _kept(series: Series, y: Array, window: tuple[float, float] | None) -> Array:
    """Indices of the lowest, highest and first broken point of each bucket, so no spike is lost."""
    first, last = 0, len(series.x)
    if window:
        first = max(0, int(np.searchsorted(series.x, window[0])) - 1)
        last = min(last, int(np.searchsorted(series.x, window[1], "right")) + 1)
    if last - first <= MAX_POINTS:
        return np.arange(first, last)
    size = -(-(last - first) // (MAX_POINTS // 2))
    buckets = np.minimum(np.arange(first, last + -(last - first) % size), last - 1).reshape(-1, size)
    values = y[buckets]
    finite = np.isfinite(values)
    picks = [np.where(finite, values, np.inf).argmin(1), np.where(finite, values, -np.inf).argmax(1)]
    rows = np.arange(len(buckets))
    broken = buckets[rows, finite.argmin(1)][~finite.all(1)]
    return np.unique(np.concatenate([[first, last - 1], broken, *(buckets[rows, pick] for pick in picks)]))


def reduced(panel: Panel, window: tuple[float, float] | None = None) -> Panel:
    """The panel with its curves cut to the x range `window`, and thinned for drawing. Paths stay whole."""

    def thin(series: Series) -> Series:
        if panel.shapes or series.style not in ("line", "dotted", "points", "stairs"):
            return series
        arrays: dict[str, Any] = {
            key: one for key, one in vars(series).items() if isinstance(one, np.ndarray)
        }
        kept = np.unique(
            np.concatenate([_kept(series, one, window) for key, one in arrays.items() if key != "x"])
        )
        return replace(series, **{key: one[kept] for key, one in arrays.items()})

    return replace(panel, series=[thin(series) for series in panel.series])


def json_numbers(values: Array) -> list[float | None]:
    """JSON has no NaN or infinity; they become null."""
    numbers = values.tolist()
    for index in np.flatnonzero(~np.isfinite(values)):
        numbers[index] = None
    return numbers


def panel_json(panel: Panel) -> dict[str, Any]:
    def plain(series: Series) -> dict[str, Any]:
        values = vars(series) | {"broken_x": series.broken_x}
        return {key: json_numbers(one) if isinstance(one, np.ndarray) else one for key, one in values.items()}

    return asdict(replace(panel, series=[])) | {"series": [plain(series) for series in panel.series]}
