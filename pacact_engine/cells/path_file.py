"""Reading a cell's path from its CSV file."""

import csv
import math
import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from pacact_engine.cells.folder import MAX_TEXT_MB, CellFolder
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.spec.cell_file import MM_PER_UNIT, CellFile

MAX_POINTS = 20_000
_HEADER_LINES = 20
_COLUMN = re.compile(rf"[#\s]*([xyz])[\s_/(\[]*({'|'.join(MM_PER_UNIT)})?[)\]\s]*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class WrittenPath:
    """A path's points as its file gives them, in the mesh's frame and units."""

    name: str
    points: Array
    lines: Array
    """The line of the file on which each point stands."""

    def place(self, position: float) -> str:
        """Name a point by its index, which is fractional for a place between two points."""
        nearest = round(position)
        if abs(position - nearest) < 1e-6:
            return f"{self.name}, line {self.lines[nearest]} ({', '.join(f'{x:g}' for x in self.points[nearest])})"
        before = math.floor(position)
        return f"{self.name}, between lines {self.lines[before]} and {self.lines[before + 1]}"


def _header(name: str, lines: list[str], units: str) -> tuple[int, str, list[int]]:
    """Return the index of the line that names x, y and z, the delimiter, and the three columns."""
    for (index, line), delimiter in product(enumerate(lines[:_HEADER_LINES]), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        matches = {column: match for column, cell in enumerate(cells) if (match := _COLUMN.fullmatch(cell))}
        axes = [match[1].lower() for match in matches.values()]
        if set(axes) != set("xyz"):
            continue
        if len(axes) > 3:
            raise PacactError(f"{name}, line {index + 1}, has more than one column for x, y or z")
        for match in matches.values():
            if match[2] and match[2].lower() != units:
                raise PacactError(
                    f"{name} is in {match[2]}, and must be in the part's units, which are {units}"
                )
        return index, delimiter, [list(matches)[axes.index(axis)] for axis in "xyz"]
    raise PacactError(f"{name} needs a first line that names its columns: x,y,z")


def _number(cell: str, place: str, has_decimal_commas: bool) -> float:
    text = cell.strip().replace("−", "-")
    try:
        value = float(text.replace(",", ".") if has_decimal_commas else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise PacactError(f"{place} must be a number, such as -12.5, and is {cell!r:.40}")
    return value


def read_path(folder: CellFolder, file: CellFile) -> WrittenPath:
    """Read the points, in order. Other columns, empty rows and `# comments` are passed over."""
    path = folder.find(file.path, "path")
    try:
        lines = folder.read(path, MAX_TEXT_MB).decode("utf-8-sig").splitlines()
        header, delimiter, columns = _header(str(path), lines, file.part.units)
        rows = list(csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=True))
    except (UnicodeDecodeError, csv.Error) as error:
        raise PacactError(f"{path} cannot be read ({error}). Save it as CSV UTF-8") from None
    points, numbers = [], []
    for number, row in enumerate(rows[1:], header + 2):
        # A spreadsheet's error, such as #DIV/0!, is no comment.
        if not "".join(row).strip() or row[0].startswith("# " if row[1:] else "#"):
            continue
        if len(row) <= max(columns) or "".join(row[len(rows[0]) :]).strip():
            raise PacactError(f"{path}, line {number}, has {len(row)} values, and the header {len(rows[0])}")
        cells = {axis: row[column] for axis, column in zip("xyz", columns, strict=True)}
        points.append(
            [
                _number(cell, f"{path}, line {number}: {axis}", delimiter != ",")
                for axis, cell in cells.items()
            ]
        )
        numbers.append(number)
    if not 2 <= len(points) <= MAX_POINTS:
        raise PacactError(f"{path} needs from 2 to {MAX_POINTS:,} points, and has {len(points):,}")
    return WrittenPath(str(path), np.array(points), np.array(numbers))
