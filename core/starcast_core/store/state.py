"""The store's one row of state: its scale, its active run, and how far its log has come."""

from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.data.scale import Scale
from starcast_core.errors import InputError
from starcast_core.store import tables

_SELECT = sa.select(tables.state)
_LOCK = _SELECT.with_for_update()


class State(NamedTuple):
    """`sequence` numbers the latest logged change. Those up to `log_floor` have been deleted."""

    sequence: int
    log_floor: int
    active_run: int | None
    scale: Scale | None
    """None until an import sets it."""
    is_sample: bool

    def require_scale(self) -> Scale:
        """The scale. Raises InputError, with advice, if none has been set."""
        if self.scale is None:
            raise InputError(
                "The store has no ratings, and so no scale. Run `starcast import FILE` first or, "
                "to post the first ratings, `starcast import --scale LOW HIGH`."
            )
        return self.scale


def read_state(connection: sa.Connection, *, lock: bool = False) -> State:
    """The state. With `lock`, other writers of it or the log wait until this transaction ends."""
    row = connection.execute(_LOCK if lock else _SELECT).one()
    scale = None if row.scale_low is None else Scale(row.scale_low, row.scale_high)
    return State(row.sequence, row.log_floor, row.active_run, scale, row.is_sample)


def has_ratings(connection: sa.Connection, *, or_tombstones: bool = False) -> bool:
    """Whether the store has any rating or, if asked, any tombstone of one."""
    column = tables.ratings.c
    query = sa.select(column.user_id).where(
        sa.true() if or_tombstones else column.rating.is_not(None)
    )
    return connection.execute(query.limit(1)).first() is not None


def has_rows(connection: sa.Connection, table: sa.Table) -> bool:
    """Whether the table has any row."""
    return connection.execute(sa.select(1).select_from(table).limit(1)).first() is not None


def has_ratings_or_events(connection: sa.Connection) -> bool:
    """Whether the store has any rating or event."""
    return has_ratings(connection) or has_rows(connection, tables.events)


def is_unused(connection: sa.Connection) -> bool:
    """Whether the store is as new: with no scale, and no event, movie or user."""
    filled = (has_rows(connection, table) for table in (tables.events, tables.movies, tables.users))
    return read_state(connection).scale is None and not any(filled)


def set_scale(connection: sa.Connection, scale: Scale, *, is_sample: bool) -> None:
    """Store the scale. Call this before writing ratings: live writers lock in that order."""
    values = {"scale_low": scale.low, "scale_high": scale.high, "is_sample": is_sample}
    connection.execute(sa.update(tables.state).values(values))


def empty(connection: sa.Connection) -> None:
    """Delete every row of every table, and reset the state.

    A training job that is under way will not be saved.
    """
    sequence = read_state(connection, lock=True).sequence + 1
    for table in tables.metadata.sorted_tables:
        if table is not tables.state:
            connection.execute(sa.delete(table))
    blank = dict.fromkeys(["active_run", "scale_low", "scale_high"])
    restart = {"sequence": sequence, "log_floor": sequence, "is_sample": False}
    connection.execute(sa.update(tables.state).values(blank | restart))
