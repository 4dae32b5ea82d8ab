"""Why an episode failed, worked out from its recorded steps and from what its task declares.

The episode is read from its last milestone on, up to the moment at which it was lost: when the tool had gone past
the next milestone, or else its end. What was amiss at that moment is the cause. A cause that needs something
which the task does not record is never given.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pacact_engine.analysis.course import Course, course_of
from pacact_engine.analysis.episodes import (
    PART_POSITION,
    POLICY_FAULT,
    POSITION,
    SIMULATOR_FAULT,
    TERMINATED,
    Columns,
)
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.recordings import read_recorded
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array

_TITLES = {
    "no-contact": "never made contact",
    "left-path": "left the path",
    "lost-contact": "lost contact",
    "stalled": "stalled",
    "too-much-force": "pressed too hard",
    "dropped": "dropped the object",
    "clipped": "asked for actions beyond the limits",
    "unfinished": "reached every milestone without succeeding",
    "time-out": "ran out of time",
    "terminated": "ended by the task's rules",
    "policy-fault": "ended in a policy fault",
    "simulator-fault": "ended in a simulator fault",
}
_MISSED = "missed-"
CAUSE_PATTERN = rf"^({'|'.join(_TITLES)}|{_MISSED}[1-9][0-9]{{0,3}})$"
"""A cause is one of the fixed names, or `missed-N` for milestone N, counted from 1."""

_FAULTS = {POLICY_FAULT: "policy-fault", SIMULATOR_FAULT: "simulator-fault"}
_LOOSE_HEIGHT = "loose_z_mm"
_LIFTED_MM = 20.0
"""An object that has risen this far is held. One that then sinks this far from the tool has been dropped."""
_LASTING_S = 0.5
"""Clipping and loss of contact count once they fill most of this time."""
_LAST_SHARE = 0.2
"""In this last share of its episode, a stalled tool stands still and a slow one still advances."""
_STILL_SHARE = 0.05
_STILL_MM = 1.0
"""A tool stands still within that share of its whole path's extent, or within this distance."""


class Failure(NamedTuple):
    """What went wrong in one episode, and where."""

    cause: str
    step: int
    """The control step at which it began."""
    milestones: int
    """How many had been reached by then."""
    place_mm: tuple[float, float] | None
    """Where the tool was then, in the frame of the task's drawing."""


def cause_title(cause: str, course: Course) -> str:
    """Return a cause in words that can follow "It"."""
    if cause.startswith(_MISSED):
        return f"missed {course.milestone_name(int(cause.removeprefix(_MISSED)))}"
    return _TITLES[cause]


def possible_causes(course: Course) -> list[str]:
    """Return the causes that a filter offers for a task."""
    return [*(f"{_MISSED}{number}" for number in range(1, course.milestones + 1)), *_TITLES]


def _first(holds: Array, start: int = 0) -> int | None:
    """Return the first step, from `start` on, at which something holds."""
    steps = np.flatnonzero(holds[start:])
    return start + int(steps[0]) if len(steps) else None


def _onset(holds: Array, step: int) -> int:
    """Return the step since which something has held without a break, up to `step`."""
    breaks = np.flatnonzero(~holds[: step + 1])
    return int(breaks[-1]) + 1 if len(breaks) else 0


