"""The CSV file with one row for each trial."""

import re
from dataclasses import dataclass
from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.data.trials import numbers
from pacact_engine.data.trials.numbers import SECONDS_IN
from pacact_engine.data.trials.outcomes import Outcome, parse_outcome
from pacact_engine.data.trials.sheets import Row, Sheet, find_header, read_text, split_title
from pacact_engine.data.trials.trial import MAX_NOTES, checked_duration

MAX_TRIALS = 5000
_MAX_NAME = 100
_TITLES = {
    "name": (
        "trial",
        "trialid",
        "trialno",
        "trialnumber",
        "episode",
        "episodeindex",
        "run",
        "id",
        "no",
        "name",
    ),
    "outcome": ("outcome", "result", "success", "status"),
    "duration": ("duration", "trialduration", "elapsed", "seconds", "time"),
    "notes": ("notes", "note", "comments", "comment", "remarks"),
    "force": ("forcelog", "forcefile", "forcecsv", "forcelogfile", "forcepath", "force", "forces"),
    "video": ("video", "videofile", "videopath"),
    "help": ("help", "helped", "assisted", "intervention", "interventions", "intervened"),
}
"""Where a file has two titles of one column, the earlier of these counts, and the other joins the notes."""
_NO = re.compile(r"(?i)|no?|false|0([.,]0+)?")
_YES = re.compile(r"(?i)y(es)?|true|1([.,]0+)?")
_WITH_HELP = {Outcome.SUCCESS: Outcome.SUCCESS_WITH_HELP, Outcome.OTHER_FAILURE: Outcome.INTERVENTION}


@dataclass(frozen=True)
class Listed:
    """One row. `force` and `video` are the names of its files, or empty."""

    line: int
    name: str
    outcome: Outcome
    duration_s: float | None
    notes: str
    force: str
    video: str


def _name_of(title: str) -> str:
    name, unit = split_title(title, SECONDS_IN)
    # A bare `time` may as well be the time of day, and `Force (N)` holds a number, not a file.
    if (name == "time" and unit not in SECONDS_IN) or (
        name in ("force", "forces") and unit not in ("", "csv")
    ):
        return ""
    return "id" if title == "#" else name


def _columns(header: list[str]) -> dict[str, int]:
    names = list(map(_name_of, header))
    columns: dict[str, int] = {}
    for column, titles in _TITLES.items():
        if title := next((title for title in titles if title in names), None):
            columns[column] = names.index(title)
    return columns


def _header_score(cells: list[str]) -> int:
    columns = _columns(cells)
    return len(columns) if "outcome" in columns else 0


def has_outcomes(path: Path) -> bool:
    """Return whether a CSV file has a column of outcomes."""
    with path.open("rb") as file:
        start = file.read(20_000).replace(b"\0", b"").decode(errors="ignore").replace("\r", "\n")
    sheet = find_header(path, start, _header_score)
    return sheet is not None and _name_of(sheet.header[_columns(sheet.header)["outcome"]]) != "status"


def _is_first_trial(sheet: Sheet) -> bool:
    """Return whether what was taken for the header is a row whose outcome is `success`."""
    columns = _columns(sheet.header)
    if len(columns) > 1 or _name_of(sheet.header[columns["outcome"]]) != "success":
        return False
    cells = [row.cells[columns["outcome"]] for row in sheet.rows]
    return not all(_YES.fullmatch(cell) or _NO.fullmatch(cell) for cell in cells)


def _open(path: Path) -> Sheet:
    sheet = find_header(path, read_text(path), _header_score)
    if sheet is None or _is_first_trial(sheet):
        raise PacactError(f"{path} has no header with a column `outcome`")
    names = list(map(_name_of, sheet.header))
    for index in _columns(sheet.header).values():
        if names.count(names[index]) > 1:
            raise PacactError(f"{path} has two columns {sheet.header[index]}")
    if not 1 <= len(sheet.rows) <= MAX_TRIALS:
        raise PacactError(f"{path} lists {len(sheet.rows):,} trials. A folder holds 1 to {MAX_TRIALS:,}")
    return sheet


def _notes(sheet: Sheet, columns: dict[str, int], row: Row) -> str:
    """Return a row's notes, followed by its cells of all other columns."""
    lines = [row.cells[columns["notes"]]] if "notes" in columns else []
    for index, (title, cell) in enumerate(zip(sheet.header, row.cells, strict=True)):
        if cell and title and (index not in columns.values() or index == columns.get("help")):
            lines.append(f"{title}: {cell}")
        elif cell and not title and index:  # A first column without a title is pandas' index.
            lines.append(cell)
    notes = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", "\n".join(filter(None, lines)))
    if len(notes) > MAX_NOTES:
        raise sheet.refusal(row.line, f"its notes are longer than {MAX_NOTES:,} characters")
    return notes


class _RowReader:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._columns = _columns(sheet.header)
        durations = (self._cell(row, "duration") for row in sheet.rows)
        self._mark = numbers.decimal_mark(durations, sheet.separator)
        title = sheet.header[self._columns["duration"]] if "duration" in self._columns else ""
        self._unit = split_title(title, SECONDS_IN).unit or "s"
        if self._unit not in SECONDS_IN and not self._unit.endswith("mss"):
            raise PacactError(f"{sheet.path}: the unit of {title} is not one of: s, ms, min")

    def _cell(self, row: Row, column: str) -> str:
        cell = row.cells[self._columns[column]] if column in self._columns else ""
        return "" if numbers.is_blank(cell) else cell

    def _outcome(self, row: Row) -> Outcome:
        cell = row.cells[self._columns["outcome"]]
        try:
            outcome = parse_outcome(cell)
        except ValueError as error:
            raise self._sheet.refusal(row.line, f"the outcome {cell!r:.60} {error}") from None
        return outcome if _NO.fullmatch(self._cell(row, "help")) else _WITH_HELP.get(outcome, outcome)

    def _duration_s(self, row: Row) -> float | None:
        cell = self._cell(row, "duration")
        try:
            return checked_duration(numbers.parse_seconds(cell, self._mark, SECONDS_IN.get(self._unit, 1)))
        except ValueError as error:
            raise self._sheet.refusal(row.line, f"the duration {cell!r:.60} {error}") from None

    def read(self, row: Row, number: int) -> Listed:
        """Return a row's trial. Without a column of names, it is named by its `number`."""
        outcome = self._outcome(row)
        name = " ".join(self._cell(row, "name").split()) if "name" in self._columns else str(number)
        if not 1 <= len(name) <= _MAX_NAME or not name.isprintable():
            raise self._sheet.refusal(row.line, f"the trial needs a name of 1 to {_MAX_NAME} characters")
        return Listed(
            line=row.line,
            name=re.sub(r"^'?(\d+)([.,]0+)?$", r"\1", name),
            outcome=outcome,
            duration_s=self._duration_s(row),
            notes=_notes(self._sheet, self._columns, row),
            force=self._cell(row, "force"),
            video=self._cell(row, "video"),
        )


def read_listing(path: Path, first_number: int = 1) -> list[Listed]:
    """Read every row, or name the first that cannot be read. Rows without names count from `first_number`."""
    sheet = _open(path)
    reader = _RowReader(sheet)
    trials: dict[str, Listed] = {}
    for number, row in enumerate(sheet.rows, first_number):
        trial = reader.read(row, number)
        if earlier := trials.get(trial.name):
            raise sheet.refusal(row.line, f"trial {trial.name} is on line {earlier.line} too")
        trials[trial.name] = trial
    return list(trials.values())
