"""Going down a ranking, to meet the rules that look at each movie: `max_per`, `min_rating` and
`reserve`. The list is one sequence, of which a page is a stretch, so no two pages overlap."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.selection import NO_GROUPS, Groups, Narrowing, Selection
from starcast_core.ranking.top_n import top_n
from starcast_core.rating.model import RATING
from starcast_core.serving.lists.fatigue import rested
from starcast_core.serving.lists.rankings import Ranking
from starcast_core.serving.lists.viewer import Viewer
from starcast_core.serving.rules import MAX_QUOTAS

_FIRST_PREDICTED, _MOST_AT_ONCE = 16, 8192

_BEFORE_SCREENING, _BORDERLINE = 2000, 20_000
"""Once so many movies have fallen short of `min_rating`, the rest are screened by the model's
linear part. Of those that it puts too low, the nearest so many are still predicted in full."""

_DRAWS = np.random.default_rng(0).exponential(size=1 << 14).astype(np.float32)
_HANDICAPS = np.arange(CANDIDATES) + 20.0
"""A reserved movie's chance to come first is in proportion to one over this, by its place."""


class Quotas:
    """What a list holds so far, and whether it has room for a movie.

    `limits` has the most movies in a group, for each of the attributes that `groups` are of.
    """

    def __init__(
        self, taken: set[int], groups: Groups = NO_GROUPS, limits: Sequence[int] = ()
    ) -> None:
        self._taken, self._groups, self._limits = taken, groups, limits
        self._starts, self._codes = groups.starts.data, groups.codes.data
        self._counts, self._full = dict[int, int](), set[int]()

    def have_room(self, movie: int) -> bool:
        return movie not in self._taken and (
            not self._full or self._full.isdisjoint(self._groups_of(movie))
        )

    def take(self, movies: Iterable[int], n: int) -> list[int]:
        """Put the first `n` of these movies that there is room for on the list, and return them."""
        taken = []
        for movie in islice(filter(self.have_room, movies), n):
            taken.append(movie)
            self._taken.add(movie)
            for code in set(self._groups_of(movie)) if self._limits else ():
                count = self._counts[code] = self._counts.get(code, 0) + 1
                if count == self._limits[code % MAX_QUOTAS]:
                    self._full.add(code)
        return taken

    def narrowing(self) -> Narrowing:
        return Narrowing(self._groups, np.array(sorted(self._full), np.int64))

    def _groups_of(self, movie: int) -> Iterable[int]:
        return self._codes[self._starts[movie] : self._starts[movie + 1]]


class Reserve(NamedTuple):
    selection: Selection
    slots: int


