"""Where shards live and functions run on them: this machine's threads, or Ray (`ray_cluster`).

Functions given to a cluster are defined at the top of a module, keep no state between calls and
change none of their arguments. Results come in the order of the parts, so sums are repeatable.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol, TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

T = TypeVar("T")

Handle = Any
"""A value that a cluster keeps: the value itself on threads, an object reference on Ray."""


class Cluster(Protocol):
    @property
    def local(self) -> "Threads":
        """The driver's own threads, for work that holds no ratings."""

    def map(self, function: Callable[..., T], parts: Sequence[Handle], *args: Any) -> Iterator[T]:
        """Yield `function(part, *args)` for each part, running only a few ahead of the reader."""

    def keep(
        self, function: Callable[..., Any], parts: Sequence[Handle], *args: Any
    ) -> list[Handle]:
        """Like `map`, but the results stay on the workers."""

    def shuffle(
        self,
        cut: Callable[..., list[Any]],
        parts: Sequence[Handle],
        join: Callable[..., Any],
        targets: Sequence[Any],
        *args: Any,
    ) -> list[Handle]:
        """`cut(part, *args)` makes a piece for each target; keep each `join(target, *pieces)`."""


class Threads:
    """The cluster of one machine. Kernels release the GIL, so threads use every core."""

    def __init__(self, count: int | None = None) -> None:
        self.count: int = count or cpu_count()  # It honours a container's quota.
        self._pool = ThreadPoolExecutor(self.count, "starcast")

    @cached_property
    def local(self) -> "Threads":
        """A second pool, so that work on it can wait for work on this one."""
        return Threads(self.count)

    def map(self, function: Callable[..., T], parts: Sequence[Handle], *args: Any) -> Iterator[T]:
        if self.count == 1 or len(parts) == 1:
            yield from (function(part, *args) for part in parts)
            return
        running: deque[Future[T]] = deque()
        for part in parts:
            running.append(self._pool.submit(function, part, *args))
            if len(running) >= 2 * self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def keep(
        self, function: Callable[..., Any], parts: Sequence[Handle], *args: Any
    ) -> list[Handle]:
        return list(self.map(function, parts, *args))

    def shuffle(
        self,
        cut: Callable[..., list[Any]],
        parts: Sequence[Handle],
        join: Callable[..., Any],
        targets: Sequence[Any],
        *args: Any,
    ) -> list[Handle]:
        pieces = self.keep(cut, parts, *args)

        def gather(number: int) -> Any:
            mine = [row[number] for row in pieces]
            for row in pieces:
                row[number] = None
            return join(targets[number], *mine)

        return self.keep(gather, range(len(targets)))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Leave parallelism to the cluster: threaded BLAS would oversubscribe, and vary its sums."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, limited only once loaded)

    with threadpool_limits(1):
        yield
