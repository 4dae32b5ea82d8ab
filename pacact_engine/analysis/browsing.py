"""Single test episodes, to filter and sort."""

import math
from typing import Any, Final, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from pacact_engine.analysis.causes import CAUSE_PATTERN, cause_title, failures_of
from pacact_engine.analysis.course import course_of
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


class RowQuery(BaseModel):
    """Which tests are meant."""

    protocol: str | None = Field(None, description="By default `completion`, if it was run.")
    variant: str | None = None
    seed: int | None = None
    condition: str | None = None

    def rows(self, outputs: Outputs) -> list[Row]:
        """Return the tests that match."""
        wanted = self.model_dump() | {"protocol": self.protocol or outputs.main_protocol}
        return [row for row in outputs.rows if all(wanted[key] in (None, row[key]) for key in _OF_ROW)]


class EpisodeQuery(RowQuery):
    """Which episodes of those tests are meant, and in what order."""

    end_reason: str | None = None
    cause: str | None = Field(
        None, pattern=CAUSE_PATTERN, description="Why it failed, such as `stalled` or `missed-2`."
    )
    min_peak_n: FiniteFloat | None = None
    min_reading_n: FiniteFloat | None = None
    sort: Order = Field("peak", description="Largest first, but for `episode`.")
    page: int = Field(1, ge=1, le=10**6)
    size: int = Field(50, ge=1, le=500)


def _matching(outputs: Outputs, row: Row, table: Columns, query: EpisodeQuery) -> Array:
    """Return which episodes pass the filters. One without force passes no filter on force."""
    kept = np.ones(len(table["episode"]), bool)
    for column, least_n in (("max_peak_force_n", query.min_peak_n), ("max_force_n", query.min_reading_n)):
        if least_n:
            kept &= table.get(column, np.nan) >= least_n
    if query.end_reason:
        kept &= table["end_reason"] == query.end_reason
    if query.cause:
        failures = failures_of(outputs, row)
        episodes = [episode for episode, failure in failures.items() if failure.cause == query.cause]
        kept &= np.isin(table["episode"], episodes)
    return kept


def _item(outputs: Outputs, row: Row, table: Columns, index: int) -> dict[str, Any]:
    item: dict[str, Any] = {key: row[key] for key in _OF_ROW}
    item["max_limit_n"] = row["max_limit_n"]
    for name in _SHOWN:
        value = table[name].item(index) if name in table else None
        item[name] = None if isinstance(value, float) and math.isnan(value) else value
    failure = None if table["success"][index] else failures_of(outputs, row)[item["episode"]]
    item["cause"] = failure.cause if failure else None
    item["cause_title"] = cause_title(failure.cause, course_of(row["task"])) if failure else None
    item["cause_step"] = failure.step if failure else None
    return item


def browse(outputs: Outputs, query: EpisodeQuery) -> dict[str, Any]:
    """Return one page of test episodes. What an episode did not measure is None, and sorts last."""
    rows = query.rows(outputs)
    tables = [outputs.table(row, "episodes") for row in rows]
    places: list[tuple[int, int]] = []
    keys: list[float] = []
    for number, table in enumerate(tables):
        indices = np.flatnonzero(_matching(outputs, rows[number], table, query))
        places += [(number, index) for index in indices.tolist()]
        keys += table.get(_COLUMNS[query.sort], np.full(len(table["episode"]), np.nan))[indices].tolist()
    sign = 1 if query.sort == "episode" else -1
    first = (query.page - 1) * query.size
    order = np.argsort(sign * np.array(keys), kind="stable")[first : first + query.size]
    shown = [places[position] for position in order]
    return {
        "items": [_item(outputs, rows[number], tables[number], index) for number, index in shown],
        "total": len(places),
        "page": query.page,
        "pages": max(1, math.ceil(len(places) / query.size)),
    }
