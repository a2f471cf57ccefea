"""Backing a SQLite store up to one file, and putting such a file back."""

import glob
import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

import starcast_migrations as migrations
from starcast_core.data.changes import erased_among
from starcast_core.errors import DamagedRunError, InputError, UnavailableError
from starcast_core.maintenance import erasure
from starcast_core.runs import cache, registry
from starcast_core.store import erasures, served, sqlite, tables
from starcast_core.store.database import Store
from starcast_core.store.state import read_state

_ACCESS_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_READONLY")
"""Errors that say only that we cannot get at a store, which may be sound and in use."""


class Restored(NamedTuple):
    """`replaced` is where the store that was there has been kept, if there was one."""

    replaced: Path | None
    erased_again: int | None
    """Users who were erased after the backup. None if the replaced store could not tell."""


class _CarriedOver(NamedTuple):
    """What a restore keeps of the store that it replaces: its log's last number, and erasures."""

    sequence: int
    erasures: dict[str, int]


def back_up(store: Store, file: Path) -> None:
    """Copy the store as of one moment, while it is in use. An earlier backup is replaced."""
    _require_sqlite(store, "pg_dump")
    if not store.path.is_file():
        raise InputError(f"There is no store at {store}.")
    if store.owns(file) or any(Path(f"{file}{ending}").exists() for ending in ("-wal", "-lock")):
        raise InputError(f"{file} is a store that has been in use. Choose another file to write.")
    if file.exists() and file.stat().st_size and not _holds_a_store(file):
        raise InputError(f"{file} is not an earlier backup. Choose another file to write.")
    with _explained(f"Cannot back {store} up to {file}"):
        _write_copy(store.path, file.resolve())


def restore(store: Store, file: Path) -> Restored:
    """Replace the store, which may be in use, crashed, damaged or missing, with a backup.

    The backup is checked first, and users who were erased since stay erased.
    """
    _require_sqlite(store, "pg_restore")
    if store.owns(file):
        raise InputError(f"{file} is the store itself. Give the backup to restore from.")
    if not _holds_a_store(file):
        raise InputError(f"{file} is not a backup of a Starcast store, or is damaged.")
    with _explained(f"Cannot restore {file}"), _draft_beside(store.path) as draft:
        with _opened(file) as source, closing(sqlite3.connect(draft)) as target:
            source.backup(target)
            if (verdict := target.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise InputError(f"{file} is damaged: {verdict.splitlines()[-1]}")
        with Store(str(draft)) as restored, sqlite.write_lock(store.path, -1):
            carried = _read_carried_over(store)
            erased_again = _carry_over(restored, carried or _CarriedOver(0, {}))
            replaced = _replace(store, restored, is_readable=carried is not None)
    cache.remove_files(store)
    return Restored(replaced, erased_again if carried else None)


def _require_sqlite(store: Store, tool: str) -> None:
    if not store.is_sqlite:
        raise InputError(f"This is for SQLite stores. With PostgreSQL, use {tool}.")


def _holds_a_store(file: Path) -> bool:
    try:
        with _opened(file) as database:
            return migrations.VERSION_TABLE in _table_names(database)
    except sqlite3.Error:
        return False


def _opened(file: Path) -> closing[sqlite3.Connection]:
    """Open a SQLite file to read, without making files beside it unless it has a log already."""
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "mode=ro&immutable=1"
    return closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True))


