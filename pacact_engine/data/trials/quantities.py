"""Long columns of numbers from a CSV file, in their base units."""

from typing import NamedTuple

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.data.trials import numbers
from pacact_engine.data.trials.sheets import Row, Sheet


class Quantity(NamedTuple):
    """A column to read."""

    column: int
    units: dict[str, float]
    """Those that a cell may name."""
    unit_size: float
    """Of a cell that names none."""


def _decimal_mark(sheet: Sheet, rows: list[Row], wanted: list[Quantity]) -> str | None:
    cells = (row.cells[quantity.column] for row in rows for quantity in wanted)
    return numbers.decimal_mark(cells, sheet.separator)


def _read_plain(sheet: Sheet, wanted: list[Quantity], skipped: int) -> Array | None:
    """Read a file that holds nothing but whole rows of bare numbers, or return None. It is some 50 times faster."""
    import pyarrow as pa
    from pyarrow import csv

    mark = _decimal_mark(sheet, sheet.first_rows[skipped:], wanted)
    names = [str(quantity.column) for quantity in wanted]
    try:
        table = csv.read_csv(
            pa.BufferReader(sheet.body.encode()),
            csv.ReadOptions(
                use_threads=False, skip_rows=skipped, column_names=list(map(str, range(len(sheet.header))))
            ),
            csv.ParseOptions(delimiter=sheet.separator, quote_char=False),
            csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.float64()),
                decimal_point=mark or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    values = np.column_stack([table[name].to_numpy() for name in names])
    return values * [quantity.unit_size for quantity in wanted] if np.isfinite(values).all() else None


def _read_column(sheet: Sheet, rows: list[Row], quantity: Quantity, mark: str | None) -> list[float]:
    values = []
    for line, cells in rows:
        cell = cells[quantity.column]
        try:
            if quantity.units is numbers.SECONDS_IN:
                values.append(numbers.parse_seconds(cell, mark, quantity.unit_size))
            else:
                values.append(numbers.parse_quantity(cell, mark, quantity.units, quantity.unit_size))
        except ValueError as error:
            raise sheet.refusal(line, f"{cell!r:.40} {error}") from None
    return values


def read_quantities(sheet: Sheet, wanted: list[Quantity], skipped: int) -> Array:
    """Return (rows, quantities), without the first `skipped` rows. A blank is NaN, and any other text an error."""
    if (values := _read_plain(sheet, wanted, skipped)) is not None:
        return values
    rows = sheet.rows[skipped:]
    mark = _decimal_mark(sheet, rows, wanted)
    return np.column_stack([_read_column(sheet, rows, quantity, mark) for quantity in wanted])
