"""Timelines as channels are fitted from them: each movie once, with its input and its target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask, starts_of
from starcast_core.data.events import DISLIKE_CODE, RATING_CODE
from starcast_core.data.times import NO_TIME, VISIT_GAP
from starcast_training.dataset.timelines import TimelineShard
from starcast_training.ranking.goals import Goal

_OF_ENTRIES = "movies", "kinds", "levels", "is_liked_rating", "is_returning"


class Coding(NamedTuple):
    """How entries become numbers: by these `level_bounds`, this goal, and the `worths` of kinds."""

    level_bounds: Floats
    goal: Goal
    worths: Floats


@dataclass(frozen=True, eq=False)
class Sequences:
    """Some users, with one entry for each of their movies, oldest first.

    That is the rating or event which speaks for the pair, at the time of the pair's latest.
    """

    starts: Ints
    movies: Ints
    kinds: Ints
    levels: Ints
    """Of each rating: see `level_bounds`."""
    is_liked_rating: Mask
    is_returning: Mask
    """Whether each entry is dated over VISIT_GAP after its user's first, or that one is undated."""
    users: Ints
    """Each user's row in the dataset."""
    worths: Floats

    @classmethod
    def joined(cls, parts: Sequence[Sequences]) -> Sequences:
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_OF_ENTRIES, "users")
        }
        lengths = np.concatenate([part.lengths() for part in parts])
        return replace(parts[0], starts=starts_of(lengths), **columns)

    def only(self, is_kept: Mask) -> Sequences:
        """With only these entries."""
        columns = {name: getattr(self, name)[is_kept] for name in _OF_ENTRIES}
        return replace(self, starts=starts_of(is_kept)[self.starts], **columns)

    def lengths(self) -> Ints:
        """How many entries each user has."""
        return np.diff(self.starts)

    def per_entry(self, of_user: Array) -> Array:
        """Repeat each user's value for each of their entries. Shape: (entries,)."""
        return np.repeat(of_user, self.lengths())

    def ages(self) -> Ints:
        """For each entry, how many later ones its user has. Shape: (entries,)."""
        ages: Ints = self.per_entry(self.starts[1:] - 1) - np.arange(len(self.movies))
        return ages

    def inputs(self, level_weights: Floats) -> Floats:
        """What each entry feeds a model: this weight for a rating's level, or an event's worth."""
        return np.where(
            self.kinds == RATING_CODE, level_weights[self.levels], self.worths[self.kinds]
        )

    def targets(self, not_liked: float = 0) -> Floats:
        """How much each entry is to be foretold: 1 for a liked rating, and an event's worth."""
        of_ratings = np.where(self.is_liked_rating, np.float32(1), np.float32(not_liked))
        return np.where(
            self.kinds == RATING_CODE, of_ratings, np.maximum(self.worths, 0)[self.kinds]
        )


def sequences_of(shard: TimelineShard, coding: Coding) -> Sequences:
    """The sequences of one shard's users."""
    starts, movies, kinds, values = shard.starts, shard.columns, shard.kinds, shard.values
    firsts = np.repeat(np.append(shard.times, 0)[starts[:-1]], shard.counts())
    times = shard.times
    if (kinds != RATING_CODE).any():
        deciding, latest = _one_for_each_pair(shard.pairs(), kinds, coding.worths)
        starts, times, firsts = latest.searchsorted(starts), times[latest], firsts[latest]
        movies, kinds, values = movies[deciding], kinds[deciding], values[deciding]
    return Sequences(
        starts,
        movies,
        kinds,
        coding.level_bounds.searchsorted(values).astype(np.uint8),
        values >= coding.goal.liked,
        (times > firsts + VISIT_GAP) & (times != NO_TIME),
        np.arange(shard.span.start, shard.span.stop),
        coding.worths,
    )


def _one_for_each_pair(pairs: Ints, kinds: Ints, worths: Floats) -> tuple[Ints, Ints]:
    """The positions of the entry that speaks for each pair, and of its latest, by the latter.

    The first is its latest rating or dislike, or else its event of the highest worth.
    """
    ranks = worths.argsort(kind="stable").argsort()
    ranks[[RATING_CODE, DISLIKE_CODE]] = len(ranks)
    order = (pairs * np.int64(256) + ranks[kinds]).argsort(kind="stable")
    ordered = pairs[order]
    firsts = np.append(True, ordered[1:] != ordered[:-1]).nonzero()[0]
    deciding = order[np.append(firsts[1:], len(order)) - 1]
    latest = np.maximum.reduceat(order, firsts)
    by_time = latest.argsort()
    return deciding[by_time], latest[by_time]
