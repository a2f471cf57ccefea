"""Which of two ratings of one pair wins, and which ratings an erasure keeps out.

Posts, imports and the rows of one file share the first rule. A date in the future wins nothing,
unless it is the stamp of a post, from a machine whose clock is ahead.
"""

from typing import Any

import numpy as np
import sqlalchemy as sa

from starcast_core.arrays import Ints, Mask
from starcast_core.data.times import NO_TIME


def is_outdated(new: Any, old: Any, now: Any) -> Any:
    """Whether a rating dated `new` loses to one of the same pair, dated `old`, that came first.

    This is the rule: the later timestamp wins, or else the later arrival. The arguments are numbers
    or SQL columns. A missing date is NaN or NULL, with which the result is never true.
    """
    return (new < old) & (old <= now)


_IS_OUTDATED = str(
    is_outdated(*map(sa.literal_column, ("{new}.timestamp", "{old}.timestamp", "{now}")))
)


def winners(times: Ints, is_first: Mask, now: int) -> Ints:
    """The position of each pair's winner, among the rows of one file.

    The rows are grouped by pair, each group in order of arrival. `is_first` marks where one begins.
    """
    dates = np.where(times == NO_TIME, np.nan, times)
    takes_lead, leading = bytearray(len(times)), 0.0
    for at, (date, first) in enumerate(zip(dates.data, is_first.data, strict=True)):
        if first or not is_outdated(date, leading, now):
            takes_lead[at], leading = True, date
    leaders = np.flatnonzero(takes_lead)
    return leaders[np.roll(is_first[leaders], -1)]  # The last to take the lead in each group.


def wins(new: str, old: str, now: int) -> str:
    """SQL that is true if the row named `new` should replace the stored row named `old`.

    It is `is_outdated`, with the exceptions that posts and repeated imports need. A tombstone's
    rating is NULL, so `<>` is never true of it, and an import beats one only by a later date.
    """
    return f"""CASE
        WHEN {_IS_OUTDATED.format(new=new, old=old, now=now)} THEN FALSE
        -- A post that we have just stamped is the latest, whatever another machine's clock says.
        WHEN {new}.posted AND {new}.timestamp >= {now} THEN TRUE
        -- An undated row beats no post, and changes nothing if it says nothing new.
        WHEN {new}.timestamp IS NULL OR {new}.timestamp > {now}
            THEN NOT {old}.posted AND {new}.rating <> {old}.rating
        -- Another machine, whose clock is ahead, has just stamped the stored post.
        WHEN {old}.posted AND {old}.timestamp > {now} THEN FALSE
        WHEN {new}.timestamp = {old}.timestamp THEN {new}.posted OR {new}.rating <> {old}.rating
        ELSE TRUE
    END"""


def keep_the_winner(now: int) -> str:
    """The ON CONFLICT clause of an INSERT into the ratings, by which only winners are written."""
    return f"""
        ON CONFLICT (user_id, movie_id) DO UPDATE
        SET rating = excluded.rating, timestamp = excluded.timestamp, posted = excluded.posted
        WHERE {wins("excluded", "starcast_ratings", now)}
    """


def follows_erasure(timestamps: Ints | int, erased_at: Ints | int, now: int) -> Mask | bool:
    """Whether a rating's date shows that it was given after its user's erasure.

    One of the very same second may have been erased, and one in the future shows nothing. Imports
    need this to be true. Posts with no date, or a future one, are stamped now and so always pass.
    """
    return (timestamps > erased_at) & (timestamps <= now)


def may_be_posted(timestamp: int | None, erased_at: int | None, now: int) -> bool:
    """False if a rating or an event is dated no later than its user's erasure, if they had one."""
    if erased_at is None or timestamp is None or timestamp > now:
        return True
    return bool(follows_erasure(timestamp, erased_at, now))
