"""Going down a ranking, to meet the rules that look at each movie: `max_per`, `min_rating` and
`reserve`. The list is one sequence, of which a page is a stretch, so no two pages overlap."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.selection import Narrowing, Selection
from starcast_core.ranking.top_n import top_n
from starcast_core.rating.model import RATING
from starcast_core.serving.lists.fatigue import with_fatigue
from starcast_core.serving.lists.quotas import Quotas
from starcast_core.serving.lists.rankings import Ranking
from starcast_core.serving.lists.viewer import Viewer

_PREDICTED_UP_TO, _MOST_AT_ONCE = (0, 14, 40, CANDIDATES), 8192
"""For `min_rating`, a head is predicted up to each of these places in turn, and the rest in ever
larger batches."""

_BEFORE_SCREENING, _BORDERLINE = 2000, 20_000
"""Once so many movies have fallen short of `min_rating`, the rest are screened by the model's
linear part. Of those that it puts too low, the nearest so many are still predicted in full."""

_DRAWS = np.random.default_rng(0).exponential(size=1 << 14).astype(np.float32)
_HANDICAPS = np.arange(CANDIDATES, dtype=np.float32) + 20
"""A reserved movie's chance to come first is in proportion to one over this, by its place."""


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
        for length in filter(None, [offset % n, *[n] * (offset // n + 1)]):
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
        upcoming = [*islice(quotas.with_room(chain(_drained(waiting), movies)), length)]
        reserved: list[int] = []
        for (selection, slots), rotation in reserves:
            is_for_it = selection.passes.item
            missing = min(slots - sum(map(is_for_it, reserved)), length - len(reserved))
            reserved += quotas.take(chain(filter(is_for_it, upcoming), rotation), max(missing, 0))
        waiting.extendleft(reversed(upcoming))
        others = quotas.take(chain(_drained(waiting), movies), length - len(reserved))
        page, brought = others, [movie for movie in reserved if movie not in upcoming]
        if len(brought) < len(reserved):
            places = {movie: place for place, movie in enumerate(upcoming)}
            page = [*filter(places.__contains__, reserved), *others]
            page.sort(key=lambda movie: places.get(movie, length))
        for number, movie in enumerate(brought, 1):
            page.insert(number * length // (len(brought) + 1), movie)
        return page

    def _rotation(self, selection: Selection) -> Iterator[int]:
        """A reserve's movies, with the viewer's best shuffled in a way that is the viewer's own."""
        rows, viewer = self._ranking.first_stage(selection, CANDIDATES), self._ranking.viewer
        draws = _DRAWS.take((rows + viewer.seed % len(_DRAWS)) & (len(_DRAWS) - 1))
        yield from self._in_order(
            selection, with_fatigue(rows, draws * _HANDICAPS[: len(rows)], viewer)
        )

    def _in_order(self, selection: Selection, head: Ints) -> Iterator[int]:
        """The head and then the rest, less those whose rating is too low.

        Any other that is left out is one for which the list will never have room.
        """
        rows, wanted, least, viewer = head, CANDIDATES, self._min_rating, self._ranking.viewer
        while True:
            yield from rows.tolist() if least is None else self._high_enough(rows, least)
            if len(rows) < wanted:
                return
            selection = selection.without(rows)
            if least is not None:
                wanted = min(4 * wanted, _MOST_AT_ONCE)
                if self._too_low > _BEFORE_SCREENING and not len(selection.narrowing.may_pass):
                    narrowing = Narrowing(may_pass=_screened(viewer, selection, least))
                    selection = selection._replace(narrowing=narrowing)
            narrowed = self._quotas.narrowed(selection, viewer.catalogue.lister())
            rows = self._ranking.first_stage(narrowed, wanted)

    def _high_enough(self, rows: Ints, least: float) -> Iterator[int]:
        """Those that reach `min_rating`. Predicting takes time, so it is done a few at once."""
        viewer = self._ranking.viewer
        if len(rows) > CANDIDATES:
            passed = rows[viewer.answers(rows)[:, RATING] >= least]
            self._too_low += len(rows) - len(passed)
            yield from passed.tolist()
            return
        for start, stop in pairwise(_PREDICTED_UP_TO):
            movies = rows[start:stop].tolist()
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
