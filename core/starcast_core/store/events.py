"""Events that are posted, read or pruned. Imports have their own path."""

from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from starcast_core.data.events import Event, counts, value_of
from starcast_core.data.list_ids import origin_of
from starcast_core.data.times import DAY, MAX_AHEAD, NO_TIME, now
from starcast_core.store import bulk, earnings, erasures, log, precedence, tables, versions
from starcast_core.store.database import Store
from starcast_core.store.earnings import Earning

Posted = Mapping[str, Any]
"""An event as a caller gives it: the fields of `Event`, of which the last three are optional."""

_IS_NEWS = (
    "starcast_events.value <> excluded.value OR starcast_events.sequence IS NULL "
    "OR (starcast_events.list_id IS NULL AND excluded.list_id IS NOT NULL)"
)

_PRUNED_AT_ONCE = 50_000
"""Events that one transaction looks at, so that posts never wait long."""


class Commit(NamedTuple):
    """What `post` did: how many events each request has in the store, and the numbers that it took.

    `events` are those that `logged` would give for these numbers, and perhaps some that were there
    already.
    """

    counts: list[int]
    numbers: range
    events: list[tuple[Any, ...]]


def post(store: Store, requests: Sequence[Sequence[Posted]]) -> Commit:
    """Store the events of several requests in one transaction.

    Events that are alike add their values within a request, and replace those of earlier ones.
    Any that are dated no later than their user's erasure are left out.
    """
    with store.writing(live=True) as connection:
        numbers, moment = log.take_numbers(connection, sum(map(len, requests))), now()
        rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        pending, sizes = iter(numbers), []
        for request in _less_erased(connection, requests, moment):
            own: dict[tuple[Any, ...], tuple[Any, ...]] = {}
            for event, number in zip(request, pending, strict=False):
                when = event.get("timestamp")
                if when is None or when > moment + MAX_AHEAD:  # A fast clock's stays, for repeats.
                    when = moment
                key = event["user_id"], event["movie_id"], event["event"], when
                total, list_id = own[key][4:6] if key in own else (0.0, None)
                own[key] = (*key, total + value_of(event), event.get("list_id") or list_id, number)
            rows |= own
            sizes.append(len(own))
        in_order = sorted(rows.values())
        earned = _earned(connection, in_order)
        bulk.upsert(connection, tables.events, in_order, _IS_NEWS)
        earnings.credit(connection, earned)
    return Commit(sizes, numbers, sorted(rows.values(), key=itemgetter(-1)))


def _earned(connection: sa.Connection, rows: list[tuple[Any, ...]]) -> list[Earning]:
    """What lists earn by these rows, which are about to be stored.

    A row earns nothing if it is stored with a list's id already, or is a return or the like.
    """
    list_ids = {row[5] for row in rows}
    origins = {id_: origin for id_ in list_ids if (origin := origin_of(id_))}
    found = {
        row[:4]: Earning(origins[row[5]], row[0], row[2])
        for row in rows
        if row[5] in origins and (row[4] > 0 or counts(row[2], row[4]))
    }
    for stored in bulk.select_by_key(connection, tables.events, [*found], "list_id IS NOT NULL"):
        del found[tuple(stored[:4])]
    return list(found.values())


def _less_erased(
    connection: sa.Connection, requests: Sequence[Sequence[Posted]], moment: int
) -> Sequence[Sequence[Posted]]:
    """The requests, without the events that an erasure keeps out."""
    latest = erasures.latest(connection)
    given = (event for request in requests for event in request)
    doubtful = {
        own["user_id"]
        for own in given
        if (when := own.get("timestamp")) is not None and when <= latest
    }
    if not (erased := erasures.dates_of(connection, doubtful)):
        return requests

    def is_allowed(event: Posted) -> bool:
        return precedence.may_be_posted(
            event.get("timestamp"), erased.get(event["user_id"]), moment
        )

    return [list(filter(is_allowed, request)) for request in requests]


def logged(connection: sa.Connection, after: int, up_to: int) -> list[list[Any]]:
    """The posted events with numbers in this range of the log, in order.

    Each is the first five fields of `Event`.
    """
    rest = f"FROM starcast_events WHERE sequence > {after} AND sequence <= {up_to}"
    columns = "sequence, user_id, movie_id, event, timestamp, value"
    return [row[1:] for row in sorted(bulk.select(connection, columns, rest))]


def events_of(store: Store, user_id: str, n: int, offset: int) -> list[Event]:
    """One page of a user's events, latest first."""
    column = tables.events.c
    query = (
        sa.select(*(column[name] for name in Event._fields))
        .where(column.user_id == user_id)
        .order_by(column.timestamp.desc(), column.movie_id, column.event)
    )
    with store.reading(live=True) as connection:
        return [Event(*row) for row in connection.execute(query.limit(n).offset(offset))]


def start_of_last(connection: sa.Connection, days: float) -> int:
    """The time that lies so many days before the newest event, or NO_TIME if none has a date.

    It is not counted from now, so that a store whose feed has stopped never looks empty.
    """
    newest = connection.scalar(sa.select(sa.func.max(tables.events.c.timestamp)))
    return NO_TIME if newest is None else max(int(min(newest, now()) - days * DAY), NO_TIME)


def prune(
    store: Store, days: float, only: Collection[str], spared: Collection[str], dry_run: bool
) -> int:
    """Delete the dated events from before the last `days`, and count them.

    They are of the kinds in `only` or, if that is empty, of any that is not `spared`.
    """
    column = tables.events.c
    with store.reading() as connection:
        is_old = sa.and_(
            column.timestamp.between(NO_TIME + 1, start_of_last(connection, days) - 1),
            column.event.in_(only) if only else column.event.not_in(spared),
        )
        if dry_run:
            return connection.execute(sa.select(sa.func.count()).where(is_old)).scalar_one()
    count, done = 0, ""
    while True:
        ahead = sa.select(column.user_id).where(column.user_id > done).order_by(column.user_id)
        with store.reading() as connection:  # A waiting post gets its turn meanwhile.
            last = connection.scalar(ahead.offset(_PRUNED_AT_ONCE).limit(1))
        users = (column.user_id > done) & (sa.true() if last is None else column.user_id <= last)
        with store.writing(exclusive=True) as connection:
            if gone := connection.execute(sa.delete(tables.events).where(users, is_old)).rowcount:
                versions.count_import(connection)
        count += gone
        if last is None:
            return count
        done = last
