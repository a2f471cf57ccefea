"""A run's catalogue, with the movies that were added or edited since it was trained."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Array, Floats, Ints, Mask
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.catalogue import NO_YEAR, Catalogue, Movie
from starcast_core.data.changes import MovieEdited
from starcast_core.data.ids import hash_ids
from starcast_core.data.title_index import TitleIndex
from starcast_core.data.title_search import Query, title_scores
from starcast_core.ranking.content import ContentIndex
from starcast_core.ranking.ranker import Ranker
from starcast_core.runs.run import Run
from starcast_core.serving.answers import MovieSummary
from starcast_core.serving.live_attributes import LiveAttributes

if TYPE_CHECKING:
    from starcast_core.ranking.lister import Lister

_CACHED_SUMMARIES = 4096
"""Enough for the movies that most lists are made of."""


class _Descriptions(NamedTuple):
    """The movies that were added, or whose title, year or genres changed."""

    by_row: Mapping[int, Movie]
    rows: Ints
    years: Ints
    titles: TitleIndex
    """Both have those `rows`, in order."""

    @classmethod
    def of(cls, by_row: Mapping[int, Movie]) -> _Descriptions:
        years = np.array([movie.year or NO_YEAR for movie in by_row.values()], np.int16)
        titles = TitleIndex.of([movie.title or "" for movie in by_row.values()])
        return cls(by_row, np.array(list(by_row), np.intp), years, titles)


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
        attributes: LiveAttributes,
    ) -> None:
        self.run, self.n_fitted, self._described = run, len(run.catalogue), described
        self.added, self.added_by_hash, self.lister = added
        self.hidden, self.attributes = hidden, attributes
        self.summary = lru_cache(_CACHED_SUMMARIES)(
            lambda row: summary_of(described.by_row.get(row) or run.catalogue[row])
        )

    def row(self, movie_id: str) -> int:
        """The movie's row, or UNKNOWN."""
        return self.added.get(movie_id) or self.run.catalogue.vocabulary.row(movie_id)

    def fitted_rows(self, rows: Ints) -> Ints:
        """The rows to give a rating model: the same, but UNKNOWN for added movies."""
        return np.where(rows < self.n_fitted, rows, UNKNOWN) if self.added else rows

    def extend(self, values: Floats, fill: float) -> Floats:
        """A float32 copy of the run's movies' `values`, followed by `fill` for each added one."""
        return np.concatenate([values, np.full(len(self.added), fill)], dtype=np.float32)

    def rows_of_records(self, records: Array) -> Ints:
        """The row of each live record's `movie` or, for an added one, of its `id_hash`."""
        rows: Ints = records["movie"].copy()
        hashes = records["id_hash"][rows == UNKNOWN].tolist()
        rows[rows == UNKNOWN] = [self.added_by_hash.get(own, UNKNOWN) for own in hashes]
        return rows

    def title_scores(self, query: Query) -> Floats:
        """`title_scores` for every row."""
        run, described = self.run, self._described
        scores = self.extend(title_scores(query, run.titles, run.catalogue.years), 0)
        if len(described.rows):
            scores[described.rows] = title_scores(query, described.titles, described.years)
        return scores


class CatalogueEditor:
    """Takes in edits one by one. `catalogue` then rebuilds only what they touched, so that a new
    price costs nothing more, and no request has to wait for an index."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._movies: dict[int, Movie] = {}
        self._added_rows: dict[str, int] = {}
        self._hidden = bytearray(run.catalogue.hidden.data)
        self._attributes = LiveAttributes(run)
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
            self._attributes.describe(row, new, is_added)
        if self._hidden[row] != change.hidden:
            self._hidden[row], self._catalogue = change.hidden, None
        if change.attributes:
            self._attributes.edit(row, change.attributes)
        features = self._run.ranker.content.encoders.keys()
        if is_added and (is_described_anew or not features.isdisjoint(change.attributes)):
            self._added, self._catalogue = None, None

    def catalogue(self) -> LiveCatalogue:
        """The catalogue with all edits so far."""
        self._attributes.publish()
        self._described = self._described or _Descriptions.of(self._movies.copy())
        self._added = self._added or self._index_added()
        self._catalogue = self._catalogue or LiveCatalogue(
            self._run,
            self._described,
            self._added,
            np.frombuffer(bytes(self._hidden), np.bool_),
            self._attributes,
        )
        return self._catalogue

    def _index_added(self) -> _Added:
        rows = self._added_rows.copy()
        documents = [*map(self._attributes.changed, rows.values())]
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


def summary_of(movie: Movie) -> MovieSummary:
    """The fields of a movie that every list's items have."""
    genres = list(movie.genres)
    return MovieSummary(movie_id=movie.movie_id, title=movie.title, year=movie.year, genres=genres)
