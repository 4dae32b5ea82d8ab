"""Numbers and times as they stand in CSV cells."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
}
_BLANKS = ("", "-", "—", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
_SIGNS = str.maketrans({"−": "-", "–": "-", "\u200b": None})
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+"
_BARE = {mark: re.compile(rf"-?\d{{1,20}}([{mark}]\d+)?") for mark in ".,"}
"""What nearly every cell of a long log is, and is therefore tried first."""
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


def _plain(cell: str) -> str:
    """Drop the apostrophe that keeps a cell as text, and the spaces or apostrophes between thousands."""
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip().removeprefix("'")
    return re.sub(r"(?<=\d)[ '’](?=\d{3}(?!\d))", "", text)


def is_blank(cell: str) -> bool:
    """Return whether a cell says that there is no value."""
    return _plain(cell).casefold() in _BLANKS


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return the decimal mark of a file's numbers, or None if it has only ones such as `1,234`."""
    marked = (re.match(r"[+-]?\d*[.,][\d.,]*", _plain(cell)) for cell in cells)
    has_comma = False
    for number in (match[0] for match in marked if match):
        mark = max(",.", key=number.rfind)
        if not re.fullmatch(_GROUPED.format(mark=re.escape(mark)), number):
            return mark
        has_comma |= mark == ","
    if not has_comma:
        return "."
    return "," if separator == ";" else None


def parse_number(cell: str, mark: str | None) -> float:
    """Read a number whose file has this decimal mark. A blank is NaN. Raise a `ValueError` with the cause."""
    if is_blank(cell):
        return math.nan
    text = _plain(cell)
    if mark is None and "," in text:
        raise ValueError("may have a decimal comma or thousands. Write it with a decimal point")
    thousands = "." if mark == "," else ","
    whole, _, fraction = text.partition(mark or ".")
    if re.fullmatch(_GROUPED.format(mark=re.escape(thousands)), whole):
        text = f"{whole.replace(thousands, '')}.{fraction}"
    # What is left of either mark can only be a decimal one, in a file that mixes the two.
    text = text.replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) or math.isinf(float(text)):
        raise ValueError("is not a number")
    return float(text)


def parse_quantity(cell: str, mark: str | None, units: dict[str, float], unit_size: float) -> float:
    """Read a number that may have one of `units` after it. Without one, it is in units of `unit_size`."""
    if mark and _BARE[mark].fullmatch(cell):
        return float(cell.replace(",", ".")) * unit_size
    given = re.fullmatch(r"(.*\d)\s*([^\W\d]+)\.?", _plain(cell))
    if given and given[2].casefold() in units:
        return parse_number(given[1], mark) * units[given[2].casefold()]
    return parse_number(cell, mark) * unit_size


def clock_seconds(cell: str) -> float | None:
    """Read `1:05.5`, `00:01:05` or an ISO date and time as seconds, or return None if the cell is none of those."""
    if ":" not in cell:
        return None
    text = _plain(cell)
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_seconds(cell: str, mark: str | None, unit_s: float = 1.0) -> float:
    """Read a time such as `12.5`, `12,5 s`, `2 min` or `1:05`. A blank is NaN."""
    seconds = clock_seconds(cell)
    return parse_quantity(cell, mark, SECONDS_IN, unit_s) if seconds is None else seconds
