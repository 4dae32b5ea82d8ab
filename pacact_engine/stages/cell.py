"""Import a cell: build it, try its demonstrator, draw it, and keep the files that it was built from."""

import shutil
from typing import Any

import numpy as np

from pacact_engine.cells import preview
from pacact_engine.cells.building import build_cell, facts_of
from pacact_engine.cells.folder import CellFolder
from pacact_engine.cells.report import SOURCE, CellReport
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.cell_facts import cell_digest


def _keep_source(source: CellFolder, context: Context) -> None:
    for path in source.sizes:
        copy = context.folder / SOURCE / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.root / path, copy)


def run(job: StageJob, context: Context) -> dict[str, Any]:
    """Refuse a cell that cannot be trained in, and name the cause and its place."""
    source = CellFolder(context.input)
    built = build_cell(source)
    cell = built.cell
    cell.write(context.folder)
    facts = facts_of(cell, cell_digest(context.folder))
    facts.register(context.folder)
    context.progress(1, 3, dict)

    played = preview.play(facts.task, context.tick)
    trial = preview.judge(built, played)
    context.progress(2, 3, dict)
    preview.write_pictures(built, facts.task, played, trial.shown.episode, context.folder)
    _keep_source(source, context)
    context.progress(3, 3, dict)
    report = CellReport(
        facts=facts,
        file=cell.layout.file,
        joints=[link.joint for link in cell.layout.links],
        length_mm=round(cell.route.length_mm, 1),
        steepest_deg=round(np.degrees(np.arccos(min(cell.route.normals[:, 2].min(), 1))), 1),
        triangles=len(cell.faces),
        demonstrator=trial,
    )
    return report.model_dump(mode="json")
