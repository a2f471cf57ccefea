"""The store as of one moment, with its ratings and events in partitions for separate workers."""

import io
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from starcast_core.data.events import COUNTS, DISLIKE, IMPRESSION, PURCHASE
from starcast_core.data.impressions import MAX_AGE
from starcast_core.data.times import NO_TIME, now
from starcast_core.errors import InputError
from starcast_core.options import FitOptions
from starcast_core.store import Store, attribute_types, events, sqlite, tables
from starcast_core.store.movies import MOVIES, read_movies
from starcast_core.store.state import read_state
from starcast_core.store.users import USERS
from starcast_core.store.versions import DataVersion, read_version
from starcast_training.dataset.loading import Contents, Partition, StoredAttributes
from starcast_training.schema import EVENT_SCHEMA, SCHEMA

PARTITION_ROWS = 250_000
MAX_PARTITIONS = 64
MAX_PARTITION_ROWS = 4_000_000
"""Partitions have about PARTITION_ROWS rows until there are MAX_PARTITIONS, and then up to this."""


class Query(NamedTuple):
    """The rows of a table for which a condition holds. That is SQL, with no parameters."""

    table: str
    condition: str
    schema: pa.Schema
    """What is read of each row."""


_RATINGS = Query(tables.ratings.name, "rating IS NOT NULL", SCHEMA)

_OF_EVENTS, _OF_IMPRESSIONS = pa.schema(list(EVENT_SCHEMA)[:4]), EVENT_SCHEMA.remove(2)


class SqliteRange(NamedTuple):
    """The users from `low` up to `high`, in a private copy of the database."""

    query: Query
    path: str
    low: str
    high: str | bytes


class PostgresPages(NamedTuple):
    """The table's pages from `low` up to `high`, under an exported snapshot."""

    query: Query
    url: str
    snapshot: str
    low: int
    high: int


class Snapshot(NamedTuple):
    """The store's data at one `version`. `count` is the number of its rows to learn from.

    The sources of its `contents` are for `read_partition`, until `release` or the block's end.
    """

    version: DataVersion
    count: int  # type: ignore[assignment]
    n_movies: int
    contents: Contents
    release: Callable[[], None]


@contextmanager
def take_snapshot(store: Store, options: FitOptions) -> Iterator[Snapshot]:
    """A snapshot that lasts for the block. It holds up no writer."""
    with ExitStack() as stack:
        if store.is_sqlite:
            store = stack.enter_context(_private_copy(store))
        connection = stack.enter_context(store.reading())
        state, movies = read_state(connection), read_movies(connection)
        since = events.start_of_last(connection, options.days) if options.days else NO_TIME
        n_ratings, rating_sources = _divide(store, connection, _RATINGS)
        query = _events(since, options.goal, store.is_sqlite)
        n_events, event_sources = _divide(store, connection, query)
        n_impressions, shown = _divide(store, connection, _impressions())
        of_movies, of_users = (
            StoredAttributes(attribute_types.read(connection, own.owner), own.documents(connection))
            for own in (MOVIES, USERS)
        )
        contents = Contents(
            state.scale,
            rating_sources,
            movies,
            event_sources,
            of_movies,
            of_users,
            since,
            shown if n_impressions else (),
        )
        version = read_version(connection)
        yield Snapshot(version, n_ratings + n_events, len(movies), contents, stack.close)


def read_partition(source: SqliteRange | PostgresPages) -> Partition:
    """Read one source. The database joins its rows into text, which beats fetching each."""
    schema = source.query.schema
    lines = _from_sqlite(source) if isinstance(source, SqliteRange) else _from_postgres(source)
    if not lines:
        return Partition.of(schema.empty_table())
    table = csv.read_csv(
        io.BytesIO(b"\n" + lines),  # Else an id that begins with a byte order mark would lose it.
        csv.ReadOptions(column_names=schema.names, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=schema, null_values=[""]),
    )
    return Partition.of(table)


def _events(since: int, goal: Sequence[str], is_sqlite: bool) -> Query:
    """The events that show an interest or a dislike. From before `since`, only what users have."""
    condition = COUNTS
    if since != NO_TIME:
        listed = ", ".join(_literal(kind, is_sqlite) for kind in (PURCHASE, DISLIKE, *goal))
        condition += f" AND (timestamp >= {since} OR timestamp = {NO_TIME} OR event IN ({listed}))"
    return Query(tables.events.name, condition, _OF_EVENTS)


