"""Keeping an engine in step with the store: its active run, and the changes since."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from starcast_core.data.changes import Erased
from starcast_core.errors import DamagedRunError, DatabaseError, UnavailableError
from starcast_core.maintenance import erasure
from starcast_core.runs import cache, registry
from starcast_core.runs.cache import CachedRun
from starcast_core.serving.engine import Engine
from starcast_core.store import Store, events, log
from starcast_core.store.state import read_state

_CHANGES_AT_ONCE = 2000
"""Read from the log in one transaction, so that a long log needs little memory."""

_logger = logging.getLogger("starcast")


@dataclass
class ServedRun:
    """The run that a follower answers from: its cache file, and the engine over it."""

    cached: CachedRun
    engine: Engine
    cursor: int
    """The number of the last logged change that the engine has applied."""


class Follower:
    """Polls a store through `refresh`, and keeps `served` up to date with it.

    It is safe to share between threads. Loading a run holds up neither answers nor `catch_up`.
    """

    def __init__(self, store: Store, warms_up: bool = False) -> None:
        """If it `warms_up`, a run is ready to make lists before it is served."""
        self.store, self._warms_up = store, warms_up
        self.served: ServedRun | None = None
        self.problem: str | None = "Starting."
        """Why the active run is not the one being served, or is not being followed."""
        self._outage: str | None = None
        self._damaged: dict[str, str] = {}  # By a run's token: why it cannot be loaded.
        self._loading, self._applying = threading.Lock(), threading.Lock()

    def require_served(self) -> ServedRun:
        """The served run. Raises UnavailableError, with the cause, if there is none."""
        served = self.served
        if served is None:
            raise UnavailableError(self.problem or registry.NO_RUN)
        return served

    @property
    def engine(self) -> Engine:
        return self.require_served().engine

    def reachable_store(self) -> Store:
        """The store. Raises at once if the last `refresh` could not reach it, to spare a wait."""
        if outage := self._outage:
            raise DatabaseError(outage)
        return self.store

    def refresh(self) -> None:
        """Switch to the active run if it has changed, and apply new changes."""
        with self._loading:
            outage = None
            try:
                self._follow_active_run()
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
            if self.served:
                self._replay(self.served)

    def record(self, requests: Sequence[Sequence[events.Posted]]) -> list[int]:
        """Post the events of these requests, and apply them. Return how many each has stored."""
        counts, numbers, posted = events.post(self.store, requests)
        with self._applying, suppress(UnavailableError):  # They are durable, and will be followed.
            if (served := self.served) and served.cursor == numbers.start - 1:
                served.engine.apply(
                    [], posted
                )  # Nothing came between, so the log need not be read.
                served.cursor += len(numbers)
            elif served:
                self._replay(served)
        return counts

    def erase(self, user_id: str) -> int:
        """Erase a user from the store and this machine's cache. Count their ratings and events.

        Raises if any copy remains, though the user is no longer served even then.
        """
        count, remains = erasure.erase(self.store, user_id)
        try:
            self.refresh()
        except DatabaseError:
            raise
        except UnavailableError:  # What matters of that is checked next.
            pass
        cached = self.served.cached if self.served else None
        if not cache.remove_files(self.store, keep=cached) or (cached and cached.unblanked):
            folder = self.store.cache_folder
            remains.append(f"The cache in {folder} cannot be written: erase again once it can.")
        if remains:
            raise UnavailableError(
                f"The user is no longer served, but is not wholly erased. {' '.join(remains)}"
            )
        return count

    def _follow_active_run(self) -> None:
        """Serve the first of these that loads: the active run, the present one, an earlier one."""
        served = self.served
        cursor = served.cursor if served else 0
        with self.store.reading(live=True) as connection:
            state, stored = read_state(connection), registry.list_runs(connection)
        # Otherwise the store was restored from a backup, or pruned while we could not reach it.
        in_step = served and state.log_floor <= cursor <= state.sequence
        served_token = served.cached.info.token if served and in_step else None
        problem = None
        for info in registry.servable(stored, state.active_run, served_token):
            if info.token not in self._damaged:
                try:
                    cached = self._load(info, served_token)
                    return self.set_problem(problem or cached.store_damage)
                except DamagedRunError as error:
                    self._damaged[info.token] = str(error)
            problem = problem or self._damaged[info.token]
        self.served = None
        return self.set_problem(problem or (registry.NONE_ACTIVE if stored else registry.NO_RUN))

    def _load(self, info: registry.RunInfo, served_token: str | None) -> CachedRun:
        """Serve this run. If it has the `served_token`, it is served already, so only check it."""
        if self.served and info.token == served_token:
            self.served.cached.check()
            return self.served.cached
        cached = CachedRun(self.store, info)
        fresh = ServedRun(cached, Engine(cached.run, info.id), info.sequence)
        if self._warms_up:
            fresh.engine.warm_up()
        self._replay(fresh)
        with self._applying:
            self._replay(fresh)
            self.served = fresh
        _logger.info("Serving run %d.", info.id)
        return cached

    def _replay(self, served: ServedRun) -> None:
        """Apply the logged changes that follow the run's cursor, and move the cursor."""
        while True:
            with self.store.reading(live=True) as connection:
                state = read_state(connection)
                after = max(served.cursor, state.log_floor)
                cursor = min(after + _CHANGES_AT_ONCE, state.sequence)
                if cursor <= after:
                    return
                changes = log.read(connection, after, cursor)
                posted = events.logged(connection, after, cursor)
            if keys := {change.key for change in changes if isinstance(change, Erased)}:
                served.cached.erase(keys)
            more_follow = cursor < state.sequence
            served.engine.apply(changes, posted, served.cached.unblanked, more_follow)
            served.cursor = cursor
            if not more_follow:
                return

    def set_problem(self, problem: str | None) -> None:
        """Set `problem`, and log it if it is new."""
        if problem and problem != self.problem:
            _logger.warning(problem)
        self.problem = problem
