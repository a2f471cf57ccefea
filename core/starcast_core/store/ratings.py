"""Ratings that are posted, undone or read while a caller waits. Imports have their own path."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.data.changes import Rated
from starcast_core.data.events import LIKED, RATED
from starcast_core.data.list_ids import Origin, origin_of
from starcast_core.data.scale import Scale
from starcast_core.data.times import now, stamped
from starcast_core.errors import NotFoundError
from starcast_core.store import bulk, earnings, erasures, log, precedence, tables
from starcast_core.store.database import Store
from starcast_core.store.earnings import Earning
from starcast_core.store.state import read_state

_ROWS_AT_ONCE = 500
"""Ratings in one INSERT, whose parameters must stay under each database's limit."""


class NewRating(NamedTuple):
    """A rating to post. With no timestamp, it is stamped as it is stored."""

    user_id: str
    movie_id: str
    rating: float
    timestamp: int | None = None
    list_id: str | None = None


Errors = Mapping[NewRating, tuple[Origin, float]]
"""For each new rating: the run that predicted it just before, and by how much it was off."""


def post(store: Store, new: Sequence[NewRating], errors: Errors | None = None) -> list[bool]:
    """Store and log ratings, in one transaction. Raises InputError if any is off the scale.

    Return whether each was stored. One is not if a later rating, deletion or erasure beats it.
    """
    with store.writing(live=True) as connection:
        scale, moment = read_state(connection, lock=True).require_scale(), now()
        for rating in new:
            scale.check(rating.rating, "To widen it, run `starcast import --scale LOW HIGH`.")
        erased = erasures.dates_of(connection, {rating.user_id for rating in new})
        allowed = [
            at
            for at, rating in enumerate(new)
            if precedence.may_be_posted(rating.timestamp, erased.get(rating.user_id), moment)
        ]
        counted = {own[:2] for own in new if errors or own.list_id}
        before = {
            tuple(row[:3]) for row in bulk.select_by_key(connection, tables.ratings, [*counted])
        }
        is_stored = [False] * len(new)
        for batch in _in_batches(new, allowed):
            won = _upsert(connection, [new[at] for at in batch], moment)
            for at in batch:
                is_stored[at] = new[at][:2] in won
        stored = list(compress(new, is_stored))
        log.append(connection, [Rated(*own[:3], stamped(own.timestamp, moment)) for own in stored])
        news = {own[:3]: own for own in stored if own[:3] not in before}.values()  # No repeats.
        earnings.credit(connection, [each for own in news for each in _earned(own, scale)])
        if errors:
            earnings.add_errors(connection, (errors[own] for own in news))
    return is_stored


def undo(store: Store, user_id: str, movie_id: str) -> None:
    """Replace a rating with a *tombstone*, a dated null, so that no older import brings it back."""
    column = tables.ratings.c
    pair = (column.user_id == user_id) & (column.movie_id == movie_id)
    with store.writing(live=True) as connection:
        read_state(connection, lock=True)
        tombstone = {"rating": None, "timestamp": (moment := now()), "posted": True}
        update = sa.update(tables.ratings).where(pair, column.rating.is_not(None))
        if not connection.execute(update.values(tombstone)).rowcount:
            raise NotFoundError("That user has no rating of that movie.")
        log.append(connection, [Rated(user_id, movie_id, None, moment)])


def ratings_of(store: Store, user_id: str) -> list[tuple[str, float, int | None]]:
    """The movie id, rating and timestamp of each of a user's ratings, in no order."""
    column = tables.ratings.c
    query = sa.select(column.movie_id, column.rating, column.timestamp).where(
        column.user_id == user_id, column.rating.is_not(None)
    )
    with store.reading(live=True) as connection:
        return [(movie, rating, date) for movie, rating, date in connection.execute(query)]


def _earned(rating: NewRating, scale: Scale) -> list[Earning]:
    """What the list earns whose id this rating carries."""
    origin = origin_of(rating.list_id)
    kinds = [RATED, LIKED] if rating.rating >= scale.liked else [RATED]
    return [Earning(origin, rating.user_id, kind) for kind in kinds] if origin else []


def _in_batches(new: Sequence[NewRating], positions: list[int]) -> list[list[int]]:
    """Divide these positions in `new` into batches, none of which has a pair twice.

    Each pair's first rating comes first, in the sorted order in which imports lock pairs too.
    Repeats follow in their order of arrival.
    """
    rounds: dict[int, list[int]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for at in sorted(positions, key=lambda at: new[at][:2]):
        rounds.setdefault(seen[new[at][:2]], []).append(at)
        seen[new[at][:2]] += 1
    return [
        turn[start : start + _ROWS_AT_ONCE]
        for turn in rounds.values()
        for start in range(0, len(turn), _ROWS_AT_ONCE)
    ]


def _upsert(
    connection: sa.Connection, new: Sequence[NewRating], moment: int
) -> set[tuple[str, str]]:
    """Write those ratings that beat the stored ones, and return their user and movie ids."""
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    rows = ", ".join([f"({mark}, {mark}, {mark}, {mark}, TRUE)"] * len(new))
    statement = (
        f"INSERT INTO starcast_ratings (user_id, movie_id, rating, timestamp, posted) VALUES {rows}"
        f"{precedence.keep_the_winner(moment)} RETURNING user_id, movie_id"
    )
    values = [v for r in new for v in (*r[:3], stamped(r.timestamp, moment))]
    return {(user, movie) for user, movie in connection.exec_driver_sql(statement, tuple(values))}
