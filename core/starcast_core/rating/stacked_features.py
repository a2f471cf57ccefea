"""The features of a pair, for the network of `stacked`, and the kernel that runs it on them.

A stored network depends on their order, so a change here starts a format.
"""

from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.events import DISLIKE_CODE, PURCHASE_CODE
from starcast_core.kernels.compiling import kernel_of_steps, step
from starcast_core.kernels.layers import run_network
from starcast_core.network import Network
from starcast_core.rating.bayesian import NOISE, UNCERTAINTY
from starcast_core.rating.stacked import MAX_HISTORY, SIMILARITIES, Neighbours

SCORE, LOG_SCALE, LIKED_ODDS = range(OUTPUTS := 3)
"""The first features: the forecast of `Bayesian`, to which the network adds."""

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

PLACES = 2**16
"""The size of the hash table from a movie to its place in one list of neighbours."""

_LOGISTIC = 1.7
"""Log odds per standard deviation, at which the logistic curve is nearest to the normal one."""

_SURE = 8.0
"""The largest log odds."""

_MEAN_PRIOR = 2
"""A user's mean starts from that of all ratings, with the weight of this many."""


class Fitted(NamedTuple):
    """The fields of a `Stacked` that the kernel reads. All floats are float32."""

    baseline: Floats
    movie_factors: Floats
    movie_noise: Floats
    movie_uncertainty: Floats
    movie_statistics: Floats
    neighbours: Neighbours
    network: Network
    levels: Floats
    """The `mean`, the `unit`, the lowest liked rating, and then where each fifth ends."""


class Pasts(NamedTuple):
    """Some users' `Histories` and `EventHistories`, less the times."""

    rating_starts: Ints
    rated: Ints
    ratings: Floats
    event_starts: Ints
    event_movies: Ints
    kinds: Ints


