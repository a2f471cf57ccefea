"""Timelines as the ranker's regressions read them: each movie once, with its input and target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, Mask
from starcast_core.data.events import RATING_CODE
from starcast_core.data.scale import Scale
from starcast_core.data.times import NO_TIME, VISIT_GAP
from starcast_core.ranking.feedback import amounts_of, combine
from starcast_training.dataset.timelines import TimelineShard


def level_bounds(scale: Scale | None) -> Floats:
    """The four ratings that divide a scale into five levels, as a scale of five stars has.

    With no scale, every rating has the middle level.
    """
    if scale is None:
        return np.array([-1e30, -1e30, 1e30, 1e30], np.float32)
    return np.array([scale.low + scale.width * eighths / 8 for eighths in (1, 3, 5, 7)], np.float32)


class Reading(NamedTuple):
    """How timelines are read: by these `level_bounds`, and the `worths` of kinds."""

    level_bounds: Floats
    liked: float
    worths: Floats
    recent_after: int


@dataclass(frozen=True, eq=False)
class Sequences:
    """A shard of users, with one entry for each of their movies, oldest first.

    That is the entry which speaks for the pair, as in `Feedback`, at the time of its latest.
    """

    starts: Ints
    movies: Ints
    kinds: Ints
    levels: Ints
    """Of each rating: see `level_bounds`."""
    is_liked_rating: Mask
    is_returning: Mask
    """Whether each entry is dated over VISIT_GAP after its user's first, or that one is undated."""
    is_recent: Mask
    sample_keys: Ints
    """A random byte for each user, by which large data is sampled."""
    worths: Floats

    def per_entry(self, of_user: Array) -> Array:
        """Repeat each user's value for each of their entries. Shape: (entries,)."""
        return np.repeat(of_user, np.diff(self.starts))

    def ages(self) -> Ints:
        """For each entry, how many later ones its user has. Shape: (entries,)."""
        ages: Ints = self.per_entry(self.starts[1:] - 1) - np.arange(len(self.movies))
        return ages

    def inputs(self, level_weights: Floats) -> Floats:
        """What each entry feeds a model that has these weights for ratings."""
        return amounts_of(self.kinds, level_weights[self.levels], self.worths[self.kinds])

    def targets(self, not_liked: float = 0) -> Floats:
        """How much each entry is to be foretold: 1 for a liked rating, and an event's worth."""
        of_ratings = np.where(self.is_liked_rating, np.float32(1), np.float32(not_liked))
        return amounts_of(self.kinds, of_ratings, np.maximum(self.worths, 0)[self.kinds])


def sequences_of(shard: TimelineShard, reading: Reading, user_hashes: Array) -> Sequences:
    """The sequences of one shard's users."""
    starts, movies, kinds, values = shard.starts, shard.columns, shard.kinds, shard.values
    firsts = np.repeat(np.append(shard.times, 0)[starts[:-1]], shard.counts())
    times = shard.times
    if (kinds != RATING_CODE).any():
        deciding, latest, _ = combine(
            shard.pairs(), kinds, np.zeros(len(kinds), int), reading.worths
        )
        starts, times, firsts = latest.searchsorted(starts), times[latest], firsts[latest]
        movies, kinds, values = movies[deciding], kinds[deciding], values[deciding]
    return Sequences(
        starts,
        movies,
        kinds,
        reading.level_bounds.searchsorted(values).astype(np.uint8),
        values >= reading.liked,
        (times > firsts + VISIT_GAP) & (times != NO_TIME),
        times > reading.recent_after,
        user_hashes[shard.span].astype(np.uint8),
        reading.worths,
    )
