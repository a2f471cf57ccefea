"""From feedback to what each channel is fed."""

from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats
from starcast_core.data.events import RATING_CODE
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.kinds import NEUTRAL
from starcast_core.ranking.links import Links
from starcast_core.ranking.stages.arrays import Inputs, Taste
from starcast_core.ranking.stages.sums import span_of

_FEWEST_LINKS = 8
"""Are followed from each source, whatever the budget."""


@step
def feed_movies(
    channel: int,
    channels: Channels,
    entries: Array,
    taste: Taste,
    worths: Floats,
    size: int,
    fed: Array,
) -> int:
    """Feed a channel the user's movies, and return how many. `size` is that of the run's catalogue.

    Logs say that people go on to films like those that they disliked, and channels learn that. So
    a dislike counts in a movie's favour only as far as the user's other movies were liked.
    """
    method, first = channels.methods[channel], channels.first_sources[channel]
    recency, level_weights = channels.recency[channel], channels.level_weights[channel]
    count, length, position = 0, np.float32(channels.norm_floors[channel]), 0
    while position < (taste.count if method == Method.CONTENT else len(entries)):
        entry, own = entries[position], entries[entries[position].origin]
        weight = recency[entry.age] * entry.share
        position = taste.count if weight == 0 and position < taste.count else position + 1
        if weight == 0 or (entry.movie >= size and method != Method.CONTENT):
            continue
        amount = level_weights[own.level] if own.kind == RATING_CODE else worths[own.kind]
        if own.level < NEUTRAL and amount > 0:
            amount *= np.float32(taste.liked_share**2)
        # Were each event to count in full, a hundred slight views would drown one purchase.
        size_in_norm = weight if own.kind == RATING_CODE else weight * amount * amount
        if method == Method.MOVIE_LINKS:
            size_in_norm *= channels.links.squared_norms[first + entry.movie]
        length += size_in_norm
        _put(fed[count], entry.movie, weight * amount, entry.origin)
        count += 1
    factor = np.float32(1 / (length if method == Method.CONTENT else np.sqrt(length)))
    for own in fed[:count]:
        own.amount *= factor
    return count


@step
def feed_links(links: Links, source: int, fed: Array) -> int:
    """Feed a channel the targets of one source's links, if there is that source."""
    if source >= len(links.spans) - 1:
        return 0
    start, stop = span_of(links, source, len(fed))
    for at in range(start, stop):
        _put(fed[at - start], links.targets[at], links.weights[at], UNKNOWN)
    return int(stop - start)


@step
def feed_genres(shares: Floats, fed: Array) -> int:
    """Feed a channel the user's clear tastes."""
    count = 0
    for genre in range(len(shares)):
        if shares[genre] > 0:
            _put(fed[count], genre, shares[genre] ** 2, UNKNOWN)
            count += 1
    return count


@step
def feed_period(period: int, fed: Array) -> int:
    _put(fed[0], period, 1.0, UNKNOWN)
    return 1


@step
def feed_own(entries: Array, had: bool, fed: Array) -> int:
    """Feed a channel the movies of interest that the user has, or those that they do not."""
    count = 0
    for entry in entries:
        if entry.interest > 0 and entry.is_had == had:
            _put(fed[count], entry.movie, entry.interest, entry.origin)
            count += 1
    return count


@step
def depth_of(channel: int, channels: Channels, inputs: Inputs) -> int:
    """How many links of each source a channel follows."""
    return int(max(channels.budgets[channel] // max(inputs.counts[channel], 1), _FEWEST_LINKS))


@step
def _put(fed: Any, source: int, amount: float, entry: int) -> None:
    fed.source, fed.amount, fed.entry = source, amount, entry
