"""One trial, as its files give it."""

from dataclasses import dataclass
from pathlib import Path

from pacact_engine.core.features import Array
from pacact_engine.core.wording import counted
from pacact_engine.data.trials.force_logs import ForceLog
from pacact_engine.data.trials.outcomes import Outcome

LONGEST_S = 86_400
MAX_NOTES = 5000
_ZEROED_N = 3.0
_SHORT_LOG_SHARE = 0.5


@dataclass(frozen=True)
class Forces:
    """What is kept of a force log."""

    by_step: Array
    """(control steps, 2): the reading at each step's end, and the peak within it, in N."""
    span_s: float
    start_n: float
    skipped: int

    @classmethod
    def of(cls, log: ForceLog, control_hz: float) -> "Forces":
        """Reduce a log to the policy's control steps. No peak is lost."""
        return cls(
            log.by_control_step(control_hz), float(log.times_s[-1]), float(log.force_n[0]), log.skipped
        )


@dataclass(frozen=True)
class NewTrial:
    """A trial that has been read, and is not stored yet."""

    name: str
    outcome: Outcome
    given_duration_s: float | None = None
    notes: str = ""
    forces: Forces | None = None
    force_file: Path | None = None
    video_file: Path | None = None

    @property
    def duration_s(self) -> float | None:
        """As it was given, or else as long as the force log."""
        if self.given_duration_s is None and self.forces:
            return self.forces.span_s
        return self.given_duration_s

    @property
    def remarks(self) -> list[str]:
        """Whatever makes its forces doubtful."""
        if not self.forces:
            return []
        remarks = []
        if self.forces.skipped:
            remarks.append(f"Its force log has {counted(self.forces.skipped, 'sample')} without a value.")
        if self.forces.start_n > _ZEROED_N:
            remarks.append(f"Its force starts at {self.forces.start_n:.1f} N. Was the sensor zeroed?")
        if self.duration_s and not (
            _SHORT_LOG_SHARE * self.duration_s <= self.forces.span_s <= 10 * self.duration_s
        ):
            remarks.append(f"It took {self.duration_s:.1f} s, and its force log {self.forces.span_s:.1f} s.")
        return remarks


def checked_duration(seconds: float) -> float | None:
    """Return a duration, or None for NaN. Raise a `ValueError` if no trial takes that long."""
    if seconds < 0 or seconds > LONGEST_S:
        raise ValueError("is not a duration of 0 s to a day")
    return seconds if seconds >= 0 else None
