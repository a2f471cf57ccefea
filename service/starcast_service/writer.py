"""Live writes: off the event loop, bounded, and visible on this worker once they are answered."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from starcast_core.errors import InputError, UnavailableError
from starcast_core.serving.follower import Follower
from starcast_core.serving.requests import MAX_RATINGS, Pair
from starcast_core.store.ratings import NewRating, post
from starcast_service.metrics import Metrics

T = TypeVar("T")

WRITE_TIMEOUT = 15
"""Seconds before a write is answered with 503."""

MAX_PENDING_RATINGS = 100_000
"""In all the requests that are waiting. It bounds a worker's memory while the database is slow."""

_THREADS = 4
"""So that a slow erasure or edit does not hold up the ratings."""


class Writer:
    """Runs writes in threads. Ratings that arrive during one commit share the next."""

    def __init__(self, follower: Follower, metrics: Metrics, max_pending: int) -> None:
        self._follower, self._metrics, self._max_pending = follower, metrics, max_pending
        self._threads = ThreadPoolExecutor(_THREADS, "starcast-writer")
        self._waiting: list[tuple[Sequence[NewRating], asyncio.Future[list[bool]]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._pending = self._pending_ratings = 0

    async def post(self, ratings: Sequence[NewRating]) -> list[bool]:
        """Store the ratings. Return whether each was stored: a later one may have beaten it."""
        with self._admitted(len(ratings)):
            answer: asyncio.Future[list[bool]] = asyncio.get_running_loop().create_future()
            self._waiting.append((ratings, answer))
            if self._committing is None or self._committing.done():
                self._committing = asyncio.create_task(self._commit_waiting())
            return await asyncio.wait_for(answer, WRITE_TIMEOUT)

    async def run(self, write: Callable[..., T], *arguments: Any) -> T:
        """Call `write(store, *arguments)` in a thread, and return its result."""
        with self._admitted(0):
            return await asyncio.wait_for(self._in_thread(write, *arguments), WRITE_TIMEOUT)

    async def erase(self, user_id: str) -> int:
        """Erase a user, and return how many ratings they had."""
        return await self.run(lambda _: self._follower.erase(user_id))

    @contextlib.contextmanager
    def _admitted(self, ratings: int) -> Iterator[None]:
        """Count a write of so many ratings as waiting, or raise 429. A timeout becomes a 503."""
        too_many = self._pending_ratings + ratings > MAX_PENDING_RATINGS
        if too_many or self._pending >= self._max_pending:
            raise HTTPException(429, "Too many writes are waiting for the database. Try again.")
        self._pending += 1
        self._pending_ratings += ratings
        try:
            yield
        except TimeoutError:
            raise UnavailableError(
                f"The database did not answer in {WRITE_TIMEOUT} s. The write is safe to repeat."
            ) from None
        finally:
            self._pending -= 1
            self._pending_ratings -= ratings

    def _in_thread(self, write: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Start the write. Once it is done, so is this worker's catching up with the log."""

        def work() -> T:
            result = write(self._follower.store, *arguments)
            with contextlib.suppress(UnavailableError):  # It is durable, and will be followed.
                self._follower.catch_up()
            return result

        return asyncio.wrap_future(self._threads.submit(work))

    async def _commit_waiting(self) -> None:
        """Commit the waiting posts, in groups, until none is left."""
        while self._waiting:
            group, size = [], 0
            while self._waiting and size < MAX_RATINGS:
                if not (request := self._waiting.pop(0))[1].done():
                    group.append(request)
                    size += len(request[0])
            await self._commit(group)

    async def _commit(self, group: list[tuple[Sequence[NewRating], asyncio.Future[Any]]]) -> None:
        """Store these posts in one transaction, and answer each. One bad post fails no other."""
        ratings = [rating for posted, _ in group for rating in posted]
        try:
            is_stored, errors = await self._in_thread(self._store, ratings)
        except Exception as error:
            for request in group:
                if isinstance(error, InputError) and len(group) > 1:  # Find whose it is.
                    await self._commit([request])
                elif not request[1].done():
                    request[1].set_exception(error)
            return
        self._metrics.add(live_ratings=len(errors), live_squared_error=sum(e * e for e in errors))
        pending = iter(is_stored)
        for posted, answer in group:
            result = [next(pending) for _ in posted]
            if not answer.done():
                answer.set_result(result)

    def _store(self, store: Any, ratings: list[NewRating]) -> tuple[list[bool], list[float]]:
        """Post the ratings. Return whether each was stored, and our errors on those that were."""
        served = self._follower.served
        pairs = [Pair(user_id=r.user_id, movie_id=r.movie_id) for r in ratings]
        expected = served.engine.predict_pairs(pairs) if served else []
        is_stored = post(store, ratings)
        compared = zip(expected, ratings, is_stored, strict=False)
        return is_stored, [
            predicted["rating"] - given.rating for predicted, given, kept in compared if kept
        ]
