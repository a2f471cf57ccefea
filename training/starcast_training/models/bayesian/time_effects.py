"""Biases in time, drawn between sweeps: user x day, user x 10 minutes, movie x 180 days, day."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, starts_of
from starcast_core.data.times import DAY, NO_TIME
from starcast_core.rating.bayesian import TimeEffect
from starcast_training.compute.kernels.rows import RowPosteriors, padded, products
from starcast_training.dataset.ratings import Side
from starcast_training.dataset.shards import Shard
from starcast_training.models.alternating import RowRegressions, as_regressors, solve_shard
from starcast_training.models.bayesian.sampler import Sampler

KINDS = {
    "user_day": ("user", DAY),
    "user_session": ("user", 600),
    "movie_season": ("movie", 180 * DAY),
    "day": ("all", DAY),
}
"""For each field of `BayesianTime`: who owns the effect, and the seconds in one of its periods."""

_PERIOD_OFFSET = 2**31
"""A *key* is `owner << 32` plus the period and this, which keeps periods before 1970 positive."""

_INITIAL_PRECISION = 30
"""In standardized ratings: effects start with a deviation of about a fifth of the ratings'."""

_RATE = 0.01
"""Of each precision's Gamma prior, in standardized ratings."""


class _IndexedShard(NamedTuple):
    """A shard and, for each kind of effect, each entry's position among that kind's biases.

    An undated entry has the last position, whose bias is always zero.
    """

    shard: Shard
    positions: list[Ints]

    def without(self, effects: list[Floats]) -> Floats:
        """The shard's ratings less these effects, which are a list of biases for each kind."""
        values = self.shard.values.copy()
        for biases, positions in zip(effects, self.positions, strict=True):
            values -= biases.take(positions)
        return values


class TimeEffects:
    """The chain's state for the time effects, in the ratings' own units.

    Making one changes the sampler, which from then on fits the ratings less these effects.
    """

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self.sampler, self.random = sampler, np.random.default_rng([seed, 3])
        found = zip(*sampler.ratings.map_users(_distinct_keys), strict=True)
        self.keys = [np.unique(np.concatenate(of_shards)) for of_shards in found]
        self.biases = [np.zeros(len(keys) + 1, np.float32) for keys in self.keys]
        self.totals = [np.zeros(len(keys) + 1) for keys in self.keys]
        self.precisions, self.count = [_INITIAL_PRECISION / sampler.unit**2] * len(KINDS), 0
        sides = []
        for state in sampler.users, sampler.movies:
            side = state.side
            indexed = side.cluster.keep(
                _index_shard, side.shards, state is sampler.users, self.keys
            )
            sides.append(replace(side, shards=indexed))
            state.solve = partial(self._solve, sides[-1])
        self.by_user = sides[0]

    def _solve(self, side: Side, regressions: RowRegressions) -> Iterator[RowPosteriors]:
        return side.map(_solve_without, self.biases, regressions)

    def draw(self, keep: bool) -> None:
        """Draw each kind of effect in turn. With `keep`, the draw counts towards the average."""
        sampler, unit = self.sampler, self.sampler.unit
        users, movies = sampler.users.draws * unit, as_regressors(sampler.movies.draws)
        users[:, -1] = unit
        users, movies = padded(users), padded(movies)
        weights = sampler.users.tau * np.float32(sampler.alpha / unit**2), sampler.movies.tau
        for kind, old in enumerate(self.biases):
            model = users, movies, sampler.ratings.mean, *weights
            weight, weighted_error = reduce(
                np.add, self.by_user.map(_weighted_errors, kind, self.biases, *model)
            )
            precision = weight + self.precisions[kind]
            means = (weighted_error + weight * old) / precision
            drawn = means + self.random.standard_normal(len(old)) / np.sqrt(precision)
            means[-1] = drawn[-1] = 0
            self.biases[kind] = drawn.astype(np.float32)
            rate = _RATE * unit**2 + drawn @ drawn / 2
            self.precisions[kind] = self.random.gamma(0.5 + len(old) / 2) / rate
            self.totals[kind] += means * keep
        self.count += keep

    def fields(self) -> dict[str, Any]:
        """The fields that `BayesianTime` adds to `Bayesian`."""
        ratings, fields = self.sampler.ratings, {}
        means = [(total / self.count).astype(np.float32) for total in self.totals]
        sizes = {"user": ratings.n_users, "movie": ratings.n_movies, "all": 1}
        for (name, (owner, seconds)), keys, biases in zip(
            KINDS.items(), self.keys, means, strict=True
        ):
            starts = starts_of(np.bincount(keys >> 32, minlength=sizes[owner]))
            periods = np.append(keys % 2**32 - _PERIOD_OFFSET, 0).astype(np.int32)
            fields[name] = TimeEffect(seconds, starts, periods, biases)
        mean_time_effect = np.concatenate(
            [*self.by_user.map(_mean_effects, means), [0]], dtype=np.float32
        )
        return {**fields, "mean_time_effect": mean_time_effect}


def _keys(shard: Shard, by_user: bool) -> list[Ints]:
    """For each of KINDS, each entry's owner and period, packed into an int64 key.

    `by_user` says whether the shard's rows are users or movies.
    """
    users, movies = (shard.rows(), shard.columns) if by_user else (shard.columns, shard.rows())
    owners = {"user": users, "movie": movies, "all": np.zeros_like(users)}
    return [
        (owners[owner].astype(np.int64) << 32) + shard.times // seconds + _PERIOD_OFFSET
        for owner, seconds in KINDS.values()
    ]


def _distinct_keys(shard: Shard) -> list[Ints]:
    return [np.unique(keys[shard.times != NO_TIME]) for keys in _keys(shard, True)]


def _index_shard(shard: Shard, by_user: bool, sorted_keys: list[Ints]) -> _IndexedShard:
    """Find each entry's key among the sorted keys of each kind, which is where its bias is."""
    positions = [
        np.where(shard.times == NO_TIME, len(keys), keys.searchsorted(entry_keys))
        for keys, entry_keys in zip(sorted_keys, _keys(shard, by_user), strict=True)
    ]
    return _IndexedShard(shard, positions)


def _solve_without(
    indexed: _IndexedShard, effects: list[Floats], regressions: RowRegressions
) -> RowPosteriors:
    return solve_shard(replace(indexed.shard, values=indexed.without(effects)), regressions)


def _weighted_errors(
    indexed: _IndexedShard,
    kind: int,
    effects: list[Floats],
    users: Floats,
    movies: Floats,
    mean: float,
    user_weights: Floats,
    movie_weights: Floats,
) -> Floats:
    """Each bias of one kind: its ratings' weight, and weighted error. Shape: (2, biases)."""
    shard = indexed.shard
    errors = indexed.without(effects) - np.float32(mean)
    errors -= products(shard.starts, shard.columns, users[shard.span], movies)
    weights = np.repeat(user_weights[shard.span], shard.counts()) * movie_weights.take(
        shard.columns
    )
    positions, size = indexed.positions[kind], len(effects[kind])
    return np.array(
        [np.bincount(positions, weights, size), np.bincount(positions, weights * errors, size)]
    )


def _mean_effects(indexed: _IndexedShard, effects: list[Floats]) -> Floats:
    """The mean, over each user's ratings, of all the effects on them. Shape: (users,)."""
    shard = indexed.shard
    mean_time_effect: Floats = (
        shard.row_totals(shard.values - indexed.without(effects)) / shard.counts()
    )
    return mean_time_effect
