"""The events that were posted since a run was trained, by user, in bounded memory."""

import sqlite3
import struct
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.data.changes import erased_among, erasure_key
from starcast_core.data.events import IMPRESSION, OTHER_CODE, counts
from starcast_core.errors import UnavailableError
from starcast_core.runs.run import Run

RECORD = np.dtype(
    [("movie", "<i4"), ("id_hash", "<u8"), ("kind", "u1"), ("time", "<i8"), ("counts", "?")]
)
"""One event. `movie` is the run's row or UNKNOWN, and `id_hash` tells UNKNOWN ones apart. An event
of which `counts` is false may take back an earlier one."""

_pack_movie, _pack_rest = struct.Struct("<iQ").pack, struct.Struct("<Bq?").pack

_CACHED_MOVIES = 16_384

MAX_MEMORY = 16 * 2**20
"""Bytes. Past this, the users who came first are moved to a temporary file."""

MAX_RECENT, MAX_HAD = 500, 10_000
"""A user keeps so many of their latest events, and so many earlier ones that bar a movie."""

_USER_BYTES = 200
"""What a user takes in memory, besides their records."""

_MOVED_AT_ONCE = 200
"""Users in one statement. A list that needs the file waits for it."""


class LiveEvents:
    """Each user's RECORDs, in their order of arrival. One thread may write while any number read.

    The file is a private SQLite database that has no name, and so goes when the process does.
    """

    def __init__(self, run: Run) -> None:
        row, self._bars = run.catalogue.vocabulary.row, run.ranker.kinds.bars()
        self._codes = {name: code for code, name in enumerate(run.ranker.kinds.names) if code}
        self._packed_movie = lru_cache(_CACHED_MOVIES)(
            lambda id_: _pack_movie(row(id_), xxh3_64_intdigest(id_.encode()))
        )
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

    def records_of(self, events: Iterable[Sequence[Any]]) -> dict[str, bytes]:
        """Each user's records, from events that begin as an `Event` does. Impressions have none."""
        packed: defaultdict[str, list[bytes]] = defaultdict(list)
        for event in events:
            user_id, movie_id, kind, time, value = event[:5]
            if kind != IMPRESSION:
                rest = _pack_rest(self._codes.get(kind, OTHER_CODE), time, counts(kind, value))
                packed[user_id].append(self._packed_movie(movie_id) + rest)
        return {user_id: b"".join(own) for user_id, own in packed.items()}

    def add(self, events: Iterable[Sequence[Any]]) -> None:
        """Take in events, as `records_of` does. Repeating a call that failed does no harm."""
        while self._size > MAX_MEMORY:
            self._move_to_file()
        new = self.records_of(events)
        filed = self._read_file([id_ for id_ in new if id_ not in self._in_memory])
        for user_id, records in new.items():
            old = self._in_memory.get(user_id, b"")
            records = self._trimmed((old or filed.get(user_id, b"")) + records)
            self._size += len(records) - len(old) + (0 if old else _USER_BYTES)
            self._in_memory[user_id] = records

    def erase(self, keys: Set[str]) -> None:
        """Forget the users with these erasure keys."""
        for key in keys:
            self._query("DELETE FROM users WHERE key = ?", key)
        self._drop_from_memory(erased_among(self._in_memory, keys))

    def _trimmed(self, records: bytes) -> bytes:
        if len(records) <= MAX_RECENT * RECORD.itemsize:
            return records
        earlier, recent = np.split(np.frombuffer(records, RECORD), [-MAX_RECENT])
        had = earlier[self._bars[earlier["kind"]]][-MAX_HAD:]
        return np.concatenate([had, recent]).tobytes()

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
