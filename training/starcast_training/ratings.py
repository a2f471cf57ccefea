"""A set of ratings as every fit sees it: shards on a cluster, and small tables on the driver."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask
from starcast_core.catalogue import Catalogue, Movie
from starcast_core.scale import Scale
from starcast_core.times import NO_TIME
from starcast_training.cluster import Cluster, Handle
from starcast_training.shards import Entries, Frame, Shard, build, cut, frames_for

T = TypeVar("T")


class HeldOut(NamedTuple):
    """Ratings kept from a fit. `users` and `movies` are that fit's rows, or UNKNOWN.

    `groups` tells users apart even where the fit knows none of them.
    """

    users: Ints
    movies: Ints
    values: Floats
    times: Ints
    groups: Ints


@dataclass(frozen=True, eq=False)
class Side:
    """The ratings with users as rows, or with movies as rows."""

    cluster: Cluster
    shards: list[Handle]
    counts: Ints

    def map(self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        """`function(shard, *args)` for each shard, in order."""
        return self.cluster.map(function, self.shards, *args)


@dataclass(frozen=True, eq=False)
class Ratings:
    """Users are those with a rating; movies are those with a rating or with metadata.

    Both are numbered in the order of their ids. `user_keys` and `movie_keys` hash the ids, for
    choices that must not depend on which other users and movies there are.
    """

    cluster: Cluster
    by_user: list[Handle]
    scale: Scale
    catalogue: Catalogue
    user_keys: Array
    movie_keys: Array
    user_counts: Ints
    movie_counts: Ints

    @property
    def n_users(self) -> int:
        return len(self.user_counts)

    @property
    def n_movies(self) -> int:
        return len(self.movie_counts)

    @cached_property
    def count(self) -> int:
        return int(self.user_counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.sum_users(_total)) / self.count

    @cached_property
    def deviation(self) -> float:
        return float(np.sqrt(self.sum_users(_squares, self.mean) / self.count))

    @cached_property
    def dated(self) -> int:
        """How many ratings have a timestamp."""
        return int(self.sum_users(_dated))

    @cached_property
    def movie_sums(self) -> Floats:
        sums: Floats = self.sum_users(_movie_sums)
        return sums

    @property
    def users(self) -> Side:
        return Side(self.cluster, self.by_user, self.user_counts)

    @cached_property
    def movies(self) -> Side:
        """A second copy of the ratings, made on first use."""
        frames = frames_for(self.movie_counts, self.n_users)
        shards = self.cluster.shuffle(_cut_transposed, self.by_user, build, frames, frames)
        return Side(self.cluster, shards, self.movie_counts)

    def map_users(self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        return self.users.map(function, *args)

    def sum_users(self, function: Callable[..., Any], *args: Any) -> Any:
        """Add up a statistic of each shard of users: a number or an array."""
        return sum(self.map_users(function, *args))

    def split(self, held: Callable[..., Mask], *args: Any) -> "Division":
        """Hold out the entries that `held(shard, *args)` marks in each shard of users.

        The rest are numbered and sharded afresh, as if the others had never existed.
        """
        out = Entries.join(list(self.map_users(_held_entries, held, args)))
        user_counts = self.user_counts - np.bincount(out.rows, minlength=self.n_users)
        movie_counts = self.movie_counts - np.bincount(out.columns, minlength=self.n_movies)
        users = user_counts > 0
        movies = (movie_counts > 0) | _described(self.catalogue)
        user_rows, movie_rows = _renumber(users), _renumber(movies)
        frames = frames_for(user_counts[users], int(movies.sum()))
        shards = self.cluster.shuffle(
            _cut_kept, self.by_user, build, frames, held, args, user_rows, movie_rows, frames
        )
        kept = Ratings(
            self.cluster,
            shards,
            self.scale,
            _subset(self.catalogue, movies),
            self.user_keys[users],
            self.movie_keys[movies],
            user_counts[users],
            movie_counts[movies],
        )
        held_out = HeldOut(
            user_rows[out.rows], movie_rows[out.columns], out.values, out.times, out.rows
        )
        return Division(kept, held_out, user_rows, movie_rows)


class Division(NamedTuple):
    """The result of a split. The last two map old rows, and UNKNOWN, to the rows of `kept`."""

    kept: Ratings
    held_out: HeldOut
    user_rows: Ints
    movie_rows: Ints

    def renumber(self, ratings: HeldOut) -> HeldOut:
        """The same ratings, with the rows of `kept` in place of those from before the split."""
        users, movies = self.user_rows[ratings.users], self.movie_rows[ratings.movies]
        return ratings._replace(users=users, movies=movies)


def _total(shard: Shard) -> float:
    return float(shard.values.sum(dtype=np.float64))


def _squares(shard: Shard, mean: float) -> float:
    return float(np.square(shard.values - np.float32(mean)).sum(dtype=np.float64))


def _movie_sums(shard: Shard) -> Array:
    return np.bincount(shard.columns, shard.values, shard.width)


def _dated(shard: Shard) -> int:
    return int(np.count_nonzero(shard.times != NO_TIME))


def _described(catalogue: Catalogue) -> Mask:
    titled = np.diff(catalogue.titles.starts) > 0
    described: Mask = titled | (catalogue.years != 0) | (np.diff(catalogue.genre_starts) > 0)
    return described


def _subset(catalogue: Catalogue, which: Mask) -> Catalogue:
    if which.all():
        return catalogue
    movies: list[Movie] = [catalogue[row] for row in np.flatnonzero(which).tolist()]
    return Catalogue.of(movies)


def _renumber(which: Mask) -> Ints:
    return np.append(np.where(which, np.cumsum(which) - 1, UNKNOWN), UNKNOWN).astype(np.int32)


def _held_entries(shard: Shard, held: Callable[..., Mask], args: tuple[Any, ...]) -> Entries:
    return shard.entries().take(held(shard, *args))


def _cut_kept(
    shard: Shard,
    held: Callable[..., Mask],
    args: tuple[Any, ...],
    user_rows: Ints,
    movie_rows: Ints,
    frames: Sequence[Frame],
) -> list[Entries]:
    kept = shard.entries().take(~held(shard, *args))
    return cut(kept._replace(rows=user_rows[kept.rows], columns=movie_rows[kept.columns]), frames)


def _cut_transposed(shard: Shard, frames: Sequence[Frame]) -> list[Entries]:
    return cut(Entries(shard.columns, shard.rows(), shard.values, shard.times), frames)
