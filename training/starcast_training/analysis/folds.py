"""Which entries each fold of `evaluate` holds out."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Mask, starts_of
from starcast_core.data.times import LATEST
from starcast_core.options import EvaluateOptions
from starcast_training.dataset.ratings import Ratings, Side, Split
from starcast_training.dataset.shards import Shard
from starcast_training.dataset.splits import lottery, pair_draws, time_cutoff


class Fold(NamedTuple):
    """It tests on the entries whose *place* is from `start` to under `stop`.

    By time, a place is a timestamp, and nothing from `start` on is fitted. Otherwise it is a pair's
    draw from 0 to 1 or, by user, the rank of that draw among the user's, as a share.
    """

    options: EvaluateOptions
    start: float
    stop: float
    user_hashes: Array
    movie_hashes: Array

    def is_held(self, shard: Shard) -> Mask:
        """Whether each entry of a shard of users is kept from the fit."""
        if self.options.split == "time":
            return shard.times >= self.start
        places = self._places(shard)
        return (self.start <= places) & (places < self.stop)

    def is_tested(self, times: Array) -> Mask:
        """Whether each held entry, which has this time, is one to test on."""
        return times < (self.stop if self.options.split == "time" else np.inf)

    def split(self, ratings: Ratings) -> Split:
        until = int(self.start) - 1 if self.options.split == "time" else LATEST
        split = ratings.split(self.is_held, until=until)
        is_tested = self.is_tested(split.held_out.times)
        held_out = split.held_out.take(is_tested)
        return split._replace(held_out=held_out, held_movies=split.held_movies[is_tested])

    def _places(self, shard: Shard) -> Floats:
        seed = self.options.seed
        draws = pair_draws(shard, self.user_hashes, self.movie_hashes, 2 * seed)
        if self.options.split == "random":
            return draws
        rows = shard.rows() - shard.first
        _, firsts, pairs = np.unique(draws, return_index=True, return_inverse=True)
        owners = rows[firsts]
        counts = np.bincount(owners, minlength=shard.height)
        ranks = owners.argsort(kind="stable").argsort() - starts_of(counts)[owners]
        # One fold takes the nearest whole number of each user's. Several take turns at the rest.
        shifts = lottery(self.user_hashes[shard.span], seed) / 2**64
        shift = 0.5 if self.options.folds == 1 else shifts[owners].clip(max=0.999)
        places: Floats = (ranks + shift) / counts[owners]
        return places[pairs]


def plan_folds(
    options: EvaluateOptions, side: Side, dated: int, user_hashes: Array, movie_hashes: Array
) -> list[Fold]:
    """For the entries of this side, of which so many are `dated`. By time, the latest is last."""
    edges = [options.share * number for number in range(options.folds + 1)]
    if options.split == "time":
        edges = [time_cutoff(side, share * dated) + 1 for share in edges[::-1]]
    return [Fold(options, *ends, user_hashes, movie_hashes) for ends in pairwise(edges)]