def _table_names(database: sqlite3.Connection) -> list[str]:
    return [row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type='table'")]


def _write_copy(database: Path, file: Path) -> None:
    """Copy a database to `file`, whole or not at all, and without its deleted rows."""
    with _draft_beside(file) as draft:
        with closing(sqlite3.connect(database)) as source:
            source.execute("VACUUM INTO ?", [str(draft)])
        with closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")
        _move(draft, file)


@contextmanager
def _draft_beside(file: Path) -> Iterator[Path]:
    """An empty, private file on the same disk as `file`. It is deleted unless it is moved."""
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
        sqlite.create_private(draft := Path(folder, "draft.db"))
        yield draft


def _move(draft: Path, file: Path) -> None:
    with draft.open("r+b") as written:
        os.fsync(written.fileno())
    draft.replace(file)


def _read_carried_over(store: Store) -> _CarriedOver | None:
    """Read it from the present store. None if there is none, or it is too damaged to read."""
    if not store.path.exists():
        return None
    try:
        with closing(sqlite3.connect(store.path)) as database:
            names = _table_names(database)
            if foreign := [name for name in names if not name.startswith(("starcast_", "sqlite_"))]:
                raise InputError(
                    f"{store} has other tables too, such as {foreign[0]}, which a restore would "
                    "replace. Restore to a new file, with --db."
                )
            (sequence,) = database.execute("SELECT sequence FROM starcast_state").fetchone()
            dates = database.execute("SELECT key, timestamp FROM starcast_erasures")
            return _CarriedOver(sequence, dict(dates))
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(_ACCESS_ERRORS):
            raise
        return None


def _carry_over(restored: Store, carried: _CarriedOver) -> int:
    """Erase again the users who were erased after the backup, and return how many. Renumber."""
    with restored.reading() as connection:
        known = erasures.all_dates(connection)
        later = {key: date for key, date in carried.erasures.items() if date > known.get(key, 0)}
        users = erased_among(_all_user_ids(connection), later) if later else []
    for user_id in users:
        erasure.erase(restored, user_id)
    with restored.writing() as connection:
        if later:
            erasures.record(connection, later)
            served.forget(connection, later)
        _renumber(connection, carried.sequence + 1)
    restored.purge_deleted_rows()
    return len(users)


def _all_user_ids(connection: sa.Connection) -> set[str]:
    """Those of the tables, and of the runs, which may hold users whose events have been pruned."""
    queries = (sa.select(table.c.user_id).distinct() for table in tables.USER_TABLES)
    ids = {id_ for query in queries for id_ in connection.scalars(query) if id_ is not None}
    for info in registry.list_runs(connection):
        with suppress(DamagedRunError):
            ids.update(registry.load(connection, info).users.ids.tolist())
    return ids


def _renumber(connection: sa.Connection, offset: int) -> None:
    """Add at least `offset` to the log's numbers, and give each run a new token.

    Servers then load afresh, and a job that began on the replaced store cannot save its run.
    """
    state, kept = tables.state.c, tables.runs.c
    offset += read_state(connection).sequence  # No new number meets an old one on the way.
    for table in tables.changes, tables.events:
        numbered = sa.update(table).where(table.c.sequence.is_not(None))
        connection.execute(numbered.values(sequence=table.c.sequence + offset))
    moved = {"sequence": state.sequence + offset, "log_floor": state.log_floor + offset}
    connection.execute(sa.update(tables.state).values(moved))
    for info in registry.list_runs(connection):
        fresh = {"sequence": info.sequence + offset, "token": uuid.uuid4().hex}
        connection.execute(sa.update(tables.runs).where(kept.id == info.id).values(fresh))


def _replace(store: Store, restored: Store, *, is_readable: bool) -> Path | None:
    """Put the restored store in place. Return where the one that was there is kept."""
    restored.close()
    path, moment = store.path, f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    kept = path.with_name(f"{path.stem}-replaced-{moment}-{uuid.uuid4().hex[:4]}.db")
    if is_readable:  # Through SQLite, so that its log and its open connections stay right.
        sqlite.create_private(kept)
        for source, target in (path, kept), (restored.path, path):
            with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
                old.backup(new)
                new.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return kept
    if path.exists() and hasattr(os, "chown"):  # The service's user must still be able to open it.
        shutil.copymode(path, restored.path)
        with suppress(PermissionError):
            os.chown(restored.path, path.stat().st_uid, path.stat().st_gid)
    for ending in *sqlite.JOURNALS, "":  # A stale log would be replayed over the restored file.
        if (file := Path(f"{path}{ending}")).exists():
            file.replace(f"{kept}{ending}")
    _move(restored.path, path)
    return kept if any(kept.parent.glob(f"{glob.escape(kept.name)}*")) else None


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise UnavailableError(f"{what}: {getattr(error, 'strerror', None) or error}.") from None
