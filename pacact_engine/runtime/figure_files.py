"""Writing every figure of a `pacact run`, in every format."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from pacact_engine.analysis.figures import catalog
from pacact_engine.analysis.figures.description import Figure
from pacact_engine.analysis.figures.export import MEDIA_TYPES, export_all
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.rows import Row

_FIGURES_PER_PROCESS = 4
"""A process spends as long on loading matplotlib as on a few figures."""


def _tested_in_full(rows: list[Row]) -> list[Row]:
    """Leave out a run's conditions with fewer episodes than its first. They get no figures of their own."""
    return [row for row in rows if row["episodes"] >= rows[0]["episodes"]]


def _figures(outputs: Outputs) -> dict[str, Figure]:
    """Return the figures by their files' stems. Those of the first seed and condition have no suffix."""
    figures = {name: catalog.describe(outputs, name) for name in catalog.NAMES}
    rows = [row for run in outputs.tested for row in _tested_in_full(outputs.rows_of(run))]
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    places = list(dict.fromkeys((row["seed"], row["condition"]) for row in rows))
    for seed, condition in places[1:]:
        suffix = f"-seed{seed}"
        if len(conditions) > 1:
            suffix += f"-condition{conditions.index(condition)}"
        for name in catalog.OF_ONE_SEED:
            figures[name + suffix] = catalog.describe(outputs, name, seed, condition)
    return {stem: figure for stem, figure in figures.items() if figure.panels}


def _write(figure: Figure, stem: Path) -> None:
    for extension, content in export_all(figure, MEDIA_TYPES).items():
        stem.with_name(f"{stem.name}.{extension}").write_bytes(content)


def write_figures(outputs: Outputs, folder: Path, processes: int) -> None:
    """Draw the figures into `folder`, in up to `processes` processes. Each takes about a second."""
    folder.mkdir(exist_ok=True)
    figures = _figures(outputs)
    processes = min(processes, len(figures) // _FIGURES_PER_PROCESS)
    if processes < 2:
        for stem, figure in figures.items():
            _write(figure, folder / stem)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_write, figures.values(), [folder / stem for stem in figures]))
