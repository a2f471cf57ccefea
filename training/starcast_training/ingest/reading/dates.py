"""Timestamps, from numbers and from dates as people write them. With no zone, a time is UTC.

Arrow casts a column of plain numbers or ISO dates. pandas reads any other spelling: each distinct
day and each distinct time of day once.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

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
)
from starcast_core.errors import InputError
from starcast_core.options import ReadOptions
from starcast_training.ingest.reading.bad_rows import BadRows
from starcast_training.ingest.reading.cells import MISSING

_EXCEL_1970 = 25_569
"""A spreadsheet's number for the first day of 1970."""

_DOUBTFUL = {
    (20_000, 80_000): ("a spreadsheet's days", "--time-unit excel"),  # From 1954 to 2119.
    (1900, 2100): ("years", "--date-format %Y"),
}
"""Ranges of numbers that may mean something else, and the option that says that they do."""

_UNIT_BOUNDS = (1e11, 1e14, 1e17)
"""From these on, a number counts milliseconds, microseconds and nanoseconds. It holds from 1973."""

_NUMBER = r"^[-+]?\d+(\.\d*)?([eE][-+]?\d+)?$"
_IN_THOUSANDS = r"^\d{1,3}([.'’\pZ]\d{3}){2,}$"
_CLOCK = (
    r"(?i)(?:T|\b)(?P<clock>\d\d?:\d\d[\d:.]*(?:\s*[ap]\.?m\b\.?)?)\s*(?:z|utc|gmt)?\s*"
    r"(?P<zone>[-+]\d[\d:]*)?"
)
_IN_FIGURES = r"^(\d+)[\W年]{1,2}(\d+)[\W月]{1,2}(\d+)[\W日]*$"
_WITH_A_MONTH_NAME = r"(?=.*[A-Za-z]{3})\D*\d+\D+\d+\D*"


def timestamps_of(
    cells: pa.ChunkedArray, options: ReadOptions, bad_rows: BadRows, is_unfinished: bool
) -> Ints:
    """Each row's timestamp, or NO_TIME. Those that are not valid are noted in `bad_rows`.

    If the source `is_unfinished`, the last may have been cut off.
    """
    is_missing = pc.is_in(cells, pa.array(MISSING))
    texts = pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells
    seconds = _seconds_of(texts, options, bad_rows.label)
    valid = (seconds >= EARLIEST) & (seconds <= LATEST)
    unreadable = np.isnan(seconds) & ~is_missing.to_numpy()
    spelling = f"fit {options.date_format!r}" if options.date_format else "look like 2024-05-17"

    def refuse(rows: Ints, cause: str) -> None:
        bad_rows.add(rows, lambda row: f"the timestamp {cells[row].as_py()[:40]!r} {cause}")

    refuse(
        unreadable.nonzero()[0],
        f"is not a date, or does not {spelling} (see --date-format, or --time-column none)",
    )
    refuse(
        (~valid & ~np.isnan(seconds)).nonzero()[0],
        "is outside the years 1900 to 2200 (see --time-unit and --date-format)",
    )
    if (
        is_unfinished
        and len(seconds) > 2
        and 0 < 5 * seconds[-1] < np.fmin.reduce(seconds[:-1]) > 2e8
    ):
        refuse(np.array([len(seconds) - 1]), "is cut off")
    times: Ints = np.full(len(seconds), NO_TIME)
    return np.floor(seconds, out=times, where=valid, casting="unsafe")


def seconds_of_dates(texts: list[str], order: str | None, label: str) -> Floats:
    """Dates in any spelling as seconds, or NaN. Raises InputError if their `order` is in doubt."""
    return _from_dates(pa.chunked_array([texts], pa.string()), order, label)


def _seconds_of(texts: pa.ChunkedArray, options: ReadOptions, label: str) -> Floats:
    """Each text as seconds since 1970, or NaN."""
    if pattern := options.date_format:
        return _by_distinct(texts, lambda dates: _parse(dates[dates.str.contains(r"\d")], pattern))
    for kind in pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:20].cast(kind)  # A cast that fails is slow, so try a few rows first.
            values = texts.cast(kind).to_numpy()
            pa.default_memory_pool().release_unused()
            if values.dtype == float:
                return _from_numbers(values, options.time_unit, label)
            return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    plain = pc.replace_substring(texts, ",", ".")
    if pc.any(is_grouped := pc.match_substring_regex(plain, _IN_THOUSANDS)).as_py():
        plain = pc.if_else(is_grouped, pc.replace_substring_regex(plain, r"\D", ""), plain)
    is_number = pc.match_substring_regex(plain, _NUMBER)
    numbers = pc.if_else(is_number, plain, None).cast(pa.float64()).to_numpy()
    dates = _from_dates(pc.if_else(is_number, None, plain), options.date_order, label)
    return np.fmax(_from_numbers(numbers, options.time_unit, label), dates)


