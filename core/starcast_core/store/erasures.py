"""The dates on which users were erased, by `erasure_key`. They keep old rows from returning."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from starcast_core.data.changes import erasure_key
from starcast_core.data.times import NO_TIME
from starcast_core.store import bulk, tables


def all_dates(connection: sa.Connection) -> dict[str, int]:
    """The date of every erasure, by its key."""
    return {row.key: row.timestamp for row in connection.execute(sa.select(tables.erasures))}


def latest(connection: sa.Connection) -> int:
    """The date of the latest erasure, or NO_TIME."""
    query = f"SELECT coalesce(max(timestamp), {NO_TIME}) FROM starcast_erasures"
    return int(connection.exec_driver_sql(query).scalar_one())


def keys_since(connection: sa.Connection, timestamp: int) -> list[str]:
    """The keys of the erasures from that time on."""
    column = tables.erasures.c
    return list(connection.scalars(sa.select(column.key).where(column.timestamp >= timestamp)))


def dates_of(connection: sa.Connection, user_ids: Iterable[str]) -> dict[str, int]:
    """The date on which each of these users was erased, by their id. Others are left out."""
    ids = {erasure_key(user_id): user_id for user_id in user_ids}
    found = bulk.select_by_key(connection, tables.erasures, [(key,) for key in ids])
    return {ids[key]: date for key, date in found}


def record(connection: sa.Connection, dates: Mapping[str, int]) -> None:
    """Set the date of each of these keys."""
    insert = tables.upsert(connection, tables.erasures)
    update = {"timestamp": insert.excluded.timestamp}
    connection.execute(
        insert.on_conflict_do_update(index_elements=["key"], set_=update),
        [{"key": key, "timestamp": date} for key, date in dates.items()],
    )
