"""*Feedback*: what a user has said of each movie, by ratings and events, as the ranker reads it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.data.events import DISLIKE_CODE, FIXED_KINDS, PURCHASE_CODE, RATING_CODE
from starcast_core.data.history import EventHistory, History
from starcast_core.data.times import DAY

EVENT_WINDOW = 2000
"""How many of a user's latest events shape their list. Earlier ones only say what they have."""

_INTEREST_DAYS = 45
"""Over this many days before a user's latest event, an event's interest falls to 1 / e."""

_LASTING_INTEREST = 0.1
"""The share of it that stays, however old the event is."""


@dataclass(frozen=True, eq=False)
class Kinds:
    """The kinds of event that a run tells apart. Each array has one value for each code."""

    names: list[str]
    is_goal: Mask
    """What lists should lead to. At RATING_CODE, that is a rating that counts as liked."""

    def bars(self) -> Mask:
        """Whether each kind means that the user already has the movie, so that it is not listed."""
        bars = self.is_goal.copy()
        bars[[RATING_CODE, DISLIKE_CODE, PURCHASE_CODE]] = True
        return bars


DEFAULT_KINDS = Kinds(list(FIXED_KINDS), np.array([True, False, True, False]))

DEFAULT_WORTHS = np.array([0, -0.4, 1, 0.3], np.float32)
"""An event's *worth* is what it says of taste, where a liked rating says 1. These are by code, for
FIXED_KINDS. A rating has none: its level counts."""


class Pairs(NamedTuple):
    """What `combine` finds for each pair of user and movie. Each array has the shape (pairs,)."""

    deciding: Ints
    """The position of the entry that speaks for the pair: its latest rating or dislike, or else
    its event of the highest worth."""
    latest: Ints
    interest: Floats
    """`log(1 + sum of its events' worths)`, where older events count for less."""


def combine(pairs: Ints, kinds: Ints, ages: Ints, worths: Floats) -> Pairs:
    """Reduce ratings and events to one entry for each pair, in the order of their latest.

    The entries come oldest first. `pairs` has a number for each one's user and movie, `kinds` its
    code, and `ages` the seconds from it to its user's latest. `worths` are by code.
    """
    ranks = worths.argsort(kind="stable").argsort()
    ranks[[RATING_CODE, DISLIKE_CODE]] = len(ranks)
    order = (pairs * np.int64(256) + ranks[kinds]).argsort(kind="stable")
    ordered = pairs[order]
    firsts = np.append(True, ordered[1:] != ordered[:-1]).nonzero()[0][: len(order)]
    decay = np.exp(ages * np.float32(-1 / (_INTEREST_DAYS * DAY)), dtype=np.float32)
    shares = np.maximum(worths, 0)[kinds] * (_LASTING_INTEREST + (1 - _LASTING_INTEREST) * decay)
    deciding = order[np.append(firsts[1:], len(order))[: len(order)] - 1]
    latest = np.maximum.reduceat(order, firsts)
    interest = np.log1p(np.add.reduceat(shares[order], firsts)) * (kinds[deciding] != DISLIKE_CODE)
    by_time = latest.argsort()
    return Pairs(deciding[by_time], latest[by_time], interest[by_time])


class Feedback(NamedTuple):
    """One user's movies, each once and the latest last, with the entry that speaks for each.

    `ratings` are 0 where that is an event. The last three are None for a user with no events.
    """

    movies: Ints
    ratings: Floats
    had: Ints
    """The movies that they already have, in no order and perhaps repeated."""
    kinds: Ints | None = None
    worths: Floats | None = None
    interest: Floats | None = None

    @classmethod
    def of(cls, history: History, events: EventHistory, kinds: Kinds, worths: Floats) -> "Feedback":
        """From a user's ratings and events, and the worth of each of these kinds."""
        if not len(events.movies):
            return cls(history.movies, history.ratings, history.movies)
        had = np.concatenate([history.movies, events.movies[kinds.bars()[events.kinds]]])
        recent = EventHistory._make(column[-EVENT_WINDOW:] for column in events)
        movies, codes, times = recent
        ratings = np.zeros(len(movies), np.float32)
        if len(history.movies):
            times = np.concatenate([history.times, times])
            order = times.argsort(kind="stable")
            movies = np.concatenate([history.movies, movies])[order]
            codes = np.concatenate([np.zeros(len(history.movies), np.uint8), codes])[order]
            ratings, times = np.concatenate([history.ratings, ratings])[order], times[order]
        deciding, _, interest = combine(movies, codes, times[-1] - times, worths)
        codes = codes[deciding]
        return cls(movies[deciding], ratings[deciding], had, codes, worths[codes], interest)

    def amounts(self, level_bounds: Floats, level_weights: Floats, count: int) -> Floats:
        """What each of the latest `count` movies feeds a model: see `amounts_of`."""
        levels = level_bounds.searchsorted(self.ratings[-count:])
        if self.kinds is None or self.worths is None:
            return level_weights.take(levels)
        return amounts_of(self.kinds[-count:], level_weights.take(levels), self.worths[-count:])


def amounts_of(kinds: Ints, level_weights: Floats, worths: Floats) -> Floats:
    """For each entry: its level's weight if it is a rating, and else its event's worth."""
    return np.where(kinds == RATING_CODE, level_weights, worths)
