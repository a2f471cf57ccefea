"""Keeping an engine in step with the store: its active run, and the changes since."""

import logging
import threading
from dataclasses import dataclass

from starcast_core.changes import Erased
from starcast_core.errors import DamagedRunError, DatabaseError, UnavailableError
from starcast_core.serving.engine import Engine
from starcast_core.store import Store, cache, erasure, log, runs
from starcast_core.store.cache import CachedRun
from starcast_core.store.state import read_state

_CHANGES_AT_ONCE = 5000
_logger = logging.getLogger("starcast")


@dataclass
class Loaded:
    cached: CachedRun
    engine: Engine
    cursor: int
    """The last change that the engine has seen."""


class Follower:
    """Safe to share between threads. Loading a run holds up neither answers nor `catch_up`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.loaded: Loaded | None = None
        self.problem: str | None = "Starting."
        """Why the active run is not the one being served, or is not being followed."""
        self._outage: str | None = None
        self._damaged: dict[str, str] = {}
        self._loading, self._applying = threading.Lock(), threading.Lock()

    def require(self) -> Loaded:
        loaded = self.loaded
        if loaded is None:
            raise UnavailableError(self.problem or runs.NO_RUN)
        return loaded

    @property
    def engine(self) -> Engine:
        return self.require().engine

    def reachable_store(self) -> Store:
        """The store, unless our last look at it failed: a caller should not have to wait too."""
        if outage := self._outage:
            raise DatabaseError(outage)
        return self.store

    def refresh(self) -> None:
        """Load the active run if it is another, and apply new changes."""
        with self._loading:
            outage = None
            try:
                self._follow_pointer()
            except DatabaseError as error:
                outage = str(error)
                raise
            finally:
                self._outage = outage
                if not outage:  # A run that cannot be cached must not stop live changes.
                    self.catch_up()

    def catch_up(self) -> None:
        """Apply every change that has been committed so far."""
        with self._applying:
            if self.loaded:
                self._replay(self.loaded)

    def erase(self, user_id: str) -> int:
        """Erase a user from the store and this machine's cache, and count their ratings.

        Raises if any copy remains, though the user is no longer served even then.
        """
        count, remains = erasure.erase(self.store, user_id)
        try:
            self.refresh()
        except DatabaseError:
            raise
        except UnavailableError:  # What matters of that is checked next.
            pass
        cached = self.loaded.cached if self.loaded else None
        if not cache.remove_files(self.store, keep=cached) or (cached and cached.unblanked):
            folder = self.store.cache_folder
            remains.append(f"The cache in {folder} cannot be written: erase again once it can.")
        if remains:
            raise UnavailableError(
                f"The user is no longer served, but is not wholly erased. {' '.join(remains)}"
            )
        return count

    def _follow_pointer(self) -> None:
        """Serve the first of these that loads: the active run, the present one, an earlier one."""
        loaded = self.loaded
        cursor = loaded.cursor if loaded else 0
        with self.store.reading(live=True) as connection:
            state, stored = read_state(connection), runs.stored(connection)
        # Otherwise the store was restored from a backup, or pruned while we could not reach it.
        in_step = loaded and state.log_floor <= cursor <= state.sequence
        present = loaded.cached.info.token if loaded and in_step else None
        problem = None
        for info in runs.servable(stored, state.active_run, present):
            if info.token not in self._damaged:
                try:
                    cached = self._load(info, present)
                    return self.report(problem or cached.store_damage)
                except DamagedRunError as error:
                    self._damaged[info.token] = str(error)
            problem = problem or self._damaged[info.token]
        self.loaded = None
        return self.report(problem or (runs.NONE_ACTIVE if stored else runs.NO_RUN))

    def _load(self, info: runs.RunInfo, present: str | None) -> CachedRun:
        if self.loaded and info.token == present:
            self.loaded.cached.check()
            return self.loaded.cached
        cached = CachedRun(self.store, info)
        fresh = Loaded(cached, Engine(cached.run, info.id), info.sequence)
        self._replay(fresh)
        with self._applying:
            self._replay(fresh)
            self.loaded = fresh
        _logger.info("Serving run %d.", info.id)
        return cached

    def _replay(self, loaded: Loaded) -> None:
        while True:
            with self.store.reading(live=True) as connection:
                changes, cursor = log.read(connection, loaded.cursor, _CHANGES_AT_ONCE)
            if keys := {change.key for change in changes if isinstance(change, Erased)}:
                loaded.cached.erase(keys)
            loaded.engine.apply(changes, loaded.cached.unblanked)
            loaded.cursor = cursor
            if len(changes) < _CHANGES_AT_ONCE:
                return

    def report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            _logger.warning(problem)
        self.problem = problem
