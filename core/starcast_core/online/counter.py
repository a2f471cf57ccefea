"""Counting the lists that this process serves, with no wait for the database."""

import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from starcast_core.data.list_ids import Origin
from starcast_core.data.times import now
from starcast_core.data.user_sketch import UserSketch
from starcast_core.errors import UnavailableError
from starcast_core.store import Store, earnings, erasures, served
from starcast_core.store.state import read_state

SAVE_EVERY = 2
"""Seconds. A process that is killed loses the counts of so long."""

_CLOCK_SKEW = 60
"""Seconds by which the clock of a machine that erases a user may be behind ours."""


@dataclass(slots=True)
class _Recent:
    lists: int = 0
    user_ids: set[str] = field(default_factory=set)


class ListCounter:
    """Counts in memory, and from the first list on has a thread that saves. It is thread-safe."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = defaultdict[tuple[int, int], _Recent](_Recent)  # By run and trial.
        self._unsaved: dict[Origin, served.Served] = {}  # Kept while the store is away.
        self._oldest: int | None = None  # When the first of all these was counted.
        self._counting, self._saving = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()

    def count(self, run: int, trial: int, user_id: str | None, lists: int = 1) -> None:
        """Count lists that the run has served to a user or, with None, to a visitor."""
        with self._counting:
            recent = self._recent[run, trial]
            recent.lists += lists
            if user_id is not None:
                recent.user_ids.add(user_id)
            if self._oldest is None:
                self._oldest = now()
                self._start_thread()

    def save(self) -> None:
        """Add the counts to the store's. If it cannot be written, they wait for the next call."""
        with self._saving, suppress(UnavailableError, OSError):
            with self._counting:
                recent, self._recent, oldest = self._recent, defaultdict(_Recent), self._oldest
            moment = now()
            for key, own in recent.items():
                parts = [served.Served(own.lists, UserSketch.of(own.user_ids))]
                parts += filter(None, [self._unsaved.get(Origin(*key))])
                self._unsaved[Origin(*key)] = served.Served.total(parts)
            if oldest is not None:
                self._write(oldest)
                with self._counting:
                    self._unsaved, self._oldest = {}, moment if self._recent else None

    def close(self) -> None:
        """Save, and end the thread."""
        self._closed.set()
        if threading.current_thread() is not self._thread:  # A finalizer may interrupt its `save`.
            self.save()

    def _write(self, oldest: int) -> None:
        """Store the unsaved counts, less any user who has been erased since they were made."""
        with self._store.writing(live=True) as connection:
            read_state(connection, lock=True)
            erased = erasures.keys_since(connection, oldest - _CLOCK_SKEW)
            kept = earnings.kept_runs(connection)
            for origin, (lists, users) in self._unsaved.items():
                if origin.run in kept:
                    served.append(connection, origin, served.Served(lists, users.without(erased)))
                    served.merge_if_many(connection, origin)

    def _start_thread(self) -> None:
        def keep_saving() -> None:
            while not self._closed.wait(SAVE_EVERY):
                self.save()

        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=keep_saving, name="starcast-counts", daemon=True)
            self._thread.start()
