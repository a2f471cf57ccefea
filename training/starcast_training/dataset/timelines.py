"""Ratings and events together, in each user's order of time. Lists are learned from these."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from starcast_core.arrays import Array, Ints, Mask, starts_of
from starcast_core.data.events import FIXED_KINDS, RATING_CODE
from starcast_core.data.history import (
    NO_EVENT_HISTORIES,
    EventHistories,
    EventHistory,
    Histories,
    History,
)
from starcast_core.data.ids import hash_ids
from starcast_core.data.times import NO_TIME
from starcast_core.features.matrix import FeatureMatrix
from starcast_training.compute.cluster import Handle
from starcast_training.dataset.events import is_since
from starcast_training.dataset.loading import Dataset
from starcast_training.dataset.ratings import Ratings, Side
from starcast_training.dataset.shards import Entries, Shard, ShardBounds, plan_shards, scatter
from starcast_training.dataset.splits import chronological


@dataclass(frozen=True, eq=False)
class TimelineShard(Shard):
    """A shard of users whose entries come oldest first, and may have a movie many times.

    `kinds` has each entry's code. An event's value is 0.
    """

    kinds: Ints

    def only(self, is_kept: Mask) -> TimelineShard:
        """The shard with only these entries. Every user keeps their row."""
        entries = (
            self.columns[is_kept],
            self.values[is_kept],
            self.times[is_kept],
            self.kinds[is_kept],
        )
        return TimelineShard(self.first, self.width, starts_of(is_kept)[self.starts], *entries)

    def history(self) -> History:
        """Its ratings, end to end."""
        is_rating = self.kinds == RATING_CODE
        return History(self.columns[is_rating], self.values[is_rating], self.times[is_rating])

    def events(self) -> EventHistory:
        """Its events, end to end."""
        is_event = self.kinds != RATING_CODE
        return EventHistory(self.columns[is_event], self.kinds[is_event], self.times[is_event])

    def pairs(self) -> Ints:
        """For each entry, a number that stands for its user and movie."""
        return self.rows().astype(np.int64) * self.width + self.columns

    def is_from(self, pairs: Ints, marks: Ints, places: Ints) -> Mask:
        """Whether each entry is of one of these `pairs`, and its place is not before its mark.

        Of a pair that is given twice, the first mark counts. `places` has one for each entry: its
        time, say, or its position.
        """
        pairs, firsts = np.unique(pairs, return_index=True)
        at = pairs.searchsorted(own := self.pairs())
        is_marked: Mask = np.append(pairs, -1)[at] == own
        return is_marked & (places >= np.append(marks[firsts], 0)[at])


@dataclass(frozen=True, eq=False)
class Timelines:
    """A `TimelineShard` for every user of a dataset, and the `kinds` that their codes stand for.

    `ratings` are the whole dataset's, with its catalogue. `dropped` has the `pairs` of any of them
    that these timelines are without.
    """

    users: Side
    user_hashes: Array
    user_features: FeatureMatrix
    kinds: list[str]
    ratings: Ratings
    dropped: Ints

    @classmethod
    def of(cls, dataset: Dataset, goal: Sequence[str] = ()) -> Self:
        """Of a pair's entries in one second, a rating comes first, and then the kinds in `goal`.

        So a view that cannot be shown to have come before a purchase never foretells it.
        """
        ratings, events = dataset.ratings, dataset.events
        kinds = events.kinds if events else list(FIXED_KINDS)
        counts = np.pad(ratings.user_counts, (0, len(dataset.user_ids) - ratings.n_users))
        counts += events.user_counts if events else 0
        user_hashes = hash_ids(dataset.user_ids)
        is_first = [code == RATING_CODE or kind in goal for code, kind in enumerate(kinds)]
        ranks = np.argsort(np.logical_not(is_first), kind="stable").argsort()
        side = _in_order(ratings, events.pieces if events else [], counts, user_hashes, ranks)
        features = ratings.user_features
        if len(counts) > ratings.n_users:
            features = FeatureMatrix.of_users(dataset.user_attributes, len(counts))
        return cls(side, user_hashes, features, kinds, ratings, np.empty(0, np.int64))

    @cached_property
    def kind_counts(self) -> Ints:
        """How many entries have each code."""
        counts: Ints = np.sum(list(self.users.map(_count_kinds, len(self.kinds))), axis=0)
        return counts

    @cached_property
    def dated(self) -> int:
        """How many entries have a timestamp."""
        return sum(self.users.map(_count_dated))

    @property
    def is_mostly_dated(self) -> bool:
        """Whether enough entries have a timestamp for the order of timelines to mean anything."""
        return bool(self.dated > self.users.counts.sum() / 2)

    def without(self, is_dropped: Callable[..., Mask], *args: Any) -> Timelines:
        """Less the entries that `is_dropped(shard, *args)` marks. No row changes its number."""
        cluster = self.users.cluster
        shards = cluster.keep(_without, self.users.shards, is_dropped, args)
        counts = np.concatenate(list(cluster.map(Shard.counts, shards)))
        dropped = np.concatenate([self.dropped, *self.users.map(_rated_pairs, is_dropped, args)])
        return replace(self, users=Side(cluster, shards, counts), dropped=dropped)

    def since(self, time: int) -> Timelines:
        """Less the dated events from before this time."""
        return self if time == NO_TIME else self.without(_is_event_before, time)


def gather_histories(users: Side, n_raters: int) -> tuple[Histories, EventHistories]:
    """The ratings and the events of these `TimelineShard`s, as a run holds them."""
    ratings, events = np.hstack(list(users.map(_count_ratings_and_events)))
    histories = Histories(starts_of(ratings[:n_raters]), *_mapped(users.map(TimelineShard.history)))
    if not events.any():
        return histories, NO_EVENT_HISTORIES
    return histories, EventHistories(starts_of(events), *_mapped(users.map(TimelineShard.events)))


def histories_of(ratings: Ratings) -> tuple[Histories, EventHistories]:
    """`gather_histories`, for the users of these ratings, with the events that they keep."""
    counts, pieces = ratings.user_counts, []
    if events := ratings.events:
        counts = counts + events.user_counts
        pieces = ratings.cluster.keep(events.selection.of, events.pieces)
    users = _in_order(ratings, pieces, counts, ratings.user_hashes, np.arange(256))
    return gather_histories(users, ratings.n_users)


def _in_order(
    ratings: Ratings, event_pieces: list[Handle], counts: Ints, user_hashes: Array, ranks: Ints
) -> Side:
    """`TimelineShard`s, divided as if users had these `counts` of entries. See `_Target`."""
    layout = plan_shards(counts, ratings.n_movies)
    targets = [
        _Target(
            own,
            len(ratings.by_user),
            user_hashes[own.first :][: own.height],
            ratings.movie_hashes,
            ranks,
        )
        for own in layout
    ]
    parts = [*ratings.by_user, *event_pieces]
    shards = ratings.cluster.shuffle(_scatter, parts, _build, targets, layout)
    return Side(ratings.cluster, shards, counts)


def _count_ratings_and_events(shard: TimelineShard) -> Ints:
    """Shape: (2, users)."""
    ratings = np.diff(starts_of(shard.kinds == RATING_CODE)[shard.starts])
    return np.array([ratings, shard.counts() - ratings])


def _mapped(parts: Iterable[Sequence[Array]]) -> list[Array]:
    """Three columns, joined from parts in temporary files, so as to spare the driver's memory."""
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        for columns in parts:
            for file, column in zip(files, columns, strict=True):
                file.write(column.data)
        both = zip(files, columns, strict=True)
        return [np.memmap(file, last.dtype, "r") if file.tell() else last for file, last in both]


