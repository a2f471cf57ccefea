"""The store's ratings as of one moment, in partitions that separate workers can read."""

import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pyarrow import csv

from starcast_core.data.catalogue import Movie
from starcast_core.data.scale import Scale
from starcast_core.errors import InputError
from starcast_core.store import Store, sqlite
from starcast_core.store.movies import read_movies
from starcast_core.store.state import read_state
from starcast_training.dataset.loading import Partition
from starcast_training.schema import SCHEMA

PARTITION_ROWS = 250_000
MAX_PARTITIONS = 64
MAX_PARTITION_ROWS = 4_000_000
"""Partitions have about PARTITION_ROWS rows until there are MAX_PARTITIONS, and then up to this."""


class SqliteRange(NamedTuple):
    """The users from `low` up to `high`, in a private copy of the database."""

    path: str
    low: str
    high: str | bytes


class PostgresPages(NamedTuple):
    """The table's pages from `low` up to `high`, under an exported snapshot."""

    url: str
    snapshot: str
    low: int
    high: int


class Snapshot(NamedTuple):
    """`sequence` is the last logged change that it includes, and `count` its number of rows.

    Each of `sources` is for `read_partition`, until `release` is called or the block ends.
    """

    sequence: int
    scale: Scale
    count: int  # type: ignore[assignment]
    movies: list[Movie]
    sources: list[SqliteRange] | list[PostgresPages]
    release: Callable[[], None]


@contextmanager
def take_snapshot(store: Store) -> Iterator[Snapshot]:
    """A snapshot that lasts for the block. It holds up no writer."""
    with ExitStack() as stack:
        if store.is_sqlite:
            store = stack.enter_context(_private_copy(store))
        connection = stack.enter_context(store.reading())
        state = read_state(connection)
        scale = state.require_scale()
        count = connection.exec_driver_sql("SELECT count(*) FROM starcast_ratings").scalar_one()
        partitions = min(
            count // PARTITION_ROWS + 1, max(MAX_PARTITIONS, count // MAX_PARTITION_ROWS)
        )
        divide = _user_ranges if store.is_sqlite else _page_ranges
        sources = divide(store, connection, count, partitions)
        yield Snapshot(state.sequence, scale, count, read_movies(connection), sources, stack.close)


def read_partition(source: SqliteRange | PostgresPages) -> Partition:
    """Read one source. The database joins its rows into text, which beats fetching each."""
    lines = _from_sqlite(source) if isinstance(source, SqliteRange) else _from_postgres(source)
    if not lines:
        return Partition.of(SCHEMA.empty_table())
    table = csv.read_csv(
        io.BytesIO(b"\n" + lines),  # Else an id that begins with a byte order mark would lose it.
        csv.ReadOptions(column_names=SCHEMA.names, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=SCHEMA, null_values=[""]),
    )
    return Partition.of(table)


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
    store: Store, connection: sa.Connection, count: int, partitions: int
) -> list[SqliteRange]:
    query = "SELECT user_id FROM starcast_ratings WHERE user_id > ? ORDER BY 1 LIMIT 1 OFFSET ?"
    lows = [""]
    while low := connection.exec_driver_sql(query, (lows[-1], count // partitions + 1)).scalar():
        lows.append(low)
    highs: list[str | bytes] = [*lows[1:], b""]  # In SQLite, a blob sorts after any text.
    return [SqliteRange(str(store.path), *bounds) for bounds in zip(lows, highs, strict=True)]


def _page_ranges(
    store: Store, connection: sa.Connection, count: int, partitions: int
) -> list[PostgresPages]:
    snapshot, pages = connection.exec_driver_sql(
        "SELECT pg_export_snapshot(), "
        "pg_relation_size('starcast_ratings') / current_setting('block_size')::int"
    ).one()
    url = store.url.render_as_string(hide_password=False)
    bounds = np.linspace(0, pages + 1, partitions + 1).astype(int).tolist()
    return [PostgresPages(url, snapshot, low, high) for low, high in pairwise(bounds)]


def _from_sqlite(source: SqliteRange) -> bytes | None:
    query = """
        SELECT CAST(group_concat(user_id || char(9) || movie_id || char(9) || rating || char(9)
            || ifnull(timestamp, ''), char(10)) AS BLOB)
        FROM starcast_ratings WHERE user_id >= ? AND user_id < ? AND rating IS NOT NULL"""
    if not Path(source.path).exists():
        raise InputError("A worker cannot see the SQLite file. Across machines, use PostgreSQL.")
    with Store(source.path, migrate=False) as copy, copy.reading() as connection:
        lines: bytes | None = connection.exec_driver_sql(query, source[1:]).scalar()
    return lines


def _from_postgres(source: PostgresPages) -> bytes | None:
    query = f"""
        SELECT convert_to(string_agg(concat(
            user_id, chr(9), movie_id, chr(9), rating, chr(9), timestamp), chr(10)), 'UTF8')
        FROM starcast_ratings
        WHERE ctid >= '({source.low},0)' AND ctid < '({source.high},0)' AND rating IS NOT NULL"""
    with Store(source.url, migrate=False) as store, store.reading() as connection:
        connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{source.snapshot}'")
        driver: Any = connection.connection.driver_connection
        lines: bytes | None = driver.execute(query, binary=True).fetchone()[0]
    return lines
