"""The first stage: sum the channels' links, filter, and keep the best movies as candidates."""

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.queries import Selection
from starcast_core.ranking.stages.arrays import Contents, Feedback, Inputs, Tally
from starcast_core.ranking.stages.best import NO_KEY, key_of, replace_lowest, sort_heap
from starcast_core.ranking.stages.feedback import is_had
from starcast_core.ranking.stages.inputs import depth_of
from starcast_core.ranking.stages.sums import add_features, add_links, add_one, clear

_COLD_BUDGET, _NARROW_COLD_BUDGET = 1500, 100_000
"""Links from features to cold movies that are followed, and the same if few movies pass."""


@step
def sum_blend(channels: Channels, blend: Floats, inputs: Inputs, tally: Tally) -> int:
    """Add up the channels that can propose, each times its weight. Return how many were touched."""
    count = 0
    for channel in range(len(blend)):
        method, weight = channels.methods[channel], blend[channel]
        if weight == 0 or method > Method.HAD:
            continue
        first, depth = channels.first_sources[channel], depth_of(channel, channels, inputs)
        for fed in inputs.values[channel, : inputs.counts[channel]]:
            amount = weight * fed.amount
            if method >= Method.LOOKED_AT:
                count = add_one(tally, count, fed.source, amount)
            else:
                count = add_links(
                    tally, count, channels.links, first + fed.source, amount, depth, 0
                )
    return count


@step
def sum_profile(channel: int, inputs: Inputs, contents: Contents, profile: Tally) -> int:
    """Add up the features of what a channel is fed. Return how many were touched."""
    count = 0
    for fed in inputs.values[channel, : inputs.counts[channel]]:
        count = add_features(profile, count, contents, fed.source, fed.amount)
    return count


@step
def sum_cold(
    contents: Contents, profile: Tally, features: int, is_narrow: bool, tally: Tally, count: int
) -> int:
    """Give cold movies the best total so far, times their weighted similarity to a profile."""
    best, strength = np.float32(1e-6), np.float32(1e-12)
    for movie in tally.touched[:count]:
        best = max(best, tally.totals[np.uint32(movie)])
    for feature in profile.touched[:features]:
        strength += abs(profile.totals[feature])
    budget, size = (
        _NARROW_COLD_BUDGET if is_narrow else _COLD_BUDGET,
        len(contents.fitted.cold_weights),
    )
    for feature in profile.touched[:features]:
        value = profile.totals[feature]
        most = int(budget * abs(value) / strength)
        for links, offset in (
            (contents.fitted.cold_by_feature, 0),
            (contents.added.cold_by_feature, size),
        ):
            count = add_links(tally, count, links, feature, best * value, most, offset)
    return count


@step
def keep_best(
    heap: Ints,
    tally: Tally,
    count: int,
    places: Ints,
    selection: Selection,
    barring: tuple[Mask, Feedback, bool],
) -> int:
    """Fill the heap with the movies that may be listed, best first. Return how many, and clear.

    Untouched movies have the total 0, so only the first few in `selection.order` need a look.
    """
    heap[:] = NO_KEY
    for movie in tally.touched[:count]:
        total = tally.totals[np.uint32(movie)]
        if key_of(total, 0) > heap[0] and selection.passes[movie]:
            _offer(heap, key_of(total, place_in(places, movie)), movie, barring)
    for movie in selection.order:
        key = key_of(0.0, place_in(places, movie))
        if key < heap[0]:
            break
        if tally.totals[movie] == 0:
            _offer(heap, key, movie, barring)
    clear(tally, count)
    return sort_heap(heap)


@step
def place_in(places: Ints, movie: int) -> int:
    """`places[movie]`, for added movies too. Given `Movies.order`, it turns a place back."""
    return int(places[movie]) if movie < len(places) else movie


@step
def _offer(heap: Ints, key: int, movie: int, barring: tuple[Mask, Feedback, bool]) -> None:
    is_excluded, feedback, repeats = barring
    if key > heap[0] and not is_excluded[movie] and (repeats or not is_had(feedback, movie)):
        replace_lowest(heap, len(heap), key)
