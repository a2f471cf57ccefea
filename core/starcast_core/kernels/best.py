"""Keeping the best few of many scores, in a heap of int64 *keys* that is ordered like them."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.compiling import step

_LOW_BITS = 2**31 - 1

NO_KEY = -(2**63)
"""Fills a heap at first. It is lower than any other."""


@step
def key_of(score: float, place: int) -> int:
    """A number that is higher for a higher score and, of equal scores, for an earlier place."""
    bits = np.int64(np.float32(score).view(np.int32))
    magnitude = bits & _LOW_BITS
    return int(((-magnitude if bits < 0 else magnitude) << 32) | (_LOW_BITS - place))


@step
def place_of(key: int) -> int:
    return _LOW_BITS - (key & _LOW_BITS)


@step
def score_of(key: int) -> float:
    magnitude = np.int32(abs(key >> 32)).view(np.float32)
    return float(-magnitude if key < 0 else magnitude)


@step
def replace_lowest(heap: Ints, size: int, key: int) -> None:
    """Put a key in the place of `heap[0]`, which is always the lowest of the first `size`."""
    at, child = np.uint64(0), np.uint64(1)
    while child < size:
        if child + np.uint64(1) < size:
            child += np.uint64(heap[child + np.uint64(1)] < heap[child])
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at, child = child, np.uint64(2) * child + np.uint64(1)
    heap[at] = key


@step
def sort_heap(heap: Ints) -> int:
    """Put the highest key first. Return how many there are, not counting NO_KEY."""
    count = 0
    for size in range(len(heap) - 1, -1, -1):
        lowest = heap[0]
        replace_lowest(heap, size, heap[size])
        heap[size] = lowest
        count += lowest != NO_KEY
    return count


@step
def rank_slots(scores: Floats, ranked: Ints, keys: Ints) -> None:
    """Begin `ranked` with the keys of these scores, highest first. Each has its position as place.

    `keys` is working space.
    """
    for slot, score in enumerate(scores):
        keys[slot] = key_of(score, slot)
    for key in keys[: len(scores)]:
        higher = 0
        for other in range(len(scores)):  # In vectors, this beats any sort of so few.
            higher += keys[other] > key
        ranked[higher] = key
