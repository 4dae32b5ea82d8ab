"""A force sensor's log: time, and three or six axes. Only the size of the force is kept."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import Array
from pacact_engine.core.wording import counted
from pacact_engine.data.trials import numbers
from pacact_engine.data.trials.numbers import SECONDS_IN
from pacact_engine.data.trials.quantities import Quantity, read_quantities
from pacact_engine.data.trials.sheets import Row, Sheet, find_header, read_text, split_title, words_of

NEWTONS_IN = {
    **dict.fromkeys(("n", "newton", "newtons"), 1.0),
    **dict.fromkeys(("lbf", "lb", "lbs"), 4.4482216152605),
    "kn": 1e3,
    "mn": 1e-3,
    "kgf": 9.80665,
    "gf": 9.80665e-3,
}
_TIME = re.compile(r"t|(.*(time|stamp|elapsed))|(.*stamp)?(secs?|seconds)|millis|micros")
_NANOSECONDS = re.compile(r".*(nanosec|nsec)s?")
_AXIS = re.compile(r"(?:.*force|(?:ft|tcp|sensor|.*wrench)?f)([xyz])|([xyz])(?:axis)?force|.*tcpforce([012])")
_FORCE_UNIT = f"(?:{'|'.join(NEWTONS_IN)})"
_TORQUE_OR_QUANTITY = re.compile(
    rf"\b{_FORCE_UNIT}[-*·. ]?(?:mm|m|in|ft)\b|\d ?{_FORCE_UNIT}\b|\w/n\b|\bn/a\b"
)
_EPOCH_UNITS_S = (1e-9, 1e-6, 1e-3, 1.0)
_EPOCH_S = (1e9, 4e9)
"""A time since 1970 lies in this range, which tells its unit."""
_SLOWEST_HZ = 9
"""A slower log whose time has no unit is more likely in milliseconds, or counts samples."""
_LARGEST_N = 20_000


@dataclass(frozen=True)
class ForceLog:
    """The size of the force at each sample."""

    times_s: Array
    """From 0, never falling."""
    force_n: Array
    skipped: int = 0
    """Samples that lack a value."""

    def by_control_step(self, control_hz: float) -> Array:
        """Return (steps, 2): each control period's last sample and its largest, as a simulated test records them."""
        # The margin keeps a sample that is logged on a period's edge from rounding into the one before.
        periods = np.floor(self.times_s * control_hz + 1e-3)
        firsts = np.flatnonzero(np.diff(periods, prepend=-1))
        lasts = np.append(firsts[1:], len(periods)) - 1
        return np.stack([self.force_n[lasts], np.maximum.reduceat(self.force_n, firsts)], axis=1)


class _Columns(NamedTuple):
    time: int
    axes: list[int]
    nanoseconds: int | None = None
    """ROS keeps the fraction of a second apart."""


def axis_of(title: str) -> int | None:
    """Return 0, 1 or 2 if a title names the force along x, y or z."""
    name, unit = split_title(title, NEWTONS_IN)
    if name in ("x", "y", "z") and unit in NEWTONS_IN:
        return "xyz".index(name)
    match = _AXIS.fullmatch(name) or _AXIS.fullmatch(name + unit)
    return "xyz012".index(match[match.lastindex or 0]) % 3 if match else None


def _is_time(title: str) -> bool:
    return bool(_TIME.fullmatch(split_title(title, SECONDS_IN).name))


def _header_score(cells: list[str]) -> int:
    if not any(map(str.isalpha, "".join(cells))):
        return 0
    return len(set(map(axis_of, cells)) - {None}) + any(map(_is_time, cells))


def _numbers_score(cells: list[str]) -> int:
    is_numeric = all(re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) for cell in cells)
    return is_numeric and len(cells) in (4, 7)


def _named_columns(sheet: Sheet) -> _Columns:
    listed = f"Its columns are: {', '.join(sheet.header):.300}"
    times = [index for index, title in enumerate(sheet.header) if _is_time(title)]
    if not times:
        raise PacactError(f"{sheet.path} has no column of time, such as time_s. {listed}")
    axes = []
    for axis, letter in enumerate("xyz"):
        columns = [index for index, title in enumerate(sheet.header) if axis_of(title) == axis]
        if len(columns) != 1:
            raise PacactError(f"{sheet.path} needs one column F{letter}, and has {len(columns)}. {listed}")
        axes += columns
    after_time = "".join(words_of("".join(sheet.header[times[0] + 1 : times[0] + 2])))
    return _Columns(times[0], axes, times[0] + 1 if _NANOSECONDS.fullmatch(after_time) else None)


def _open(path: Path) -> tuple[Sheet, _Columns]:
    # Only the numbers matter, so a `°` or `·` in another encoding does no harm.
    text = read_text(path, errors="replace")
    named = find_header(path, text, _header_score)
    if named and _header_score(named.header) > 1:
        return named, _named_columns(named)
    bare = find_header(path, text, _numbers_score, is_data=True)
    if bare and not re.sub(r"(?m)^#.*", "", bare.preamble).strip():
        return bare, _Columns(0, [1, 2, 3])
    raise PacactError(f"{path} has no header that names time, Fx, Fy and Fz")


