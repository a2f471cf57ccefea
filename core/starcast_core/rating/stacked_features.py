"""The features of a pair, for the network of `stacked`, and the kernel that runs it on them.

A stored network depends on their order, so a change here starts a format.
"""

from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.events import DISLIKE_CODE, PURCHASE_CODE
from starcast_core.kernels.compiling import kernel_of_steps, step
from starcast_core.kernels.layers import run_network
from starcast_core.kernels.vectors import LANES, load_bytes, maximum, splat, store, zeros
from starcast_core.network import Network
from starcast_core.rating.bayesian import NOISE, UNCERTAINTY
from starcast_core.rating.stacked import MAX_HISTORY, ROOT_OF_ONE, SIMILARITIES, Neighbours

SCORE, LOG_SCALE, LIKING_SHIFT = range(OUTPUTS := 3)
"""The first features: the `Forecast` of `Bayesian`, to which the network adds."""

FIFTHS = 5
"""The scale is cut into so many equal parts, to tell how a user's or a movie's ratings spread."""

WEIGHT, HEAVIEST, RESIDUAL, DEVIATION = range(PER_SIMILARITY := 4)
"""Over the neighbours that the user rated: the log of their total weight and of the heaviest, and
the weighted means of the rating less its prediction, and less the user's mean."""

LEAST_WEIGHT = 0.03
"""Added to a weight before its log is taken, in units of the shrinkage."""

_OF_USER = OUTPUTS
_OF_EVENTS = _OF_USER + 6 + FIFTHS
OF_NEIGHBOURS = _OF_EVENTS + 4
OF_MOVIE = OF_NEIGHBOURS + SIMILARITIES * PER_SIMILARITY
"""Where each group of features begins."""

SLOTS = 32
"""Pairs that the network takes at once."""

_MEAN, _UNIT, _ERROR_UNIT, _NOISE, _FIFTHS = range(5)
"""Positions in `Fitted.levels`."""

_USUAL_ERROR = 0.75
"""In units. `Bayesian` says only how a pair's error compares with its usual one. That may fall far
from the fits that the network learns on to the one that is served, and would be counted twice."""

LEAST_LOG_SCALE = np.float32(-8)
"""Where all ratings are alike, the network would take the scale to zero."""

_MEAN_PRIOR = 2
"""A user's mean starts from that of all ratings, with the weight of this many."""


class Fitted(NamedTuple):
    """The fields of a `Stacked` that the kernel reads. All floats are float32."""

    baseline: Floats
    movie_factors: Floats
    movie_noise: Floats
    movie_uncertainty: Floats
    movie_statistics: Floats
    feature_ranges: Floats
    neighbours: Neighbours
    network: Network
    levels: Floats
    """The `mean`, the `unit`, that of errors, the average noise, and then each fifth's end."""


class Pasts(NamedTuple):
    """Some users' `Histories` and `EventHistories`, less the times."""

    rating_starts: Ints
    rated: Ints
    ratings: Floats
    event_starts: Ints
    event_movies: Ints
    kinds: Ints


class Workspace(NamedTuple):
    """One thread's working arrays."""

    places: Ints
    """A hash table, from a movie's low 16 bits to its place in one list of neighbours."""
    matches: Ints
    """For each neighbour in a history: its position there, and its place in the list."""
    sums: Floats
    features: Floats
    """Shape: (features, SLOTS)."""
    spare: Floats

    @classmethod
    def of(cls, features: int, network: Network) -> Workspace:
        rows = max(features, OUTPUTS + network.first.shape[1] + network.second.shape[1])
        shapes = (PER_SIMILARITY, LANES), (features, SLOTS), rows * SLOTS
        floats = (np.zeros(shape, np.float32) for shape in shapes)
        return cls(np.zeros(2**16, np.uint8), np.zeros((MAX_HISTORY + 1, 2), np.uint16), *floats)


