"""The words of a figure: the short labels of a sweep's variants, and the user's own."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from pacact_engine.analysis.figures.description import Axis, Figure, Panel
from pacact_engine.spec.labels import SHORT_NAMES, key_parts, short_label

_BEFORE_A_NAME = r"(?:^|(?<=[,:;] )|(?<= of )|(?<= for ))"
_AFTER_A_NAME = r"(?=$|[,:;)]| \(| #| = )"


def _reworded(figure: Figure, reword: Callable[[str], str]) -> Figure:
    def axis(old: Axis) -> Axis:
        ticks = tuple((place, reword(name)) for place, name in old.ticks)
        return replace(old, label=reword(old.label), ticks=ticks)

    def panel(old: Panel) -> Panel:
        series = [replace(line, label=reword(line.label), kind=reword(line.kind)) for line in old.series]
        return replace(old, title=reword(old.title), x=axis(old.x), y=axis(old.y), series=series)

    return replace(
        figure,
        title=reword(figure.title),
        panels=list(map(panel, figure.panels)),
        remarks=tuple(map(reword, figure.remarks)),
    )


def _texts(figure: Figure) -> set[str]:
    texts = {figure.title}
    for panel in figure.panels:
        texts |= {panel.title, panel.x.label, panel.y.label}
        texts |= {name for _, name in (*panel.x.ticks, *panel.y.ticks)}
        texts |= {series.label for series in panel.series}
    return texts


def _finder(names: Iterable[str]) -> re.Pattern[str]:
    """Match a name where it stands by itself. So `act` is not found in `pac-act`, nor `force` in `force protocol`."""
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    return re.compile(f"{_BEFORE_A_NAME}(?:{'|'.join(map(re.escape, longest_first))}){_AFTER_A_NAME}")


def with_short_labels(figure: Figure, variants: Iterable[str]) -> Figure:
    """Return the figure with its variants' keys as people read them, and with the names that it holds."""
    figure = _reworded(figure, short_label)
    keys = list(dict.fromkeys(variants))
    parts = list(map(key_parts, keys))
    candidates = [
        *(part.label for part in parts),
        *(SHORT_NAMES[path] for part in parts for path in part.point),
        *map(short_label, keys),
        *(series.kind for panel in figure.panels for series in panel.series if series.kind),
    ]
    lines = "\n".join(_texts(figure))
    names = [name for name in dict.fromkeys(candidates) if name in lines]
    return replace(figure, names=tuple(name for name in names if _stands_in(name, lines)))


def _stands_in(name: str, lines: str) -> bool:
    return bool(re.search(_finder([name]).pattern, lines, re.MULTILINE))


def renamed(figure: Figure, labels: dict[str, str]) -> Figure:
    """Return the figure with texts replaced. One of its `names` is replaced inside longer texts too."""
    # A report may name a variant by its key.
    renames = {short_label(old): new for old, new in labels.items()}
    names = [name for name in figure.names if name in renames]
    finder = _finder(names)

    def reword(text: str) -> str:
        if text in renames:
            return renames[text]
        if not (names and finder.search(text)):
            return text
        # A name that is left out takes its comma or colon with it.
        return finder.sub(lambda match: renames[match[0]], text).strip(",: ")

    return replace(_reworded(figure, reword), names=tuple(map(reword, figure.names))) if renames else figure
