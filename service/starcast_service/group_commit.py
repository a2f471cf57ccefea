"""Group commit: requests that arrive during one transaction share the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from starcast_core.errors import InputError

_ROWS_AT_ONCE = 10_000
"""A group takes no further request once it has so many rows."""


class GroupCommit[Row, Result]:
    """`commit` stores the rows of several requests in one transaction, and gives each a result."""

    def __init__(
        self, commit: Callable[[Sequence[Sequence[Row]]], Awaitable[Sequence[Result]]]
    ) -> None:
        self._commit = commit
        self._waiting: deque[tuple[Sequence[Row], asyncio.Future[Result]]] = deque()
        self._committing: asyncio.Task[None] | None = None

    def submit(self, rows: Sequence[Row]) -> asyncio.Future[Result]:
        """The result of one request, once it is stored. If that is cancelled early, it is not."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((rows, answer))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_waiting())
        return answer

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, size = [], 0
            while self._waiting and size < _ROWS_AT_ONCE:
                if not (request := self._waiting.popleft())[1].done():
                    group.append(request)
                    size += len(request[0])
            await self._answer(group)

    async def _answer(self, group: list[tuple[Sequence[Row], asyncio.Future[Result]]]) -> None:
        """Commit these requests, and answer each. One bad request fails no other."""
        try:
            results = await self._commit([rows for rows, _ in group])
        except Exception as error:
            for request in group:
                if isinstance(error, InputError) and len(group) > 1:  # Find whose it is.
                    await self._answer([request])
                elif not request[1].done():
                    request[1].set_exception(error)
            return
        for (_, answer), result in zip(group, results, strict=True):
            if not answer.done():
                answer.set_result(result)
