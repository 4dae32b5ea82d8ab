"""The cell that a spec names, and the settings whose defaults it decides."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.cell_facts import CellFacts, JobCell
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.groups import Changes
from pacact_engine.spec.task_info import CELL
from pacact_engine.spec.variants import as_changes, changed, variants

if TYPE_CHECKING:
    from pacact_engine.planning.stored import FindStored

_RANGE = "position_range_mm"
CELL_DEFAULTS: dict[str, Callable[[CellFacts], float]] = {
    f"randomise.{_RANGE}": lambda facts: facts.range_mm,
    "reward.force_threshold_n": lambda facts: facts.force_limits.high_n,
}


def find_cell(spec: Spec, find_stored: "FindStored") -> JobCell | None:
    """Return the cell of a spec whose task is `cell`, and make its task known."""
    if spec.task != CELL:
        return None
    if not spec.cell:
        raise SpecError(Problem("cell", "is required on this task. Import a cell, and give its id"))
    stored = find_stored(spec.cell)
    if stored is None or stored.job.stage != "cell":
        raise SpecError(Problem("cell", f"no imported cell has the id {spec.cell}"))
    facts = CellFacts.model_validate(stored.result["facts"])
    facts.register()
    return JobCell(job=spec.cell, facts=facts)


def with_cell_defaults(spec: Spec, find_stored: "FindStored") -> Spec:
    """Write the cell's range and force threshold into the spec, wherever that does not give its own."""
    cell = find_cell(spec, find_stored)
    if cell is None:
        return spec
    every = variants(spec)
    values = {
        path: default(cell.facts)
        for path, default in CELL_DEFAULTS.items()
        if path not in spec.given
        and any(path in variant.usage.paths and variant.source(path) == path for variant in every)
    }
    conditions = tuple(
        condition
        if _RANGE in condition.model_fields_set
        else condition.model_copy(update={_RANGE: cell.facts.range_mm})
        for condition in spec.evaluation.conditions
    )
    groups = dict(changed(spec.recipe, as_changes(values), "cell"))
    groups["evaluation"] = spec.evaluation.model_copy(update={"conditions": conditions})
    return spec.model_copy(update=groups)


def settings_of_cell(spec: dict[str, Any]) -> Changes:
    """Return what a resolved spec must keep when it is shortened, since the cell's values would take its place."""
    kept = as_changes({path: spec[path.partition(".")[0]][path.partition(".")[2]] for path in CELL_DEFAULTS})
    return kept | {"evaluation": {"conditions": spec["evaluation"]["conditions"]}}
