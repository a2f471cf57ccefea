"""Timestamps are whole seconds since 1970, UTC."""

import calendar
import time
from datetime import date
from typing import Literal

EARLIEST = -2_208_988_800
"""The first second of 1900."""

LATEST = 7_289_654_399
"""The last second of 2200."""

NO_TIME = -(2**40)
"""Stands for a missing timestamp in arrays. It sorts first, and subtracts without overflow."""

DAY = 86_400

VISIT_GAP = 6 * 3600
"""A break longer than this ends a user's *visit*, which the literature calls a session."""

Visit = Literal["same", "new"]
"""Whether a list is for the visit in which the user last rated something, or a later one."""

MAX_AHEAD = DAY
"""How far a local time with no zone can run ahead of ours. A later date is simply wrong."""

COMPACT_DATES = range(1900_01_01, 2200_12_32)
"""Numbers that are dates such as 20240517. As seconds, they would all fall in 1970."""


def now() -> int:
    """The present, in whole seconds since 1970."""
    return int(time.time())


def stamped(timestamp: int | None, moment: int) -> int:
    """The time to store for a rating posted at `moment`: its own, unless missing or later."""
    return moment if timestamp is None else min(timestamp, moment)


def from_compact_date(number: int) -> int | None:
    """The first second of a date written as a number, such as 20240517. None if it is no date."""
    try:
        day = date(number // 10_000, number // 100 % 100, number % 100)
    except ValueError, OverflowError:
        return None
    return calendar.timegm(day.timetuple())