@dataclass(frozen=True)
class _Episode:
    """One episode of at least one step. A mask has a value for each step, and is false without its signal."""

    steps: Columns
    part_mm: Array
    course: Course

    @property
    def last(self) -> int:
        return len(self.steps["step"]) - 1

    @property
    def late(self) -> int:
        """The step at which the last share of the episode begins."""
        return int((1 - _LAST_SHARE) * self.last)

    @property
    def never(self) -> Array:
        return np.zeros(self.last + 1, bool)

    @cached_property
    def tip_mm(self) -> Array | None:
        """(steps, 3), in the frame of the task's drawing."""
        if POSITION[0] not in self.steps:
            return None
        tip_mm = np.column_stack([self.steps[name] for name in POSITION])
        return tip_mm - self.part_mm if self.course.is_centred_on_part else tip_mm

    @cached_property
    def milestones(self) -> Array:
        """How many had been reached at each step."""
        return np.maximum.accumulate(self.steps.get("regions", self.never)).astype(int)

    @property
    def reached(self) -> int:
        return int(self.milestones[-1])

    @cached_property
    def first_contact(self) -> int | None:
        """None if the tool touched nothing. Without force, the first step."""
        if "peak_force_n" not in self.steps:
            return 0
        return _first(self.steps["peak_force_n"] >= self.course.limits.contact_n)

    @cached_property
    def leg_start(self) -> int:
        """The step of the last milestone, or before any, of the first contact."""
        return int(np.argmax(self.milestones)) if self.reached else self.first_contact or 0

    def _lasting(self, holds: Array) -> Array:
        window = max(1, round(_LASTING_S * self.course.control_hz))
        return np.convolve(holds, np.ones(window))[: len(holds)] > window / 2

    def clipped(self) -> Array:
        return self._lasting(self.steps.get("clipped", self.never))

    def has_pressed_too_hard(self) -> Array:
        """Since the last milestone."""
        is_over = self.steps.get("peak_force_n", self.never) > self.course.limits.max_n
        is_over[: self.leg_start] = False
        return np.logical_or.accumulate(is_over)

    def off_path(self, tolerances: float) -> Array:
        """The path begins at the first milestone."""
        if self.tip_mm is None or not self.course.has_path:
            return self.never
        is_off = self.course.off_path_mm(self.tip_mm[:, :2]) > tolerances * self.course.tolerance_mm
        return is_off & (self.milestones > 0)

    def out_of_contact(self) -> Array:
        """Where the task asks for contact. Release 0.1.0 did not store the signal, so there the force tells."""
        if "lost_contact" in self.steps:
            return self._lasting(self.steps["lost_contact"] > 0.5)
        if not self.course.needs_contact or "force_n" not in self.steps:
            return self.never
        return self._lasting((self.steps["force_n"] < self.course.limits.contact_n) & (self.milestones > 0))

    def dropped_at(self) -> int | None:
        if self.tip_mm is None or _LOOSE_HEIGHT not in self.steps:
            return None
        height_mm = self.steps[_LOOSE_HEIGHT]
        lifted = _first(height_mm > height_mm[0] + _LIFTED_MM, self.leg_start)
        if lifted is None:
            return None
        below_tool_mm = self.tip_mm[:, 2] - height_mm
        has_left_tool = below_tool_mm > below_tool_mm[lifted] + _LIFTED_MM
        has_fallen = height_mm < np.maximum.accumulate(height_mm) - _LIFTED_MM
        return _first(has_left_tool & has_fallen, lifted)

    def passing(self) -> tuple[int, int] | None:
        """Return the steps at which the tool was nearest the next region, and at which it had clearly gone by."""
        if self.tip_mm is None or self.first_contact is None or self.reached >= len(self.course.regions_mm):
            return None
        offsets_mm = self.tip_mm[self.leg_start :, :2] - self.course.regions_mm[self.reached]
        distance_mm = np.linalg.norm(offsets_mm, axis=1)
        gone = _first(distance_mm > np.minimum.accumulate(distance_mm) + 2 * self.course.tolerance_mm)
        if gone is None:
            return None
        return self.leg_start + int(np.argmin(distance_mm[:gone])), self.leg_start + gone

    def stalled_at(self) -> int | None:
        if self.tip_mm is None:
            return None
        radius_mm = max(_STILL_MM, _STILL_SHARE * float(np.linalg.norm(np.ptp(self.tip_mm, axis=0))))
        is_still = np.linalg.norm(self.tip_mm - self.tip_mm[-1], axis=1) <= radius_mm
        onset = _onset(is_still, self.last)
        return max(onset, self.leg_start) if onset <= self.late else None

    def still_advances(self) -> bool:
        progress = self.steps.get("coverage", self.milestones)
        return bool(progress[self.late :].max() > progress[: self.late + 1].max())


