"""What goes with what. A *basket* is the movies of one user's goal events in one visit.

The other channels learn what the same people have, which is often more of the same. These learn
what they take together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from starcast_core.arrays import Floats, Ints, most_frequent, starts_of
from starcast_core.data.events import RATING_CODE
from starcast_core.data.times import DAY, VISIT_GAP
from starcast_core.ranking.channels import Blends, Channel, Channels, Method, decaying
from starcast_core.ranking.links import Links
from starcast_training.compute.kernels.pairs import add_product
from starcast_training.dataset.timelines import TimelineShard
from starcast_training.ranking import ridge
from starcast_training.ranking.corpus import Corpus
from starcast_training.ranking.examples import standard_errors
from starcast_training.ranking.goals import Goal
from starcast_training.ranking.neighbours import Counting, lags_of_pairs, links_within

_MAX_ENTRIES, _MAX_SIZE = 3_000_000, 500
"""The latest baskets with so many movies in all are read. A larger one is no one's choice."""

_HALF_LIFE, _LASTING, _SIZE_POWER = 60 * DAY, 0.03, -0.3
"""A basket's weight halves with age, down to a share that lasts, and falls with its size."""

_PENALTY, _DIAGONAL_SHARE = 30, 1
_PRIOR = 7
"""Two movies that are wholly alike may count as if they had been in so many baskets together. That
suits a shop that sells sets, and not one that sells alternatives, so held-out baskets decide."""

_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_HELD_OUT = 0.1, 2000, 100

_SHRINKAGE, _LINKS = 5, 64

_CHANCE_WEIGHT, _CHANCE_BUDGET = 0.3, 60
_LIKENESS_WEIGHT, _LIKENESS_LINKS = 0.1, 32
"""The channels of `similar` speak faintly, for movies that baskets say little of."""


def fit_baskets(corpus: Corpus, channels: Sequence[Channel]) -> Channels | None:
    """`Ranker.baskets`, given the ranker's other channels."""
    shards = corpus.timelines.users
    most = _MAX_ENTRIES // len(shards.shards)
    sizes, movies, times = map(
        np.concatenate, zip(*shards.map(_baskets_in, corpus.coding.goal, most), strict=True)
    )
    if sizes.max(initial=0) < 2:
        return None
    weights = (np.exp2((times - times.max()) / _HALF_LIFE) + _LASTING) * sizes**_SIZE_POWER
    baskets = sparse.csr_array(
        (np.ones(len(movies), np.float32), movies, starts_of(sizes)), (len(sizes), corpus.size)
    )
    by_time = times.argsort(kind="stable")
    baskets, weights = baskets[by_time], (weights[by_time] / weights.mean()).astype(np.float32)
    whole = Channel("", Method.MOVIE_LINKS, Blends(similar=1), recency=decaying(1, 1, _MAX_SIZE))
    regression = whole._replace(links=_regression(corpus, baskets, weights), budget=60_000)
    chances = whole._replace(
        links=_chances(corpus, baskets, weights),
        blends=Blends(similar=_CHANCE_WEIGHT),
        budget=_CHANCE_BUDGET,
    )
    likeness = [
        own._replace(
            links=own.links.first(_LIKENESS_LINKS),
            blends=Blends(similar=_LIKENESS_WEIGHT * own.blends.similar),
        )
        for own in channels
        if own.blends.similar
    ]
    return Channels.of([regression, chances, *likeness])


def _baskets_in(shard: TimelineShard, goal: Goal, most: int) -> tuple[Ints, Ints, Ints]:
    """Its latest baskets, with at most so many movies: their sizes, their movies, their times."""
    goals = shard.only(goal.kinds.is_goal[shard.kinds] & (shard.kinds != RATING_CODE))
    is_first = np.diff(goals.rows(), prepend=-1) != 0
    is_first[1:] |= np.diff(goals.times) > VISIT_GAP
    cells = np.unique((is_first.cumsum() - 1) * shard.width + goals.columns)
    numbers, movies = np.divmod(cells, shard.width)
    sizes, times = np.bincount(numbers), goals.times[is_first]
    is_kept, latest_first = sizes <= _MAX_SIZE, np.argsort(-times, kind="stable")
    is_kept[latest_first] &= sizes[latest_first].cumsum() <= most
    return sizes[is_kept], movies[is_kept[numbers]].astype(np.int32), times[is_kept]


