"""Some bytes for each of any number of users, in bounded memory."""

import sqlite3
import threading
from collections.abc import Collection, Set
from itertools import islice
from typing import Any

from starcast_core.data.changes import erased_among, erasure_key
from starcast_core.errors import UnavailableError

MAX_MEMORY = 16 * 2**20
"""Bytes. Past this, the users who came first are moved to a temporary file."""

_USER_BYTES = 200
"""What a user takes in memory, besides their records."""

_MOVED_AT_ONCE = 200
"""Users in one statement. A list that needs the file waits for it."""


class UserRecords:
    """One thread may write while any number read.

    The file is a private SQLite database that has no name, and so goes when the process does.
    """

    def __init__(self) -> None:
        self._in_memory: dict[str, bytes] = {}
        self._size = 0
        self._file: sqlite3.Connection | None = None
        self._file_lock = threading.Lock()

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def __bool__(self) -> bool:
        return bool(self._in_memory or self._file)

    def get(self, user_id: str) -> bytes:
        """The user's records. With none, they are empty."""
        records = self._in_memory.get(user_id, b"")
        if self._file and not records:
            found = self._query("SELECT records FROM users WHERE key = ?", erasure_key(user_id))
            return found[0][0] if found else b""
        return records

    def user_ids(self) -> set[str]:
        """Of everyone who has any."""
        in_memory = set(self._in_memory.copy())
        return in_memory | {id_ for (id_,) in self._query("SELECT id FROM users")}

    def get_for_writing(self, user_ids: Collection[str]) -> dict[str, bytes]:
        """Make room for these users, and give their records. `put` then cannot fail."""
        while self._size > MAX_MEMORY:
            self._move_to_file()
        filed = self._read_file([id_ for id_ in user_ids if id_ not in self._in_memory])
        return {id_: self._in_memory.get(id_) or filed.get(id_, b"") for id_ in user_ids}

    def put(self, user_id: str, records: bytes) -> None:
        """Replace a user's records with these, which are not empty."""
        old = self._in_memory.get(user_id, b"")
        self._size += len(records) - len(old) + (0 if old else _USER_BYTES)
        self._in_memory[user_id] = records

    def erase(self, keys: Set[str]) -> list[bytes]:
        """Forget the users with these erasure keys. Return the records of those who had any."""
        erased: dict[str, bytes] = {}
        for key in keys:
            erased |= dict(
                self._query("DELETE FROM users WHERE key = ? RETURNING id, records", key)
            )
        ids = erased_among(self._in_memory, keys)
        erased |= {id_: self._in_memory[id_] for id_ in ids}
        self._drop_from_memory(ids)
        return list(erased.values())

    def _read_file(self, user_ids: list[str]) -> dict[str, bytes]:
        """The records that the file has of these users. It gives them in one row, for speed."""
        if not (self._file and user_ids):
            return {}
        keys = "[" + ",".join(f'"{erasure_key(id_)}"' for id_ in user_ids) + "]"
        query = """SELECT group_concat(id || char(9) || hex(records), char(10))
            FROM users WHERE key IN (SELECT value FROM json_each(?))"""
        lines = filter(None, (self._query(query, keys)[0][0] or "").split("\n"))
        return {id_: bytes.fromhex(own) for id_, own in (line.split("\t") for line in lines)}

    def _move_to_file(self) -> None:
        """Move a tenth of the users. Each is in the file before they leave memory."""
        if not self._file:
            file = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            file.executescript(
                "PRAGMA secure_delete = ON; PRAGMA journal_mode = MEMORY; "
                "CREATE TABLE users (key TEXT PRIMARY KEY, id TEXT, records BLOB)"
            )
            self._file = file
        first = iter(list(islice(self._in_memory, len(self._in_memory) // 10 + 1)))
        while ids := list(islice(first, _MOVED_AT_ONCE)):
            cells = [cell for id_ in ids for cell in (erasure_key(id_), id_, self._in_memory[id_])]
            self._query(f"REPLACE INTO users VALUES {', '.join(['(?, ?, ?)'] * len(ids))}", *cells)
            self._drop_from_memory(ids)

    def _drop_from_memory(self, user_ids: list[str]) -> None:
        self._size -= sum(len(self._in_memory.pop(id_)) + _USER_BYTES for id_ in user_ids)

    def _query(self, statement: str, *parameters: Any) -> list[Any]:
        try:
            with self._file_lock:
                return self._file.execute(statement, parameters).fetchall() if self._file else []
        except sqlite3.Error as error:
            raise UnavailableError(
                f"Cannot keep live events in a temporary file: {error}. Free some space, set "
                "SQLITE_TMPDIR, or train again."
            ) from None
