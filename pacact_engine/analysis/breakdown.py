"""A variant's failures by cause: how many, where on the path, and for which starts."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.causes import Failure, cause_title, failures_of
from pacact_engine.analysis.course import Course, course_of
from pacact_engine.analysis.groups import Group
from pacact_engine.analysis.statistics import LEVEL, corrected
from pacact_engine.core.features import Array

Point = tuple[float, float]
EDGES = "far from the middle"


@dataclass(frozen=True)
class StartPattern:
    """The half of the starts in which failures gather. A start counts once, however many seeds failed on it."""

    half: str
    """Where the part lies in that half, in words."""
    failed: int
    starts: int
    failed_elsewhere: int
    starts_elsewhere: int


@dataclass(frozen=True)
class Example:
    """An episode to replay, and the step at which it went wrong."""

    seed: int
    episode: int
    step: int


@dataclass(frozen=True)
class CauseCount:
    """The failures of one variant that have the same cause."""

    cause: str
    title: str
    count: int
    by_seed: list[int]
    """In the order of the breakdown's training seeds."""
    stretches: dict[str, int]
    """The counts between milestones, largest first. Empty if the task has no milestones."""
    places_mm: list[Point]
    """Where the tool was when each went wrong, in the frame of the task's drawing."""
    starts_mm: list[Point]
    """Where the part lay."""
    start_pattern: StartPattern | None
    typical: Example
    """Of those in the commonest stretch, the one that went wrong at the median step."""


@dataclass(frozen=True)
class Breakdown:
    """The failures of one variant under one protocol and condition, the commonest cause first."""

    variant: str
    protocol: str
    condition: str
    seeds: list[int]
    episodes: int
    """Over all seeds."""
    failures: int
    causes: list[CauseCount]
    starts_mm: list[Point]
    """Where the part lay in each test episode. Empty if the task does not say."""
    start_pattern: StartPattern | None
    """Of all failures together."""


class _Case(NamedTuple):
    seed: int
    episode: int
    failure: Failure


def _fisher_p(inside: Array, failed: Array) -> float:
    """Return the chance of this many failures inside, or more, if failures fell anywhere."""
    total, size, failures = len(inside), int(inside.sum()), int(failed.sum())
    counts = range(int((inside & failed).sum()), min(size, failures) + 1)
    ways = sum(comb(size, count) * comb(total - size, failures - count) for count in counts)
    return ways / comb(total, failures)


def start_pattern(starts_mm: dict[int, Point], failed_episodes: Collection[int]) -> StartPattern | None:
    """Return the half of the starts that fails more than chance allows, by Fisher's exact test, if one does."""
    if not starts_mm:
        return None
    points_mm = np.array(list(starts_mm.values()))
    failed = np.isin(list(starts_mm), list(failed_episodes))
    middle_mm = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2
    distance_mm = np.linalg.norm(points_mm - middle_mm, axis=1)
    halves = {EDGES: distance_mm > np.median(distance_mm)}
    for name, values_mm in zip("xy", points_mm.T, strict=True):
        median_mm = np.median(values_mm)
        halves[f"at {name} above {median_mm:z.0f} mm"] = values_mm > median_mm
        halves[f"at {name} below {median_mm:z.0f} mm"] = values_mm < median_mm
    chances = {name: _fisher_p(inside, failed) for name, inside in halves.items()}
    half = min(chances, key=chances.__getitem__)
    if corrected(chances[half], len(halves)) >= LEVEL:
        return None
    inside = halves[half]
    return StartPattern(
        half=half,
        failed=int(failed[inside].sum()),
        starts=int(inside.sum()),
        failed_elsewhere=int(failed[~inside].sum()),
        starts_elsewhere=int((~inside).sum()),
    )


def _starts_mm(group: Group) -> dict[int, Point]:
    """Return where the part lay, by episode. All seeds share their episodes."""
    table = group.outputs.table(group.rows[0], "episodes")
    if "part_x_mm" not in table:
        return {}
    points_mm = zip(table["part_x_mm"].tolist(), table["part_y_mm"].tolist(), strict=True)
    return dict(zip(table["episode"].tolist(), points_mm, strict=True))


def _count(cases: list[_Case], seeds: list[int], starts_mm: dict[int, Point], course: Course) -> CauseCount:
    cause = cases[0].failure.cause
    stretches = Counter(case.failure.milestones for case in cases).most_common()
    usual = [case for case in cases if case.failure.milestones == stretches[0][0]]
    typical = sorted(usual, key=lambda case: case.failure.step)[len(usual) // 2]
    episodes = sorted({case.episode for case in cases})
    return CauseCount(
        cause=cause,
        title=cause_title(cause, course),
        count=len(cases),
        by_seed=[sum(case.seed == seed for case in cases) for seed in seeds],
        stretches={course.stretch_name(reached): count for reached, count in stretches if course.milestones},
        places_mm=[case.failure.place_mm for case in cases if case.failure.place_mm],
        starts_mm=[starts_mm[episode] for episode in episodes if episode in starts_mm],
        start_pattern=start_pattern(starts_mm, episodes),
        typical=Example(typical.seed, typical.episode, typical.failure.step),
    )


def breakdown(group: Group) -> Breakdown:
    """Sort a group's failures by their cause."""
    by_cause: dict[str, list[_Case]] = defaultdict(list)
    for row in group.rows:
        for episode, failure in failures_of(group.outputs, row).items():
            by_cause[failure.cause].append(_Case(row["seed"], episode, failure))
    seeds = [row["seed"] for row in group.rows]
    starts_mm = _starts_mm(group) if by_cause else {}
    course = course_of(group.rows[0]["task"])
    causes = [_count(cases, seeds, starts_mm, course) for cases in by_cause.values()]
    failed_episodes = {case.episode for cases in by_cause.values() for case in cases}
    return Breakdown(
        variant=group.variant,
        protocol=group.rows[0]["protocol"],
        condition=group.condition,
        seeds=seeds,
        episodes=sum(row["episodes"] for row in group.rows),
        failures=sum(cause.count for cause in causes),
        causes=sorted(causes, key=lambda cause: -cause.count),
        starts_mm=list(starts_mm.values()),
        start_pattern=start_pattern(starts_mm, failed_episodes),
    )
