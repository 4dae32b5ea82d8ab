"""Test results against the values of a sweep."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pacact_engine.analysis.figures.description import (
    SUCCESS_AXIS,
    Axis,
    Figure,
    Heat,
    Panel,
    Series,
    of_tests,
)
from pacact_engine.analysis.figures.study import estimates
from pacact_engine.analysis.groups import Group, groups, under
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.pairing import obstacle
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.spec.fields import shown
from pacact_engine.spec.labels import SHORT_NAMES, SweptValue, key_parts

_DODGE = 0.24
"""The lines' points at one value are spread over this share of the way to the next, so that intervals stay apart."""


@dataclass(frozen=True)
class _Measure:
    title: str
    axis: Axis
    of: Callable[[Group], Estimate]


_SUCCESS = _Measure("Success", SUCCESS_AXIS, lambda group: group.success)
_STEPS = _Measure("Steps", Axis("Mean steps"), lambda group: group.steps)


def _point(group: Group) -> dict[str, SweptValue]:
    return group.rows[0]["swept"]


def _swept_values(tested: list[Group]) -> dict[str, list[SweptValue]]:
    """Return the values of each setting that has several. Numbers are in order of size."""
    values: dict[str, list[SweptValue]] = {}
    for group in tested:
        for path, value in _point(group).items():
            if value not in values.setdefault(path, []):
                values[path].append(value)
    for own in values.values():
        own.sort(key=lambda value: float("inf") if isinstance(value, str) else value)
    return {path: own for path, own in values.items() if len(own) > 1}


def _value_read(group: Group, path: str) -> SweptValue | None:
    """Return the value at which a variant ran, swept or not. None if no job of it reads the setting."""
    name, _, key = path.partition(".")
    chain = group.outputs.plan.chain(group.outputs.job_of(group.rows[0]))
    read = [job.settings[name][key] for job in chain if key in job.settings.get(name, {})]
    return _point(group).get(path, read[-1] if read else None)


def _belonging(tested: list[Group], path: str, values: list[SweptValue]) -> list[Group]:
    """Return the sweep's variants, and those others that had the same test and have a place on its axis."""
    swept = next(group for group in tested if path in _point(group))
    return [
        group
        for group in tested
        if path in _point(group)
        or (not obstacle(swept, group) and _value_read(group, path) in (None, *values))
    ]


def _axis(path: str, values: list[SweptValue]) -> Axis:
    """The values are evenly spaced, since a sweep often holds 0, several magnitudes, or words."""
    return Axis(SHORT_NAMES[path], ticks=tuple(enumerate(map(shown, values))))


def _lines(
    tested: list[Group], path: str, values: list[SweptValue], measure: _Measure, colours: dict[str, str]
) -> Panel:
    """Draw a line through the variants that differ in this setting alone. One that does not read it is level."""
    families: dict[str, dict[int, Group]] = {}
    series: list[Series] = []
    for group in tested:
        if (value := _value_read(group, path)) is not None:
            families.setdefault(key_parts(group.variant).without(path), {})[values.index(value)] = group
        else:
            ends, level = [-0.4, len(values) - 0.6], [measure.of(group)] * 2
            series.append(estimates(group.variant, colours[group.variant], ends, level, "dotted"))
    for index, (label, family) in enumerate(families.items()):
        by_place = dict(sorted(family.items()))
        shift = _DODGE * ((index + 0.5) / len(families) - 0.5)
        places = [place + shift for place in by_place]
        results = list(map(measure.of, by_place.values()))
        series.append(
            estimates(label, colours[next(iter(family.values())).variant], places, results, "points")
        )
    x = replace(_axis(path, values), limits=(-0.5, len(values) - 0.5))
    return Panel(measure.title, x, measure.axis, series)


def _heat_maps(tested: list[Group], values: dict[str, list[SweptValue]]) -> list[Panel]:
    """Draw each measure over a grid of two settings, for each method that reads both."""
    across, down = values
    grids: dict[str, dict[tuple[SweptValue, SweptValue], Group]] = {}
    for group in tested:
        point = _point(group)
        if across in point and down in point:
            label = key_parts(group.variant).without(across, down)
            grids.setdefault(label, {})[point[across], point[down]] = group
    x = _axis(across, values[across])
    y = _axis(down, values[down])
    panels = []
    for label, grid in grids.items():
        for measure in (_SUCCESS, _STEPS):
            means = {place: measure.of(group).value for place, group in grid.items()}
            cells = [[means.get((column, row)) for column in values[across]] for row in values[down]]
            scale = (100, 0) if measure is _SUCCESS else (0, max(1, *means.values()))
            title = f"{label}: {measure.axis.label.lower()}"
            panels.append(Panel(title, x, y, [], heat=Heat(cells, scale)))
    return panels


def sweep(outputs: Outputs, _seed: int | None, condition: str | None) -> Figure:
    """Draw success and steps against the swept setting with the most values. Two settings also give heat maps."""
    tested = under(groups(outputs, "completion"), condition)
    values = _swept_values(tested)
    if not values:
        return Figure("Sweep", [], columns=2)
    colours = variant_colours(outputs.plan)
    path = max(values, key=lambda path: len(values[path]))
    tested = _belonging(tested, path, values[path])
    panels = [_lines(tested, path, values[path], measure, colours) for measure in (_SUCCESS, _STEPS)]
    title = f"Sweep: {tested[0].condition} condition, with 95% intervals"
    if len(values) == 2 and (heat_maps := _heat_maps(tested, values)):
        panels += heat_maps
        title += "; darker is worse"
    return of_tests(title, outputs, [row for group in tested for row in group.rows], panels, columns=2)
