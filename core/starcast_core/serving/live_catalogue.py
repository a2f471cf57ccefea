"""A run's catalogue, with the movies that were added or edited since it was trained."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints, Mask
from starcast_core.data.catalogue import Catalogue, Movie
from starcast_core.data.title_index import TitleIndex
from starcast_core.ranking.content import ContentVectors
from starcast_core.runs.run import Run
from starcast_core.serving.answers import MovieSummary

Condition = tuple[Callable[[Catalogue, Any], Mask], Hashable]
"""A predicate that says which movies of a catalogue pass, and the value to call it with."""

_CACHED_SUMMARIES = 4096
"""Enough for the movies that most lists are made of."""

_CACHED_MASKS = 32
"""Each takes four bytes a movie."""


class LiveCatalogue:
    """The run's movies keep their rows, and added ones get the rows from `n_fitted` on.

    It is immutable, so that threads can share it: an edit makes a new one.
    """

    def __init__(self, run: Run, edits: Mapping[int, Movie], added: Mapping[str, int]) -> None:
        """`edits` has each edited or added movie by its row, and `added` each added id's row."""
        self.run, self.edits, self.added = run, edits, added
        self.n_fitted = len(run.catalogue)
        self._masks: dict[tuple[Condition, ...], Floats] = {}
        self.summary = lru_cache(_CACHED_SUMMARIES)(
            lambda row: summary_of(edits.get(row) or run.catalogue[row])
        )

    def with_edits(self, movies: Iterable[Movie]) -> "LiveCatalogue":
        """A catalogue in which these movies replace those with their ids, or are added."""
        edits, added = dict(self.edits), dict(self.added)
        for movie in movies:
            row = self.run.catalogue.vocabulary.row(movie.movie_id)
            if row == UNKNOWN:
                row = added.setdefault(movie.movie_id, self.n_fitted + len(added))
            edits[row] = movie
        return LiveCatalogue(self.run, edits, added)

    def row(self, movie_id: str) -> int:
        """The movie's row, or UNKNOWN."""
        return self.added.get(movie_id) or self.run.catalogue.vocabulary.row(movie_id)

    def is_hidden(self, row: int) -> bool:
        return self.edits[row].hidden if row in self.edits else self.run.catalogue.hidden.item(row)

    def fitted_rows(self, rows: Ints) -> Ints:
        """The rows to give a rating model: the same, but UNKNOWN for added movies."""
        return np.where(rows < self.n_fitted, rows, UNKNOWN) if self.added else rows

    def extend(self, values: Floats, fill: float) -> Floats:
        """A float32 copy of the run's movies' `values`, followed by `fill` for each added one."""
        return np.concatenate([values, np.full(len(self.added), fill)], dtype=np.float32)

    @cached_property
    def added_content(self) -> ContentVectors:
        """The vectors by which the ranker scores the added movies."""
        movies = [self.edits[row] for row in self.added.values()]
        return self.run.ranker.content_of_added(movies, self.run.catalogue)

    @cached_property
    def hidden_rows(self) -> Ints:
        return self._where(lambda movies: movies.hidden).nonzero()[0]

    def title_scores(self, query: str) -> Floats:
        """`TitleIndex.scores` for every row."""
        scores = self.extend(self.run.titles.scores(query), 0)
        scores[self._edited_rows] = self._edited_titles.scores(query)
        return scores

    def score_mask(self, conditions: tuple[Condition, ...]) -> Floats:
        """To add to scores: 0 for each row that passes all the conditions, and else -inf."""
        mask = self._masks.get(conditions)
        if mask is None:
            if len(self._masks) >= _CACHED_MASKS:
                self._masks.clear()
            passes = self._where(
                lambda movies: np.all(
                    [predicate(movies, value) for predicate, value in conditions], axis=0
                )
            )
            mask = self._masks[conditions] = np.where(passes, np.float32(0), np.float32(-np.inf))
        return mask

    def _where(self, predicate: Callable[[Catalogue], Mask]) -> Mask:
        """Whether each row passes the predicate, with edited movies as they are now."""
        passes = np.append(predicate(self.run.catalogue), np.zeros(len(self.added), np.bool_))
        passes[self._edited_rows] = predicate(self._edited)
        return passes

    @cached_property
    def _edited_rows(self) -> Ints:
        return np.array(list(self.edits), np.intp)

    @cached_property
    def _edited(self) -> Catalogue:
        return Catalogue.of(list(self.edits.values()))

    @cached_property
    def _edited_titles(self) -> TitleIndex:
        return TitleIndex.of(self._edited.titles.tolist())


def summary_of(movie: Movie) -> MovieSummary:
    """The fields of a movie that every list's items have."""
    genres = list(movie.genres)
    return MovieSummary(movie_id=movie.movie_id, title=movie.title, year=movie.year, genres=genres)
