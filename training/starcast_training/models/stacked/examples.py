"""What the network learns from: pairs that `bayesian` and the neighbours were fitted without.

Each fold of them costs a short chain on all other ratings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Mask
from starcast_core.data.history import NO_EVENTS, NO_HISTORY, History
from starcast_core.rating.scorer import Evidence, Raters
from starcast_core.rating.stacked import Stacked
from starcast_training.compute.cluster import Cluster
from starcast_training.dataset.ratings import HeldOutRatings, Ratings
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.splits import is_drawn, lottery, shares_before_debut
from starcast_training.models.bayesian import run_chain
from starcast_training.models.bayesian.sampler import Plan
from starcast_training.models.stacked.assembly import assemble

_NEW_RATINGS = 0.06
"""About this share of the ratings are of movies that lose all theirs in a fold, to stand for new
ones. Otherwise an unrated movie would always be an obscure one, which a new release is not."""

_MAX_NEW_CHANCE = 0.5

_MAX_NEW_SHARE = 0.04
"""A movie with more than this share of all ratings is never lost."""

_NEWCOMERS, _MAX_NEWCOMERS = 0.03, 2000
"""The share of a fold's ratings that are given once more, as if by a newcomer."""

_NEWCOMER_RATINGS = 0, 0, 1, 1, 2, 3, 4, 6, 9, 13, 20
"""How many of the user's other ratings a newcomer has, by lot."""

_SALT = 2**33
"""Of the folds' hashes. It is above that of any test or validation split."""


class Examples(NamedTuple):
    """Shapes: (examples, features) and (examples,)."""

    features: Floats
    ratings: Floats

    @classmethod
    def join(cls, parts: Sequence[Examples]) -> Examples:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def last(self, count: int) -> Examples:
        """The last so many, or all if there are fewer."""
        return Examples(self.features[-count:], self.ratings[-count:])


class Draw(NamedTuple):
    """Chooses one fold: the pairs whose `pair_draws` are from `start` to under `stop`."""

    start: float
    stop: float
    seed: int
    number: int


def examples_of(ratings: Ratings, fold: Draw, plan: Plan, fields: Sequence[str]) -> Examples:
    """Fit without the fold, by this plan, and describe the fold's pairs."""
    random = np.random.default_rng([fold.seed, fold.number])
    is_new = _new_movies(ratings, fold)
    split = ratings.split(_is_held, ratings.user_hashes, ratings.movie_hashes, fold, is_new)
    is_sampled = random.random(len(split.held_movies)) < fold.stop - fold.start
    kept, held = split.kept, split.held_out.take(is_sampled | ~is_new[split.held_movies])
    base = run_chain(kept, plan, fold.seed + fold.number, timed=False)
    scorer = assemble(kept, base, fields)
    return Examples.join([describe(scorer, held, kept.cluster), _newcomers(scorer, held, random)])


def describe(scorer: Stacked, held: HeldOutRatings, cluster: Cluster) -> Examples:
    """Examples of these ratings, which the scorer was fitted without."""

    def of_block(block: Array) -> Examples:
        raters = scorer.raters(held.users[block])
        return Examples(scorer.forecaster.features(raters, held.movies[block]), held.values[block])

    blocks = np.array_split(np.arange(len(held.values)), 8)
    return Examples.join(list(cluster.local.map(of_block, blocks)))


def _new_movies(ratings: Ratings, fold: Draw) -> Mask:
    """Which movies the fold loses whole. A movie's chance grows with the share of the past in which
    it had no rating, so a classic, which was there from the start, does not stand for a new one."""
    shares, counts = shares_before_debut(ratings), ratings.movie_counts
    chances = np.minimum(
        _NEW_RATINGS * shares / np.average(shares, weights=counts), _MAX_NEW_CHANCE
    )
    draws = lottery(ratings.movie_hashes, [fold.seed, fold.number]) / 2**64
    is_new: Mask = (draws < chances) & (counts < _MAX_NEW_SHARE * ratings.count)
    return is_new


def _newcomers(scorer: Stacked, held: HeldOutRatings, random: np.random.Generator) -> Examples:
    """Some held-out ratings, by users who are folded in with only a few of their other ratings.

    Where every stored user has many ratings, the network would otherwise never meet one with few.
    """
    count = min(int(_NEWCOMERS * len(held.values)), _MAX_NEWCOMERS)
    chosen = random.choice(len(held.values), count, replace=False)
    timelines, factors = [], np.empty((count, scorer.user_factors.shape[1]), np.float32)
    for number, user in enumerate(held.users[chosen].tolist()):
        whole = scorer.histories[user]
        few = random.permutation(len(whole.movies))[: random.choice(_NEWCOMER_RATINGS)]
        evidence = Evidence(History._make(column[few] for column in whole))
        factors[number] = scorer.fold_in(UNKNOWN, Evidence(NO_HISTORY), evidence)
        timelines.append((evidence.history, NO_EVENTS))
    raters = Raters(np.full(count, UNKNOWN), factors, timelines, np.arange(count))
    return Examples(scorer.forecaster.features(raters, held.movies[chosen]), held.values[chosen])


def _is_held(
    shard: Shard, user_hashes: Array, movie_hashes: Array, fold: Draw, is_new: Mask
) -> Mask:
    in_fold = is_drawn(shard, user_hashes, movie_hashes, _SALT + fold.seed, fold.start, fold.stop)
    return in_fold | is_new[shard.columns]