@kernel_of_steps
def forecast_pairs(
    fitted: Fitted,
    pasts: Pasts,
    factors: Floats,
    owners: Ints,
    movies: Ints,
    places: Ints,
    features: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    """Fill `out`, of the shape (OUTPUTS, pairs), with the fields of a `Forecast`.

    If `out` has a row for each feature, it gets those instead. `factors`, `owners` (in `pasts`)
    and `movies` have a row for each pair, or one for all. The other three are working space.
    """
    count, mean, unit = out.shape[1], fitted.levels[0], fitted.levels[1]
    for first in range(0, count, SLOTS):
        used = min(SLOTS, count - first)
        for slot in range(used):
            pair = first + slot
            own = factors[min(pair, len(factors) - 1)]
            owner, movie = owners[min(pair, len(owners) - 1)], movies[min(pair, len(movies) - 1)]
            _describe(fitted, pasts, own, owner, movie, places, spare)
            for row in range(len(features)):
                features[row, slot] = spare[row]
        for row in range(len(out)):
            for slot in range(used):
                spare[row * SLOTS + slot] = out[row, first + slot] = features[row, slot]
        if len(out) == OUTPUTS:
            units = spare[OUTPUTS * SLOTS :]
            run_network(fitted.network, 1.0, features, units, spare, used)
            for slot in range(used):
                out[SCORE, first + slot] = mean + unit * spare[SCORE * SLOTS + slot]
                out[LOG_SCALE, first + slot] = unit * np.exp(spare[LOG_SCALE * SLOTS + slot])
                out[LIKED_ODDS, first + slot] = spare[LIKED_ODDS * SLOTS + slot]


@step
def _describe(
    fitted: Fitted, pasts: Pasts, factors: Floats, owner: int, movie: int, places: Ints, out: Floats
) -> None:
    """Begin `out` with one pair's features."""
    mean, unit, liked = fitted.levels[0], fitted.levels[1], fitted.levels[2]
    score, noise = _score(fitted, factors, movie), factors[NOISE] * fitted.movie_noise[movie]
    deviation = np.sqrt(noise + factors[UNCERTAINTY] + fitted.movie_uncertainty[movie])
    out[SCORE], out[LOG_SCALE] = (score - mean) / unit, np.log(deviation / unit)
    out[LIKED_ODDS] = max(-_SURE, min(_LOGISTIC * (score - liked) / deviation, _SURE))
    for column in range(fitted.movie_statistics.shape[1]):
        out[OF_MOVIE + column] = fitted.movie_statistics[movie, column]

    own = fitted.neighbours.lists[movie]
    near, roots = fitted.neighbours.movies[own], fitted.neighbours.roots[own]
    for place in range(len(near)):
        places[np.uint16(near[place])] = place
    start, stop = _latest(pasts.rating_starts, owner)
    rated, ratings = pasts.rated[start:stop], pasts.ratings[start:stop]
    user_mean = _describe_user(fitted.levels, factors, ratings, out[_OF_USER:])
    sums = out[OF_NEIGHBOURS:OF_MOVIE]
    for at in range(len(sums)):
        sums[at] = 0
    for at in range(len(rated)):
        place = _place_of(rated[at], near, places)
        if place >= 0:
            residual = ratings[at] - _score(fitted, factors, rated[at])
            _add_neighbour(roots[place], residual / unit, (ratings[at] - user_mean) / unit, sums)
    _shrink(fitted.neighbours.shrinkages, sums)

    start, stop = _latest(pasts.event_starts, owner)
    sums = out[_OF_EVENTS:OF_NEIGHBOURS]
    sums[0], sums[1], sums[2], sums[3] = stop - start, 0, 0, 0
    for at in range(start, stop):
        place = _place_of(pasts.event_movies[at], near, places)
        if place >= 0:
            group = 1 + (pasts.kinds[at] == PURCHASE_CODE) + 2 * (pasts.kinds[at] == DISLIKE_CODE)
            for way in range(SIMILARITIES):
                sums[group] += _weight(roots[place, way]) / fitted.neighbours.shrinkages[way]
    for at in range(len(sums) * (stop > start)):
        sums[at] = np.log1p(sums[at])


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
def _place_of(movie: int, near: Ints, places: Ints) -> int:
    """The movie's place in `near`, or -1. `places` is never cleared, so each hit is checked."""
    place = np.uint64(min(places[np.uint16(movie)], len(near) - 1))
    return int(np.int64(place)) if near[place] == movie else -1


@step
def _describe_user(levels: Floats, factors: Floats, ratings: Floats, out: Floats) -> float:
    """Begin `out` with the user's features. Return their mean rating."""
    mean, unit, weight = levels[0], levels[1], np.float32(len(ratings) + _MEAN_PRIOR)
    total = squares = np.float32(0)
    for at in range(len(ratings)):
        total += ratings[at] - mean
        squares += (ratings[at] - mean) * (ratings[at] - mean)
    shift = total / weight / unit
    out[0], out[1] = np.log(weight), shift
    out[2] = np.sqrt(max((squares / (unit * unit) + _MEAN_PRIOR) / weight - shift * shift, 0))
    out[3] = factors[NOISE - 1]  # Their bias.
    out[4], out[5] = np.sqrt(factors[NOISE]) / unit, np.sqrt(factors[UNCERTAINTY]) / unit
    below = np.int32(0)
    for fifth in range(FIFTHS):
        end, count = levels[3 + fifth], np.int32(0)
        for at in range(len(ratings)):
            count = np.int32(count + (ratings[at] < end))
        out[6 + fifth], below = (count - below + _MEAN_PRIOR / FIFTHS) / weight, count
    return mean + shift * unit  # type: ignore[no-any-return]


@step
def _weight(root: int) -> float:
    squared = np.float32(root) * np.float32(root) * np.float32(255.0**-2)
    return squared * squared  # type: ignore[return-value]


@step
def _add_neighbour(roots: Ints, residual: float, deviation: float, sums: Floats) -> None:
    for way in range(SIMILARITIES):
        weight, at = _weight(roots[way]), way * PER_SIMILARITY
        sums[at + WEIGHT] += weight
        sums[at + HEAVIEST] = max(sums[at + HEAVIEST], weight)
        sums[at + RESIDUAL] += weight * residual
        sums[at + DEVIATION] += weight * deviation


@step
def _shrink(shrinkages: Floats, sums: Floats) -> None:
    """Turn the sums of `_add_neighbour` into features."""
    for way in range(SIMILARITIES):
        shrinkage, at = shrinkages[way], way * PER_SIMILARITY
        sums[at + RESIDUAL] /= sums[at + WEIGHT] + shrinkage
        sums[at + DEVIATION] /= sums[at + WEIGHT] + shrinkage
        sums[at + WEIGHT] = np.log(sums[at + WEIGHT] / shrinkage + np.float32(LEAST_WEIGHT))
        sums[at + HEAVIEST] = np.log(sums[at + HEAVIEST] / shrinkage + np.float32(LEAST_WEIGHT))
