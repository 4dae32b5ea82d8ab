"""Figures of test results over all training seeds."""

import json
import re

import numpy as np

from pacact_engine.analysis.figures.description import (
    SUCCESS_AXIS,
    Axis,
    Figure,
    Heat,
    Panel,
    Series,
    of_tests,
)
from pacact_engine.analysis.groups import Group, groups, under
from pacact_engine.analysis.merging import settings_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.statistics import Estimate
from pacact_engine.spec.labels import key_parts

_DEMONSTRATIONS = "demos.episodes"
_BAR_SPAN = 0.8


def _figure(title: str, outputs: Outputs, shown: list[Group], panels: list[Panel]) -> Figure:
    return of_tests(title, outputs, [row for group in shown for row in group.rows], panels, columns=2)


def _title(subject: str, shown: list[Group]) -> str:
    return f"{subject}: {shown[0].condition} condition, with 95% intervals" if shown else subject


def estimates(
    label: str, colour: str, x: list[float], y: list[Estimate], style: str, **more: object
) -> Series:
    """Return a series of estimates, with their intervals."""
    value, low, high = np.array([(estimate.value, estimate.low, estimate.high) for estimate in y], float).T
    return Series(label, colour, np.array(x, float), value, style, low=low, high=high, **more)  # type: ignore[arg-type]


def _by_task(shown: list[Group]) -> dict[str, list[Group]]:
    return {
        task: [group for group in shown if group.task == task]
        for task in dict.fromkeys(group.task for group in shown)
    }


def _unnumbered(label: str) -> str:
    return re.sub(r" #\d+$", "", label)


def success(outputs: Outputs, _: int | None, condition: str | None) -> Figure:
    shown, colours = under(groups(outputs, "completion"), condition), variant_colours(outputs.plan)
    tasks, bars = _by_task(shown), dict[str, list[tuple[int, Group]]]()
    for place, own in enumerate(tasks.values()):
        plain = [_unnumbered(group.variant) for group in own]
        for label, group in zip(plain, own, strict=True):
            bars.setdefault(label if plain.count(label) == 1 else group.variant, []).append((place, group))
    width = _BAR_SPAN / max(len(bars), 1)
    panels = [
        Panel(
            title,
            Axis("Task", limits=(-0.5, len(tasks) - 0.5), ticks=tuple(enumerate(tasks))),
            Axis(f"{title} (%)", limits=SUCCESS_AXIS.limits),
            [
                estimates(
                    label,
                    colours[own[0][1].variant],
                    [place + (index + 0.5) * width - _BAR_SPAN / 2 for place, _ in own],
                    [getattr(group, field) for _, group in own],
                    "bars",
                    width=0.9 * width,
                )
                for index, (label, own) in enumerate(bars.items())
            ],
        )
        for title, field in (("Success", "success"), ("Force-safe success", "force_safe"))
        if shown
    ]
    return _figure(_title("Success by method and task", shown), outputs, shown, panels)


def force_safe(outputs: Outputs, _: int | None, condition: str | None) -> Figure:
    shown, colours = under(groups(outputs, "completion"), condition), variant_colours(outputs.plan)
    panels = [
        Panel(
            task,
            Axis("Mean steps", limits=(0, 1.1 * max(group.steps.value for group in own))),
            Axis("Force-safe success (%)", limits=SUCCESS_AXIS.limits),
            [
                estimates(
                    group.variant, colours[group.variant], [group.steps.value], [group.force_safe], "dots"
                )
                for group in own
            ],
        )
        for task, own in _by_task(shown).items()
    ]
    return _figure(_title("Force-safe success against steps", shown), outputs, shown, panels)


def data_scaling(outputs: Outputs, _: int | None, condition: str | None) -> Figure:
    """One line for each set of variants that differ in the number of demonstrations alone."""
    shown, colours = under(groups(outputs, "completion"), condition), variant_colours(outputs.plan)
    runs = {run.variant: run for run in outputs.plan.runs}
    families: dict[str, dict[int, Group]] = {}
    for group in shown:
        settings = settings_of(outputs.plan, runs[group.variant])
        if count := settings.pop(_DEMONSTRATIONS, None):
            families.setdefault(json.dumps(settings), {}).setdefault(count, group)
    lines = [dict(sorted(family.items())) for family in families.values() if len(family) > 1]
    firsts = [next(iter(line.values())).variant for line in families.values() if len(line) > 1]
    plain = [_unnumbered(key_parts(label).without(_DEMONSTRATIONS)) for label in firsts]
    labels = [label if plain.count(label) == 1 else first for label, first in zip(plain, firsts, strict=True)]
    counts = sorted({count for line in lines for count in line})
    x = Axis("Demonstrations", log=True, ticks=tuple((count, f"{count:,}") for count in counts))
    panels = [
        Panel(
            title,
            x,
            y,
            [
                estimates(
                    label,
                    colours[first],
                    list(line),
                    [getattr(group, field) for group in line.values()],
                    "points",
                )
                for label, first, line in zip(labels, firsts, lines, strict=True)
            ],
        )
        for title, y, field in (("Success", SUCCESS_AXIS, "success"), ("Steps", Axis("Mean steps"), "steps"))
        if lines
    ]
    return _figure(_title("Data scaling", shown), outputs, shown, panels)


def disturbances(outputs: Outputs, _seed: int | None, _condition: str | None) -> Figure:
    cells = {(group.condition, group.variant): group for group in groups(outputs, outputs.main_protocol)}
    conditions, variants = (list(dict.fromkeys(key[part] for key in cells)) for part in (0, 1))
    if len(conditions) < 2:
        return Figure("Disturbances", [], columns=2)
    grid = [[cells.get((condition, variant)) for variant in variants] for condition in conditions]
    x, y = Axis("", ticks=tuple(enumerate(variants))), Axis("", ticks=tuple(enumerate(conditions)))
    heats = {
        "Success (%)": Heat(
            [[group.success.value if group else None for group in row] for row in grid], (100, 0)
        ),
    }
    if any(group.max_peak_force_n is not None for group in cells.values()):
        limit_n = max(group.rows[0]["max_limit_n"] for group in cells.values())
        peaks_n = [[group.max_peak_force_n if group else None for group in row] for row in grid]
        heats["Largest peak (N)"] = Heat(peaks_n, (0, 2 * limit_n))
    panels = [Panel(title, x, y, [], heat=heat) for title, heat in heats.items()]
    title = f"Disturbances: {outputs.main_protocol} protocol, over all seeds; darker is worse"
    return _figure(title, outputs, list(cells.values()), panels)
