"""Timestamps, from numbers and from dates as people write them. With no zone, a time is UTC."""

import math
import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starcast_core.arrays import Floats, Ints
from starcast_core.data.times import (
    COMPACT_DATES,
    DAY,
    EARLIEST,
    LATEST,
    NO_TIME,
    from_compact_date,
    midnight,
)
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.values import number_of

_ABSENT = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-"}
_MISSING = -math.inf
"""The reading of an empty cell. That of text which is no date is NaN."""

_EXCEL_1970 = 25_569
_EXCEL_DAYS = (20_000, 80_000)
"""A spreadsheet's number for the first day of 1970, and for the days from 1954 to 2119."""

_CENTURY_PIVOT = 69
"""Two-digit years from this on are in the 1900s, as in POSIX."""

_UNIT_BOUNDS = (1e11, 1e14, 1e17)
"""From these on, a number counts milliseconds, microseconds and nanoseconds. It holds from 1973."""

_MONTHS = {
    name: month
    for month, names in enumerate(
        (
            "january jan januar janvier janv enero ene gennaio janeiro januari",
            "february feb februar février févr febrero febbraio fevereiro februari",
            "march mar märz mrz mär mars marzo março maart",
            "april apr avril avr abril abr aprile",
            "may mai mayo maggio maio mei",
            "june jun juni juin junio giugno junho",
            "july jul juli juillet juil julio luglio julho",
            "august aug août agosto ago augustus",
            "september sep sept septembre septiembre settembre setembro",
            "october oct oktober okt octobre octubre ottobre outubro",
            "november nov novembre noviembre novembro",
            "december dec dezember dez décembre déc diciembre dic dicembre dezembro",
        ),
        1,
    )
    for name in names.split()
}
_FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|er|of|de|at|t|[年月日]")
_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*"
    r"(?:z|utc|gmt)?\s*(?:([-+])(\d\d?):?(\d\d)?(?!\d))?"
)
_GROUPED = re.compile(r"\d{1,3}([,.\s'’])\d{3}(\1\d{3})+")


def parse(text: str) -> tuple[float, float]:
    """A date's two *readings*, in seconds since 1970: with the day first, and with the month.

    A reading that is impossible is NaN.
    """
    text, seconds = text[:100].lower(), 0.0
    if clock := _CLOCK.search(text):
        hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        if int(hour) > (12 if half else 23) or int(minute) > 59 or int(second or 0) > 60:
            return math.nan, math.nan
        seconds = hours * 3600 + int(minute) * 60 + int(second or 0)
        if sign:
            seconds -= int(sign + "1") * (int(zone_hours) * 3600 + int(zone_minutes or 0) * 60)
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    first, second_ = _days(text)
    return first + seconds, second_ + seconds


@lru_cache(65_536)
def _days(text: str) -> tuple[float, float]:
    """The two readings of a date that has no time of day."""
    parts = [part for part in re.findall(r"\d+|[^\W\d]+", text) if not _FILLERS.fullmatch(part)]
    numbers = [part for part in parts if part.isdecimal()]
    if len(parts) == 3 and len(numbers) == 2:
        month = _MONTHS.get(next(part for part in parts if not part.isdecimal()), 0)
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return (_midnight(year, month, int(day)),) * 2
    if len(parts) != 3 or len(numbers) != 3:
        return math.nan, math.nan
    a, b, c = numbers
    if len(a) == 4:
        return (_midnight(a, int(b), int(c)),) * 2
    if len(c) != 4 and "-" in text:  # 24-03-15 may begin or end with its year.
        return math.nan, math.nan
    return _midnight(c, int(b), int(a)), _midnight(c, int(a), int(b))


def _midnight(year: str, month: int, day: int) -> float:
    number = int(year) + (len(year) == 2) * (1900 if int(year) >= _CENTURY_PIVOT else 2000)
    seconds = midnight(number, month, day)
    return math.nan if seconds is None else seconds


