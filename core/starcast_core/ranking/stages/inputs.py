"""From feedback to what each channel is fed."""

from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats
from starcast_core.data.events import RATING_CODE
from starcast_core.kernels.compiling import step
from starcast_core.kernels.vectors import prefetch
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.kinds import LIKED, NEUTRAL
from starcast_core.ranking.links import Links
from starcast_core.ranking.stages.arrays import Inputs, Taste
from starcast_core.ranking.stages.sums import span_of

_FEWEST_LINKS = 4
"""Are followed from each source, whatever the budget."""


@step
def feed_channels(
    channels: Channels,
    entries: Array,
    taste: Taste,
    worths: Floats,
    size: int,
    asked: tuple[int, Floats, Links, int],
    inputs: Inputs,
) -> None:
    """Fill in the inputs. `size` is that of the run's catalogue. `asked` has the period, the user's
    `genre_shares`, and `Queries.attributes` with the number of this query."""
    period, genre_shares, attributes, number = asked
    for channel, method in enumerate(channels.methods):
        fed = inputs.values[channel]
        if method == Method.PERIOD_LINKS:
            _put(fed[0], period, 1.0, UNKNOWN)
            count = 1
        elif method == Method.GENRE_LINKS:
            count = _feed_genres(genre_shares, fed)
        elif method == Method.ATTRIBUTE_LINKS:
            count = _feed_attributes(attributes, number, fed)
        elif method in (Method.LOOKED_AT, Method.HAD):
            count = _feed_own(entries, method == Method.HAD, fed)
        elif method == Method.TRENDING:
            count = 0
        else:
            count = _feed_movies(channel, channels, entries, taste, worths, size, fed)
        inputs.counts[channel] = count


@step
def _feed_movies(
    channel: int,
    channels: Channels,
    entries: Array,
    taste: Taste,
    worths: Floats,
    size: int,
    fed: Array,
) -> int:
    """Feed a channel the user's movies, and return how many.

    Logs say that people go on to films like those that they disliked, and channels learn that. So
    a dislike counts in a movie's favour only as far as the user's other movies were liked.
    """
    method, first = channels.methods[channel], channels.first_sources[channel]
    recency, level_weights = channels.recency[channel], channels.level_weights[channel]
    is_mean = method in (Method.CONTENT, Method.COLD_LINKS)
    count, length, position = 0, np.float32(1 if is_mean else channels.norm_floors[channel]), 0
    while position < (taste.movies if method == Method.CONTENT else len(entries)):
        entry, own = entries[position], entries[entries[position].origin]
        weight = recency[entry.age] * entry.share
        position = taste.movies if weight == 0 and position < taste.movies else position + 1
        if weight == 0 or (entry.movie >= size and method != Method.CONTENT):
            continue
        amount = level_weights[own.level] if own.kind == RATING_CODE else worths[own.kind]
        if own.level < NEUTRAL and amount > 0:
            amount *= np.float32(taste.liked_share**2)
        # Were each event to count in full, a hundred slight views would drown one purchase.
        size_in_norm = weight if own.kind == RATING_CODE else weight * amount * amount
        if method == Method.MOVIE_LINKS:
            size_in_norm *= channels.links.squared_norms[first + entry.movie]
            prefetch(channels.links.targets, channels.links.spans[first + entry.movie, 0])
            prefetch(channels.links.weights, channels.links.spans[first + entry.movie, 0])
        length += size_in_norm
        _put(fed[count], entry.movie, weight * amount, entry.origin)
        count += 1
    factor = np.float32(1 / (length if is_mean else np.sqrt(length)))
    for own in fed[:count]:
        own.amount *= factor
    return count


@step
def _feed_attributes(attributes: Links, query: int, fed: Array) -> int:
    """Feed a channel the features of the user's attributes, with amounts that add up to 1."""
    if query >= len(attributes.spans) - 1:
        return 0
    (start, stop), total = span_of(attributes, query, len(fed)), 0.0
    for at in range(start, stop):
        total += abs(attributes.weights[at])
    for at in range(start, stop):
        _put(
            fed[at - start],
            attributes.targets[at],
            max(attributes.weights[at], 0) / (total + 1e-9),
            UNKNOWN,
        )
    return int(stop - start)


@step
def _feed_genres(shares: Floats, fed: Array) -> int:
    """Feed a channel the user's clear tastes."""
    count = 0
    for genre in range(len(shares)):
        if shares[genre] > 0:
            _put(fed[count], genre, shares[genre] ** 2, UNKNOWN)
            count += 1
    return count


@step
def _feed_own(entries: Array, had: bool, fed: Array) -> int:
    """Feed a channel the movies of interest that the user has, or those that they do not.

    Those that stand in for a liked movie count among the latter.
    """
    count = 0
    for position, entry in enumerate(entries):
        if entry.origin == position:
            amount = entry.interest * (entry.is_had == had)
        else:
            amount = entry.share * (entries[entry.origin].level >= LIKED and not had)
        if amount > 0:
            _put(fed[count], entry.movie, amount, entry.origin)
            count += 1
    return count


@step
def depth_of(budget: int, sources: int) -> int:
    """How many links of each source are followed."""
    return int(max(budget // max(sources, 1), _FEWEST_LINKS))


@step
def _put(fed: Any, source: int, amount: float, entry: int) -> None:
    fed.source, fed.amount, fed.entry = source, amount, entry
