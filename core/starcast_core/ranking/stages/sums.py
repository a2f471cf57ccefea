"""Sums over links, and over the features of movies."""

from typing import Any

import numpy as np

from starcast_core.arrays import Array, Floats, Ints
from starcast_core.kernels.best import NO_KEY, key_of, replace_lowest, sort_heap
from starcast_core.kernels.compiling import step
from starcast_core.ranking.links import Links
from starcast_core.ranking.stages.arrays import Contents, Tally

_TOUCH = np.float32(1e-30)
"""Takes the place of a total that comes to 0, which would look untouched."""

_MOVIES_PER_FEATURE = 120
"""`nearest_warm` looks at only so many: those with the most users."""

_POPULARITY_GAIN = 0.02
"""Of equally similar movies it prefers the better known, by this much for each factor of e."""


@step
def span_of(links: Links, source: int, most: int) -> tuple[Any, Any]:
    """The start and the stop of a source's first so many links. Unsigned, they index faster."""
    start = links.spans[source, 0]
    return np.uint64(start), np.uint64(min(links.spans[source, 1], start + most))


@step
def add_one(tally: Tally, count: int, target: int, amount: float) -> int:
    """Add to one total. `count` totals were touched so far; return how many are now."""
    at = np.uint64(target)
    old = tally.totals[at]
    new = old + np.float32(amount)
    tally.totals[at] = new if new != 0 else _TOUCH
    tally.touched[np.uint64(count)] = target
    return count + int(old == 0)


@step
def add_links(
    tally: Tally, count: int, links: Links, source: int, amount: float, most: int, offset: int
) -> int:
    """`add_one` for a source's first so many links, times an amount, at their targets + offset."""
    start, stop = span_of(links, source, most)
    factor = np.float32(amount)
    for at in range(start, stop):
        count = add_one(tally, count, links.targets[at] + offset, factor * links.weights[at])
    return count


@step
def clear(tally: Tally, count: int) -> None:
    for at in range(count):
        tally.totals[np.uint32(tally.touched[at])] = 0


@step
def add_features(profile: Tally, count: int, contents: Contents, movie: int, amount: float) -> int:
    """`add_links`, for a movie's features."""
    size = len(contents.fitted.cold_weights)
    index, row = (contents.fitted, movie) if movie < size else (contents.added, movie - size)
    return add_links(profile, count, index.by_movie, row, amount, 2**30, 0)


@step
def sum_profile(inputs: Array, contents: Contents, profile: Tally) -> int:
    """Add up the features of the movies that a channel is fed. Return how many were touched."""
    count = 0
    for fed in inputs:
        count = add_features(profile, count, contents, fed.source, fed.amount)
    return count


@step
def match(profile: Floats, contents: Contents, movie: int) -> float:
    """The product of a movie's features with a value for each feature."""
    size = len(contents.fitted.cold_weights)
    index, row = (contents.fitted, movie) if movie < size else (contents.added, movie - size)
    links, total = index.by_movie, np.float32(0)
    start, stop = span_of(links, row, 2**30)
    for at in range(start, stop):
        total += profile[np.uint32(links.targets[at])] * links.weights[at]
    return float(total)


@step
def nearest_warm(
    heap: Ints, movie: int, contents: Contents, counts: Ints, of_movies: Tally, profile: Tally
) -> int:
    """Fill the heap with the other warm movies whose content is most like this one's, best first.

    Each key has a movie's row as its place. Return how many there are.
    """
    features, touched = add_features(profile, 0, contents, movie, 1.0), 0
    for feature in profile.touched[:features]:
        value, links = profile.totals[feature], contents.warm_by_feature
        touched = add_links(of_movies, touched, links, feature, value, _MOVIES_PER_FEATURE, 0)
    heap[:] = NO_KEY
    for other in of_movies.touched[:touched]:
        similarity = match(profile.totals, contents, other)
        if other != movie and similarity > 0 and key_of(1.5 * similarity, 0) > heap[0]:
            key = key_of(similarity * (1 + _POPULARITY_GAIN * np.log(counts[other])), other)
            if key > heap[0]:
                replace_lowest(heap, len(heap), key)
    clear(of_movies, touched)
    clear(profile, features)
    return sort_heap(heap)