class Arranger:
    """Makes one list from a ranking."""

    def __init__(self, ranking: Ranking, quotas: Quotas, min_rating: float | None) -> None:
        self._ranking, self._quotas, self._min_rating = ranking, quotas, min_rating
        self._too_low = 0

    def page(
        self, selection: Selection, head: Ints, reserves: Sequence[Reserve], n: int, offset: int
    ) -> list[int]:
        """The rows of the `n` movies from `offset` on. `head` is the ranking's, for the selection.

        Reserves are met on this page, and on each page of that length before it.
        """
        movies = self._in_order(selection, head)
        if not reserves:
            return self._quotas.take(movies, offset + n)[offset:]
        rotations, waiting = [self._rotation(own.selection) for own in reserves], deque[int]()
        page: list[int] = []
        for length in [offset % n, *[n] * (offset // n + 1)]:
            page = self._next_page(movies, waiting, length, zip(reserves, rotations, strict=True))
            if len(page) < length:
                return page if offset == 0 else []
            offset -= length
        return page

    def _next_page(
        self,
        movies: Iterator[int],
        waiting: deque[int],
        length: int,
        reserves: Iterable[tuple[Reserve, Iterator[int]]],
    ) -> list[int]:
        """`waiting` has the movies that have come up, and found no place on an earlier page."""
        quotas = self._quotas
        upcoming = [*islice(filter(quotas.have_room, chain(_drained(waiting), movies)), length)]
        reserved: list[int] = []
        for (selection, slots), rotation in reserves:
            is_for_it = selection.passes.item
            missing = min(slots - sum(map(is_for_it, reserved)), length - len(reserved))
            reserved += quotas.take(chain(filter(is_for_it, upcoming), rotation), max(missing, 0))
        waiting.extendleft(reversed(upcoming))
        others = quotas.take(chain(_drained(waiting), movies), length - len(reserved))
        places = {movie: place for place, movie in enumerate(upcoming)}
        page = sorted(
            [*filter(places.__contains__, reserved), *others],
            key=lambda movie: places.get(movie, length),
        )
        brought = [movie for movie in reserved if movie not in places]
        for number, movie in enumerate(brought, 1):
            page.insert(number * length // (len(brought) + 1), movie)
        return page

    def _rotation(self, selection: Selection) -> Iterator[int]:
        """A reserve's movies, with the viewer's best shuffled in a way that is the viewer's own."""
        rows, viewer = self._ranking.first_stage(selection, CANDIDATES), self._ranking.viewer
        draws = _DRAWS.take((rows + viewer.seed % len(_DRAWS)) % len(_DRAWS))
        yield from self._in_order(selection, rested(rows, draws * _HANDICAPS[: len(rows)], viewer))

    def _in_order(self, selection: Selection, head: Ints) -> Iterator[int]:
        """The head and then the rest, less those whose rating is too low.

        Any other that is left out is one for which the list will never have room.
        """
        rows, wanted, may_pass = head, CANDIDATES, Narrowing().may_pass
        while True:
            yield from rows.tolist() if self._min_rating is None else self._high_enough(rows)
            if len(rows) < wanted:
                return
            if self._min_rating is not None and self._too_low > _BEFORE_SCREENING:
                viewer = self._ranking.viewer
                may_pass = (
                    may_pass if len(may_pass) else _screened(viewer, selection, self._min_rating)
                )
            narrowing = self._quotas.narrowing()._replace(may_pass=may_pass)
            selection = selection.without(rows)._replace(narrowing=narrowing)
            wanted = CANDIDATES if self._min_rating is None else min(4 * wanted, _MOST_AT_ONCE)
            rows = self._ranking.first_stage(selection, wanted)

    def _high_enough(self, rows: Ints) -> Iterator[int]:
        """Those that reach `min_rating`. Predicting takes time, so it is done a few at once."""
        viewer, least = self._ranking.viewer, self._min_rating or 0
        if len(rows) > CANDIDATES:
            passed = rows[viewer.answers(rows)[:, RATING] >= least]
            self._too_low += len(rows) - len(passed)
            yield from passed.tolist()
            return
        for some in np.split(rows, [_FIRST_PREDICTED, 3 * _FIRST_PREDICTED]):
            movies = some.tolist()
            for movie, answer in zip(movies, viewer.predictions(movies), strict=True):
                if answer[RATING] >= least:
                    yield movie


def _drained(queue: deque[int]) -> Iterator[int]:
    while queue:
        yield queue.popleft()


def _screened(viewer: Viewer, selection: Selection, min_rating: float) -> Mask:
    """Whether each movie is worth predicting in full. In a small selection, all are."""
    catalogue = viewer.catalogue
    if len(selection.order) <= _BORDERLINE:
        return selection.passes
    name = catalogue.run.serving or ""
    baseline, factors = catalogue.run.models[name].scorer.linear_part()
    linear: Floats = baseline + factors @ viewer.profile.factors(name).astype(np.float32)
    linear = catalogue.extend(linear[:-1], linear[-1])
    below = np.where(selection.passes & (linear < min_rating), linear, -np.inf)
    may_pass: Mask = linear >= min_rating
    may_pass[top_n(below, _BORDERLINE)] = True
    return may_pass
