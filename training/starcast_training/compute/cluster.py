"""Where data is kept and functions run on it: this machine's threads, or Ray (`ray_cluster`).

Data is kept in *partitions*, most often the shards of `dataset/shards.py`. Functions given to a
cluster are defined at the top of a module, keep no state between calls and change none of their
arguments. Results come in the order of the partitions, so that sums are repeatable.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Handle = Any
"""A value that a cluster keeps: the value itself on threads, an object reference on Ray."""

Handles = Sequence[Handle]
Scatter = Callable[..., list[Any]]
Gather = Callable[..., Any]


class Cluster(Protocol):
    """The *driver* is the process that calls these methods, and *workers* run the functions."""

    @property
    def local(self) -> Threads:
        """The driver's own threads, for work that holds no ratings."""

    def map[T](self, function: Callable[..., T], partitions: Handles, *args: Any) -> Iterator[T]:
        """Yield `function(partition, *args)` for each, running only a few ahead of the reader."""

    def keep(self, function: Callable[..., Any], partitions: Handles, *args: Any) -> list[Handle]:
        """Like `map`, but the results stay on the workers, as new partitions."""

    def shuffle(
        self, scatter: Scatter, partitions: Handles, gather: Gather, targets: Handles, *args: Any
    ) -> list[Handle]:
        """Regroup the data into a new partition for each target.

        `scatter(partition, *args)` returns a piece for each target, and `gather(target, *pieces)`
        makes the new partition.
        """


class Threads:
    """The cluster of one machine. Kernels release the GIL, so threads use every core."""

    def __init__(self, count: int | None = None) -> None:
        self.count: int = count or cpu_count()  # It honours a container's quota.
        self._pool = ThreadPoolExecutor(self.count, "starcast")

    @cached_property
    def local(self) -> Threads:
        """A second pool, so that work on it can wait for work on this one."""
        return Threads(self.count)

    def map[T](self, function: Callable[..., T], partitions: Handles, *args: Any) -> Iterator[T]:
        if self.count == 1 or len(partitions) == 1:
            yield from (function(partition, *args) for partition in partitions)
            return
        running: deque[Future[T]] = deque()
        for partition in partitions:
            running.append(self._pool.submit(function, partition, *args))
            if len(running) >= 2 * self.count:  # Enough to keep every thread busy.
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def keep(self, function: Callable[..., Any], partitions: Handles, *args: Any) -> list[Handle]:
        return list(self.map(function, partitions, *args))

    def shuffle(
        self, scatter: Scatter, partitions: Handles, gather: Gather, targets: Handles, *args: Any
    ) -> list[Handle]:
        pieces = self.keep(scatter, partitions, *args)

        def assemble(number: int) -> Any:
            mine = [row[number] for row in pieces]
            for row in pieces:
                row[number] = None  # So that each piece is freed once it is gathered.
            return gather(targets[number], *mine)

        return self.keep(assemble, range(len(targets)))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. More would compete with the cluster, and vary their sums."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, limited only once loaded)

    with threadpool_limits(1):
        yield
