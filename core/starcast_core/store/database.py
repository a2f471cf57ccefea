"""Opening a store, and its transactions."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

import filelock
import sqlalchemy as sa
from xxhash import xxh3_64_hexdigest

import starcast_migrations as migrations
from starcast_core.errors import DatabaseError, InputError, UnavailableError
from starcast_core.store import sqlite, urls

LIVE_WAIT = 10
"""Seconds that a live write waits for other writers. A job waits for as long as it takes."""

_EXCLUSIVE = 0x5354415243415354  # The key of our PostgreSQL advisory lock: "STARCAST".


def user_cache() -> Path:
    """The folder for downloads, and for the cached runs of stores that are not SQLite files."""
    if stated := os.environ.get("STARCAST_CACHE_DIR"):
        return Path(stated)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "starcast")


class Store:
    """A database whose schema is up to date. Safe to share between threads.

    A *live* transaction is one that a caller is waiting for, so it gives up after some seconds.
    """

    def __init__(self, url: str, *, migrate: bool = True) -> None:
        self.url = urls.parse_url(url)
        self.is_sqlite = self.url.drivername == "sqlite"
        try:
            # The connection that was used last has the warmest cache.
            self.engine = sa.create_engine(
                self.url, hide_parameters=True, max_overflow=-1, pool_use_lifo=True
            )
        except sa.exc.ArgumentError:
            raise InputError("The database's URL must give one port for each host.") from None
        if self.is_sqlite:
            sqlite.configure(self.engine)
            self._write_lock = sqlite.write_lock(self.path, -1)
        else:
            from starcast_core.store import postgresql  # Its driver is slow to import.

            self._postgresql = postgresql
            postgresql.configure(self.engine)
        if migrate:
            self.migrate()

    def __str__(self) -> str:
        return urls.describe(self.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @property
    def path(self) -> Path:
        """A SQLite store's file."""
        return Path(str(self.url.database))

    @property
    def cache_folder(self) -> Path:
        """Where this machine keeps its copy of the active run."""
        if self.is_sqlite and not os.environ.get("STARCAST_CACHE_DIR"):
            return sqlite.folder_beside(self.path)
        return user_cache() / xxh3_64_hexdigest(str(self).encode())

    def owns(self, file: Path) -> bool:
        """Whether this is the SQLite store's file, or one that it keeps beside itself."""
        endings = "", "-lock", *sqlite.JOURNALS
        return self.is_sqlite and str(file.resolve()) in (f"{self.path}{end}" for end in endings)

    @contextmanager
    def reading(
        self, *, live: bool = False, temporary_tables: bool = False
    ) -> Iterator[sa.Connection]:
        """A transaction that sees the store as of one moment, and blocks no writer."""
        begin: Callable[[sa.Connection], object] = (
            partial(sa.Connection.exec_driver_sql, statement="BEGIN")
            if self.is_sqlite
            else partial(
                self._postgresql.begin_reading, live=live, temporary_tables=temporary_tables
            )
        )
        with self._explained(), self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def writing(self, *, exclusive: bool = False, live: bool = False) -> Iterator[sa.Connection]:
        """A transaction that is durable once the block ends.

        Exclusive ones (imports, erasures, changes to runs) exclude each other. On PostgreSQL, live
        ratings flow meanwhile; SQLite has one writer at a time.

        So that none deadlocks, a writer that locks the state does so before any rating or movie,
        and all lock ratings in order of user and movie.
        """
        with self._explained(), ExitStack() as stack:
            begin: Callable[[sa.Connection], object]
            if self.is_sqlite:
                stack.enter_context(self._write_lock.acquire(LIVE_WAIT if live else -1))
                begin = partial(sa.Connection.exec_driver_sql, statement="BEGIN IMMEDIATE")
            else:
                lock_wait = LIVE_WAIT if live else None
                begin = partial(self._postgresql.begin_writing, lock_wait=lock_wait)
            connection = stack.enter_context(self._transaction(begin))
            if exclusive and not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_EXCLUSIVE)))
            yield connection

    def purge_deleted_rows(self) -> bool:
        """Empty SQLite's write-ahead log, and remove jobs' copies: deleted rows linger in both.

        False if a reader or another writer is in the way.
        """
        if not self.is_sqlite:
            return True
        with self._explained():
            try:
                with sqlite.write_lock(self.path, 1), self.engine.connect() as connection:
                    emptied = sqlite.checkpoint(connection)
                return emptied and sqlite.remove_abandoned_copies(self.path)
            except OSError:
                return False

    def migrate(self) -> None:
        """Create the store, or bring it up to date. Any number of processes may do so at once."""
        if self.is_sqlite:
            sqlite.create_private(self.path)
        with self.reading() as connection:
            is_current = self._revision(connection) == migrations.REVISIONS[-1]
            journal = self.is_sqlite and connection.exec_driver_sql("PRAGMA journal_mode").scalar()
        if self.is_sqlite and journal != "wal":  # It is new, or a copy made by VACUUM INTO.
            with (
                self._explained(),
                sqlite.write_lock(self.path, -1),
                self.engine.connect() as connection,
            ):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if not is_current:
            with self.writing(exclusive=True) as connection:
                migrations.upgrade(connection)

    def _revision(self, connection: sa.Connection) -> str | None:
        """The revision of the store's schema, or None if the database holds no store."""
        if not sa.inspect(connection).has_table(migrations.VERSION_TABLE):
            return None
        query = sa.text(f"SELECT version_num FROM {migrations.VERSION_TABLE}")
        revision: str | None = connection.scalar(query)
        if revision not in (None, *migrations.REVISIONS):
            raise InputError(
                f"The store at {self} was written by a newer Starcast (schema {revision}). "
                "Upgrade Starcast to open it."
            )
        return revision

    @contextmanager
    def _transaction(self, begin: Callable[[sa.Connection], object]) -> Iterator[sa.Connection]:
        """A transaction that `begin` has set up. A dead pooled connection is replaced, once."""

        @contextmanager
        def begun() -> Iterator[sa.Connection]:
            with self.engine.begin() as connection:  # If `begin` fails, this rolls back at once.
                begin(connection)
                yield connection

        with ExitStack() as stack:
            for attempt in "pooled", "fresh":
                try:
                    connection = stack.enter_context(begun())
                    break
                except sa.exc.DBAPIError as error:  # A restart of the server kills the pool.
                    if (
                        attempt == "fresh"
                        or self.is_sqlite
                        or not error.connection_invalidated
                        or isinstance(error.orig, self._postgresql.SilentServerError)
                    ):
                        raise
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn a driver's error into ours, with no statement, parameter or password in it."""
        try:
            yield
        except filelock.Timeout:
            raise UnavailableError(f"Another job is writing to {self}. Try again.") from None
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise DatabaseError(f"Cannot use the database at {self}: {cause}") from None
