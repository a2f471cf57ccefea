"""From a request and viewers to the movies of their lists."""

from collections.abc import Sequence, Set
from itertools import filterfalse, islice

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.errors import InputError
from starcast_core.ranking.queries import CANDIDATES
from starcast_core.ranking.selection import NO_ROWS
from starcast_core.serving.lists.arranging import Arranger, Reserve
from starcast_core.serving.lists.fatigue import with_fatigue
from starcast_core.serving.lists.items import Fields, Listed
from starcast_core.serving.lists.quotas import NO_GROUPING, Quotas
from starcast_core.serving.lists.rankings import ByChart, ByContext, Head, Personal, Ranking
from starcast_core.serving.lists.selector import Selector
from starcast_core.serving.lists.viewer import Viewer, queries_of
from starcast_core.serving.requests import ListOptions
from starcast_core.serving.rules import NO_RULES, Rules

_PLACES = np.arange(1.0, CANDIDATES + 1)


class ListMaker:
    """One request, checked against the catalogue, which makes a list for any viewer.

    Raises InputError if a rule does not suit the catalogue or the scale.
    """

    def __init__(self, selector: Selector, request: ListOptions) -> None:
        rules = request if isinstance(request, Rules) else NO_RULES
        self.catalogue, self.request, self._rules = selector.catalogue, request, rules
        self._selection = selector.selection(request, rules)
        self._reserves = [
            Reserve(selector.selection(request, rules, number), reserve["slots"])
            for number, reserve in enumerate(rules.reserve)
        ]
        self._grouping = selector.grouping([*rules.max_per]) if rules.max_per else NO_GROUPING
        self._context = selector.rows_of(rules.context) if rules.context else NO_ROWS
        self.fields = Fields(selector.catalogue, rules.fields) if rules.fields else None
        if rules.min_rating is not None:
            scale = selector.catalogue.run.scale
            if scale and rules.min_rating > scale.high:
                raise InputError(f"min_rating: The scale ends at {scale.high:g}.")

    def list_for(self, viewer: Viewer, shown: Set[int] = frozenset()) -> Listed:
        """The requested page of the viewer's list, which leaves out the movies that are `shown`."""
        ranking = self._ranking(viewer)
        return self._page(ranking, ranking.head(self._selection), shown)

    def lists_for(self, viewers: Sequence[Viewer]) -> list[Listed]:
        """`list_for` each, but quicker, and for the most part without the GIL."""
        if not viewers or self._rules.source != "personal" or len(self._context):
            return [self.list_for(viewer) for viewer in viewers]
        lister, (queries, predictor) = self.catalogue.lister(), queries_of(viewers, self.request)
        lists = lister.lists(queries, self._selection, CANDIDATES, predictor=predictor)
        return [
            self._page(self._ranking(viewer), Head.of(lists, number), frozenset())
            for number, viewer in enumerate(viewers)
        ]

    def _ranking(self, viewer: Viewer) -> Ranking:
        if self._rules.source != "personal":
            return ByChart(viewer, self.request)
        if len(self._context):
            return ByContext(viewer, self.request, self._context)
        return Personal(viewer, self.request)

    def _page(self, ranking: Ranking, head: Head, shown: Set[int]) -> Listed:
        rules, viewer, rows = self._rules, ranking.viewer, head.rows
        n, offset = self.request.n, self.request.offset
        if len(viewer.impressions.movies):
            rows = with_fatigue(rows, _PLACES[: len(rows)], viewer)
        if rules.has_arranging():
            quotas = Quotas(set(shown), self._grouping, [*(rules.max_per or {}).values()])
            arranger = Arranger(ranking, quotas, rules.min_rating)
            rows = np.array(
                arranger.page(self._selection, rows, self._reserves, n, offset), np.int32
            )
        else:
            rows = self._stretch(ranking, rows, shown)
        return Listed(ranking, rows, _scores(head.scores, offset, len(rows)))

    def _stretch(self, ranking: Ranking, head: Ints, shown: Set[int]) -> Ints:
        """The requested page of the ranking as it is, less the `shown`."""
        n, offset = self.request.n, self.request.offset
        rows = head
        if shown:
            unshown = filterfalse(shown.__contains__, head.tolist())
            rows = np.array([*islice(unshown, offset + n)], np.int32)
        page = rows[offset : offset + n]
        if len(page) == n or len(head) < CANDIDATES:
            return page
        rest = self._selection.without(np.array([*head.tolist(), *shown], np.int32))
        return np.append(page, ranking.first_stage(rest, n - len(page), max(offset - len(rows), 0)))


def _scores(of_head: Floats, offset: int, n: int) -> Floats:
    """A score belongs to a place, whichever movie the rules put there. Past the head, it falls as
    one over the place."""
    if offset + n <= len(of_head) or not n:
        return of_head[offset : offset + n]
    places = np.arange(max(offset, len(of_head)), offset + n) + 1
    return np.append(of_head[offset:], of_head[-1] * len(of_head) / places)
