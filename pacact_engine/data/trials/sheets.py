"""A CSV file as people, spreadsheets and loggers save it: any separator, with titles above its header."""

import _csv
import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pacact_engine.core.errors import PacactError

MAX_BYTES = 200_000_000
_SEPARATORS = ",;\t| "
_FIRST_ROWS = 20
_HEADER_WITHIN_LINES = 60
_MAX_HEADER_CHARACTERS = 20_000


class Title(NamedTuple):
    """A column's title, reduced to lower-case letters and digits."""

    name: str
    unit: str


def words_of(text: str) -> list[str]:
    """Return the runs of letters and digits in a text, in lower case."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def split_title(text: str, units: Collection[str] = ()) -> Title:
    """Split a title such as `Fx [kN]`, `time_ms` or `Duration in s`. Outside brackets, only `units` count."""
    if bracketed := re.fullmatch(r"(.*\w.*?)[(\[]([^\d()\[\]]*)[)\]]\W*", text, re.DOTALL):
        return Title("".join(words_of(bracketed[1])), "".join(words_of(bracketed[2])))
    words = words_of(text)
    if len(words) < 2 or words[-1] not in units:
        return Title("".join(words), "")
    return Title("".join(word for word in words[:-1] if word != "in"), words[-1])


class Row(NamedTuple):
    """One row that is not blank."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """A file's header, and the text above and below it."""

    path: Path
    separator: str
    preamble: str
    header: list[str]
    body: str

    def refusal(self, line: int, problem: str) -> PacactError:
        """Return an error that names the file and the line."""
        return PacactError(f"{self.path}, line {line}: {problem}")

    @cached_property
    def rows(self) -> list[Row]:
        """The rows below the header, each with as many cells as it. Comments and repeated headers are left out."""
        return list(self._read_rows())

    @cached_property
    def first_rows(self) -> list[Row]:
        """The first few of `rows`, which show how the file writes its values."""
        return list(islice(self._read_rows(), _FIRST_ROWS))

    def _read_rows(self) -> Iterator[Row]:
        lines_above = self.preamble.count("\n")
        reader = _reader(self.body, self.separator)
        width = len(self.header)
        line = lines_above + 1
        try:
            for untrimmed in reader:
                cells = [cell.strip() for cell in untrimmed]
                is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
                if any(cells[width:]):
                    problem = f"it has {len(cells)} cells, and the header {width}"
                    raise self.refusal(
                        line, f"{problem}. Put quotes around a cell that holds {self.separator!r}"
                    )
                if any(cells) and not is_comment and cells != self.header:
                    yield Row(line, cells[:width] + [""] * (width - len(cells)))
                line = lines_above + reader.line_num + 1
        except csv.Error as error:
            raise self.refusal(line, f"its quotes do not match ({error})") from None


def _reader(text: str, separator: str) -> "_csv.Reader":
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)


def cells_of(line: str, separator: str) -> list[str]:
    """Split one line. One that cannot be split has no cells."""
    try:
        return [cell.strip() for cell in next(_reader(line.strip(" \n"), separator), [])]
    except csv.Error:
        return []


def read_text(path: Path, errors: str = "strict") -> str:
    """Read a file in UTF-8 or UTF-16, with any line endings."""
    if path.stat().st_size > MAX_BYTES:
        raise PacactError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Save fewer samples or columns")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise PacactError(f"{path} is a spreadsheet. Save it as CSV UTF-8")
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors).read()
    except UnicodeDecodeError:
        raise PacactError(f"{path} is not in UTF-8. Save it as CSV UTF-8") from None


def find_header(
    path: Path, text: str, score: Callable[[list[str]], int], is_data: bool = False
) -> Sheet | None:
    """Return the sheet whose header is the first of the lines that `score` rates highest, or None if all rate 0.

    With `is_data`, that line is the first row of a file without a header.
    """
    lines = list(
        islice(io.StringIO(text[: _HEADER_WITHIN_LINES * _MAX_HEADER_CHARACTERS]), _HEADER_WITHIN_LINES)
    )
    candidates = [
        (index, separator, cells_of(line, separator))
        for index, line in enumerate(lines)
        for separator in _SEPARATORS
        # Spaces separate only where nothing else could.
        if len(line) < _MAX_HEADER_CHARACTERS and (separator != " " or not set(line) & set(_SEPARATORS[:-1]))
    ]
    rated = [(score(cells), index, separator, cells) for index, separator, cells in candidates]
    rating, index, separator, cells = max(rated, key=lambda entry: entry[0], default=(0, 0, "", []))
    if not rating:
        return None
    preamble = "".join(lines[: index if is_data else index + 1])
    return Sheet(path, separator, preamble, [""] * len(cells) if is_data else cells, text[len(preamble) :])
