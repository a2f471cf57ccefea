"""Comparing the ratings of an import with the stored ones, and storing those that win."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from starcast_core.data.times import NO_TIME
from starcast_core.progress import Progress
from starcast_core.store import precedence
from starcast_training.ingest.reading.ratings import ReadRatings
from starcast_training.schema import SCHEMA

_COLUMNS = ", ".join(SCHEMA.names)
_BATCH = 100_000
_STATEMENT_ROWS = 200
"""Rows in one SQLite statement. Running one for each row takes far longer."""


class Outcomes(NamedTuple):
    """What becomes of an import's ratings. The first four add up to all of them."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    superseded: int = 0
    """They differ from the store's rating, or its deletion, which is the later."""
    overwritten: int = 0
    """Those of the changed that replace another value with no later timestamp to justify it."""


def fill(connection: sa.Connection, read: ReadRatings, progress: Progress) -> None:
    """Store the ratings in a table that is empty, and that no one else is writing to."""
    batches = _batches(read, progress, "Storing ratings")
    if connection.dialect.name == "sqlite":
        _run_on_rows(connection, f"INSERT INTO starcast_ratings ({_COLUMNS}) {{}}", read, batches)
    else:
        _copy(connection, "starcast_ratings", read, batches)


@contextmanager
def compared(
    connection: sa.Connection, read: ReadRatings, now: int, progress: Progress
) -> Iterator[Outcomes]:
    """Count what `merge` would do. Inside the block, a temporary table holds the rows for it."""
    connection.exec_driver_sql(
        f"CREATE TEMPORARY TABLE starcast_outcomes AS "
        f"SELECT {_COLUMNS}, CAST('' AS TEXT) AS outcome FROM starcast_ratings LIMIT 0"
    )
    statement = f"""
        INSERT INTO starcast_outcomes WITH incoming ({_COLUMNS}) AS ({{}})
        SELECT new.user_id, new.movie_id, new.rating, new.timestamp, CASE
            WHEN old.user_id IS NULL THEN 'added'
            WHEN ({precedence.wins("new", "old", now)}) IS NOT TRUE
                THEN CASE WHEN new.rating = old.rating THEN 'unchanged' ELSE 'superseded' END
            WHEN old.rating IS NULL THEN 'added'
            WHEN new.rating = old.rating THEN 'changed'
            WHEN new.timestamp > old.timestamp AND new.timestamp <= {now} THEN 'changed'
            ELSE 'overwritten'
        END
        FROM (SELECT *, FALSE AS posted FROM incoming) AS new
        LEFT JOIN starcast_ratings AS old
            ON old.user_id = new.user_id AND old.movie_id = new.movie_id
        WHERE (  -- Most rows of a nightly import are there already, and need not be kept.
            new.rating = old.rating AND (new.timestamp IS NULL OR new.timestamp = old.timestamp)
        ) IS NOT TRUE"""
    batches = _batches(read, progress, "Comparing with the stored ratings")
    if connection.dialect.name == "sqlite":
        _run_on_rows(connection, statement, read, batches)
    else:
        connection.exec_driver_sql(
            "CREATE TEMPORARY TABLE starcast_incoming ON COMMIT DROP AS "
            f"SELECT {_COLUMNS} FROM starcast_ratings LIMIT 0"
        )
        _copy(connection, "starcast_incoming", read, batches)
        connection.exec_driver_sql("ANALYZE starcast_incoming")
        connection.exec_driver_sql(statement.format("TABLE starcast_incoming"))
    kinds = "added", "changed", "superseded", "overwritten"
    counts = ", ".join(f"count(*) FILTER (WHERE outcome = '{kind}')" for kind in kinds)
    query = f"SELECT {counts} FROM starcast_outcomes"
    added, later, superseded, overwritten = connection.exec_driver_sql(query).one()
    unchanged = len(read.codes) - added - later - superseded - overwritten
    yield Outcomes(added, later + overwritten, unchanged, superseded, overwritten)
    connection.exec_driver_sql("DROP TABLE starcast_outcomes")  # A rollback drops it too.


def merge(connection: sa.Connection, now: int) -> None:
    """Store the rows that `compared` found to win, unless a post has beaten them since.

    Only those are locked against live writes, and in the order in which posts lock theirs.
    """
    order = "" if connection.dialect.name == "sqlite" else "ORDER BY user_id, movie_id"
    connection.exec_driver_sql(
        f"INSERT INTO starcast_ratings ({_COLUMNS}) SELECT {_COLUMNS} FROM starcast_outcomes "
        f"WHERE outcome NOT IN ('unchanged', 'superseded') {order} "
        + precedence.keep_the_winner(now)
    )


def _batches(read: ReadRatings, progress: Progress, step: str) -> Iterator[slice]:
    """Slices that cover all the ratings, with `progress` told of each."""
    for start in range(0, len(read.codes), _BATCH):
        progress(step, start, len(read.codes))
        yield slice(start, start + _BATCH)


def _run_on_rows(
    connection: sa.Connection, statement: str, read: ReadRatings, batches: Iterator[slice]
) -> None:
    """Run a SQLite statement on all the ratings, with some at a time as VALUES in its `{}`."""

    def taking(rows: int) -> str:
        return statement.format("VALUES " + ", ".join(["(?, ?, ?, ?)"] * rows))

    driver: Any = connection.connection.driver_connection
    users, movies = (ids.texts.to_numpy(zero_copy_only=False) for ids in (read.users, read.movies))
    levels = read.levels.astype(object)
    for rows in batches:
        times = read.times[rows]
        cells = np.empty((len(times), 4), object)
        cells[:, 0], cells[:, 1] = users[read.users.codes[rows]], movies[read.movies.codes[rows]]
        cells[:, 2], cells[:, 3] = levels[read.codes[rows]], times
        cells[times == NO_TIME, 3] = None
        whole = len(cells) - len(cells) % _STATEMENT_ROWS
        together = cells[:whole].reshape(-1, 4 * _STATEMENT_ROWS).tolist()
        driver.executemany(taking(_STATEMENT_ROWS), together)
        driver.executemany(taking(1), cells[whole:].tolist())


def _copy(
    connection: sa.Connection, table: str, read: ReadRatings, batches: Iterator[slice]
) -> None:
    """Load all the ratings into a PostgreSQL table, by COPY."""
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {table} ({_COLUMNS}) FROM STDIN (FORMAT csv)") as copy:
        for rows in batches:
            text = pa.BufferOutputStream()
            csv.write_csv(read.table(rows), text, csv.WriteOptions(include_header=False))
            copy.write(memoryview(text.getvalue()))
