"""Erasing a user from the tables, the log and every kept run."""

import time
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from starcast_core.data.changes import Erased, erasure_key
from starcast_core.data.times import now
from starcast_core.errors import DamagedRunError
from starcast_core.runs import blanking, cache, chunks, packing, registry, upgrades
from starcast_core.store import erasures, log, served, sqlite, tables
from starcast_core.store.database import Store
from starcast_core.store.state import read_state

READER_WAIT = 4
"""Seconds that an erasure waits for readers of a SQLite store, who keep its old pages on disk."""


class Erasure(NamedTuple):
    """How many ratings and events went, and a message for each place that may still hold any."""

    deleted: int
    remains: list[str]


def erase(store: Store, user_id: str) -> Erasure:
    """Delete a user's rows from every table, and blank them in every kept run.

    Only a dated hash of the id is left, by which posts and imports keep their old rows out.
    """
    remains = []
    with store.writing(exclusive=True, live=True) as connection:
        active = read_state(connection).active_run
        for info in registry.list_runs(connection):
            if info.format > upgrades.FORMAT and info.id == active:
                remains.append(
                    f"Run {info.id} was written by a newer Starcast: erase again with that version."
                )
            elif not _blank_run(store, connection, info, user_id):
                chunks.discard_image(connection, info.id)  # It may still hold the user.
        read_state(connection, lock=True)
        count = _delete_rows(connection, user_id)
        log.append(connection, [Erased(erasure_key(user_id))])
    deadline = time.monotonic() + READER_WAIT
    while not store.purge_deleted_rows():
        if time.monotonic() > deadline:
            remains.append(
                "A job or another program is using the SQLite store, which keeps deleted rows in "
                "its files: erase again when that has ended."
            )
            break
        time.sleep(0.05)
    return Erasure(count, remains)


def clear_remnants(store: Store) -> None:
    """Write SQLite's tables of users afresh, if anyone has been erased since the newest run.

    SQLite zeroes a deleted row, but not the copies left in pages that it once moved the row from.
    About one erasure in a hundred leaves such a copy. This takes too long to do at each.
    """
    if not store.is_sqlite:
        return
    with store.reading() as connection:
        newest = max((info.sequence for info in registry.list_runs(connection)), default=0)
        if not log.erasures_after(connection, newest):
            return
    for table in tables.USER_TABLES:
        with store.writing(exclusive=True) as connection:
            sqlite.rewrite_table(connection, table.name)
    store.purge_deleted_rows()


def _blank_run(
    store: Store, connection: sa.Connection, info: registry.RunInfo, user_id: str
) -> bool:
    """Blank the user in a stored run, first repairing it from this machine's cache if need be.

    Return False if the run cannot be read even so.
    """
    if info.format > upgrades.FORMAT:
        return False
    with suppress(DamagedRunError):
        blanking.blank(connection, info.id, info.size, [user_id])
        return True
    with suppress(DamagedRunError, OSError), cache.path_of(store, info).open("rb") as copy:
        chunks.repair_image(connection, info.id, iter(lambda: copy.read(packing.CHUNK), b""))
        blanking.blank(connection, info.id, info.size, [user_id])
        return True
    return False


def _delete_rows(connection: sa.Connection, user_id: str) -> int:
    """Delete the user's rows, record the erasure, and count their ratings and events."""
    moment, count, keys = now(), 0, [erasure_key(user_id)]
    for value in tables.ratings.c.rating, tables.events.c.value:
        column = value.table.c
        own = column.user_id == user_id
        count += connection.execute(sa.select(sa.func.count(value)).where(own)).scalar_one()
        ahead = sa.select(column.timestamp).where(own, column.timestamp > moment)
        keys += [erasure_key(user_id, date) for date in connection.scalars(ahead)]
    for table in tables.USER_TABLES:
        connection.execute(sa.delete(table).where(table.c.user_id == user_id))
    served.forget(connection, [erasure_key(user_id)])
    erasures.record(connection, dict.fromkeys(keys, moment))
    return count