@kernel_of_steps
def forecast_pairs(
    fitted: Fitted,
    pasts: Pasts,
    factors: Floats,
    owners: Ints,
    movies: Ints,
    work: Workspace,
    out: Floats,
) -> None:
    """Fill `out`, of the shape (OUTPUTS, pairs), with the fields of a `Forecast`.

    If `out` has a row for each feature, it gets those instead. `factors`, `owners` (in `pasts`)
    and `movies` have a row for each pair, or one for all.
    """
    count, mean, unit = out.shape[1], fitted.levels[_MEAN], fitted.levels[_UNIT]
    features, spare = work.features, work.spare
    for first in range(0, count, SLOTS):
        used = min(SLOTS, count - first)
        for slot in range(used):
            pair = first + slot
            own = factors[min(pair, len(factors) - 1)]
            owner, movie = owners[min(pair, len(owners) - 1)], movies[min(pair, len(movies) - 1)]
            _describe(fitted, pasts, own, owner, movie, work)
            for row in range(len(features)):
                features[row, slot] = spare[row]
        for row in range(len(out)):
            for slot in range(used):
                spare[row * SLOTS + slot] = out[row, first + slot] = features[row, slot]
        if len(out) == OUTPUTS:
            for row in range(len(fitted.feature_ranges)):
                least, most = fitted.feature_ranges[row, 0], fitted.feature_ranges[row, 1]
                for slot in range(used):
                    features[row, slot] = max(least, min(features[row, slot], most))
            units = spare[OUTPUTS * SLOTS :]
            run_network(fitted.network, 1.0, features, units, spare, used)
            for slot in range(used):
                out[SCORE, first + slot] = mean + unit * spare[SCORE * SLOTS + slot]
                scale = np.exp(max(spare[LOG_SCALE * SLOTS + slot], LEAST_LOG_SCALE))
                out[LOG_SCALE, first + slot] = scale * fitted.levels[_ERROR_UNIT]
                out[LIKING_SHIFT, first + slot] = spare[LIKING_SHIFT * SLOTS + slot]


@step
def _describe(
    fitted: Fitted, pasts: Pasts, factors: Floats, owner: int, movie: int, work: Workspace
) -> None:
    """Begin `work.spare` with one pair's features."""
    out = work.spare
    mean, unit = fitted.levels[_MEAN], fitted.levels[_UNIT]
    score, noise = _score(fitted, factors, movie), factors[NOISE] * fitted.movie_noise[movie]
    variance = noise + factors[UNCERTAINTY] + fitted.movie_uncertainty[movie]
    scale = _USUAL_ERROR * np.sqrt(variance / fitted.levels[_NOISE])
    out[SCORE], out[LOG_SCALE], out[LIKING_SHIFT] = (score - mean) / unit, np.log(scale), 0
    for column in range(fitted.movie_statistics.shape[1]):
        out[OF_MOVIE + column] = fitted.movie_statistics[movie, column]

    start, stop = _latest(pasts.rating_starts, owner)
    rated, ratings = pasts.rated[start:stop], pasts.ratings[start:stop]
    user_mean = _describe_user(fitted.levels, factors, ratings, out[_OF_USER:])
    own = fitted.neighbours.lists[movie]
    near, roots = fitted.neighbours.movies[own], fitted.neighbours.roots[own]
    for place in range(len(near)):
        work.places[np.uint16(near[place])] = place
    weights = heaviest = residuals = deviations = zeros()
    for match in range(_match(rated, near, work)):
        at, place = work.matches[match, 0], work.matches[match, 1]
        weight, rating = _similarities(roots, place), ratings[at]
        weights, heaviest = weights + weight, maximum(heaviest, weight)
        residuals += weight * splat(rating - _score(fitted, factors, rated[at]))
        deviations += weight * splat(rating - user_mean)
    sums, shrinkages = work.sums, fitted.neighbours.shrinkages
    for row, total in enumerate((weights, heaviest, residuals, deviations)):
        store(sums, row * sums.shape[1], total)
    _shrink(sums, shrinkages, unit, out[OF_NEIGHBOURS:])

    start, stop = _latest(pasts.event_starts, owner)
    totals = out[_OF_EVENTS:OF_NEIGHBOURS]
    totals[0], totals[1], totals[2], totals[3] = stop - start, 0, 0, 0
    for match in range(_match(pasts.event_movies[start:stop], near, work)):
        kind = pasts.kinds[start + work.matches[match, 0]]
        group = 1 + (kind == PURCHASE_CODE) + 2 * (kind == DISLIKE_CODE)
        store(sums, 0, _similarities(roots, work.matches[match, 1]))
        for way in range(SIMILARITIES):
            totals[group] += sums[0, way] / shrinkages[way]
    for at in range(len(totals) * (stop > start)):
        totals[at] = np.log1p(totals[at])


