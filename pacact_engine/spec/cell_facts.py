"""What planning and the figures know of one imported cell, which makes it a task of its own.

A spec says `task: cell`, and names the import. Its jobs carry the cell's facts, and their task is `cell-HASH`.
So two cells never share a job or a row, and whoever reads a job can look its task up by name.
"""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import STATE
from pacact_engine.core.files import reading
from pacact_engine.core.layout import CELL_ARRAYS, CELL_LAYOUT
from pacact_engine.robots.chain import Chain
from pacact_engine.spec.drawing import Drawing
from pacact_engine.spec.fields import Settings, StoredId
from pacact_engine.spec.task_info import CELL, ForceLimits
from pacact_engine.spec.tasks import TASKS


def cell_digest(folder: Path) -> str:
    """Return a hash of a stored cell."""
    digest = hashlib.sha256()
    for name in (CELL_LAYOUT, CELL_ARRAYS):
        with reading(folder / name) as path:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class CellFacts(Settings):
    """Where one cell's description differs from that of the task `cell`."""

    digest: str
    """Of the files that its simulator is built from."""
    arm: Chain
    action_limits: tuple[tuple[float, ...], tuple[float, ...]]
    force_limits: ForceLimits
    range_mm: float
    drawing: Drawing

    @cached_property
    def task(self) -> str:
        """The name of its task."""
        return f"{CELL}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]}"

    def register(self, folder: Path | None = None) -> None:
        """Make its task known to this process. To simulate it, give the `folder` of its import."""
        if folder is None and self.task in TASKS:
            return
        if folder and cell_digest(folder) != self.digest:
            raise PacactError("The cell's stored files have changed since its import. Import it again.")
        usual = TASKS[CELL]
        info = replace(
            usual,
            arm=self.arm,
            inputs=usual.inputs | {STATE: (len(self.arm.axes),)},
            action_limits=self.action_limits,
            force_limits=self.force_limits,
            drawing=self.drawing,
            folder=folder,
        )
        TASKS.add_instance(self.task, info, of=CELL)


class JobCell(Settings):
    """The cell that a job runs in."""

    job: StoredId
    """The import that holds its files."""
    facts: CellFacts
