"""What is known about movies besides their ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask, most_frequent, starts_of
from starcast_core.data.attribute_rows import NO_ATTRIBUTES, Attributes
from starcast_core.data.ids import Texts, Vocabulary

NO_YEAR = 0


@dataclass(frozen=True, slots=True)
class Movie:
    """One movie's description. A hidden movie is in no list."""

    movie_id: str
    title: str | None = None
    year: int | None = None
    genres: tuple[str, ...] = ()
    hidden: bool = False


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Movies by row, as arrays. A missing title is empty, and a missing year NO_YEAR.

    Movie `i` has the genres `genre_codes[genre_starts[i] : genre_starts[i + 1]]`, in their listed
    order. A code is a position in `genre_names`.
    """

    vocabulary: Vocabulary
    titles: Texts
    years: Ints
    hidden: Mask
    genre_names: list[str]
    genre_codes: Ints
    genre_starts: Ints
    attributes: Attributes = NO_ATTRIBUTES

    @classmethod
    def of(cls, movies: Sequence[Movie], attributes: Attributes = NO_ATTRIBUTES) -> Self:
        """The catalogue whose rows are these movies, in their order."""
        names = sorted({genre for movie in movies for genre in movie.genres})
        code = {name: number for number, name in enumerate(names)}
        return cls(
            vocabulary=Vocabulary.of([movie.movie_id for movie in movies]),
            titles=Texts.of(movie.title or "" for movie in movies),
            years=np.array([movie.year or NO_YEAR for movie in movies], np.int16),
            hidden=np.array([movie.hidden for movie in movies], np.bool_),
            genre_names=names,
            genre_codes=np.array([code[g] for movie in movies for g in movie.genres], np.int32),
            genre_starts=starts_of([len(movie.genres) for movie in movies]),
            attributes=attributes,
        )

    def __len__(self) -> int:
        return len(self.years)

    def __getitem__(self, row: int) -> Movie:
        codes = self.genre_codes[self.genre_starts.item(row) : self.genre_starts.item(row + 1)]
        return Movie(
            self.vocabulary.ids[row],
            self.titles[row] or None,
            self.years.item(row) or None,
            tuple([self.genre_names[code] for code in codes.tolist()]),
            self.hidden.item(row),
        )

    def take(self, is_kept: Mask) -> Catalogue:
        """Only the movies that this mask keeps."""
        if is_kept.all():
            return self
        movies = [self[row] for row in is_kept.nonzero()[0].tolist()]
        return Catalogue.of(movies, self.attributes.take(is_kept))

    def is_described(self) -> Mask:
        """Whether each movie has a title, a year, a genre or an attribute. Shape: (movies,)."""
        lists = [self.titles.starts, self.genre_starts]
        lists += [self.attributes.documents.starts] if self.attributes.types else []
        described: Mask = (self.years != NO_YEAR) | np.diff(lists).any(axis=0)
        return described

    def commonest_genres(self, most: int, weights: Floats | Ints) -> list[str]:
        """The names of up to `most` genres, starting with the one whose movies weigh the most.

        `weights` has the shape (movies,). A genre whose movies all weigh nothing is left out.
        """
        totals = np.bincount(self.genre_codes, weights[self.movie_of_each_code()])
        return [self.genre_names[code] for code in most_frequent(totals, most).tolist()]

    def genre_flags(self, names: Sequence[str]) -> Mask:
        """The multi-hot encoding of genres. Shape: (movies, names + 1).

        There is a column for each of these distinct names, and a last for any other genre.
        """
        named = {name: column for column, name in enumerate(names)}
        columns = np.array([named.get(name, len(names)) for name in self.genre_names], np.intp)
        flags = np.zeros((len(self), len(names) + 1), np.bool_)
        flags[self.movie_of_each_code(), columns[self.genre_codes]] = True
        return flags

    def movie_of_each_code(self) -> Ints:
        """The row of the movie that each of `genre_codes` is of."""
        return np.repeat(np.arange(len(self)), np.diff(self.genre_starts))
