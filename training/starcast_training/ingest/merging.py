"""Comparing the ratings of an import with the stored ones, and storing those that win."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from starcast_core.data.times import now
from starcast_core.errors import InputError
from starcast_core.progress import Progress
from starcast_core.store import precedence, tables
from starcast_training.ingest.reading.ids import EncodedColumn
from starcast_training.ingest.reading.ratings import ReadRatings
from starcast_training.ingest.staging import Incoming
from starcast_training.schema import SCHEMA

MAX_OVERWRITTEN = 100
MAX_OVERWRITTEN_SHARE = 0.1
"""An import that overwrites more ratings than both of these needs `overwrite`."""

_COLUMNS = ", ".join(SCHEMA.names)


class Outcomes(NamedTuple):
    """What becomes of an import's ratings or events. The first four add up to all of them."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    superseded: int = 0
    """They differ from the store's rating, or its deletion, which is the later."""
    overwritten: int = 0
    """Those of the changed that replace another value with no later timestamp to justify it."""


def fill(connection: sa.Connection, read: ReadRatings, progress: Progress) -> None:
    """Store the ratings in a table that is empty, and that no one else is writing to."""
    _incoming(read, progress).fill(connection, "Storing ratings")


def merge(
    connection: sa.Connection, read: ReadRatings, overwrite: bool, dry_run: bool, progress: Progress
) -> Outcomes:
    """Merge the ratings into a store that has some. Refuse to overwrite many unless allowed."""
    moment = now()
    with _compared(connection, read, moment, progress) as outcomes:
        if outcomes.overwritten > MAX_OVERWRITTEN and not overwrite:
            stored = connection.scalar(sa.select(sa.func.count(tables.ratings.c.rating))) or 0
            if outcomes.overwritten > MAX_OVERWRITTEN_SHARE * stored:
                raise InputError(
                    f"This would change {outcomes.overwritten:,} of the store's {stored:,} ratings "
                    "with no later timestamp, so nothing was imported. Check the source for "
                    "columns that are mixed up. If it is right, add --overwrite."
                )
        if not dry_run:
            progress("Storing ratings")
            _store_winners(connection, moment)
    return outcomes


@contextmanager
def _compared(
    connection: sa.Connection, read: ReadRatings, now: int, progress: Progress
) -> Iterator[Outcomes]:
    """Count what would become of the ratings. In the block, a temporary table has the new ones."""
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
    _incoming(read, progress).run(connection, statement, "Comparing with the stored ratings")
    kinds = "added", "changed", "superseded", "overwritten"
    counts = ", ".join(f"count(*) FILTER (WHERE outcome = '{kind}')" for kind in kinds)
    query = f"SELECT {counts} FROM starcast_outcomes"
    added, later, superseded, overwritten = connection.exec_driver_sql(query).one()
    unchanged = len(read.codes) - added - later - superseded - overwritten
    yield Outcomes(added, later + overwritten, unchanged, superseded, overwritten)
    connection.exec_driver_sql("DROP TABLE starcast_outcomes")  # A rollback drops it too.


def _store_winners(connection: sa.Connection, now: int) -> None:
    """Store the rows that `_compared` found to win, unless a post has beaten them since.

    Only those are locked against live writes, and in the order in which posts lock theirs.
    """
    order = "" if connection.dialect.name == "sqlite" else "ORDER BY user_id, movie_id"
    connection.exec_driver_sql(
        f"INSERT INTO starcast_ratings ({_COLUMNS}) SELECT {_COLUMNS} FROM starcast_outcomes "
        f"WHERE outcome NOT IN ('unchanged', 'superseded') {order} "
        + precedence.keep_the_winner(now)
    )


def _incoming(read: ReadRatings, progress: Progress) -> Incoming:
    columns = read.users, read.movies, EncodedColumn(pa.array(read.levels), read.codes), read.times
    return Incoming(tables.ratings, dict(zip(SCHEMA.names, columns, strict=True)), progress)