def _impressions() -> Query:
    """Those that may still have an effect."""
    condition = f"event = '{IMPRESSION}' AND value > 0 AND timestamp >= {now() - MAX_AGE}"
    return Query(tables.events.name, condition, _OF_IMPRESSIONS)


def _literal(text: str, is_sqlite: bool) -> str:
    """SQL for a user's text. It is spelled in hexadecimal, so that it can only ever be text."""
    digits = text.encode().hex()
    return (
        f"CAST(x'{digits}' AS TEXT)"
        if is_sqlite
        else f"convert_from(decode('{digits}', 'hex'), 'UTF8')"
    )


def _divide(
    store: Store, connection: sa.Connection, query: Query
) -> tuple[int, list[SqliteRange] | list[PostgresPages]]:
    """How many rows the query has, and sources that cover them."""
    counts = f"SELECT count(*), count(*) FILTER (WHERE {query.condition}) FROM {query.table}"
    rows, count = connection.exec_driver_sql(counts).one()
    partitions = min(count // PARTITION_ROWS + 1, max(MAX_PARTITIONS, count // MAX_PARTITION_ROWS))
    if store.is_sqlite:
        return count, _user_ranges(store, connection, query, rows // partitions + 1)
    return count, _page_ranges(store, connection, query, partitions)


@contextmanager
def _private_copy(store: Store) -> Iterator[Store]:
    """A copy of a SQLite store, since SQLite cannot share a snapshot between connections."""
    with sqlite.scratch_copy_path(store.path) as path, Store(str(path), migrate=False) as copy:
        with store.reading() as connection, closing(sqlite3.connect(path)) as target:
            target.execute("PRAGMA synchronous = OFF")
            source: Any = connection.connection.driver_connection
            source.backup(target)
        yield copy


def _user_ranges(
    store: Store, connection: sa.Connection, query: Query, rows_each: int
) -> list[SqliteRange]:
    ahead = f"SELECT user_id FROM {query.table} WHERE user_id > ? ORDER BY 1 LIMIT 1 OFFSET ?"
    lows = [""]
    while low := connection.exec_driver_sql(ahead, (lows[-1], rows_each)).scalar():
        lows.append(low)
    highs: list[str | bytes] = [*lows[1:], b""]  # In SQLite, a blob sorts after any text.
    return [SqliteRange(query, str(store.path), *own) for own in zip(lows, highs, strict=True)]


def _page_ranges(
    store: Store, connection: sa.Connection, query: Query, partitions: int
) -> list[PostgresPages]:
    snapshot, pages = connection.exec_driver_sql(
        "SELECT pg_export_snapshot(), "
        f"pg_relation_size('{query.table}') / current_setting('block_size')::int"
    ).one()
    url = store.url.render_as_string(hide_password=False)
    bounds = np.linspace(0, pages + 1, partitions + 1).astype(int).tolist()
    return [PostgresPages(query, url, snapshot, low, high) for low, high in pairwise(bounds)]


def _from_sqlite(source: SqliteRange) -> bytes | None:
    table, condition, schema = source.query
    line = " || char(9) || ".join(f"ifnull({name}, '')" for name in schema.names)
    query = f"""
        SELECT CAST(group_concat({line}, char(10)) AS BLOB)
        FROM {table} WHERE user_id >= ? AND user_id < ? AND {condition}"""
    if not Path(source.path).exists():
        raise InputError("A worker cannot see the SQLite file. Across machines, use PostgreSQL.")
    with Store(source.path, migrate=False) as copy, copy.reading() as connection:
        lines: bytes | None = connection.exec_driver_sql(query, source[2:]).scalar()
    return lines


def _from_postgres(source: PostgresPages) -> bytes | None:
    table, condition, schema = source.query
    line = ", chr(9), ".join(schema.names)
    query = f"""
        SELECT convert_to(string_agg(concat({line}), chr(10)), 'UTF8') FROM {table}
        WHERE ctid >= '({source.low},0)' AND ctid < '({source.high},0)' AND {condition}"""
    with Store(source.url, migrate=False) as store, store.reading() as connection:
        connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{source.snapshot}'")
        driver: Any = connection.connection.driver_connection
        lines: bytes | None = driver.execute(query, binary=True).fetchone()[0]
    return lines
