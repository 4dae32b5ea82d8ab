"""A report's blocks with their figures and tables worked out, or with the reason why one is empty."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from fastapi import HTTPException

from pacact_backend.jobs import damage
from pacact_backend.reports.schemas import Block, BlockChoices, FigureBlock, TableBlock, TextBlock
from pacact_backend.results.service import load_selection
from pacact_backend.web.dependencies import Parts
from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures import export as figures
from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.analysis.tables.description import Table
from pacact_engine.core.errors import PacactError, UnreadableError

_NO_SUCH_PANELS = "The figure has none of the panels that were chosen. Choose them again."
_NEEDS = {
    "reward-terms": "post-training to have started",
    "ablation-curves": "post-training to have started",
    "arc-length": "a test episode that succeeded",
    "data-scaling": "tested variants that differ in demos.episodes alone",
    "sweep": "tests at two or more values of a swept setting",
    "disturbances": "tests under two or more conditions",
    "paired": "two or more tested variants",
    "settings": "variants whose settings differ",
    "force": "tests under the force protocol",
    "forecasts": "a tested FACT policy",
    **dict.fromkeys(
        ("offline", "offline-joints", "offline-episodes", "predicted-actions"),
        "a finished run without a task",
    ),
    "trials": "a real trial of one of these checkpoints",
    "trial-forces": "a real trial with a force log",
    "unpaired": "real trials of a checkpoint that was tested in simulation, or of two variants",
}


@dataclass
class Part:
    """One block, ready to show."""

    block: Block
    number: int = 0
    """Among the figures, or among the tables."""
    figure: Figure | None = None
    table: Table | None = None
    reason: str | None = None
    """Why a figure or a table has nothing to show. Then both are None."""
    _files: dict[str, bytes] = field(default_factory=dict)

    @property
    def caption(self) -> str:
        """Such as "Table 2. Test results"."""
        assert not isinstance(self.block, TextBlock)
        text = self.block.caption or (self.table.title if self.table else "")
        return f"{self.block.kind.title()} {self.number}. {text}".strip()

    def files(self, *extensions: str) -> dict[str, bytes]:
        """The figure's files by extension. Each is drawn once."""
        assert self.figure and isinstance(self.block, FigureBlock)
        self._files |= figures.export_all(self.figure, set(extensions) - set(self._files), self.block.size)
        return self._files

    def data_url(self) -> str:
        """The figure as an address that holds it whole."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.files('svg')['svg']).decode()}"


def _choices(outputs: Outputs, block: FigureBlock | TableBlock) -> BlockChoices:
    """A list is empty if the block does not read that setting."""
    choices = BlockChoices()
    if isinstance(block, TableBlock):
        if block.name == "paired":
            choices.baselines = list(dict.fromkeys(row["variant"] for row in outputs.rows))
            choices.labels = {row["variant"]: row["label"] for row in outputs.rows if row["swept"]}
        elif block.name == "unpaired":
            choices.baselines = list(dict.fromkeys(trials.variant for trials in outputs.real if trials.run))
        return choices
    if block.name in catalog.OF_ONE_SEED:
        choices.seeds = list(dict.fromkeys(run.seed for run in (*outputs.tested, *outputs.untested)))
    if block.name not in (*catalog.OF_TRAINING, "disturbances", "predicted-actions"):
        choices.conditions = list(dict.fromkeys(row["condition"] for row in outputs.rows))
    return choices


def _why_empty(outputs: Outputs, block: FigureBlock | TableBlock) -> str:
    choices = _choices(outputs, block)
    settings: list[tuple[str, object, Sequence[object]]]
    if isinstance(block, FigureBlock):
        settings = [("seed", block.seed, choices.seeds), ("condition", block.condition, choices.conditions)]
    else:
        settings = [("baseline", block.baseline, choices.baselines)]
    for setting, chosen, tested in settings:
        if tested and chosen not in (None, "", *tested):
            listed = ", ".join(map(str, tested))
            return f"These experiments have no test with the {setting} {chosen}. They have: {listed}."
    usual = "training to have started" if block.name in catalog.OF_TRAINING else "a finished test"
    return f"This {block.kind} has no data yet. It needs {_NEEDS.get(block.name, usual)}."


def _fill(part: Part, outputs: Outputs) -> None:
    block = part.block
    if isinstance(block, FigureBlock):
        whole = catalog.describe(outputs, block.name, block.seed, block.condition)
        if not whole.panels:
            part.reason = _why_empty(outputs, block)
        elif block.panels and min(block.panels) >= len(whole.panels):
            part.reason = _NO_SUCH_PANELS
        else:
            part.figure = figures.edited(whole, block.labels, block.panels)
    elif isinstance(block, TableBlock):
        table = TABLES[block.name](outputs, block.baseline)
        if table.rows:
            part.table = table
        else:
            part.reason = _why_empty(outputs, block)


def resolved(services: Parts, blocks: Sequence[Block]) -> list[Part]:
    """A block whose experiment is deleted or damaged says so, and the rest of the report stands."""
    load = cache(lambda numbers: load_selection(services, numbers))
    counts = Counter[str]()
    parts = []
    for block in blocks:
        counts[block.kind] += 1
        part = Part(block, counts[block.kind])
        parts.append(part)
        if isinstance(block, TextBlock):
            continue
        try:
            _fill(part, load(tuple(block.experiments)))
        except HTTPException as error:
            part.reason = error.detail
        except UnreadableError as error:
            part.reason = damage.explain_unreadable(services.database, error.path) or str(error)
        except PacactError as error:
            part.reason = str(error)
    return parts


def choices(services: Parts, block: FigureBlock | TableBlock) -> BlockChoices:
    """What the editor offers for a block."""
    outputs = load_selection(services, block.experiments)
    part = Part(block)
    _fill(part, outputs)
    offered = _choices(outputs, block)
    offered.reason = part.reason
    offered.has_data = part.reason in (None, _NO_SUCH_PANELS)
    return offered
