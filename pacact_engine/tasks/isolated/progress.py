"""The signals from which the benchmarks' training rewards are made."""

from collections.abc import Sequence

from pacact_engine.core.features import BENCHMARK_SCORE

SIGNALS = {"progress_mm": "mm", "new_milestones": "", BENCHMARK_SCORE: ""}


class Progress:
    """Follows one episode.

    `progress_mm` is the fall in a distance still to go, which depends on the state alone. So its sum over an
    episode does too, and no detour earns more than the direct way.
    """

    def __init__(self) -> None:
        self.milestones = 0
        """The furthest that the episode has reached."""
        self._remaining_mm: float | None = None

    def signals(self, remaining_mm: float, reached: Sequence[bool], score: float) -> dict[str, float]:
        """Take the next state, in which each milestone holds or not, and return its signals."""
        before_mm = remaining_mm if self._remaining_mm is None else self._remaining_mm
        furthest = max((number for number, holds in enumerate(reached, start=1) if holds), default=0)
        new_milestones = max(furthest - self.milestones, 0)
        self._remaining_mm = remaining_mm
        self.milestones += new_milestones
        return {
            "progress_mm": float(before_mm - remaining_mm),
            "new_milestones": float(new_milestones),
            BENCHMARK_SCORE: float(score),
        }
