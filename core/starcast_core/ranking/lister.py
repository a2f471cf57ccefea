"""Lists from a ranker: the Python side of the compiled stages. Importing it loads numba."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, positions_in, read_only
from starcast_core.data.attributes import Value
from starcast_core.data.catalogue import Catalogue
from starcast_core.data.history import NO_EVENTS, NO_HISTORY, EventHistory, History
from starcast_core.data.impressions import NO_IMPRESSIONS, Impressions
from starcast_core.kernels.compiling import for_types_of
from starcast_core.ranking.channels import Method
from starcast_core.ranking.content import ContentIndex, side_by_side
from starcast_core.ranking.links import Links
from starcast_core.ranking.queries import (
    CANDIDATES,
    MAX_REASONS,
    NO_PREDICTOR,
    QUERY,
    REASON,
    Lists,
    Predictor,
    Queries,
    listed,
)
from starcast_core.ranking.ranker import Ranker
from starcast_core.ranking.selection import Selection
from starcast_core.ranking.stages.arrays import Contents, Reading, Workspace
from starcast_core.ranking.stages.features import count_features
from starcast_core.ranking.stages.pipeline import Copies, Fitted, Task, make_lists
from starcast_core.ranking.stages.selecting import follow_order
from starcast_core.ranking.stages.showings import count_ignored

_NO_COPIES = Copies(np.zeros((0, 0), np.int32), *np.zeros((2, 0, 0, 0), np.float32))
_NOTHING = read_only(Selection(np.zeros(0, np.bool_), NO_HISTORY.movies))
_NO_REASONS = np.zeros((0, 0, 0), REASON)


class Lister:
    """Makes lists of a ranker's movies and any `added` ones. Threads may share it."""

    def __init__(self, ranker: Ranker, added: ContentIndex | None = None) -> None:
        self.ranker, content, kinds = ranker, ranker.content, ranker.kinds
        added = content.index_of(Catalogue.of([])) if added is None else added
        self._added = added
        self.size = len(ranker.movies.counts) + len(added.cold_weights)
        self._fitted = read_only(
            Fitted(
                Reading(ranker.level_bounds, ranker.worths, kinds.is_goal, kinds.bars()),
                ranker.channels,
                ranker.network,
                ranker.network_weights,
                ranker.movies,
                ranker.trends,
                Contents(content.movies, added, content.warm_by_feature),
                ranker.channels.methods.tolist().index(Method.CONTENT),
            )
        )
        self._of_thread = threading.local()
        self._make_lists = for_types_of(
            make_lists,
            self._fitted,
            Queries(np.zeros(0, QUERY), NO_HISTORY, NO_EVENTS),
            _NOTHING,
            NO_PREDICTOR,
            Task(0, False, False),
            Workspace.of(0, 0, 0, 0),
            np.zeros(0, np.int64),
            _empty_lists(0),
            _NO_COPIES,
        )

    @cached_property
    def of_contexts(self) -> Lister:
        """The lister of what goes with some movies, for queries whose use is SIMILAR."""
        ranker = self.ranker
        if ranker.baskets is None:
            return self
        no_genres = np.zeros(len(ranker.movies.counts), np.int64)  # A basket shows no clear taste.
        movies = ranker.movies._replace(genre_bits=no_genres)
        return Lister(replace(ranker, channels=ranker.baskets, movies=movies), self._added)

    def everything(self) -> Selection:
        """The selection that every movie passes."""
        return Selection.of(np.ones(self.size, np.bool_), self.ranker.movies.order)

    def lists(
        self,
        queries: Queries,
        selection: Selection,
        n: int,
        offset: int = 0,
        predictor: Predictor = NO_PREDICTOR,
    ) -> Lists:
        """The `n` movies from `offset` on, for each query."""
        shape = len(queries.table), n
        lists = Lists(np.empty(shape, np.int32), np.zeros(shape, np.float32), _NO_REASONS)
        self._make(queries, selection, predictor, offset, lists, _NO_COPIES)
        return lists

    def proposed(self, query: Queries, selection: Selection, n: int, offset: int = 0) -> Ints:
        """The rows of up to `n` movies from `offset` on, in the first stage's order for one query.

        The first CANDIDATES of them are those that `lists` begins with, in another order.
        """
        lists = Lists(np.empty((1, n), np.int32), np.empty((1, n), np.float32), _NO_REASONS)
        self._make(query, selection, NO_PREDICTOR, offset, lists, _NO_COPIES, is_first_stage=True)
        return listed(lists.rows[0])

    def reasons(self, query: Queries, rows: Ints) -> Array:
        """One query's REASONs for movies that it may be given. Shape: (rows, MAX_REASONS)."""
        shape = 1, len(rows)
        reasons = np.zeros((*shape, MAX_REASONS), REASON)
        lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32), reasons)
        self._make(query, self.only(rows), NO_PREDICTOR, 0, lists, _NO_COPIES, is_first_stage=True)
        found: Array = reasons[0, positions_in(lists.rows[0], rows)]
        return found

    def only(self, rows: Ints) -> Selection:
        """The selection that just these distinct rows pass."""
        return Selection.of_rows(rows, self.size, self.ranker.movies.places)

    def ignored_showings(
        self,
        rows: Ints,
        history: History,
        events: EventHistory,
        impressions: Impressions,
        moment: int,
    ) -> Floats:
        """`count_ignored`, for up to CANDIDATES distinct rows."""
        counts, heeded = np.zeros(2 * CANDIDATES, np.float32), np.empty(2 * CANDIDATES, np.int64)
        given = np.ascontiguousarray(rows, np.int32), *_typed(history, events), impressions, moment
        self._count_ignored(*given, self._workspace().candidates.slots, heeded, counts)
        return counts[: len(rows)]

    def warm_up(self) -> None:
        """Load the compiled code that not every list needs."""
        self.in_order(_NOTHING, 1)
        self.ignored_showings(NO_HISTORY.movies, NO_HISTORY, NO_EVENTS, NO_IMPRESSIONS, 0)

    @cached_property
    def _count_ignored(self) -> Callable[..., None]:
        given = NO_HISTORY.movies, NO_HISTORY, NO_EVENTS, NO_IMPRESSIONS, 0
        return for_types_of(
            count_ignored, *given, *(np.zeros(0, own) for own in ("u1", "i8", "f4"))
        )

    def in_order(self, selection: Selection, n: int, offset: int = 0) -> Ints:
        """The rows of up to `n` movies from `offset` on, in the selection's own order."""
        rows = np.empty(n, np.int32)
        return rows[: self._follow_order(selection, self._workspace().is_excluded, offset, rows)]

    @cached_property
    def _follow_order(self) -> Callable[..., int]:
        return for_types_of(follow_order, _NOTHING, np.zeros(0, np.bool_), 0, np.zeros(0, np.int32))

    def candidates(self, queries: Queries, selection: Selection) -> Copies:
        """Each query's candidates. Shapes: (queries, CANDIDATES), then channels + 1 or features."""
        shape, candidates = (len(queries.table), CANDIDATES), self._workspace().candidates
        copies = Copies(
            np.empty(shape, np.int32),
            np.empty((*shape, len(candidates.scores)), np.float32),
            np.empty((*shape, len(candidates.features)), np.float32),
        )
        self._make(queries, selection, NO_PREDICTOR, 0, _empty_lists(shape[0]), copies)
        return copies

    def encode_users(self, attributes: Sequence[Mapping[str, Value]]) -> Links:
        """`Queries.attributes`, from those of each query's user."""
        encoders = self.ranker.user_encoders
        blocks = {
            name: own.encode(user.get(name) for user in attributes)
            for name, own in encoders.items()
        }
        cells, _ = side_by_side(blocks, encoders, dict.fromkeys(encoders, 1))
        return Links.of_cells(*cells, len(attributes))

    def _make(
        self,
        queries: Queries,
        selection: Selection,
        predictor: Predictor,
        offset: int,
        lists: Lists,
        copies: Copies,
        is_first_stage: bool = False,
    ) -> None:
        depth = max(min(offset + lists.rows.shape[1], len(selection.order)), CANDIDATES)
        heap, work = np.empty(CANDIDATES + depth, np.int64), self._workspace()
        last = self._of_thread
        is_same = last.queries is queries
        if not is_same:
            last.queries, last.compiled = queries, _as_compiled(queries)
        task = Task(offset, is_first_stage, is_same and len(queries.table) == 1)
        given = last.compiled, selection, predictor, task
        self._make_lists(self._fitted, *given, work, heap, lists, copies)

    def _workspace(self) -> Workspace:
        try:
            work: Workspace = self._of_thread.work
        except AttributeError:
            ranker = self.ranker
            widths = len(ranker.content.warm_by_feature.spans), len(ranker.channels.methods)
            work = self._of_thread.work = Workspace.of(self.size, *widths, count_features(ranker))
            self._of_thread.queries = None
        return work


def _empty_lists(queries: int) -> Lists:
    return Lists(np.empty((queries, 0), np.int32), np.empty((queries, 0), np.float32), _NO_REASONS)


def _as_compiled(queries: Queries) -> Queries:
    """With arrays of exactly the types that the kernel reads."""
    table, history, events, attributes = queries
    return Queries(np.ascontiguousarray(table), *_typed(history, events), attributes)


def _typed(history: History, events: EventHistory) -> tuple[History, EventHistory]:
    (rated, ratings, rated_at), (movies, kinds, times) = history, events
    typed = np.ascontiguousarray
    return (
        History(typed(rated, np.int32), typed(ratings, np.float32), typed(rated_at, np.int64)),
        EventHistory(typed(movies, np.int32), typed(kinds, np.uint8), typed(times, np.int64)),
    )
