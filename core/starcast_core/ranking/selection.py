"""Which movies a list may hold, and which it should favour, in the arrays that the stages take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask, read_only

NO_ROWS = read_only(np.empty(0, np.int32))

_MAX_LOG_FACTOR = 60
"""Of all boosts together, so that no float32 overflows."""


class Boosts(NamedTuple):
    """Factors for movies' odds. With no boost, the arrays are empty."""

    classes: Ints
    """For each movie, a byte with a bit for each boost that it has."""
    factors: Floats
    """For each class, the product of its boosts' factors."""
    order: Ints
    """`Selection.order`, with the movies of higher factors first."""

    @classmethod
    def of(cls, boosts: Sequence[tuple[Mask, float]], order: Ints) -> Boosts:
        """From the movies and the factor of each of up to eight boosts, and `Selection.order`."""
        classes, logs = np.zeros(len(boosts[0][0]), np.uint8), np.zeros(1)
        for bit, (has_boost, factor) in enumerate(boosts):
            classes |= has_boost.view(np.uint8) * np.uint8(1 << bit)
            logs = np.append(logs, logs + np.log(factor))
        # Factors that differ must differ by enough to show in a float32, as `order` assumes.
        logs = logs.clip(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR).round(4)
        ranks = np.unique(-logs, return_inverse=True)[1].astype(np.uint8)
        by_factor = order.take(ranks.take(classes.take(order)).argsort(kind="stable"))
        return cls(classes, np.exp(logs).astype(np.float32), by_factor)


NO_BOOSTS = read_only(Boosts(np.empty(0, np.uint8), np.empty(0, np.float32), NO_ROWS))


class Groups(NamedTuple):
    """Each movie's *groups*, such as its authors: `codes[starts[movie] : starts[movie + 1]]`."""

    starts: Ints
    codes: Ints
    """Both are of int64."""


_NO_CODES = read_only(np.empty(0, np.int64))
NO_GROUPS = Groups(_NO_CODES, _NO_CODES)


class Narrowing(NamedTuple):
    """Movies that a list has no use for, as it turns out. Leaving them out moves no other."""

    groups: Groups = NO_GROUPS
    full_groups: Ints = _NO_CODES
    """The sorted codes of the groups that can take no more."""
    may_pass: Mask = read_only(np.empty(0, np.bool_))
    """For each movie. If it is empty, all may."""


class Selection(NamedTuple):
    """The movies that a list may hold: those that pass, less the `excluded`. Rows are int32."""

    passes: Mask
    """Shape: (the run's movies + added ones,)."""
    order: Ints
    """The rows that pass, in the order of `Movies.order`, and then the added ones. For a list that
    only follows a chart, they are in the chart's order."""
    excluded: Ints = NO_ROWS
    boosts: Boosts = NO_BOOSTS
    narrowing: Narrowing = Narrowing()

    @classmethod
    def of(cls, passes: Mask, order: Ints) -> Selection:
        """From a mask, and an order of the first rows. Any later rows follow those."""
        order = with_later_rows(order, len(passes))
        return cls(passes, order.compress(passes.take(order)))

    @classmethod
    def of_rows(cls, rows: Ints, size: int, places: Ints) -> Selection:
        """Just these distinct rows of so many, given `Movies.places`."""
        passes = np.zeros(size, np.bool_)
        passes[rows] = True
        own_places = np.where(rows < len(places), places.take(rows, mode="clip"), rows)
        return cls(passes, rows[own_places.argsort()].astype(np.int32))

    def without(self, rows: Ints) -> Selection:
        """With these rows excluded too."""
        excluded = np.concatenate([self.excluded, rows], dtype=np.int32)
        return Selection(self.passes, self.order, excluded, self.boosts, self.narrowing)


def with_later_rows(order: Ints, size: int) -> Ints:
    """An order of the first rows, followed by the rest of so many."""
    if len(order) == size:
        return order
    return np.concatenate([order, np.arange(len(order), size)], dtype=np.int32)
