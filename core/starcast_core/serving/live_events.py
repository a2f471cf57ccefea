"""The events that were posted since a run was trained, by user."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.arrays import Array
from starcast_core.data.events import IMPRESSION, OTHER_CODE, counts
from starcast_core.data.impressions import MAX_IMPRESSIONS, MAX_SHOWINGS
from starcast_core.runs.run import Run
from starcast_core.serving.user_records import UserRecords

RECORD = np.dtype(
    [("movie", "<i4"), ("id_hash", "<u8"), ("kind", "u1"), ("time", "<i8"), ("counts", "?")]
)
"""One event. `movie` is the run's row or UNKNOWN, and `id_hash` tells UNKNOWN ones apart. An event
of which `counts` is false may take back an earlier one."""

IMPRESSION_RECORD = np.dtype(
    [("movie", "<i4"), ("id_hash", "<u8"), ("time", "<i8"), ("showings", "u1")]
)

_MOVIE = struct.Struct("<iQ")
_pack_event, _pack_impression = struct.Struct("<Bq?").pack, struct.Struct("<qB").pack

_CACHED_MOVIES = 16_384

MAX_RECENT, MAX_HAD = 500, 10_000
"""A user keeps so many of their latest events, and so many earlier ones that bar a movie."""

Records = dict[str, list[bytes]]
"""Some records of each user."""


class LiveEvents:
    """Each user's RECORDs, and apart from those their IMPRESSION_RECORDs, in order of arrival.

    One thread may write while any number read.
    """

    def __init__(self, run: Run) -> None:
        row, self._bars = run.catalogue.vocabulary.row, run.ranker.kinds.bars()
        self._codes = {name: code for code, name in enumerate(run.ranker.kinds.names) if code}
        self._packed_movie = lru_cache(_CACHED_MOVIES)(
            lambda id_: _MOVIE.pack(row(id_), xxh3_64_intdigest(id_.encode()))
        )
        self.events, self.impressions = UserRecords(), UserRecords()

    def records_of(self, given: Iterable[Sequence[Any]]) -> tuple[Records, Records]:
        """Those of events, and those of impressions, from tuples that begin as an `Event` does."""
        events: Records = defaultdict(list)
        impressions: Records = defaultdict(list)
        for event in given:
            user_id, movie_id, kind, time, value = event[:5]
            if kind == IMPRESSION:
                rest = _pack_impression(time, math.ceil(min(max(value, 0), MAX_SHOWINGS)))
                impressions[user_id].append(self._packed_movie(movie_id) + rest)
            else:
                rest = _pack_event(self._codes.get(kind, OTHER_CODE), time, counts(kind, value))
                events[user_id].append(self._packed_movie(movie_id) + rest)
        return events, impressions

    def add(self, given: Iterable[Sequence[Any]]) -> bytes:
        """Take in events, as `records_of` does. A call that fails changes nothing.

        Return the records of those that are a user's first on their movie.
        """
        events, impressions = self.records_of(given)
        old_events = self.events.get_for_writing(events)
        for user_id, old in self.impressions.get_for_writing(impressions).items():
            self.impressions.put(user_id, with_impressions(old, impressions[user_id]))
        firsts = []
        for user_id, old in old_events.items():
            firsts += _firsts(old, events[user_id])
            self.events.put(user_id, self._trimmed(old + b"".join(events[user_id])))
        return b"".join(firsts)

    def erase(self, keys: Set[str]) -> bytes:
        """Forget the users with these erasure keys. Return what `add` has returned of them."""
        self.impressions.erase(keys)
        return b"".join(_firsts_in(own).tobytes() for own in self.events.erase(keys))

    def _trimmed(self, records: bytes) -> bytes:
        if len(records) <= MAX_RECENT * RECORD.itemsize:
            return records
        earlier, recent = np.split(np.frombuffer(records, RECORD), [-MAX_RECENT])
        had = earlier[self._bars[earlier["kind"]]][-MAX_HAD:]
        return np.concatenate([had, recent]).tobytes()


def with_impressions(old: bytes, new: Iterable[bytes]) -> bytes:
    """A user's latest IMPRESSION_RECORDs. A new one replaces any of the same movie and time."""
    records = bytearray(old)
    for record in new:
        if (at := records.find(record[:-1])) >= 0:
            del records[at : at + len(record)]
        records += record
        del records[: -MAX_IMPRESSIONS * len(record)]
    return bytes(records)


def _firsts(old: bytes, new: list[bytes]) -> list[bytes]:
    """Of the new records, the first for each movie that the old ones do not have."""
    if len(new) > 1:
        new = list({record[: _MOVIE.size]: record for record in reversed(new)}.values())
    return [record for record in new if record[: _MOVIE.size] not in old] if old else new


def _firsts_in(records: bytes) -> Array:
    each = np.frombuffer(records, RECORD)
    return each[np.unique(each["id_hash"], return_index=True)[1]]
