"""A run's catalogue with live edits, and the one filter that every list passes through."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.catalogue import MAX_YEAR, Catalogue, Movie
from starcast_core.ranking import Newcomers, top
from starcast_core.run import Run
from starcast_core.search import TitleIndex
from starcast_core.serving.answers import Described
from starcast_core.serving.fields import CommaSeparated
from starcast_core.serving.requests import Filter

_BARRIERS = 32


class Shelf:
    """Immutable: an edit makes a new shelf. Added movies get the rows after the catalogue's."""

    def __init__(self, run: Run, edits: Mapping[int, Movie], added: Mapping[str, int]) -> None:
        self.run, self.edits, self.added = run, edits, added
        self.fitted = len(run.catalogue)
        self._barriers: dict[tuple[object, ...], Floats] = {}
        self.describe = lru_cache(4096)(lambda row: described(edits.get(row) or run.catalogue[row]))

    def with_edits(self, movies: Iterable[Movie]) -> "Shelf":
        edits, added = dict(self.edits), dict(self.added)
        for movie in movies:
            row = self.run.catalogue.vocabulary.row(movie.movie_id)
            if row == UNKNOWN:
                row = added.setdefault(movie.movie_id, self.fitted + len(added))
            edits[row] = movie
        return Shelf(self.run, edits, added)

    def row(self, movie_id: str) -> int:
        return self.added.get(movie_id) or self.run.catalogue.vocabulary.row(movie_id)

    def is_hidden(self, row: int) -> bool:
        return self.edits[row].hidden if row in self.edits else self.run.catalogue.hidden.item(row)

    def fitted_rows(self, rows: Ints) -> Ints:
        """The rows as the models know them."""
        return np.where(rows < self.fitted, rows, UNKNOWN) if self.added else rows

    def extend(self, values: Floats, fill: float) -> Floats:
        """A float32 copy of a value for each fitted movie, with `fill` for the added ones."""
        return np.concatenate([values, np.full(len(self.added), fill)], dtype=np.float32)

    @cached_property
    def newcomers(self) -> Newcomers:
        movies = [self.edits[row] for row in self.added.values()]
        return self.run.ranker.describe(movies, self.run.catalogue)

    def title_scores(self, query: str) -> Floats:
        scores = self.extend(self.run.titles.scores(query), 0)
        scores[self._edited_rows] = self._edited_titles.scores(query)
        return scores

    def select(self, scores: Floats, wanted: Filter, rated: Ints | None = None) -> Ints:
        """The rows of the page that is wanted, best first. `scores` is overwritten."""
        if wanted.genre or wanted.year_from or wanted.year_to:
            scores += self._barrier(wanted.genre, wanted.year_from, wanted.year_to)
        if len(self._hidden):
            scores[self._hidden] = -np.inf
        if rated is not None:
            scores.put(rated, -np.inf)
        if wanted.exclude:
            scores[self._rows(wanted.exclude)] = -np.inf
        if wanted.include is None:
            return top(scores, wanted.offset + wanted.n)[wanted.offset :]
        rows = np.unique(self._rows(wanted.include))
        return rows[top(scores[rows], wanted.offset + wanted.n)[wanted.offset :]]

    def _rows(self, ids: Iterable[str]) -> Ints:
        """The rows of known ids. CommaSeparated text is split, unless it is one movie's id."""
        rows: list[int] = []
        for id_ in ids:
            row = self.row(id_)
            if row == UNKNOWN and isinstance(id_, CommaSeparated):
                rows += map(self.row, id_.parts())
            else:
                rows.append(row)
        return np.array([row for row in rows if row != UNKNOWN], np.intp)

    @cached_property
    def _edited_rows(self) -> Ints:
        return np.array(list(self.edits), np.intp)

    @cached_property
    def _edited(self) -> Catalogue:
        return Catalogue.of(list(self.edits.values()))

    @cached_property
    def _edited_titles(self) -> TitleIndex:
        return TitleIndex.of(self._edited.titles.tolist())

    def _overlay(self, fitted: Mask, edited: Mask) -> Mask:
        both = np.append(fitted, np.zeros(len(self.added), np.bool_))
        both[self._edited_rows] = edited
        return both

    @cached_property
    def _hidden(self) -> Ints:
        return self._overlay(self.run.catalogue.hidden, self._edited.hidden).nonzero()[0]

    def _barrier(self, genres: tuple[str, ...], first: int | None, last: int | None) -> Floats:
        """0 for the movies that pass, and minus infinity for the rest."""
        barrier = self._barriers.get((genres, first, last))
        if barrier is None:
            if len(self._barriers) >= _BARRIERS:
                self._barriers.clear()
            parts = (
                _passes(own, genres, first, last) for own in (self.run.catalogue, self._edited)
            )
            barrier = np.where(self._overlay(*parts), np.float32(0), np.float32(-np.inf))
            self._barriers[genres, first, last] = barrier
        return barrier


def described(movie: Movie) -> Described:
    genres = list(movie.genres)
    return Described(movie_id=movie.movie_id, title=movie.title, year=movie.year, genres=genres)


def _passes(movies: Catalogue, genres: Iterable[str], first: int | None, last: int | None) -> Mask:
    passes = np.ones(len(movies), np.bool_)
    if names := {genre.casefold() for genre in genres}:
        wanted = np.array([name.casefold() in names for name in movies.genre_names], np.bool_)
        passes[:] = False
        passes[movies.genre_rows()[wanted[movies.genre_codes]]] = True
    if first or last:
        passes &= (movies.years >= (first or 1)) & (movies.years <= (last or MAX_YEAR))
    return passes