def _from_numbers(numbers: Floats, unit: str | None, label: str) -> Floats:
    """Seconds, from numbers in this unit or in the one that their size tells."""
    if unit == "excel":
        return np.rint((numbers - _EXCEL_1970) * DAY)
    if unit:
        return numbers / (1000 if unit == "ms" else 1)
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    for (first, last), (meaning, option) in _DOUBTFUL.items():
        if first <= low <= high <= last:
            raise InputError(
                f"{label}: timestamps such as {low:g} could be {meaning} or seconds since 1970. "
                f"Add {option} or --time-unit s."
            )
    if COMPACT_DATES.start <= low <= high < COMPACT_DATES.stop:
        days, codes = np.unique(np.nan_to_num(numbers).astype(int), return_inverse=True)
        return np.array([*map(from_compact_date, days.tolist())], float)[codes]
    if max(-low, high) < _UNIT_BOUNDS[0]:
        return numbers
    return numbers / 1000.0 ** np.searchsorted(_UNIT_BOUNDS, np.abs(numbers), "right")


def _from_dates(texts: pa.ChunkedArray, order: str | None, label: str) -> Floats:
    """Seconds, from dates in any spelling, with or without a time of day."""
    days = pc.replace_substring_regex(texts, _CLOCK, " ; ", max_replacements=1)
    parts = pc.extract_regex(texts, _CLOCK).flatten()
    clocks = pc.binary_join_element_wise(*parts, "").fill_null("00:00")
    midnights = _by_distinct(days, lambda distinct: _days(distinct, order, label))
    return midnights + _by_distinct(clocks, _clocks)


def _clocks(clocks: Any) -> Any:
    """The seconds from midnight, UTC, to each time of day."""
    moments = "1970-01-01 " + clocks
    seconds = _parse(moments, "%Y-%m-%d %I:%M:%S %p")  # "mixed" is slow on this one.
    return seconds.fillna(_parse(moments[seconds.isna()], "mixed"))


def _days(days: Any, order: str | None, label: str) -> Any:
    """The first second of each day. Raises InputError if day and month could be either way round.

    pandas would fill in a missing part, or swap day and month, so figures get a strict format.
    """
    days = days.str.strip(" ;")
    figures = days.str.extract(_IN_FIGURES)
    spaced = figures[0] + " " + figures[1] + " " + figures[2]
    short = spaced[~days.str.contains("-")]  # 24-03-15 may begin or end with its year.
    readings = {
        name: _parse(spaced, f"{codes} %Y").fillna(_parse(short, f"{codes} %y"))
        for name, codes in (("dmy", "%d %m"), ("mdy", "%m %d"))
    }
    day_first, month_first = readings.values()
    ambiguous = days[(day_first - month_first).abs() > 0]
    if not order and len(ambiguous) and day_first.count() == month_first.count():
        raise InputError(
            f"{label}: day and month cannot be told apart in dates such as {ambiguous.iloc[0]!r}. "
            "Add --date-order dmy or --date-order mdy."
        )
    chosen = readings[order or max(readings, key=lambda name: readings[name].count())]
    named = _parse(days[days.str.fullmatch(_WITH_A_MONTH_NAME)], "mixed")
    return chosen.fillna(_parse(spaced, "%Y %m %d")).fillna(named)


def _parse(dates: Any, pattern: str) -> Any:
    """A pandas series of dates in this format as one of seconds, with NaN for any other text."""
    import pandas as pd

    try:
        moments = pd.to_datetime(dates, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"Cannot use the date format {pattern!r}: {error}") from None
    return (moments.dt.as_unit("s") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def _by_distinct(texts: pa.ChunkedArray, read: Callable[[Any], Any]) -> Floats:
    """A number for each text, or NaN. `read` takes and gives pandas series, of distinct texts."""
    distinct = pc.unique(texts).drop_null()
    series = pc.utf8_slice_codeunits(distinct, 0, 100).to_pandas().astype(object)
    numbers = np.append(read(series).reindex(series.index), np.nan)
    return np.take(numbers, np.asarray(pc.index_in(texts, distinct).fill_null(-1)))