def _regression(corpus: Corpus, baskets: Any, weights: Floats) -> Links:
    """Ridge regression from the rest of a basket to each movie in it, for the commonest movies.

    The baskets are oldest first.
    """
    head = most_frequent(baskets.T @ weights, len(corpus.head))
    baskets, prior = baskets[:, head], _PRIOR * _likeness(corpus, head)
    held_out = min(int(_HELD_OUT_SHARE * len(weights)), _MOST_HELD_OUT)
    first = len(weights) - held_out
    gram, is_prior_used = _gram(baskets[:first], weights[:first]), False
    if held_out >= _FEWEST_HELD_OUT and prior.any():
        without, with_prior = (
            _completions(_solved(own), baskets[first:]) for own in (gram, gram + prior)
        )
        is_prior_used = standard_errors(with_prior - without, np.arange(held_out)) > 1
    gram += _gram(baskets[first:], weights[first:]) + is_prior_used * prior
    return ridge.strongest(_solved(gram), head, corpus.size)


def _likeness(corpus: Corpus, head: Ints) -> Floats:
    """The square of each two movies' content similarity. Shape: (head, head)."""
    content = corpus.content
    movies, features, values = content.movies.by_movie.cells()
    shape = corpus.size, len(content.warm_by_feature.spans)
    described = sparse.csr_array((values, (movies, features)), shape)[head]
    likeness: Floats = _gram(described.T, np.ones(shape[1], np.float32))
    return np.square(likeness, out=likeness)


def _gram(matrix: Any, weights: Floats) -> Floats:
    """`X' diag(weights) X`, for a sparse `X`."""
    gram = np.zeros((matrix.shape[1],) * 2, np.float32)
    left, right = (
        (own.indptr.astype(np.int32), own.indices.astype(np.int32), own.data)
        for own in ((matrix * weights[:, None]).tocsc(), matrix.tocsr())
    )
    add_product(*left, *right, gram)
    return gram


def _solved(gram: Floats) -> Floats:
    equations = ridge.NormalEquations(gram, gram)
    return ridge.solve(equations, _PENALTY, _DIAGONAL_SHARE, constrain_diagonal=True)


def _completions(weights: Floats, baskets: Any) -> Floats:
    """For each basket, the discounted gain of the top 10 that the weights find from half of it."""
    given = baskets.copy()
    given.data = np.random.default_rng(0).integers(2, size=given.nnz).astype(np.float32)
    given.eliminate_zeros()
    scores, wanted = given @ weights, (baskets - given).toarray()
    scores[given.nonzero()] = -np.inf
    gains = np.take_along_axis(wanted, np.argsort(-scores)[:, :10], 1)
    discounts = 1 / np.log2(np.arange(gains.shape[1]) + 2)
    found: Floats = gains @ discounts / np.sqrt(wanted.sum(axis=1).clip(min=1))
    return found


def _chances(corpus: Corpus, baskets: Any, weights: Floats) -> Links:
    """About the square of the share of a movie's baskets that hold another, for every movie."""
    totals = baskets.T @ weights + _SHRINKAGE
    of_entries = weights.repeat(np.diff(baskets.indptr))
    scales = totals**-0.9, totals**-0.1
    counting = Counting(of_entries, baskets.data, lags_of_pairs(False), *scales, _LINKS)
    lists = baskets.indptr, baskets.indices.astype(np.int32)
    sources, targets, shares = links_within(corpus.cluster, *lists, counting).cells()
    return Links.of_cells(sources, targets, shares**2, corpus.size)
