"""Single test episodes, to filter and sort."""

import math
from typing import Any, Final, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.rows import Row
from pacact_engine.core.features import Array

Order = Literal["peak", "reading", "steps", "episode"]
_COLUMNS = {"peak": "max_peak_force_n", "reading": "max_force_n", "steps": "steps", "episode": "episode"}
_SHOWN = (
    "episode",
    "end_reason",
    "steps",
    "clipped_steps",
    "regions",
    "max_force_n",
    "max_peak_force_n",
    "part_x_mm",
    "part_y_mm",
)
_OF_ROW: Final = ("variant", "seed", "condition", "protocol")


class EpisodeQuery(BaseModel):
    protocol: str | None = Field(None, description="By default `completion`, if it was run.")
    variant: str | None = None
    seed: int | None = None
    condition: str | None = None
    end_reason: str | None = None
    min_peak_n: FiniteFloat | None = None
    min_reading_n: FiniteFloat | None = None
    sort: Order = Field("peak", description="Largest first, but for `episode`.")
    page: int = Field(1, ge=1, le=10**6)
    size: int = Field(50, ge=1, le=500)


def _matching(table: Columns, query: EpisodeQuery) -> Array:
    """Return which episodes pass the filters. One without force passes no filter on force."""
    kept = np.ones(len(table["episode"]), bool)
    for column, least_n in (("max_peak_force_n", query.min_peak_n), ("max_force_n", query.min_reading_n)):
        if least_n:
            kept &= table.get(column, np.nan) >= least_n
    if query.end_reason:
        kept &= table["end_reason"] == query.end_reason
    return kept


def _item(row: Row, table: Columns, index: int) -> dict[str, Any]:
    item: dict[str, Any] = {key: row[key] for key in _OF_ROW}
    item["max_limit_n"] = row["max_limit_n"]
    for name in _SHOWN:
        value = table[name].item(index) if name in table else None
        item[name] = None if isinstance(value, float) and math.isnan(value) else value
    return item


def browse(outputs: Outputs, query: EpisodeQuery) -> dict[str, Any]:
    """Return one page of test episodes. What an episode did not measure is None, and sorts last."""
    wanted = query.model_dump() | {"protocol": query.protocol or outputs.main_protocol}
    rows = [row for row in outputs.rows if all(wanted[key] in (None, row[key]) for key in _OF_ROW)]
    tables = [outputs.table(row, "episodes") for row in rows]
    places: list[tuple[int, int]] = []
    keys: list[float] = []
    for number, table in enumerate(tables):
        indices = np.flatnonzero(_matching(table, query))
        places += [(number, index) for index in indices.tolist()]
        keys += table.get(_COLUMNS[query.sort], np.full(len(table["episode"]), np.nan))[indices].tolist()
    sign = 1 if query.sort == "episode" else -1
    first = (query.page - 1) * query.size
    order = np.argsort(sign * np.array(keys), kind="stable")[first : first + query.size]
    shown = [places[position] for position in order]
    return {
        "items": [_item(rows[number], tables[number], index) for number, index in shown],
        "total": len(places),
        "page": query.page,
        "pages": max(1, math.ceil(len(places) / query.size)),
    }
