"""A stage's one link to the world, the same under `pacact run` and under a worker."""

import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import METRICS, RESUME
from pacact_engine.core.snapshot import read_snapshot, write_snapshot

DEFAULT_CACHE_BUDGET_GB = 20.0

Event = dict[str, Any]
"""By `type`: `metrics` (step, wall_time, values), `history` (all rows so far), `progress` (done, total, seconds),
`log` (message) and `alive`."""


class StoppedError(Exception):
    """The stage saved its state and stopped, as it was asked to."""


def cache_budget_bytes() -> int:
    text = os.environ.get("PACACT_CACHE_BUDGET_GB") or DEFAULT_CACHE_BUDGET_GB
    try:
        return int(1e9 * float(text))
    except (ValueError, OverflowError):
        raise PacactError(f"PACACT_CACHE_BUDGET_GB must be a number, not {text!r}") from None


@dataclass
class Context:
    folder: Path
    """For output. It may hold the work of an earlier attempt."""
    inputs: Sequence[Path]
    """The folders of all that the job is made from, oldest first."""
    cache: Path
    emit: Callable[[Event], None]
    stop_requested: Callable[[], bool]
    checkpoint_interval_s: float = 15.0
    api_key: str = field(default="", repr=False)
    """Of the policy server that the job calls. It is kept out of the job, which everyone can read."""

    def __post_init__(self) -> None:
        self._started = self._saved = self._ticked = time.monotonic()
        self._rows = 0

    @property
    def input(self) -> Path:
        return self.inputs[-1]

    @property
    def seconds(self) -> float:
        """Time spent on the work that is kept, over all attempts."""
        return time.monotonic() - self._started

    def log(self, message: str) -> None:
        self.emit({"type": "log", "message": message})

    def tick(self) -> None:
        """Show that a long step is still moving."""
        if time.monotonic() - self._ticked > 1:
            self._ticked = time.monotonic()
            self.emit({"type": "alive"})

    def metrics(self, step: int, values: dict[str, float], wall_time: float | None = None) -> None:
        """Log a point of each of these curves. Its `wall_time`, in seconds since 1970, is by default now."""
        row = {
            "step": step,
            "wall_time": wall_time or time.time(),
            "values": {name: float(value) for name, value in values.items()},
        }
        with (self.folder / METRICS).open("a") as file:
            file.write(json.dumps(row) + "\n")
        self._rows += 1
        self.emit({"type": "metrics", **row})

    def restore(self) -> dict[str, Any] | None:
        """The latest state that can be read, if any. Metrics logged after it are dropped."""
        saved: dict[str, Any] = {"state": None, "rows": 0, "seconds": 0.0}
        for path in (self.folder / name for name in RESUME if (self.folder / name).exists()):
            try:
                saved = read_snapshot(path)
            except SafetensorError:
                self.log(f"{path.name} is damaged, and is skipped")
                path.unlink()  # Or the next save would put it in the place of the good one.
            else:
                self.log("Resuming from the last saved state")
                break
        self._rows, self._started = saved["rows"], self._started - saved["seconds"]
        metrics = self.folder / METRICS
        kept = metrics.read_text().splitlines(keepends=True)[: self._rows] if self._rows else []
        with atomic(metrics) as scratch:
            scratch.write_text("".join(kept))
        self.emit({"type": "history", "rows": [json.loads(line) for line in kept]})
        return saved["state"]

    def progress(self, done: int, total: int, state: Callable[[], dict[str, Any]]) -> None:
        """Call between iterations. Saves `state()` now and then, and before it raises `StoppedError`."""
        self.emit({"type": "progress", "done": min(done, total), "total": total, "seconds": self.seconds})
        stopping = done < total and self.stop_requested()
        if stopping or time.monotonic() - self._saved >= self.checkpoint_interval_s:
            latest, previous = (self.folder / name for name in RESUME)
            if latest.exists():
                latest.replace(previous)
            write_snapshot(latest, {"state": state(), "rows": self._rows, "seconds": self.seconds})
            self._saved = time.monotonic()
        if stopping:
            raise StoppedError
