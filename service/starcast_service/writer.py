"""Live writes: off the event loop, bounded, and visible on this worker once they are answered."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException

from starcast_core.errors import UnavailableError
from starcast_core.serving.follower import Follower
from starcast_core.store import events
from starcast_core.store.ratings import NewRating
from starcast_service.group_commit import GroupCommit
from starcast_service.metrics import Metrics

WRITE_TIMEOUT = 15
"""Seconds before a write is answered with 503."""

MAX_PENDING_ROWS = 100_000
"""In all the requests that are waiting. It bounds a worker's memory while the database is slow."""

_THREADS = 4
"""So that a slow erasure or edit does not hold up the ratings and the events."""


class Writer:
    """Runs writes in threads. Ratings, or events, that arrive during a commit share the next."""

    def __init__(self, follower: Follower, metrics: Metrics, max_pending: int) -> None:
        self._follower, self._metrics, self._max_pending = follower, metrics, max_pending
        self._threads = ThreadPoolExecutor(_THREADS, "starcast-writer")
        self._ratings, self._events = GroupCommit(self._rate), GroupCommit(self._record)
        self._pending = self._pending_rows = 0

    async def post(self, new: Sequence[NewRating]) -> list[bool]:
        """Store the ratings. Return whether each was stored: a later one may have beaten it."""
        with self._admitted(len(new)):
            return await asyncio.wait_for(self._ratings.submit(new), WRITE_TIMEOUT)

    async def record(self, new: Sequence[events.Posted]) -> int:
        """Store the events, and return how many they make."""
        with self._admitted(len(new)):
            return await asyncio.wait_for(self._events.submit(new), WRITE_TIMEOUT)

    async def run[T](self, write: Callable[..., T], *arguments: Any, rows: int = 0) -> T:
        """Call `write(store, *arguments)`, of so many rows, in a thread. Return its result.

        By then this worker has caught up with the log.
        """

        def work() -> T:
            result = write(self._follower.store, *arguments)
            with contextlib.suppress(UnavailableError):  # It is durable, and will be followed.
                self._follower.catch_up()
            return result

        with self._admitted(rows):
            return await asyncio.wait_for(self._in_thread(work), WRITE_TIMEOUT)

    async def erase(self, user_id: str) -> int:
        """Erase a user, and return how many ratings and events they had."""
        return await self.run(lambda _: self._follower.erase(user_id))

    @contextlib.contextmanager
    def _admitted(self, rows: int) -> Iterator[None]:
        """Count a write of so many rows as waiting, or raise 429. A timeout becomes a 503."""
        too_many = self._pending_rows + rows > MAX_PENDING_ROWS
        if too_many or self._pending >= self._max_pending:
            raise HTTPException(429, "Too many writes are waiting for the database. Try again.")
        self._pending += 1
        self._pending_rows += rows
        try:
            yield
        except TimeoutError:
            raise UnavailableError(
                f"The database did not answer in {WRITE_TIMEOUT} s. The write is safe to repeat."
            ) from None
        finally:
            self._pending -= 1
            self._pending_rows -= rows

    def _in_thread[T](self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(work, *arguments))

    async def _record(self, requests: Sequence[Sequence[events.Posted]]) -> list[int]:
        counts = await self._in_thread(self._follower.record, requests)
        self._metrics.add(events=sum(counts))
        return counts

    async def _rate(self, requests: Sequence[Sequence[NewRating]]) -> list[list[bool]]:
        new = [rating for request in requests for rating in request]
        is_stored, errors = await self._in_thread(self._follower.rate, new)
        self._metrics.add(live_ratings=len(errors), live_squared_error=sum(e * e for e in errors))
        pending = iter(is_stored)
        return [list(islice(pending, len(request))) for request in requests]
