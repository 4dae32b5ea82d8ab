"""Single test episodes, to filter and sort."""

from typing import Any, Literal

from pydantic import BaseModel, Field, FiniteFloat

from pacact_engine.analysis.outputs import Outputs

Order = Literal["peak", "reading", "steps", "episode"]
_COLUMNS = {"peak": "max_peak_force_n", "reading": "max_force_n", "steps": "steps", "episode": "episode"}
_SHOWN = (
    "episode",
    "end_reason",
    "steps",
    "regions",
    "max_force_n",
    "max_peak_force_n",
    "part_x_mm",
    "part_y_mm",
)
_OF_ROW = ("variant", "seed", "condition", "protocol")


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


def browse(outputs: Outputs, query: EpisodeQuery) -> dict[str, Any]:
    wanted = query.model_dump() | {"protocol": query.protocol or outputs.main_protocol}
    found = []
    for row in outputs.rows:
        if all(wanted[key] in (None, row[key]) for key in _OF_ROW):
            table = outputs.table(row, "episodes")
            kept = (table["max_peak_force_n"] >= (query.min_peak_n or 0)) & (
                table["max_force_n"] >= (query.min_reading_n or 0)
            )
            if query.end_reason:
                kept &= table["end_reason"] == query.end_reason
            columns = zip(*(table[name][kept].tolist() for name in _SHOWN), strict=True)
            found += [
                {key: row[key] for key in _OF_ROW} | dict(zip(_SHOWN, one, strict=True)) for one in columns
            ]
    found.sort(key=lambda one: one[_COLUMNS[query.sort]], reverse=query.sort != "episode")
    first = (query.page - 1) * query.size
    pages = max(1, -(-len(found) // query.size))
    return {
        "items": found[first : first + query.size],
        "total": len(found),
        "page": query.page,
        "pages": pages,
    }
