"""The first stage: sum the channels' links, filter, and keep the best movies as candidates."""

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.kernels.best import NO_KEY, key_of, place_of, replace_lowest, sort_heap
from starcast_core.kernels.compiling import step
from starcast_core.ranking.channels import Channels, Method
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.selection import Narrowing, Selection
from starcast_core.ranking.stages.arrays import Candidates, Contents, Feedback, Inputs, Memo, Tally
from starcast_core.ranking.stages.feedback import is_had
from starcast_core.ranking.stages.inputs import depth_of
from starcast_core.ranking.stages.selecting import boosted, is_of_use
from starcast_core.ranking.stages.sums import add_links, add_one, clear, match, sum_profile

_PROPOSING_DIVISOR = 3
"""Finding candidates follows this many times fewer links than scoring them does."""

USUAL_COLD_BUDGET, _MAX_COLD_BUDGET = 1500, 100_000
"""Links from features to cold movies that are followed: more, if under an eighth of all pass."""

_FEW_MOVIES = 2000
"""If no more pass, each cold one is looked at instead."""


@step
def sum_blend(channels: Channels, blend: Floats, inputs: Inputs, tally: Tally) -> int:
    """Add up the channels that can propose, each times its weight. Return how many were touched."""
    count = 0
    for channel in range(len(blend)):
        method, weight = channels.methods[channel], blend[channel]
        if weight == 0 or method > Method.HAD:
            continue
        first = channels.first_sources[channel]
        depth = depth_of(channels.budgets[channel] // _PROPOSING_DIVISOR, inputs.counts[channel])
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
def remember(memo: Memo, which: int, tally: Tally, count: int) -> None:
    """Keep the first `count` totals."""
    memo.counts[which] = count
    for at in range(count):
        memo.totals[which, at] = tally.totals[np.uint32(tally.touched[at])]


@step
def recall(memo: Memo, which: int, tally: Tally) -> int:
    """Put back the totals that were kept, and return how many."""
    for at in range(memo.counts[which]):
        tally.totals[np.uint32(tally.touched[at])] = memo.totals[which, at]
    return int(memo.counts[which])


@step
def cold_budget(selection: Selection) -> int:
    """How many links to cold movies `sum_cold` should follow, or 0 to look at each that passes."""
    size, passing = len(selection.passes), len(selection.order)
    if passing <= min(_FEW_MOVIES, size // 2):
        return 0
    return min(USUAL_COLD_BUDGET * max(size // (8 * passing), 1), _MAX_COLD_BUDGET)


@step
def sum_cold(
    inputs: Array,
    contents: Contents,
    counts: Ints,
    selection: Selection,
    tallies: tuple[Tally, Tally],
    count: int,
) -> int:
    """Give cold movies the best total so far, times their weighted similarity to the inputs."""
    if not len(contents.fitted.cold_by_feature.targets) + len(
        contents.added.cold_by_feature.targets
    ):
        return count
    tally, profile = tallies
    features, best, strength = (
        sum_profile(inputs, contents, profile),
        np.float32(1e-6),
        np.float32(1e-12),
    )
    for movie in tally.touched[:count]:
        best = max(best, tally.totals[np.uint32(movie)])
    size, budget = len(contents.fitted.cold_weights), cold_budget(selection)
    if not budget:
        for movie in selection.order:
            index, row = (
                (contents.fitted, movie) if movie < size else (contents.added, movie - size)
            )
            if movie >= size or counts[movie] == 0:
                likeness = match(profile.totals, contents, movie) * index.cold_weights[row]
                count = add_one(tally, count, movie, best * likeness) if likeness else count
        clear(profile, features)
        return count
    for feature in profile.touched[:features]:
        strength += abs(profile.totals[feature])
    for feature in profile.touched[:features]:
        value = profile.totals[feature]
        most = int(budget * abs(value) / strength)
        for links, offset in (
            (contents.fitted.cold_by_feature, 0),
            (contents.added.cold_by_feature, size),
        ):
            count = add_links(tally, count, links, feature, best * value, most, offset)
    clear(profile, features)
    return count


@step
def keep_best(
    heap: Ints,
    tally: Tally,
    count: int,
    floor: float,
    places: Ints,
    selection: Selection,
    barring: tuple[Mask, Narrowing, Feedback, bool],
) -> int:
    """Fill the heap with the movies that may be listed, best first. Return how many, and clear.

    Untouched movies have the total 0, so only the first few in order need a look. If there are
    boosts, `floor` is what `boosted` takes, and else it is 0.
    """
    heap[:] = NO_KEY
    boosts, most = selection.boosts, 0.0
    for factor in boosts.factors:
        most = max(most, np.sqrt(factor) * np.float32(1.001))
    for movie in tally.touched[:count]:
        total = tally.totals[np.uint32(movie)]
        ceiling = max(total + floor, 0) * most if floor else total  # It spares most look-ups.
        if (key_of(ceiling, 0) > heap[0]) & selection.passes[np.uint32(movie)]:  # One branch.
            total = boosted(boosts, movie, total, floor) if floor else total
            _offer(heap, key_of(total, place_in(places, movie)), movie, barring)
    for movie in boosts.order if floor else selection.order:
        total = boosted(boosts, movie, 0.0, floor) if floor else 0.0
        key = key_of(total, place_in(places, movie))
        if key < heap[0]:
            break
        if tally.totals[movie] == 0:
            _offer(heap, key, movie, barring)
    clear(tally, count)
    return sort_heap(heap)


@step
def take_candidates(proposed: Ints, order: Ints, candidates: Candidates) -> int:
    """Give a slot to each of the first of these keys' movies. Return how many."""
    count = min(len(proposed), CANDIDATES)
    for slot in range(count):
        candidates.rows[slot] = place_in(order, place_of(proposed[slot]))
        candidates.slots[candidates.rows[slot]] = slot
    return count


@step
def release_candidates(rows: Ints, slots: Ints) -> None:
    for movie in rows:
        slots[movie] = movie % CANDIDATES + CANDIDATES


@step
def place_in(places: Ints, movie: int) -> int:
    """`places[movie]`, for added movies too. Given `Movies.order`, it turns a place back."""
    return int(places[movie]) if movie < len(places) else movie


@step
def _offer(
    heap: Ints, key: int, movie: int, barring: tuple[Mask, Narrowing, Feedback, bool]
) -> None:
    is_excluded, narrowing, feedback, repeats = barring
    if (
        key > heap[0]
        and is_of_use(narrowing, movie)
        and not is_excluded[movie]
        and (repeats or not is_had(feedback, movie))
    ):
        replace_lowest(heap, len(heap), key)