class _Target(NamedTuple):
    """A shard to be built, from so many pieces of ratings and then those of events.

    `user_hashes` are those of its own rows. `ranks` orders the codes within one pair and second.
    """

    bounds: ShardBounds
    rating_pieces: int
    user_hashes: Array
    movie_hashes: Array
    ranks: Ints


def _scatter(part: Shard | Entries, layout: Sequence[ShardBounds]) -> list[Entries]:
    return scatter(part.entries() if isinstance(part, Shard) else part, layout)


def _build(target: _Target, *pieces: Entries) -> TimelineShard:
    (first, height, width), rating_pieces, user_hashes, movie_hashes, ranks = target
    rows, columns, values, times = Entries.join(pieces)
    kinds = np.zeros(len(rows), np.uint8)
    n_ratings = sum(len(piece.rows) for piece in pieces[:rating_pieces])
    kinds[n_ratings:], values[n_ratings:] = values[n_ratings:], 0
    rows -= first
    order = ((rows.astype(np.int64) * width + columns) * 256 + ranks[kinds]).argsort()
    starts = starts_of(np.bincount(rows, minlength=height))
    by_movie = Shard(0, width, starts, columns[order], values[order], times[order])
    order = order[chronological(by_movie, user_hashes, movie_hashes)]
    return TimelineShard(
        first, width, starts, columns[order], values[order], times[order], kinds[order]
    )


def _count_kinds(shard: TimelineShard, size: int) -> Ints:
    return np.bincount(shard.kinds, minlength=size)


def _count_dated(shard: TimelineShard) -> int:
    return int(np.count_nonzero(shard.times != NO_TIME))


def _without(
    shard: TimelineShard, is_dropped: Callable[..., Mask], args: tuple[Any, ...]
) -> TimelineShard:
    return shard.only(~is_dropped(shard, *args))


def _rated_pairs(
    shard: TimelineShard, is_among: Callable[..., Mask], args: tuple[Any, ...]
) -> Ints:
    return shard.only(is_among(shard, *args) & (shard.kinds == RATING_CODE)).pairs()


def _is_event_before(shard: TimelineShard, time: int) -> Mask:
    is_before: Mask = (shard.kinds != RATING_CODE) & ~is_since(shard.times, time)
    return is_before
