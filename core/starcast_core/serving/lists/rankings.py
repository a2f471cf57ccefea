"""*Rankings*: the orders in which a viewer may be shown the movies of a selection."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, positions_in
from starcast_core.data.events import PURCHASE_CODE
from starcast_core.data.history import NO_HISTORY, EventHistory
from starcast_core.data.times import NO_TIME, now
from starcast_core.ranking.channels import SIMILAR
from starcast_core.ranking.queries import CANDIDATES, MAX_REASONS, REASON, Lists, Queries, listed
from starcast_core.ranking.selection import Selection
from starcast_core.serving.lists.viewer import Viewer
from starcast_core.serving.requests import ListOptions

_PERSONAL_POWER = 0.6
"""With one movie in view, the odds are multiplied by the user's own to this power. More movies say
more, so it is divided by the cube root of their number."""

_FLOOR_WITH_BASKETS, _FLOOR_WITHOUT = 0.03, 0.2
"""This share of their best odds is added to each, or their taste would drown the context. It takes
more to keep that from happening to similar movies, whose odds are nearly even."""

OF_CONTEXT = -1
"""The kind of a REASON that is a movie of the context."""

_BY_PLACE = 1 / np.arange(1, CANDIDATES + 1, dtype=np.float32)


class Head(NamedTuple):
    """The first CANDIDATES of a ranking, or all if it has fewer. Their scores fall from 1."""

    rows: Ints
    scores: Floats

    @classmethod
    def of(cls, lists: Lists, query: int = 0) -> Head:
        rows = listed(lists.rows[query])
        return cls(rows, lists.scores[query, : len(rows)])


class Ranking(ABC):
    """It begins with its `head`, and goes on as `first_stage` does after so many."""

    def __init__(self, viewer: Viewer, request: ListOptions) -> None:
        self.viewer, self._request, self._lister = viewer, request, viewer.catalogue.lister()

    @abstractmethod
    def first_stage(self, selection: Selection, n: int, offset: int = 0) -> Ints:
        """The rows of up to `n` movies from `offset` on, in an order that is quick to find."""

    @abstractmethod
    def head(self, selection: Selection) -> Head:
        """The first CANDIDATES of the first stage, in their best order."""

    def reasons(self, rows: Ints) -> Array:
        """The REASONs for these movies. Shape: (rows, MAX_REASONS)."""
        return np.zeros((len(rows), MAX_REASONS), REASON)

    def _less_had(self, selection: Selection) -> Selection:
        return selection if self._request.repeats else selection.without(self.viewer.had)


class Personal(Ranking):
    """By the viewer's history."""

    def first_stage(self, selection: Selection, n: int, offset: int = 0) -> Ints:
        return self._lister.proposed(self.viewer.query(self._request)[0], selection, n, offset)

    def head(self, selection: Selection) -> Head:
        query, predictor = self.viewer.query(self._request)
        return Head.of(self._lister.lists(query, selection, CANDIDATES, predictor=predictor))

    def reasons(self, rows: Ints) -> Array:
        return self._lister.reasons(self.viewer.query(self._request)[0], rows)


class ByContext(Ranking):
    """By what goes with the movies in view. The viewer's history has a say in the head."""

    def __init__(self, viewer: Viewer, request: ListOptions, context: Ints) -> None:
        super().__init__(viewer, request)
        self._lister, self._query = self._lister.of_contexts, query_of_movies(context)

    def first_stage(self, selection: Selection, n: int, offset: int = 0) -> Ints:
        return self._lister.proposed(self._query, self._less_had(selection), n, offset)

    def head(self, selection: Selection) -> Head:
        head = Head.of(self._lister.lists(self._query, self._less_had(selection), CANDIDATES))
        if not (len(head.rows) and self.viewer.profile.is_known()):
            return head
        own = Personal(self.viewer, self._request).head(self._lister.only(head.rows))
        power = _PERSONAL_POWER / len(self._query.events.movies) ** (1 / 3)
        floor = _FLOOR_WITHOUT if self._lister.ranker.baskets is None else _FLOOR_WITH_BASKETS
        odds = head.scores * (own.scores[positions_in(own.rows, head.rows)] + floor) ** power
        order = np.argsort(-odds, kind="stable")
        return Head(head.rows[order], odds[order] / max(odds.max(), 1e-30))

    def reasons(self, rows: Ints) -> Array:
        reasons = self._lister.reasons(self._query, rows)
        reasons["kind"] = OF_CONTEXT
        return reasons


class ByChart(Ranking):
    """In the selection's own order."""

    def first_stage(self, selection: Selection, n: int, offset: int = 0) -> Ints:
        return self._lister.in_order(self._less_had(selection), n, offset)

    def head(self, selection: Selection) -> Head:
        rows = self.first_stage(selection, CANDIDATES)
        return Head(rows, _BY_PLACE[: len(rows)])


def query_of_movies(rows: Ints) -> Queries:
    """For the movies that are like these: the list of someone who has bought only them."""
    kinds, times = np.full(len(rows), PURCHASE_CODE, np.uint8), np.full(len(rows), NO_TIME)
    return Queries.of([(NO_HISTORY, EventHistory(rows, kinds, times))], [(SIMILAR, False, now())])
