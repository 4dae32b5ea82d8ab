"""The legend of a printed figure. All lengths are in points."""

from dataclasses import dataclass
from math import ceil

from matplotlib.artist import Artist
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from pacact_engine.analysis.figures.description import Panel
from pacact_engine.analysis.figures.panels import INK, sample
from pacact_engine.analysis.figures.typesetting import LINE_SPACING, Type
from pacact_engine.analysis.palette import ALARM_COLOUR

_MOST_IN_FULL = 8
_HANDLE_EM, _PAD_EM, _COLUMN_GAP_EM, _ROW_GAP_EM = 1.4, 0.4, 0.7, 0.15


def entries(panels: list[Panel]) -> dict[str, Artist]:
    """Return a sample of each series by its label.

    A long legend names each colour once and each kind of curve once, rather than every pair of them.
    """
    every = [series for panel in panels for series in panel.series]
    is_long = len({series.label for series in every}) > _MOST_IN_FULL
    samples: dict[str, Artist] = {}
    kinds: dict[str, Artist] = {}
    for series in every:
        name = series.label.removesuffix(f", {series.kind}")
        if is_long and name != series.label:
            samples.setdefault(name, sample("line", series.colour))
            kinds.setdefault(series.kind, sample(series.style, INK))
        elif series.label not in samples:
            samples[series.label] = sample(series.style, series.colour)
        if len(series.broken_x):
            kinds["not finite"] = Line2D([], [], linestyle="", marker="x", color=ALARM_COLOUR)
    samples.pop("", None)
    return kinds | samples if is_long else samples | kinds


@dataclass(frozen=True)
class Legend:
    """Entries in columns, with their labels broken into lines."""

    samples: list[Artist]
    labels: list[str]
    columns: int
    font: Type

    @property
    def height(self) -> float:
        """At least that of the tallest column."""
        heights = sorted(map(self.font.height, self.labels), reverse=True)
        rows = ceil(len(heights) / self.columns)
        return sum(heights[:rows]) + rows * _ROW_GAP_EM * self.font.size

    def draw(self, canvas: Canvas, bottom_share: float) -> None:
        """Draw the legend, centred, from a share of the canvas's height upwards."""
        if not self.labels:
            return
        legend = canvas.legend(
            self.samples,
            [""] * len(self.labels),
            loc="lower center",
            bbox_to_anchor=(0.5, bottom_share),
            ncols=self.columns,
            fontsize=self.font.size,
            handlelength=_HANDLE_EM,
            handletextpad=_PAD_EM,
            columnspacing=_COLUMN_GAP_EM,
            labelspacing=_ROW_GAP_EM,
            borderpad=0,
            borderaxespad=0,
        )
        # Set afterwards, because matplotlib drops a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), self.labels, strict=True):
            text.set(text=label, linespacing=LINE_SPACING)


def fitted(samples: dict[str, Artist], width: float, most_height: float, font: Type) -> Legend:
    """Return the legend in as many columns as fit. Entries beyond `most_height` are counted in a last one."""
    beside = (_HANDLE_EM + _PAD_EM) * font.size
    gap = _COLUMN_GAP_EM * font.size
    labels = [font.wrap(label, width - beside) for label in samples]
    widest = max(map(font.width, ["and 100 more", *labels]))
    columns = max(1, int((width + gap) / (widest + beside + gap)))
    handles = list(samples.values())
    legend = Legend(handles, labels, columns, font)
    kept = len(labels)
    while legend.height > most_height and kept > 1:
        kept -= 1
        rest = f"and {len(labels) - kept} more"
        legend = Legend(
            [*handles[:kept], Line2D([], [], linestyle="")], [*labels[:kept], rest], columns, font
        )
    return legend
