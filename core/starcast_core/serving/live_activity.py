"""How many users have turned to each movie of late, as live events and ratings come in."""

import threading
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.arrays import UNKNOWN, Floats
from starcast_core.data.changes import Rated
from starcast_core.data.events import DISLIKE_CODE, RATING_CODE
from starcast_core.data.times import now
from starcast_core.ranking.activity import HALF_LIFE, shows_interest, weights_at
from starcast_core.runs.run import Run
from starcast_core.serving.live_catalogue import LiveCatalogue
from starcast_core.serving.live_events import RECORD

_PENDING_BYTES = 1 << 16
"""Of records that may wait to be counted, since counting many takes hardly longer than one."""


class LiveActivity:
    """`Activity.recent_users`, kept up to date. Threads may share it."""

    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, threading.Lock()
        self._pending = {1: bytearray(), -1: bytearray()}
        self._fitted: Floats | None = None
        self._unknown = defaultdict[int, float](float)  # By the hash of the movie's id.
        self._latest = self._origin = 0
        """Counts are as of the origin, which follows the latest interest only now and then."""
        self.version = 0
        """It rises with each change."""

    def count_events(self, records: bytes, sign: int = 1) -> None:
        """Count the RECORDs of users' first events on a movie or, with the sign -1, undo that."""
        if records:
            with self._lock:
                self._pending[sign] += records
                self.version += 1
                if len(self._pending[sign]) > _PENDING_BYTES:
                    self._count_pending()

    def count_ratings(self, ratings: Iterable[Rated], sign: int = 1) -> None:
        """The same for ratings."""
        row, ranker = self._run.catalogue.vocabulary.row, self._run.ranker
        records = [
            (
                row(own.movie_id),
                xxh3_64_intdigest(own.movie_id.encode()),
                RATING_CODE,
                own.timestamp,
                1,
            )
            for own in ratings
            if own.rating is not None and shows_interest(own.rating, ranker)
        ]
        self.count_events(np.array(records, RECORD).tobytes(), sign)

    def recent_users(self, catalogue: LiveCatalogue) -> Floats:
        """For each of the catalogue's rows."""
        with self._lock:
            counts = np.pad(self._count_pending(), (0, len(catalogue.added)))
            for id_hash, row in catalogue.added_by_hash.items():
                counts[row] = self._unknown.get(id_hash, 0)
            counts *= weights_at(self._latest, self._origin)
            return counts

    def _count_pending(self) -> Floats:
        """Return the counts of the run's movies."""
        if self._fitted is None:
            activity = self._run.activity
            self._fitted = activity.recent_users.astype(np.float64)
            self._latest = self._origin = activity.latest
        for sign, pending in self._pending.items():
            records = np.frombuffer(bytes(pending), RECORD)
            pending.clear()
            records = records[records["counts"] & (records["kind"] != DISLIKE_CODE)]
            times = records["time"].clip(max=now())
            self._latest = int(times.max(initial=self._latest))
            if self._latest - self._origin > HALF_LIFE:
                fading, self._origin = weights_at(self._latest, self._origin), self._latest
                self._fitted *= fading
                self._unknown.update({key: own * fading for key, own in self._unknown.items()})
            weights = (
                sign * weights_at(self._latest, times) / weights_at(self._latest, self._origin)
            )
            is_fitted = records["movie"] != UNKNOWN
            np.add.at(self._fitted, records["movie"][is_fitted], weights[is_fitted])
            for id_hash, weight in zip(
                records["id_hash"][~is_fitted].tolist(), weights[~is_fitted].tolist(), strict=True
            ):
                self._unknown[id_hash] += weight
        return self._fitted
