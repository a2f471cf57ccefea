"""Which of two ratings of one pair stands, and which ratings an erasure keeps out.

Posts and imports share these rules. Under none of them does a date in the future block anything.
"""

from starcast_core.arrays import Ints, Mask


def wins(new: str, old: str, now: int) -> str:
    """SQL that is true if the row named `new` should replace the stored row named `old`.

    The later timestamp wins, and then the later arrival. A date in the future counts as none.
    A post has been stamped `now` if it had no date, and is then the latest whatever another
    machine's clock says. An imported row beats a posted one only by its date, and a tombstone only
    by a later date, since a comparison with its null rating is never true. A row that says nothing
    new does not win.
    """
    return f"""CASE
        WHEN {new}.posted AND {new}.timestamp >= {now} THEN TRUE
        WHEN {new}.timestamp IS NULL OR {new}.timestamp > {now}
            THEN NOT {old}.posted AND {new}.rating <> {old}.rating
        WHEN {old}.timestamp IS NULL OR ({old}.timestamp > {now} AND NOT {old}.posted) THEN TRUE
        WHEN {new}.timestamp = {old}.timestamp THEN {new}.posted OR {new}.rating <> {old}.rating
        ELSE {new}.timestamp > {old}.timestamp
    END"""


def keep_the_winner(now: int) -> str:
    """The end of an INSERT into the ratings."""
    return f"""
        ON CONFLICT (user_id, movie_id) DO UPDATE
        SET rating = excluded.rating, timestamp = excluded.timestamp, posted = excluded.posted
        WHERE {wins("excluded", "starcast_ratings", now)}
    """


def follows_erasure(timestamps: Ints | int, erased_at: Ints | int, now: int) -> Mask | bool:
    """Whether a rating's date shows that it was given after its user's erasure.

    One of the very same second may have been erased, and one in the future shows nothing.
    """
    return (timestamps > erased_at) & (timestamps <= now)
