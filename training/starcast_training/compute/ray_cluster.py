"""A Ray cluster. Shards are objects in its workers' stores, and Ray remakes any that are lost."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray

from starcast_core.errors import StarcastError, UnavailableError
from starcast_training.compute.cluster import Gather, Handle, Handles, Scatter, Threads

_RETRIES = 10
"""How often a task is run again after its worker is lost."""


@contextmanager
def connect(address: str) -> Iterator[RayCluster]:
    """Join the Ray cluster at this address for the block. Ray's errors become ours."""
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError, OSError) as error:
        raise UnavailableError(f"Cannot reach Ray at {address}: {error}") from None
    try:
        yield RayCluster()
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, StarcastError):
            raise cause from None
        raise UnavailableError(f"Ray could not finish the job: {cause}") from None
    finally:
        ray.shutdown()


def _call(function: Callable[..., Any], args: tuple[Any, ...], *partitions: Any) -> Any:
    """A task's body. Ray holds its BLAS to one thread, since the task has one processor."""
    return function(*partitions, *args)


class RayCluster:
    """A `Cluster` whose tasks run where their partitions lie. Arguments go to each node once."""

    def __init__(self) -> None:
        self.local = Threads()
        self._max_running = 2 * int(ray.cluster_resources().get("CPU", 1))
        self._task = ray.remote(max_retries=_RETRIES)(_call)
        self._spreading = self._task.options(scheduling_strategy="SPREAD")
        self._arguments: list[Any] = []

    def _put_for_good(self, args: tuple[Any, ...]) -> Any:
        """Share arguments with the workers, and keep them: remaking a lost shard needs them."""
        self._arguments.append(ray.put(args))
        return self._arguments[-1]

    def map[T](self, function: Callable[..., T], partitions: Handles, *args: Any) -> Iterator[T]:
        shared, running = ray.put(args), deque[Any]()
        for partition in partitions:
            running.append(self._task.remote(function, shared, partition))
            if len(running) >= self._max_running:
                yield ray.get(running.popleft())
        while running:
            yield ray.get(running.popleft())

    def keep(self, function: Callable[..., Any], partitions: Handles, *args: Any) -> list[Handle]:
        placed = bool(partitions) and isinstance(partitions[0], ray.ObjectRef)
        task, shared = self._task if placed else self._spreading, self._put_for_good(args)
        return [task.remote(function, shared, partition) for partition in partitions]

    def shuffle(
        self, scatter: Scatter, partitions: Handles, gather: Gather, targets: Handles, *args: Any
    ) -> list[Handle]:
        task, shared = (
            self._task.options(num_returns=len(targets) + 1),
            self._put_for_good((scatter, *args)),
        )
        pieces = [task.remote(_with_spare, shared, partition) for partition in partitions]
        return [
            self._spreading.remote(gather, (), target, *(row[number] for row in pieces))
            for number, target in enumerate(targets)
        ]


def _with_spare(partition: Any, scatter: Scatter, *args: Any) -> list[Any]:
    """`scatter`'s pieces and a spare None, since Ray splits a result only into two or more."""
    return [*scatter(partition, *args), None]