@step
def _score(fitted: Fitted, factors: Floats, movie: int) -> float:
    """The prediction of `Bayesian`."""
    total, own = fitted.baseline[movie], fitted.movie_factors[movie]
    for column in range(len(factors)):
        total += factors[column] * own[column]
    return total  # type: ignore[no-any-return]


@step
def _latest(starts: Ints, owner: int) -> tuple[int, int]:
    """The start and the stop of the entries of this owner's that are read."""
    if not 0 <= owner < len(starts) - 1:
        return 0, 0
    return max(starts[owner], starts[owner + 1] - MAX_HISTORY), starts[owner + 1]


@step
def _match(movies: Ints, near: Ints, work: Workspace) -> int:
    """Begin `work.matches` with those of the movies that are in `near`. Return how many.

    `work.places` is never cleared, so each hit is checked. Nothing here branches on the data.
    """
    count, matches = 0, work.matches
    for at in range(len(movies)):
        place = min(work.places[np.uint16(movies[at])], len(near) - 1)
        matches[np.uint64(count), 0], matches[np.uint64(count), 1] = at, place
        count += near[np.uint64(place)] == movies[at]
    return count


@step
def _describe_user(levels: Floats, factors: Floats, ratings: Floats, out: Floats) -> float:
    """Begin `out` with the user's features. Return their mean rating."""
    mean, unit, weight = levels[_MEAN], levels[_UNIT], np.float32(len(ratings) + _MEAN_PRIOR)
    total = squares = np.float32(0)
    for at in range(len(ratings)):
        total += ratings[at] - mean
        squares += (ratings[at] - mean) * (ratings[at] - mean)
    shift = total / weight / unit
    out[0], out[1] = np.log(weight), shift
    out[2] = np.sqrt(max((squares / (unit * unit) + _MEAN_PRIOR) / weight - shift * shift, 0))
    out[3] = factors[NOISE - 1]  # Their bias.
    out[4], out[5] = (
        np.sqrt(factors[NOISE] / levels[_NOISE]),
        np.sqrt(factors[UNCERTAINTY] / levels[_NOISE]),
    )
    below = np.int32(0)
    for fifth in range(FIFTHS):
        end, count = levels[_FIFTHS + fifth], np.int32(0)
        for at in range(len(ratings)):
            count = np.int32(count + (ratings[at] < end))
        out[6 + fifth], below = (count - below + _MEAN_PRIOR / FIFTHS) / weight, count
    return np.float32(mean + shift * unit)  # type: ignore[return-value]


@step
def _similarities(roots: Ints, place: int) -> Any:
    """A vector that begins with those of one neighbour."""
    root = load_bytes(roots, place * SIMILARITIES) * splat(np.float32(1 / ROOT_OF_ONE))
    return (root * root) * (root * root)


@step
def _shrink(sums: Floats, shrinkages: Floats, unit: float, out: Floats) -> None:
    """Begin `out` with the features of neighbours. `sums` has a row for each of PER_SIMILARITY."""
    for way in range(SIMILARITIES):
        shrinkage, at = shrinkages[way], way * PER_SIMILARITY
        for row in WEIGHT, HEAVIEST:
            out[at + row] = np.log(sums[row, way] / shrinkage + np.float32(LEAST_WEIGHT))
        for row in RESIDUAL, DEVIATION:
            out[at + row] = sums[row, way] / (sums[WEIGHT, way] + shrinkage) / unit