class TimestampColumn:
    """Collects a column block by block, since only the whole tells its unit and its order."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._blocks: list[tuple[Floats, Floats, bool | np.ndarray]] = []
        self._texts: list[tuple[int, pa.Array]] = []
        self._count = 0

    def add(self, texts: pa.Array) -> None:
        """Take in the next rows' cells."""
        self._blocks.append(self._read(texts))
        self._count += len(texts)

    def text(self, row: int) -> str | None:
        """The row's cell, or None if Arrow parsed its block and so the text was not kept."""
        for first, texts in self._texts:
            if first <= row < first + len(texts):
                return str(texts[row - first].as_py())
        return None

    def _read(self, texts: pa.Array) -> tuple[Floats, Floats, bool | np.ndarray]:
        """The two readings of each cell, and whether it is a bare number, of unknown unit."""
        present = pc.if_else(pc.equal(texts, ""), None, texts)
        for kind in pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC"):
            try:
                present[:20].cast(kind)  # A cast that fails is slow, so try a few rows first.
                cast = present.cast(kind)
            except pa.ArrowInvalid:
                continue
            if kind != pa.float64():
                cast = pc.divide(cast.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
            values = cast.fill_null(_MISSING).to_numpy()
            if np.isfinite(values).sum() == len(values) - cast.null_count:
                return values, values, bool(kind == pa.float64())
        self._texts.append((self._count, texts))
        coded = texts.dictionary_encode()
        first, second, bare = np.array([*map(_reading, coded.dictionary.to_pylist())], float).T
        codes = coded.indices.to_numpy()
        return first[codes], second[codes], bare[codes] > 0

    def finish(self, bad_rows: BadRows) -> Ints:
        """Each row's timestamp, or NO_TIME. Those that are not valid are noted in `bad_rows`."""
        order, unit = self._order(bad_rows), self._unit(bad_rows)
        times, first = np.empty(self._count, np.int64), 0
        while self._blocks:
            *readings, bare = self._blocks.pop(0)
            given = np.asarray(readings[order])
            seconds = np.floor(np.where(bare, _in_seconds(given, unit), given))
            valid = (seconds >= EARLIEST) & (seconds <= LATEST)
            times[first : first + len(valid)] = np.where(valid, seconds, NO_TIME)
            bad = (~valid & (given != _MISSING)).nonzero()[0]
            shown = dict(zip((first + bad).tolist(), given[bad].tolist(), strict=True))
            bad_rows.add(first + bad, lambda row, shown=shown: self._explain(row, shown[row]))  # type: ignore[misc]
            first += len(valid)
        return times

    def _explain(self, row: int, value: float) -> str:
        text = (self.text(row) or f"{value:.0f}")[:40]
        if math.isnan(value):
            return f"the timestamp {text!r} is not a date that we can read; write it as 2024-05-17"
        return f"the timestamp {text!r} is outside the years 1900 to 2200"

    def _order(self, bad_rows: BadRows) -> int:
        """0 if the day comes first, and 1 if the month does. Raises InputError if either could."""
        if self._options.date_order:
            return ("dmy", "mdy").index(self._options.date_order)
        impossible, ambiguous, first = np.zeros(2), None, 0
        for day_first, month_first, _ in self._blocks:
            if day_first is not month_first:
                impossible += np.isnan(day_first).sum(), np.isnan(month_first).sum()
                differ = ((day_first < month_first) | (day_first > month_first)).nonzero()[0]
                ambiguous = ambiguous or (self.text(first + differ[0]) if len(differ) else None)
            first += len(day_first)
        if ambiguous and impossible[0] == impossible[1]:
            raise InputError(
                f"{bad_rows.label}: day and month cannot be told apart in dates such as "
                f"{ambiguous!r}. Add --date-order dmy or --date-order mdy."
            )
        return int(impossible.argmin())

    def _unit(self, bad_rows: BadRows) -> str | None:
        """The unit of the bare numbers, or None if each one's size is to tell it."""
        if self._options.time_unit:
            return self._options.time_unit
        low, high = math.inf, -math.inf
        for values, _, bare in self._blocks:
            numbers = values[bare & np.isfinite(values)]
            low, high = numbers.min(initial=low), numbers.max(initial=high)
        if COMPACT_DATES.start <= low <= high < COMPACT_DATES.stop:
            return "yyyymmdd"
        if _EXCEL_DAYS[0] <= low <= high <= _EXCEL_DAYS[1]:
            raise InputError(
                f"{bad_rows.label}: timestamps such as {low:g} could be a spreadsheet's days or "
                "seconds since 1970. Add --time-unit excel or --time-unit s."
            )
        return None


def _reading(text: str) -> tuple[float, float, bool]:
    """The two readings of one cell, and whether it is a bare number."""
    if text.lower() in _ABSENT:
        return _MISSING, _MISSING, False
    number = number_of(re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text)
    return (*parse(text), False) if math.isnan(number) else (number, number, True)


def _in_seconds(numbers: Floats, unit: str | None) -> Floats:
    if unit == "excel":
        return np.rint((numbers - _EXCEL_1970) * DAY)
    if unit == "yyyymmdd":
        distinct, codes = np.unique(
            np.nan_to_num(numbers, neginf=0).astype(int), return_inverse=True
        )
        return np.array([*map(from_compact_date, distinct.tolist())], float)[codes]
    if unit is None:
        return numbers / 1000.0 ** np.searchsorted(_UNIT_BOUNDS, np.abs(numbers), "right")
    return numbers / (1000 if unit == "ms" else 1)
