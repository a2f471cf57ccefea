"""A SQLite store's connections, and the files that it keeps beside itself."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa

from starcast_core.errors import InputError, UnavailableError

MIN_VERSION = (3, 35)
"""The first with RETURNING."""

JOURNALS = ("-wal", "-shm", "-journal")
"""What SQLite adds to a database's name for the files that belong to it."""

TUNING = "cache_size = -8000", "wal_autocheckpoint = 4000", "journal_size_limit = 20000000"
"""A batch of events touches a page for each, so 2 MB of cache and 4 MB of log are soon full."""

HEADER = b"SQLite format 3\0"
_BUSY_MS = 5000


def configure(engine: sa.Engine) -> None:
    """Have the engine's connections commit durably, and zero what they delete."""
    if sqlite3.sqlite_version_info < MIN_VERSION:
        raise InputError(
            f"Starcast needs SQLite {MIN_VERSION[0]}.{MIN_VERSION[1]} or later, and this Python "
            f"has {sqlite3.sqlite_version}. Use a newer build of Python, or PostgreSQL."
        )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None  # We say BEGIN ourselves, so that DDL rolls back too.
        for pragma in "synchronous = FULL", "secure_delete = ON", *TUNING:
            connection.execute(f"PRAGMA {pragma}")


def create_private(path: Path) -> None:
    """Create an empty file that only its owner can read, unless it exists. Journals follow suit."""
    with suppress(OSError):  # SQLite then says what is wrong with the path.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def folder_beside(path: Path) -> Path:
    """Where the store at `path` keeps jobs' copies and, by default, the active run."""
    return Path(f"{path}-cache")


def write_lock(path: Path, timeout: float) -> filelock.FileLock:
    """The lock to hold around every write. It waits `timeout` seconds, or for ever if that is -1.

    Before SQLite 3.51.3, a write that races a checkpoint can corrupt the database.
    """
    return filelock.FileLock(f"{path}-lock", timeout, poll_interval=0.002)


def checkpoint(connection: sa.Connection) -> bool:
    """Move the write-ahead log into the database, and empty it. False if a reader needs it."""
    connection.exec_driver_sql("PRAGMA busy_timeout = 20")  # Writers wait while we do.
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_MS}")


def rewrite_table(connection: sa.Connection, table: str) -> None:
    """Move a table's rows to fresh pages, and zero the old ones. VACUUM would move every table."""
    query = "SELECT substr(sql, instr(sql, '(')) FROM sqlite_master WHERE name = ?"
    columns = connection.exec_driver_sql(query, (table,)).scalar_one()
    for statement in (
        f"CREATE TEMPORARY TABLE kept {columns}",  # Between tables so alike, rows are not decoded.
        f"INSERT INTO kept SELECT * FROM {table}",
        f"DELETE FROM {table}",
        f"INSERT INTO {table} SELECT * FROM kept",
        "DROP TABLE kept",
    ):
        connection.exec_driver_sql(statement)


@contextmanager
def scratch_copy_path(path: Path) -> Iterator[Path]:
    """A private place for a job's copy of the store at `path`. It goes when the block ends."""
    folder = folder_beside(path)
    try:
        folder.mkdir(0o700, exist_ok=True)
        remove_abandoned_copies(path)
        lock = Path(tempfile.mktemp(".lock", "training-", folder))
        held = filelock.FileLock(lock).acquire()
    except OSError as error:
        raise UnavailableError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        with held:
            yield lock.with_suffix(".db")
    finally:
        _remove_unless_in_use(lock)


def remove_abandoned_copies(path: Path) -> bool:
    """Remove the copies of the store that killed jobs left. False if a job is still using one."""
    locks = {file.with_suffix(".lock") for file in folder_beside(path).glob("training-*")}
    removed = [_remove_unless_in_use(lock) for lock in locks]
    return all(removed)


def _remove_unless_in_use(lock: Path) -> bool:
    try:
        with filelock.FileLock(lock, timeout=0):
            for file in lock.parent.glob(f"{lock.stem}.db*"):
                file.unlink(missing_ok=True)
    except filelock.Timeout:
        return False
    lock.unlink(missing_ok=True)
    return True
