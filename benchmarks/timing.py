"""Timing calls, and printing the tables. Peers' environments load this file too, so it needs nothing installed."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any


def seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_ms(call: Callable[[], Any], repeats: int = 9, warm_up: int = 1) -> float:
    return 1e3 * statistics.median([seconds(call) for _ in range(warm_up + repeats)][warm_up:])


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1}f} {unit}"


def table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    lines = [list(titles), *map(list, rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n", end="\n\n")


def race(peer: str, rows: Iterable[tuple[str, float, float, str, float]]) -> None:
    """Each row: the path, the peer's figure and ours, their unit, and the factor to reach. Of a rate, more wins."""

    def cells(path: str, theirs: float, ours: float, unit: str, target: float) -> list[str]:
        factor = ours / theirs if "/" in unit else theirs / ours
        verdict = f"{target:g}×, {'met' if factor >= target else '**missed**'}"
        return [
            path,
            figure(theirs, unit),
            figure(ours, unit),
            f"{factor:.{0 if factor >= 20 else 2}f}×",
            verdict,
        ]

    table(("Path", peer, "pacact", "Factor", "Target"), (cells(*row) for row in rows))


def alone(rows: Iterable[tuple[str, float, str, float]]) -> None:
    """Each row: the path, our figure, its unit, and the figure to reach."""

    def cells(path: str, ours: float, unit: str, target: float) -> list[str]:
        met = ours >= target if "/" in unit else ours <= target
        return [path, figure(ours, unit), f"{target:,g} {unit}, {'met' if met else '**missed**'}"]

    table(("Path", "pacact", "Target"), (cells(*row) for row in rows))
