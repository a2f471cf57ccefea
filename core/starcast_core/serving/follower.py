"""Keeping engines in step with the store: its active run, any on trial, and the changes since."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

from starcast_core.data.list_ids import Origin
from starcast_core.errors import DamagedRunError, DatabaseError, UnavailableError
from starcast_core.maintenance import erasure
from starcast_core.online.counter import ListCounter
from starcast_core.runs import cache, registry
from starcast_core.runs.cache import CachedRun
from starcast_core.serving.engine import Engine
from starcast_core.serving.requests import Pair
from starcast_core.serving.served_run import ServedRun, replay
from starcast_core.serving.sides import Sides
from starcast_core.store import Store, events, ratings, trials
from starcast_core.store.state import read_state

_logger = logging.getLogger("starcast")


class Follower:
    """Polls a store through `refresh`, and keeps `served` and `sides` up to date with it.

    It is safe to share between threads. Loading a run holds up neither answers nor `catch_up`.
    """

    def __init__(self, store: Store, warms_up: bool = False) -> None:
        """If it `warms_up`, a run is ready to make lists before it is served."""
        self.store, self._warms_up = store, warms_up
        self.counter = ListCounter(store)
        self._runs: tuple[ServedRun, ...] = ()  # The served one, and then any on trial.
        self._sides: Sides | None = None
        self.problem: str | None = "Starting."
        """Why the active run, or the one on trial, is not being served or followed."""
        self._outage: str | None = None
        self._damaged: dict[str, str] = {}  # By a run's token: why it cannot be loaded.
        self._loading, self._applying = threading.Lock(), threading.Lock()

    @property
    def served(self) -> ServedRun | None:
        """The active run or, if that cannot be loaded, the one that stands in for it."""
        return next(iter(self._runs), None)

    def require_served(self) -> ServedRun:
        """The served run. Raises UnavailableError, with the cause, if there is none."""
        served = self.served
        if served is None:
            raise UnavailableError(self.problem or registry.NO_RUN)
        return served

    @property
    def engine(self) -> Engine:
        """That of the served run, for answers that are the same for all users."""
        return self.require_served().engine

    @property
    def sides(self) -> Sides:
        """What answers for a user. Raises UnavailableError, with the cause, if there is no run."""
        sides = self._sides
        if sides is None:
            raise UnavailableError(self.problem or registry.NO_RUN)
        return sides

    def reachable_store(self) -> Store:
        """The store. Raises at once if the last `refresh` could not reach it, to spare a wait."""
        if outage := self._outage:
            raise DatabaseError(outage)
        return self.store

    def refresh(self) -> None:
        """Switch runs if the active one or the trial has changed, and apply new changes."""
        with self._loading:
            outage = None
            try:
                self._follow_runs()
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
            replay(self.store, self._runs)

    def record(self, requests: Sequence[Sequence[events.Posted]]) -> list[int]:
        """Post the events of these requests, and apply them. Return how many each has stored."""
        counts, numbers, posted = events.post(self.store, requests)
        with self._applying, suppress(UnavailableError):  # They are durable, and will be followed.
            if any(run.cursor != numbers.start - 1 for run in self._runs):
                replay(self.store, self._runs)
            else:  # Nothing came between, so the log need not be read.
                for run in self._runs:
                    run.engine.apply([], posted)
                    run.cursor += len(numbers)
        return counts

    def rate(self, new: Sequence[ratings.NewRating]) -> tuple[list[bool], list[float]]:
        """Post ratings, and apply them. Return whether each was stored, and our errors on those.

        With no rating model loaded, there are no errors.
        """
        errors, sides = {}, self._sides
        if sides and sides.active.run.serving:
            pairs = [Pair(user_id=own.user_id, movie_id=own.movie_id) for own in new]
            errors = {
                given: (Origin(ours["run"], sides.trial_id), ours["rating"] - given.rating)
                for given, ours in zip(new, sides.predict_pairs(pairs), strict=True)
            }
        is_stored = ratings.post(self.store, new, errors)
        with suppress(UnavailableError):  # They are durable, and will be followed.
            self.catch_up()
        return is_stored, [errors[own][1] for own in compress(new, is_stored) if errors]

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
        in_use = [run.cached for run in self._runs]
        if not cache.remove_files(self.store, in_use) or any(own.unblanked for own in in_use):
            folder = self.store.cache_folder
            remains.append(f"The cache in {folder} cannot be written: erase again once it can.")
        if remains:
            raise UnavailableError(
                f"The user is no longer served, but is not wholly erased. {' '.join(remains)}"
            )
        return count

    def _follow_runs(self) -> None:
        """Serve the first of these that loads: the active run, the present one, an earlier one.

        Beside the active one, serve any that is on trial.
        """
        before = self._runs
        cursor = min((run.cursor for run in before), default=0)
        with self.store.reading(live=True) as connection:
            state, stored = read_state(connection), registry.list_runs(connection)
            trial = trials.present(connection)
        # Otherwise the store was restored from a backup, or pruned while we could not reach it.
        in_step = state.log_floor <= cursor <= state.sequence
        loaded = {run.cached.info.token: run for run in before if in_step}
        problems: list[str] = []
        candidates = registry.servable(stored, state.active_run, next(iter(loaded), None))
        served = self._first_to_load(candidates, loaded, problems)
        if served is None:
            self._runs, self._sides = (), None
            problems.append(registry.NONE_ACTIVE if stored else registry.NO_RUN)
            return self.set_problem(problems[0])
        if trial and trial.active_run_id != served.engine.run_id:
            trial = None  # A run that only stands in is not one of its sides.
        on_trial = [info for info in stored if trial and info.id == trial.run_id]
        tried, failure = None, None
        try:
            tried = self._first_to_load(on_trial, loaded, problems)
        except DatabaseError:
            raise
        except UnavailableError as error:  # No room for a second run must not stop the first.
            failure = error
        if self._switch(served, tried, trial):
            cache.remove_others(self.store, [served.cached.info, *on_trial])
        if failure:
            raise failure
        problems += filter(None, (run.cached.store_damage for run in self._runs))
        return self.set_problem(next(iter(problems), None))

    def _first_to_load(
        self, candidates: list[registry.RunInfo], loaded: dict[str, ServedRun], problems: list[str]
    ) -> ServedRun | None:
        """The first of these runs that is sound. What is wrong with those before joins `problems`.

        One that is `loaded` already, by its token, is only checked.
        """
        for info in candidates:
            if info.token not in self._damaged:
                try:
                    if run := loaded.get(info.token):
                        run.cached.check()
                    return run or self._load(info)
                except DamagedRunError as error:
                    self._damaged[info.token] = str(error)
            problems.append(self._damaged[info.token])
        return None

    def _load(self, info: registry.RunInfo) -> ServedRun:
        cached = CachedRun(self.store, info)
        fresh = ServedRun(cached, Engine(cached.run, info.id), info.sequence)
        if self._warms_up:
            fresh.engine.warm_up()
        replay(self.store, [fresh])
        return fresh

    def _switch(
        self, served: ServedRun, tried: ServedRun | None, trial: trials.Trial | None
    ) -> bool:
        """Answer from these from now on. Return False if we did so already.

        If the trial's run could not be loaded, all get the other, which its report shows as an
        uneven split.
        """
        sides = Sides(served.engine, (tried or served).engine, trial, self.counter)
        if sides == self._sides:
            return False
        runs = (served, tried) if tried else (served,)
        with self._applying:
            replay(self.store, runs)
            self._runs, self._sides = runs, sides
        beside = f", and trying run {tried.engine.run_id}" if tried else ""
        _logger.info("Serving run %d%s.", served.engine.run_id, beside)
        return True

    def set_problem(self, problem: str | None) -> None:
        """Set `problem`, and log it if it is new."""
        if problem and problem != self.problem:
            _logger.warning(problem)
        self.problem = problem