def _gap_in_path(episode: _Episode) -> tuple[str, int]:
    """Explain an episode that touched every region, by what spoilt most of the way between them."""
    end = episode.leg_start + 1
    gaps = {"left-path": episode.off_path(1)[:end], "lost-contact": episode.out_of_contact()[:end]}
    cause = max(gaps, key=lambda name: gaps[name].sum())
    step = _first(gaps[cause])
    return ("unfinished", episode.leg_start) if step is None else (cause, step)


def _cause_and_step(episode: _Episode, end_reason: str) -> tuple[str, int]:
    course = episode.course
    if end_reason in _FAULTS:
        return _FAULTS[end_reason], episode.last
    if course.has_path and episode.reached >= course.milestones:
        return _gap_in_path(episode)
    if (dropped := episode.dropped_at()) is not None:
        return "dropped", dropped

    passing = episode.passing()
    lost_at = passing[1] if passing else episode.last
    amiss = {
        "too-much-force": episode.has_pressed_too_hard(),
        "clipped": episode.clipped(),
        "left-path": episode.off_path(2),
        "lost-contact": episode.out_of_contact(),
    }
    onsets = {cause: _onset(holds, lost_at) for cause, holds in amiss.items() if holds[lost_at]}
    if onsets:
        return min(onsets.items(), key=lambda item: item[1])

    missed = f"{_MISSED}{episode.reached + 1}"
    stalled = episode.stalled_at()
    if passing:
        return missed, passing[0]
    if end_reason == TERMINATED:
        return "terminated", episode.last
    if episode.first_contact is None and not episode.reached:
        return "no-contact", episode.last if stalled is None else stalled
    if stalled is not None:
        return "stalled", stalled
    if episode.still_advances() or not course.milestones:
        return "time-out", episode.last
    return missed if episode.reached < course.milestones else "unfinished", episode.last


def diagnose(episodes: Columns, steps: Columns, course: Course) -> dict[int, Failure]:
    """Return the failure of each episode that did not succeed, by the episode's seed."""
    failures = {}
    for index in np.flatnonzero(~episodes["success"]):
        seed, end_reason = int(episodes["episode"][index]), str(episodes["end_reason"][index])
        own = np.flatnonzero(steps["episode"] == seed)
        if not len(own):
            failures[seed] = Failure(_FAULTS.get(end_reason, "terminated"), 0, 0, None)
            continue
        part_mm = np.array([episodes[name][index] if name in episodes else 0.0 for name in PART_POSITION])
        episode = _Episode({name: values[own] for name, values in steps.items()}, part_mm, course)
        cause, step = _cause_and_step(episode, end_reason)
        place_mm = None
        if episode.tip_mm is not None:
            place_mm = float(episode.tip_mm[step, 0]), float(episode.tip_mm[step, 1])
        failures[seed] = Failure(cause, step, int(episode.milestones[step]), place_mm)
    return failures


@lru_cache(maxsize=4096)
def _diagnose_files(episodes_file: Path, steps_file: Path, task: str) -> dict[int, Failure]:
    """A finished job's files never change, so this is kept."""
    return diagnose(read_recorded(episodes_file, task), read_recorded(steps_file, task), course_of(task))


def failures_of(outputs: Outputs, row: Row) -> dict[int, Failure]:
    """Return the failures of one test, by the episode's seed. The answer is shared, and is not to be changed."""
    if row["successes"] == row["episodes"]:
        return {}
    files = outputs.locate(row["episodes_file"]), outputs.locate(row["steps_file"])
    return _diagnose_files(*files, row["task"])
