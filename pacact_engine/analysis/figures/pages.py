"""Fitting a whole figure to a paper's page or a slide. All lengths are in points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pacact_engine.analysis.figures import legend
from pacact_engine.analysis.figures.description import Figure, Panel, reduced
from pacact_engine.analysis.figures.layout import Grid, arrange
from pacact_engine.analysis.figures.typesetting import Type
from pacact_engine.core.errors import PacactError

MARGIN = 2.0
_MOST_PANELS = 48
_MOST_COLUMNS = 8
_ROOMY = 0.85
"""The comfort at which no other arrangement or smaller font is tried."""
_LEGEND_SHARE = 0.4


@dataclass(frozen=True)
class Format:
    """A size of export."""

    width: float
    most_height: float
    font_sizes: tuple[float, ...]
    """From the usual one down to the least."""
    dpi: int = 300
    is_slide: bool = False
    """A slide always has its whole height, and a margin."""


FORMATS = {
    # 8.5 inches leave room for a caption on a Letter or A4 page.
    "one-column": Format(3.4 * 72, 8.5 * 72, (7.5, 7)),
    "two-column": Format(7 * 72, 8.5 * 72, (7.5, 7)),
    "slide": Format(13.333 * 72, 7.5 * 72, (13, 11, 9), dpi=200, is_slide=True),
}


@dataclass(frozen=True)
class Page:
    """A figure's title, grid and legend, from the top down."""

    font: Type
    margin: float
    title: str
    grid: Grid
    legend: legend.Legend

    @property
    def grid_top(self) -> float:
        """The distance of the grid from the top of the page."""
        return self.margin + _title_height(self.title, self.font)

    @property
    def height(self) -> float:
        """Of all that is on it, with the margins."""
        return self.grid_top + self.grid.height + self.legend.height + self.margin


def _title_height(title: str, font: Type) -> float:
    return font.height(title) + font.size / 2 if title else 0


def _pages(title: str, panels: list[Panel], usual_columns: int, size: Format) -> Iterator[Page]:
    """Yield each arrangement that fits: the larger fonts first, and in each the usual number of columns first."""
    margin = 8 * MARGIN if size.is_slide else MARGIN
    width = size.width - 2 * margin
    samples = legend.entries(panels)
    counts = range(1, min(len(panels), _MOST_COLUMNS) + 1)
    for font in map(Type, size.font_sizes):
        heading = font.wrap(title, width)
        key = legend.fitted(samples, width, _LEGEND_SHARE * size.most_height, font)
        room = size.most_height - 2 * margin - _title_height(heading, font) - key.height
        for columns in sorted(counts, key=lambda count: abs(count - usual_columns)):
            if grid := arrange(panels, columns, width, room, font, stretch=2 if size.is_slide else 1):
                yield Page(font, margin, heading, grid, key)


def _best(pages: Iterator[Page]) -> Page | None:
    cramped = []
    for page in pages:
        if page.grid.comfort >= _ROOMY:
            return page
        cramped.append(page)
    return max(cramped, key=lambda page: page.grid.comfort * page.font.size, default=None)


def _cropped(panel: Panel, rows: int, columns: int) -> Panel:
    if not panel.heat:
        return panel
    return replace(
        panel,
        x=replace(panel.x, ticks=panel.x.ticks[:columns]),
        y=replace(panel.y, ticks=panel.y.ticks[:rows]),
        heat=replace(panel.heat, values=[row[:columns] for row in panel.heat.values[:rows]]),
    )


def _upright(panel: Panel) -> Panel:
    """Turn a wide heat map, since a row has more room for its name than a column has."""
    if not panel.heat or len(panel.x.ticks) <= max(len(panel.y.ticks), 4):
        return panel
    values = [list(column) for column in zip(*panel.heat.values, strict=True)]
    return replace(panel, x=panel.y, y=panel.x, heat=replace(panel.heat, values=values))


def _selections(panels: list[Panel]) -> Iterator[tuple[list[Panel], str]]:
    """Yield ever less of a figure, each time with the words that say what is shown."""
    count = min(len(panels), _MOST_PANELS)
    while count:
        yield panels[:count], f"the first {count} of {len(panels)} panels" if count < len(panels) else ""
        count = int(0.85 * count)
    first = panels[0]
    while not first.heat and len(first.y.ticks) > 1:
        first = replace(first, y=replace(first.y, ticks=first.y.ticks[::2]))
        yield [first], f"panel 1 of {len(panels)}, with some rows unnamed"
    all_rows, all_columns = rows, columns = len(panels[0].y.ticks), len(panels[0].x.ticks)
    while panels[0].heat and rows * columns > 1:
        if rows > 3 * columns or columns == 1:
            rows = int(0.85 * rows)
        else:
            columns = int(0.85 * columns)
        words = f"{rows} of {all_rows} rows and {columns} of {all_columns} columns"
        yield [_cropped(panels[0], rows, columns)], f"panel 1 of {len(panels)}, with the first {words}"


def fit(figure: Figure, size: Format) -> Page:
    """Lay a figure out. If no arrangement holds all of it, the page has its first panels, and its title says so."""
    panels = [_upright(reduced(panel)) for panel in figure.panels]
    usual_columns = figure.columns if size.width > FORMATS["one-column"].width else 1
    for shown, words in _selections(panels):
        title = "; ".join(filter(None, [figure.title, words]))
        if page := _best(_pages(title, shown, usual_columns, size)):
            return page
    raise PacactError("This figure's labels do not fit this size. Shorten them, or choose a larger size.")
