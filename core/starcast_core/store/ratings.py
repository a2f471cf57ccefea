"""Single ratings, written live."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.changes import Rated, erasure_key
from starcast_core.errors import NotFoundError
from starcast_core.store import log, precedence, tables
from starcast_core.store.database import Store
from starcast_core.store.state import read_state
from starcast_core.times import now, stamped

_ROWS_AT_ONCE = 500


class NewRating(NamedTuple):
    user_id: str
    movie_id: str
    rating: float
    timestamp: int | None = None


def post(store: Store, new: Sequence[NewRating]) -> list[bool]:
    """Store ratings, all or none. For each, tell whether it stands: a later one may be there."""
    with store.writing(live=True) as connection:
        scale, moment = read_state(connection, lock=True).require_scale(), now()
        for rating in new:
            scale.check(rating.rating, "To widen it, run `starcast import --scale LOW HIGH`.")
        erased = erasure_dates(connection, {rating.user_id for rating in new})
        allowed = [at for at, rating in enumerate(new) if _is_allowed(rating, erased, moment)]
        stands = [False] * len(new)
        for statement in _statements(new, allowed):
            won = _upsert(connection, [new[at] for at in statement], moment)
            for at in statement:
                stands[at] = new[at][:2] in won
        written = [
            Rated(*rating[:3], stamped(rating.timestamp, moment))
            for rating, stood in zip(new, stands, strict=True)
            if stood
        ]
        log.append(connection, written)
    return stands


def undo(store: Store, user_id: str, movie_id: str) -> None:
    """Replace a rating with a tombstone, so that no older import brings it back."""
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
    """Each movie id, rating and timestamp of one user."""
    column = tables.ratings.c
    query = sa.select(column.movie_id, column.rating, column.timestamp).where(
        column.user_id == user_id, column.rating.is_not(None)
    )
    with store.reading(live=True) as connection:
        return [(movie, rating, date) for movie, rating, date in connection.execute(query)]


_ERASURES = sa.select(tables.erasures).where(
    tables.erasures.c.key.in_(sa.bindparam("keys", expanding=True))
)


def erasure_dates(connection: sa.Connection, user_ids: set[str]) -> dict[str, int]:
    """When each of these users was erased, if they were."""
    ids = {erasure_key(user_id): user_id for user_id in user_ids}
    keys = list(ids)
    return {
        ids[key]: date
        for start in range(0, len(keys), _ROWS_AT_ONCE)
        for key, date in connection.execute(
            _ERASURES, {"keys": keys[start : start + _ROWS_AT_ONCE]}
        )
    }


def _is_allowed(rating: NewRating, erased: dict[str, int], moment: int) -> bool:
    """An erased user may rate again, so only a date from before the erasure keeps a post out."""
    if rating.user_id not in erased or rating.timestamp is None or rating.timestamp > moment:
        return True
    return bool(precedence.follows_erasure(rating.timestamp, erased[rating.user_id], moment))


def _statements(new: Sequence[NewRating], positions: list[int]) -> list[list[int]]:
    """Group positions into statements, none of which has a pair twice.

    Pairs first come in sorted order, in which imports lock them too. Repeats follow in turn.
    """
    rounds: dict[int, list[int]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for at in sorted(positions, key=lambda at: new[at][:2]):
        rounds.setdefault(seen[new[at][:2]], []).append(at)
        seen[new[at][:2]] += 1
    return [
        own[start : start + _ROWS_AT_ONCE]
        for own in rounds.values()
        for start in range(0, len(own), _ROWS_AT_ONCE)
    ]


def _upsert(
    connection: sa.Connection, new: Sequence[NewRating], moment: int
) -> set[tuple[str, str]]:
    """Write the ratings that win, and return their pairs."""
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    rows = ", ".join([f"({mark}, {mark}, {mark}, {mark}, TRUE)"] * len(new))
    statement = (
        f"INSERT INTO starcast_ratings (user_id, movie_id, rating, timestamp, posted) VALUES {rows}"
        f"{precedence.keep_the_winner(moment)} RETURNING user_id, movie_id"
    )
    values = [v for r in new for v in (*r[:3], stamped(r.timestamp, moment))]
    return {(user, movie) for user, movie in connection.exec_driver_sql(statement, tuple(values))}
