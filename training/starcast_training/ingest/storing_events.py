"""Storing the events of an import. Each replaces the value of a stored one that is like it."""

import sqlalchemy as sa

from starcast_core.progress import Progress
from starcast_core.store import state, tables
from starcast_training.ingest.merging import Outcomes
from starcast_training.ingest.reading.events import ReadEvents
from starcast_training.ingest.staging import Incoming
from starcast_training.schema import EVENT_SCHEMA

_KEY = tables.events.primary_key.columns.keys()


def store_events(
    connection: sa.Connection, read: ReadEvents, is_emptied: bool, dry_run: bool, progress: Progress
) -> Outcomes:
    """Store the events, unless it is a `dry_run`. If `is_emptied`, the stored ones do not count."""
    columns = read.users, read.movies, read.kinds, read.times, read.values
    rows = Incoming(tables.events, dict(zip(EVENT_SCHEMA.names, columns, strict=True)), progress)
    if is_emptied or _stays_empty(connection, dry_run):
        if not dry_run:
            rows.fill(connection, "Storing events")
        return Outcomes(added=len(read))
    connection.exec_driver_sql(
        f"CREATE TEMPORARY TABLE starcast_news AS "
        f"SELECT {rows.names}, TRUE AS is_added FROM starcast_events LIMIT 0"
    )
    is_alike = " AND ".join(f"old.{name} = new.{name}" for name in _KEY)
    comparison = f"""
        INSERT INTO starcast_news WITH new ({rows.names}) AS ({{}})
        SELECT new.*, old.value IS NULL FROM new LEFT JOIN starcast_events AS old ON {is_alike}
        WHERE (old.value = new.value) IS NOT TRUE"""
    rows.run(connection, comparison, "Comparing with the stored events")
    counts = "SELECT count(*), count(*) FILTER (WHERE is_added) FROM starcast_news"
    news, added = connection.exec_driver_sql(counts).one()
    if not dry_run:
        progress("Storing events")
        order = "" if connection.dialect.name == "sqlite" else f"ORDER BY {', '.join(_KEY)}"
        connection.exec_driver_sql(  # In the order in which posts lock rows too.
            f"INSERT INTO starcast_events ({rows.names}) SELECT {rows.names} FROM starcast_news "
            f"WHERE TRUE {order} ON CONFLICT ({', '.join(_KEY)}) "
            "DO UPDATE SET value = excluded.value"
        )
    connection.exec_driver_sql("DROP TABLE starcast_news")
    return Outcomes(added, news - added, len(read) - news)


def _stays_empty(connection: sa.Connection, dry_run: bool) -> bool:
    """Whether there is no event. If so, and this is no dry run, posts then wait until commit."""
    if not state.has_rows(connection, tables.events) and not dry_run:
        tables.lock(connection, tables.events)
    return not state.has_rows(connection, tables.events)
