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

PATIENCE = 15
"""Seconds before a write is answered with 503."""

MAX_PENDING_RATINGS = 100_000


class Writer:
    """Ratings that arrive during one commit share the next."""

    def __init__(self, follower: Follower, metrics: Metrics, max_pending: int) -> None:
        self._follower, self._metrics, self._max_pending = follower, metrics, max_pending
        self._threads = ThreadPoolExecutor(4, "starcast-writer")
        self._waiting: list[tuple[Sequence[NewRating], asyncio.Future[list[bool]]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._pending = self._pending_ratings = 0

    async def post(self, ratings: Sequence[NewRating]) -> list[bool]:
        """Whether each rating stands."""
        with self._admitted(len(ratings)):
            answer: asyncio.Future[list[bool]] = asyncio.get_running_loop().create_future()
            self._waiting.append((ratings, answer))
            if self._committing is None or self._committing.done():
                self._committing = asyncio.create_task(self._commit_waiting())
            return await asyncio.wait_for(answer, PATIENCE)

    async def run(self, write: Callable[..., T], *arguments: Any) -> T:
        """`write(store, *arguments)`."""
        with self._admitted(0):
            return await asyncio.wait_for(self._in_thread(write, *arguments), PATIENCE)

    async def erase(self, user_id: str) -> int:
        return await self.run(lambda _: self._follower.erase(user_id))

    @contextlib.contextmanager
    def _admitted(self, ratings: int) -> Iterator[None]:
        too_many = self._pending_ratings + ratings > MAX_PENDING_RATINGS
        if too_many or self._pending >= self._max_pending:
            raise HTTPException(429, "Too many writes are waiting for the database. Try again.")
        self._pending += 1
        self._pending_ratings += ratings
        try:
            yield
        except TimeoutError:
            raise UnavailableError(
                f"The database did not answer in {PATIENCE} s. The write is safe to repeat."
            ) from None
        finally:
            self._pending -= 1
            self._pending_ratings -= ratings

    def _in_thread(self, write: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        def work() -> T:
            result = write(self._follower.store, *arguments)
            with contextlib.suppress(UnavailableError):  # It is durable, and will be followed.
                self._follower.catch_up()
            return result

        return asyncio.wrap_future(self._threads.submit(work))

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, size = [], 0
            while self._waiting and size < MAX_RATINGS:
                if not (request := self._waiting.pop(0))[1].done():
                    group.append(request)
                    size += len(request[0])
            await self._commit(group)

    async def _commit(self, group: list[tuple[Sequence[NewRating], asyncio.Future[Any]]]) -> None:
        ratings = [rating for own, _ in group for rating in own]
        try:
            stands, errors = await self._in_thread(self._store, ratings)
        except Exception as error:
            for request in group:
                if isinstance(error, InputError) and len(group) > 1:  # Find whose it is.
                    await self._commit([request])
                elif not request[1].done():
                    request[1].set_exception(error)
            return
        self._metrics.add(live_ratings=len(errors), live_squared_error=sum(e * e for e in errors))
        pending = iter(stands)
        for own, answer in group:
            result = [next(pending) for _ in own]
            if not answer.done():
                answer.set_result(result)

    def _store(self, store: Any, ratings: list[NewRating]) -> tuple[list[bool], list[float]]:
        """Whether each stands, and how far from those that do our predictions were."""
        loaded = self._follower.loaded
        pairs = [Pair(user_id=r.user_id, movie_id=r.movie_id) for r in ratings]
        expected = loaded.engine.predict_pairs(pairs) if loaded else []
        stands = post(store, ratings)
        compared = zip(expected, ratings, stands, strict=False)
        return stands, [guess["rating"] - given.rating for guess, given, kept in compared if kept]
