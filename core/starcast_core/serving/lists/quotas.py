"""`max_per`: how many movies of each *group*, such as an author's, a list may hold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from starcast_core.arrays import Ints, starts_of
from starcast_core.data.attribute_columns import Column
from starcast_core.ranking.selection import NO_GROUPS, Groups, Narrowing, Selection
from starcast_core.serving.rules import MAX_QUOTAS

if TYPE_CHECKING:
    from starcast_core.ranking.lister import Lister

_LONG_ORDER, _SAMPLED = 5000, 256
"""If a list has room for none of so many movies, spread over a longer order, it is thinned."""

_KEPT_ORDERS = 32


class Grouping:
    """The groups of each movie. Threads may share it."""

    def __init__(self, groups: Groups) -> None:
        self.groups, self._starts, self._codes = groups, groups.starts.data, groups.codes.data
        self._thinned: dict[tuple[int, frozenset[int]], tuple[Ints, Ints]] = {}

    @classmethod
    def by(cls, columns: Sequence[Column], size: int) -> Grouping:
        """A group for each value in these columns. Its `code % MAX_QUOTAS` says in which."""
        rows = np.concatenate([column.rows for column in columns])
        codes = np.concatenate(
            [
                (column.numbers + 0.0).view(np.int64) // MAX_QUOTAS * MAX_QUOTAS + number
                for number, column in enumerate(columns)
            ]
        )
        starts = starts_of(np.bincount(rows, minlength=size))
        return cls(Groups(starts, codes.take(rows.argsort(kind="stable"))))

    def of(self, movie: int) -> Sequence[int]:
        """The codes of its groups."""
        return self._codes[self._starts[movie] : self._starts[movie + 1]]

    def narrowed(self, selection: Selection, full: set[int], lister: Lister) -> Selection:
        """The selection, less the movies of these groups.

        If that is nearly all, each list would search the whole order in vain. The large groups are
        the same for everyone, so the order is then kept without them.
        """
        narrowing = selection.narrowing._replace(groups=self.groups, full_groups=_sorted(full))
        selection, order = selection._replace(narrowing=narrowing), selection.order
        if len(order) <= _LONG_ORDER or not full:
            return selection
        sample = order[:: len(order) // _SAMPLED].copy()
        probe = Selection(selection.passes, sample, narrowing=Narrowing(*narrowing[:2]))
        if len(lister.in_order(probe, 1)):
            return selection
        large = frozenset(full.intersection(chain.from_iterable(map(self.of, sample.tolist()))))
        boosts = selection.boosts._replace(
            order=self._thin(selection, selection.boosts.order, large, lister)
        )
        return selection._replace(order=self._thin(selection, order, large, lister), boosts=boosts)

    def _thin(
        self, selection: Selection, order: Ints, full: frozenset[int], lister: Lister
    ) -> Ints:
        key = id(order), full
        if (kept := self._thinned.get(key)) is None:
            if len(self._thinned) >= _KEPT_ORDERS:
                self._thinned.clear()
            narrowing = Narrowing(self.groups, _sorted(full))
            rest = lister.in_order(
                Selection(selection.passes, order, narrowing=narrowing), len(order)
            )
            kept = self._thinned[key] = order, rest.copy()  # While we hold it, its id is its own.
        return kept[1]


NO_GROUPING = Grouping(NO_GROUPS)


class Quotas:
    """What a list holds so far, and whether it has room for a movie.

    `limits` has the most movies in a group, for each of the attributes that the grouping is by.
    """

    def __init__(self, taken: set[int], grouping: Grouping, limits: Sequence[int]) -> None:
        self._taken, self._grouping, self._limits = taken, grouping, limits
        self._counts: dict[int, int] = {}
        self._full: set[int] = set()

    def with_room(self, movies: Iterable[int]) -> Iterator[int]:
        """Those of these movies that there is room for, at the moment when each is reached."""
        taken, full, groups_of = self._taken, self._full, self._grouping.of
        for movie in movies:
            if movie not in taken and (not full or full.isdisjoint(groups_of(movie))):
                yield movie

    def take(self, movies: Iterable[int], n: int) -> list[int]:
        """Put the first `n` of these movies that there is room for on the list, and return them."""
        listed, counts, limits = [], self._counts, self._limits
        for movie in islice(self.with_room(movies), n):
            listed.append(movie)
            self._taken.add(movie)
            for code in self._grouping.of(movie) if limits else ():
                count = counts[code] = counts.get(code, 0) + 1
                if count == limits[code % MAX_QUOTAS]:
                    self._full.add(code)
        return listed

    def narrowed(self, selection: Selection, lister: Lister) -> Selection:
        """The selection, less the movies of the groups that are full."""
        return self._grouping.narrowed(selection, self._full, lister)


def _sorted(codes: Iterable[int]) -> Ints:
    return np.array(sorted(codes), np.int64)
