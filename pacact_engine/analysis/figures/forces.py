"""Figures of the forces in test episodes, at one training seed and condition, and in real trials."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.episodes import limits_of
from pacact_engine.analysis.figures.description import Axis, Figure, Guide, Panel, Series, of_tests, titled
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.palette import further_colours, other_shade, variant_colours
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array
from pacact_engine.spec.task_info import ForceLimits

_MAX_BINS = 80
_BINS_BELOW_LIMIT = (30, 15, 6, 3, 1)
_PANELS = (
    ("force_n", "Reading at the end of each step", "min_reading_n"),
    ("peak_force_n", "Peak within each step", "min_peak_n"),
)


class _Forces(NamedTuple):
    """One simulated test's control steps, or those of one checkpoint's real trials."""

    label: str
    colour: str
    limits: ForceLimits
    steps: dict[str, Array]


def _limits_n(shown: list[_Forces]) -> list[float]:
    return sorted({limit_n for forces in shown for limit_n in (forces.limits.high_n, forces.limits.max_n)})


def _bin_edges(shown: list[_Forces]) -> Array:
    """Return edges of a width that divides the lowest limit, so that no bin straddles it while it can be helped."""
    limits_n = _limits_n(shown)
    peak_n = max(float(np.nanmax(forces.steps["peak_force_n"])) for forces in shown)
    span_n = max(limits_n[-1] * 13 / 12, peak_n)
    widths_n = [limits_n[0] / parts for parts in _BINS_BELOW_LIMIT]
    widths_n.append(limits_n[-1] * np.ceil(span_n / _MAX_BINS / limits_n[-1]))
    width_n = next(width_n for width_n in widths_n if span_n / width_n <= _MAX_BINS)
    return width_n * np.arange(span_n // width_n + 2)


def _real(outputs: Outputs, seed: int | None, colours: dict[str, str]) -> list[_Forces]:
    """Return the real trials of the checkpoints of one training seed, or by default of all."""
    logged = [trials for trials in outputs.real if len(trials.real.peaks_n)]
    logged = [trials for trials in logged if seed in (None, trials.seed) or trials.seed is None]
    has_seeds = seed is None and len({run.seed for run in outputs.plan.runs}) > 1
    spare = further_colours(list(colours.values()))
    shades = {variant: other_shade(colour) for variant, colour in colours.items()}
    shown = []
    for trials in logged:
        label = f"{trials.variant} (real, seed {trials.seed})" if has_seeds else f"{trials.variant} (real)"
        readings_n, peaks_n = trials.real.read_forces().T
        steps = {"force_n": readings_n, "peak_force_n": peaks_n}
        colour = shades.pop(trials.variant, None) or next(spare)
        shown.append(_Forces(label, colour, trials.real.limits, steps))
    return shown


def _with_force(outputs: Outputs, seed: int | None, condition: str | None) -> tuple[list[Row], list[_Forces]]:
    """Return the simulated tests that have forces, and all that is drawn: those, and then the real trials."""
    rows = outputs.select(seed, condition, prefer="force")
    rows = [row for row in rows if row["max_peak_force_n"] is not None]
    colours = variant_colours(outputs.plan)
    simulated = [
        _Forces(row["variant"], colours[row["variant"]], limits_of(row), outputs.table(row, "steps"))
        for row in rows
    ]
    return rows, simulated + _real(outputs, seed, colours)


def _figure(
    outputs: Outputs,
    rows: list[Row],
    shown: list[_Forces],
    subject: str,
    y: Axis,
    draw: Callable[[str, str, Array], Series],
) -> Figure:
    panels = []
    for column, heading, threshold in _PANELS if shown else ():
        filters = None
        if rows:
            filters = {
                "protocol": rows[0]["protocol"],
                "condition": rows[0]["condition"],
                "from_x": threshold,
            }
        x = Axis("Force (N)", limits=(0, float(_bin_edges(shown)[-1])))
        series = [draw(forces.label, forces.colour, forces.steps[column]) for forces in shown]
        guides = [Guide("x", limit, f"{limit:g} N") for limit in _limits_n(shown)]
        panels.append(Panel(heading, x, y, series, guides, episodes=filters))
    title = titled(subject, rows)
    if len(shown) > len(rows):
        title += ", beside real trials" if rows else ": real trials"
    return of_tests(title, outputs, rows, panels, columns=2)


def force_histogram(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    """Count the control steps at each force."""
    rows, shown = _with_force(outputs, seed, condition)
    edges = _bin_edges(shown) if shown else np.zeros(0)

    def draw(label: str, colour: str, forces: Array) -> Series:
        return Series(label, colour, edges[:-1], np.histogram(forces, edges)[0], "bins")

    most = max((len(forces.steps["force_n"]) for forces in shown), default=1)
    y = Axis("Control steps", log=True, limits=(0.6, 1.5 * most))
    return _figure(outputs, rows, shown, "Contact force", y, draw)


def force_tail(outputs: Outputs, seed: int | None, condition: str | None) -> Figure:
    """Draw the share of the control steps at or above each force."""

    def draw(label: str, colour: str, forces: Array) -> Series:
        levels, below = np.unique(np.sort(forces), return_index=True)
        return Series(label, colour, levels, 100 * (1 - below / len(forces)), "stairs")

    rows, shown = _with_force(outputs, seed, condition)
    y = Axis("Steps at or above the force (%)", log=True)
    return _figure(outputs, rows, shown, "Tail of the force", y, draw)
