"""A run's catalogue, with the movies that were added or edited since it was trained."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.attributes import Value, from_json, to_json
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.data.changes import MovieEdited
from starcast_core.data.ids import hash_ids
from starcast_core.data.title_index import TitleIndex
from starcast_core.ranking.content import ContentIndex
from starcast_core.ranking.queries import Selection
from starcast_core.ranking.ranker import Ranker
from starcast_core.runs.run import Run
from starcast_core.serving.answers import MovieSummary

if TYPE_CHECKING:
    from starcast_core.ranking.lister import Lister

Condition = tuple[Callable[[Catalogue, Any], Mask], Hashable]
"""A predicate that says which movies of a catalogue pass, and the value to call it with."""

_CACHED_SUMMARIES = 4096
"""Enough for the movies that most lists are made of."""

_CACHED_SELECTIONS = 32
"""Each takes up to five bytes a movie."""


class _Descriptions(NamedTuple):
    """The movies that were added, or whose title, year or genres changed."""

    by_row: Mapping[int, Movie]
    rows: Ints
    catalogue: Catalogue
    titles: TitleIndex
    """Both have those `rows`, in order."""

    @classmethod
    def of(cls, by_row: Mapping[int, Movie]) -> _Descriptions:
        catalogue = Catalogue.of(list(by_row.values()))
        titles = TitleIndex.of(catalogue.titles.tolist())
        return cls(by_row, np.array(list(by_row), np.intp), catalogue, titles)


class _Added(NamedTuple):
    """The added movies' rows, by id and by its hash, and what lists them with the rest."""

    rows: Mapping[str, int]
    rows_by_hash: Mapping[int, int]
    lister: Callable[[], Lister]


class LiveCatalogue:
    """The run's movies keep their rows, and added ones get the rows from `n_fitted` on.

    Threads can share it, since only its attributes ever change. Any other edit makes a new one.
    """

    def __init__(
        self,
        run: Run,
        described: _Descriptions,
        added: _Added,
        hidden: Mask,
        attributes: Callable[[int], dict[str, Value]],
    ) -> None:
        self.run, self.n_fitted, self._described = run, len(run.catalogue), described
        self.added, self._added_by_hash, self.lister = added
        self.hidden = hidden
        self.attributes = attributes
        """Gives those of the movie with a row."""
        self._selections: dict[tuple[Condition, ...], Selection] = {}
        self.summary = lru_cache(_CACHED_SUMMARIES)(
            lambda row: summary_of(described.by_row.get(row) or run.catalogue[row])
        )

    def row(self, movie_id: str) -> int:
        """The movie's row, or UNKNOWN."""
        return self.added.get(movie_id) or self.run.catalogue.vocabulary.row(movie_id)

    def added_row_by_hash(self, id_hash: int) -> int:
        """The row of the added movie whose id has this hash, or UNKNOWN."""
        return self._added_by_hash.get(id_hash, UNKNOWN)

    def fitted_rows(self, rows: Ints) -> Ints:
        """The rows to give a rating model: the same, but UNKNOWN for added movies."""
        return np.where(rows < self.n_fitted, rows, UNKNOWN) if self.added else rows

    def extend(self, values: Floats, fill: float) -> Floats:
        """A float32 copy of the run's movies' `values`, followed by `fill` for each added one."""
        return np.concatenate([values, np.full(len(self.added), fill)], dtype=np.float32)

    def title_scores(self, query: str) -> Floats:
        """`TitleIndex.scores` for every row."""
        scores = self.extend(self.run.titles.scores(query), 0)
        scores[self._described.rows] = self._described.titles.scores(query)
        return scores

    def selection(self, conditions: tuple[Condition, ...]) -> Selection:
        """The movies that pass all the conditions, and are not hidden."""
        selection = self._selections.get(conditions)
        if selection is None:
            if len(self._selections) >= _CACHED_SELECTIONS:
                self._selections.clear()
            passes = ~self.hidden
            for predicate, value in conditions:
                own = np.append(
                    predicate(self.run.catalogue, value), np.zeros(len(self.added), np.bool_)
                )
                own[self._described.rows] = predicate(self._described.catalogue, value)
                passes &= own
            selection = self._selections[conditions] = Selection.of(
                passes, self.run.ranker.movies.order
            )
        return selection


class CatalogueEditor:
    """Takes in edits one by one. `catalogue` then rebuilds only what they touched, so that a new
    price costs nothing more, and no request has to wait for an index."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._movies: dict[int, Movie] = {}
        self._added_rows: dict[str, int] = {}
        self._hidden = bytearray(run.catalogue.hidden.data)
        self._attributes: dict[int, str] = {}  # The changed ones, as JSON. Null is a removal.
        self._described: _Descriptions | None = None
        self._added: _Added | None = None
        self._catalogue: LiveCatalogue | None = None

    def edit(self, change: MovieEdited) -> None:
        """Lay a change over the movie, or add it."""
        fitted = self._run.catalogue
        row = fitted.vocabulary.row(change.movie_id)
        if is_added := row == UNKNOWN:
            row = self._added_rows.setdefault(change.movie_id, len(self._hidden))
            self._hidden += bytes(row == len(self._hidden))
        old = self._movies.get(row) or (None if is_added else fitted[row])
        new = Movie(change.movie_id, change.title, change.year, change.genres)
        is_described_anew = old is None or summary_of(old) != summary_of(new)
        if is_described_anew:
            self._movies[row], self._described, self._catalogue = new, None, None
        if self._hidden[row] != change.hidden:
            self._hidden[row], self._catalogue = change.hidden, None
        if change.attributes:
            earlier = from_json(self._attributes.get(row, ""))
            self._attributes[row] = to_json(earlier | change.attributes)
        features = self._run.ranker.content.encoders.keys()
        if is_added and (is_described_anew or not features.isdisjoint(change.attributes)):
            self._added, self._catalogue = None, None

    def catalogue(self) -> LiveCatalogue:
        """The catalogue with all edits so far."""
        self._described = self._described or _Descriptions.of(self._movies.copy())
        self._added = self._added or self._index_added()
        self._catalogue = self._catalogue or LiveCatalogue(
            self._run,
            self._described,
            self._added,
            np.frombuffer(bytes(self._hidden), np.bool_),
            partial(_attributes_now, self._run.catalogue.attributes, self._attributes),
        )
        return self._catalogue

    def _index_added(self) -> _Added:
        rows = self._added_rows.copy()
        documents = [self._attributes.get(row, "") for row in rows.values()]
        attributes = Attributes.of(self._run.catalogue.attributes.types, documents)
        movies = Catalogue.of([self._movies[row] for row in rows.values()], attributes)
        by_hash = dict(zip(hash_ids(rows).tolist(), rows.values(), strict=True))
        ranker = self._run.ranker
        return _Added(
            rows, by_hash, cache(partial(_lister, ranker, ranker.content.index_of(movies)))
        )


def _lister(ranker: Ranker, added: ContentIndex) -> Lister:
    from starcast_core.ranking.lister import Lister  # It loads numba, which is slow to import.

    return Lister(ranker, added)


def _attributes_now(fitted: Attributes, changed: Mapping[int, str], row: int) -> dict[str, Value]:
    values = fitted[row] | from_json(changed.get(row, ""))
    return {name: value for name, value in values.items() if value is not None}


def summary_of(movie: Movie) -> MovieSummary:
    """The fields of a movie that every list's items have."""
    genres = list(movie.genres)
    return MovieSummary(movie_id=movie.movie_id, title=movie.title, year=movie.year, genres=genres)
