"""A set of ratings as every fit sees it: shards on a cluster, and small tables on the driver."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.scale import Scale
from starcast_core.data.times import LATEST, NO_TIME
from starcast_core.features.matrix import FeatureMatrix
from starcast_training.compute.cluster import Cluster, Handle
from starcast_training.dataset.events import Events, Selection, renumber
from starcast_training.dataset.shards import (
    Entries,
    Shard,
    ShardBounds,
    build_pattern,
    build_shard,
    plan_shards,
    scatter,
)

_FEWEST_LIKED = 0.05
"""Lists need at least this share of the ratings to count as liked, to learn from."""


class HeldOutRatings(NamedTuple):
    """Ratings that were kept from a fit. Each array has the shape (ratings,).

    `users` and `movies` are that fit's rows, or UNKNOWN. `user_groups` tells the users apart even
    where the fit knows none of them. From `Ratings.split`, it has their rows before the split.
    """

    users: Ints
    movies: Ints
    values: Floats
    times: Ints
    user_groups: Ints

    def take(self, which: Array) -> HeldOutRatings:
        """Those at these positions, or where this mask is true."""
        return HeldOutRatings._make(column[which] for column in self)


@dataclass(frozen=True, eq=False)
class Side:
    """The rating matrix with users as rows, or with movies. `counts` has each row's entries."""

    cluster: Cluster
    shards: list[Handle]
    counts: Ints

    def map[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        """`function(shard, *args)` for each shard, in order."""
        return self.cluster.map(function, self.shards, *args)

    def transposed(self, counts: Ints) -> Side:
        """The other side, whose rows have these `counts`: a second copy of the matrix."""
        layout = plan_shards(counts, len(self.counts))
        shards = self.cluster.shuffle(_scatter_transposed, self.shards, build_shard, layout, layout)
        return Side(self.cluster, shards, counts)


@dataclass(frozen=True, eq=False)
class Ratings:
    """The rating matrix, as shards of users. Only counts and descriptions are on the driver.

    Users are those with a rating; movies are those with a rating, an event or a description. Both
    are numbered in the order of their ids. `user_hashes` and `movie_hashes` are hashes of the ids,
    for choices that must not depend on which other users and movies there are.
    """

    cluster: Cluster
    by_user: list[Handle]
    scale: Scale
    catalogue: Catalogue
    user_hashes: Array
    movie_hashes: Array
    user_counts: Ints
    movie_counts: Ints
    user_features: FeatureMatrix
    movie_features: FeatureMatrix
    events: Events | None
    """Of these users, if the store has any."""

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
        """The standard deviation of all ratings."""
        return float(np.sqrt(self.sum_users(_squares, self.mean) / self.count))

    @cached_property
    def scale_in_use(self) -> Scale:
        """The scale by which lists judge a rating: `scale`, unless few reach its top quarter.

        Then its top is lowered until ratings above the mean count as liked.
        """
        low, liked = self.scale.low, self.sum_users(_count_from, self.scale.liked)
        if liked >= _FEWEST_LIKED * self.count or self.mean <= low:
            return self.scale
        return Scale(low, min(low + (self.mean - low) * 4 / 3, self.scale.high))

    @cached_property
    def dated(self) -> int:
        """How many ratings have a timestamp."""
        return int(self.sum_users(_dated))

    @cached_property
    def movie_sums(self) -> Floats:
        """The sum of each movie's ratings. Shape: (movies,)."""
        sums: Floats = self.sum_users(_movie_sums)
        return sums

    @property
    def users(self) -> Side:
        """The matrix with users as rows."""
        return Side(self.cluster, self.by_user, self.user_counts)

    @cached_property
    def movies(self) -> Side:
        """The matrix with movies as rows, made on first use."""
        return self.users.transposed(self.movie_counts)

    @cached_property
    def seen(self) -> tuple[Side, Side]:
        """Who rated or had an event on what: that matrix with users as rows, and with movies."""
        if not (self.events and self.events.user_counts.any()):
            return self.users, self.movies
        layout = plan_shards(self.user_counts + self.events.user_counts, self.n_movies)
        parts = [*self.by_user, *self.events.pieces]
        shards = self.cluster.shuffle(
            _scatter_seen, parts, build_pattern, layout, self.events.selection, layout
        )
        by_row, by_column = zip(*self.cluster.map(_count_entries, shards), strict=True)
        users = Side(self.cluster, shards, np.concatenate(by_row))
        return users, users.transposed(np.sum(by_column, axis=0))

    def map_users[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        """Yield `function(shard, *args)` for each shard of users, in order."""
        return self.users.map(function, *args)

    def sum_users(self, function: Callable[..., Any], *args: Any) -> Any:
        """The sum of `function(shard, *args)`, a number or an array, over the shards of users."""
        return sum(self.map_users(function, *args))

    def split(self, is_held: Callable[..., Mask], *args: Any, until: int = LATEST) -> Split:
        """Hold out the entries that `is_held(shard, *args)` marks in each shard of users.

        The rest are numbered and sharded afresh, as if the others had never existed. They keep
        the events up to `until`.
        """
        out = Entries.join(list(self.map_users(_held_entries, is_held, args)))
        user_counts = self.user_counts - np.bincount(out.rows, minlength=self.n_users)
        movie_counts = self.movie_counts - np.bincount(out.columns, minlength=self.n_movies)
        users = user_counts > 0
        movies = (movie_counts > 0) | self.catalogue.is_described()
        if self.events:
            movies |= self.events.movie_counts > 0
        user_rows, movie_rows = renumber(users), renumber(movies)
        layout = plan_shards(user_counts[users], int(movies.sum()))
        shards = self.cluster.shuffle(
            _scatter_kept,
            self.by_user,
            build_shard,
            layout,
            is_held,
            args,
            user_rows,
            movie_rows,
            layout,
        )
        kept = Ratings(
            self.cluster,
            shards,
            self.scale,
            self.catalogue.take(movies),
            self.user_hashes[users],
            self.movie_hashes[movies],
            user_counts[users],
            movie_counts[movies],
            self.user_features.take(users),
            self.movie_features.take(movies),
            self.events.renumbered(user_rows, movie_rows, until) if self.events else None,
        )
        held_out = HeldOutRatings(
            user_rows[out.rows], movie_rows[out.columns], out.values, out.times, out.rows
        )
        return Split(kept, held_out, user_rows, movie_rows, out.columns)


class Split(NamedTuple):
    """The ratings that a split kept for fitting, and those that it held out.

    `user_rows` and `movie_rows` give the row in `kept` of each row from before, and of UNKNOWN.
    """

    kept: Ratings
    held_out: HeldOutRatings
    user_rows: Ints
    movie_rows: Ints
    held_movies: Ints
    """The row from before the split of each held-out rating's movie."""

    def renumber(self, ratings: HeldOutRatings) -> HeldOutRatings:
        """The same ratings, with the rows of `kept` in place of those from before the split."""
        users, movies = self.user_rows[ratings.users], self.movie_rows[ratings.movies]
        return ratings._replace(users=users, movies=movies)


def _total(shard: Shard) -> float:
    return float(shard.values.sum(dtype=np.float64))


def _squares(shard: Shard, mean: float) -> float:
    return float(np.square(shard.values - np.float32(mean)).sum(dtype=np.float64))


def _movie_sums(shard: Shard) -> Array:
    return np.bincount(shard.columns, shard.values, shard.width)


def _count_from(shard: Shard, lowest: float) -> int:
    return int((shard.values >= lowest).sum())


def _dated(shard: Shard) -> int:
    return int(np.count_nonzero(shard.times != NO_TIME))


def _held_entries(shard: Shard, is_held: Callable[..., Mask], args: tuple[Any, ...]) -> Entries:
    return shard.entries().take(is_held(shard, *args))


def _scatter_kept(
    shard: Shard,
    is_held: Callable[..., Mask],
    args: tuple[Any, ...],
    user_rows: Ints,
    movie_rows: Ints,
    layout: Sequence[ShardBounds],
) -> list[Entries]:
    kept = shard.entries().take(~is_held(shard, *args))
    return scatter(
        kept._replace(rows=user_rows[kept.rows], columns=movie_rows[kept.columns]), layout
    )


def _scatter_transposed(shard: Shard, layout: Sequence[ShardBounds]) -> list[Entries]:
    return scatter(Entries(shard.columns, shard.rows(), shard.values, shard.times), layout)


def _scatter_seen(
    part: Shard | Entries, selection: Selection, layout: Sequence[ShardBounds]
) -> list[Entries]:
    """`scatter`, for a shard of ratings or a piece of events."""
    return scatter(part.entries() if isinstance(part, Shard) else selection.of(part), layout)


def _count_entries(shard: Shard) -> tuple[Ints, Ints]:
    """Of each of the shard's rows, and of each column."""
    return shard.counts(), np.bincount(shard.columns, minlength=shard.width)