def _units_row(sheet: Sheet, columns: _Columns) -> Row | None:
    """Some loggers give the units in a row of their own, under the names."""
    for first in sheet.first_rows[:1]:
        cells = [first.cells[index] for index in (columns.time, *columns.axes)]
        if not any(map(str.isdigit, "".join(cells))) and not all(map(numbers.is_blank, cells)):
            return first
    return None


def _force_unit_above(sheet: Sheet) -> str:
    """Return the unit of force that the lines above the header name, or "" if they name none."""
    preamble = sheet.preamble.casefold()
    if declared := re.search(r"force units?\W+(\w+)", preamble):
        return declared[1]
    # A torque's unit and a quantity, such as the sensor's range, do not say what the columns are in.
    words = set(re.findall(r"[a-z]+", _TORQUE_OR_QUANTITY.sub("", preamble)))
    named = {NEWTONS_IN[word]: word for word in sorted(words & NEWTONS_IN.keys())}
    if len(named) > 1:
        raise PacactError(
            f"{sheet.path} names {' and '.join(named.values())} above its header. "
            "Give the unit in the columns' titles, as in Fx [N]"
        )
    return next(iter(named.values()), "")


def _unit(sheet: Sheet, units_row: Row | None, column: int, units: dict[str, float]) -> float | None:
    """Return the size of a column's unit, or None if the file names none."""
    title = split_title(sheet.header[column], units)
    unit = title.unit or (title.name if title.name in units else "")
    if units_row:
        unit = "".join(words_of(units_row.cells[column])) or unit
    if units is NEWTONS_IN:
        unit = unit or _force_unit_above(sheet)
    if unit in ("x", "y", "z") or re.fullmatch("utc|iso|(hh)?mmss.*", unit):
        return None
    if unit and unit not in units:
        raise PacactError(
            f"{sheet.path}: the unit of {sheet.header[column]} is {unit}, which is not one of: {', '.join(units)}"
        )
    return units.get(unit)


def _in_seconds(sheet: Sheet, times: Array) -> Array:
    """Return times that have no unit as seconds, unless that would be a guess."""
    for unit_s in _EPOCH_UNITS_S:
        if _EPOCH_S[0] < times[0] * unit_s < _EPOCH_S[1] and np.ptp(times) * unit_s < 86_400:
            return times * unit_s
    if (step := np.ptp(times) / (len(times) - 1)) > 1 / _SLOWEST_HZ:
        raise PacactError(
            f"{sheet.path}: its time rises by {step:.3g} a sample, and has no unit. "
            "Name that column time_s, time_ms or time_us"
        )
    return times


def _samples(sheet: Sheet, columns: _Columns) -> tuple[Array, bool]:
    """Return the samples as (n, 4) time and newtons, and whether that time is known to be in seconds."""
    units_row = _units_row(sheet, columns)
    unit_s = _unit(sheet, units_row, columns.time, SECONDS_IN)
    wanted = [Quantity(columns.time, SECONDS_IN, unit_s or 1)]
    wanted += [
        Quantity(axis, NEWTONS_IN, _unit(sheet, units_row, axis, NEWTONS_IN) or 1) for axis in columns.axes
    ]
    if columns.nanoseconds is not None:
        wanted.append(Quantity(columns.nanoseconds, SECONDS_IN, 1e-9))
    skipped = 1 if units_row else 0
    samples = read_quantities(sheet, wanted, skipped)
    samples[:, 0] += samples[:, 4:].sum(axis=1)

    whole = np.flatnonzero(np.isfinite(samples).all(axis=1))
    if (falls := np.diff(samples[whole, 0]) < 0).any():
        raise sheet.refusal(sheet.rows[skipped + whole[falls.argmax() + 1]].line, "its time goes backwards")
    cells_name_unit = any(
        re.search(r":|\d\s*\w*s$", row.cells[columns.time]) for row in sheet.first_rows[skipped:]
    )
    return samples[:, :4], bool(unit_s) or cells_name_unit


def force_log(source: object, times_s: Array, forces_n: Array) -> ForceLog:
    """Return the log of (n, 3) forces, without the samples that lack a value. `source` names it in errors."""
    force_n = np.linalg.norm(forces_n, axis=1)
    is_whole = np.isfinite(force_n) & np.isfinite(times_s)
    if not is_whole.any():
        raise PacactError(f"{source} holds no samples of force")
    if (peak_n := force_n[is_whole].max()) > _LARGEST_N:
        raise PacactError(
            f"{source} reaches {peak_n:,.0f} N. If those are the sensor's counts, save it in newtons"
        )
    times_s = times_s[is_whole]
    return ForceLog(times_s - times_s[0], force_n[is_whole], int((~is_whole).sum()))


def read_force_log(path: Path) -> ForceLog:
    """Read a CSV file of time and three or six axes. Whatever would have to be guessed is refused by name."""
    sheet, columns = _open(path)
    samples, is_in_seconds = _samples(sheet, columns)
    times = samples[:, 0]
    is_whole = np.isfinite(samples).all(axis=1)
    if is_whole.sum() < 2:
        raise PacactError(f"{path} holds {counted(int(is_whole.sum()), 'sample')}. A log needs two or more")
    if not np.ptp(times[is_whole]):
        raise PacactError(f"{path}: its time never changes. It may have been saved with too few digits")
    if not is_in_seconds:
        times[is_whole] = _in_seconds(sheet, times[is_whole])
    return force_log(path, times, samples[:, 1:])
