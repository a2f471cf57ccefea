"""Content-based scoring, by genres and year, for *cold* movies: those that nobody has rated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from starcast_core.arrays import Floats, Ints, Mask, with_unknown_row
from starcast_core.data.catalogue import NO_YEAR, Catalogue

_MAX_GENRES = 64
"""Only the commonest genres count, since tags can number thousands. Their flags fit a uint64."""

_ERAS = np.array([0, 3, 8, 15, 25, 40, 60])
"""Where eras begin, in years before the catalogue's latest."""

_ERA_SHARE = 0.25
"""How much of two movies' similarity comes from their era. The rest comes from their genres."""

_COLD_WEIGHTS = np.array([1.0, 0.8, 0.6, 0.5, 0.5, 0.5, 0.5, 0.8], np.float32)
"""By era, the last for no year. A recent movie has had no time to be rated; an old one has."""

_CROWDING_POWER = -0.3
"""An era's weight is multiplied by its count of cold movies to this power, lest they fill lists."""

_LATEST_QUANTILE = 0.998
"""The catalogue's latest year is taken at this quantile, since a few years may be mistyped."""


@dataclass(frozen=True, eq=False)
class ContentVectors:
    """A vector for each movie, such that two vectors' product is their similarity, from 0 to 1.

    Movies of the same genres and era share one: movie `i` has `vectors[vector_rows[i]]`.
    """

    vector_rows: Ints
    vectors: Floats
    """Shape: (distinct vectors, genres + eras)."""

    @classmethod
    def of(cls, movies: Catalogue, reference: Catalogue) -> Self:
        """The vectors of `movies` and then UNKNOWN's, in the genres and eras of `reference`."""
        flags = movies.genre_flags(reference.commonest_genres(_MAX_GENRES))[:, :-1]
        flags = with_unknown_row(flags)
        years = np.append(movies.years, NO_YEAR)
        eras = np.searchsorted(_ERAS, np.maximum(_latest_year(reference) - years, 0), "right") - 1
        eras[years == NO_YEAR] = len(_ERAS)

        firsts, vector_rows = _distinct_rows(flags, eras)
        flags, eras = flags[firsts], eras[firsts]
        genre_counts = np.maximum(flags.sum(axis=1, keepdims=True), 1)
        by_genre = flags * np.sqrt((1 - _ERA_SHARE) / genre_counts)
        by_era = np.eye(len(_ERAS) + 1, len(_ERAS))[eras] * np.sqrt(_ERA_SHARE)
        return cls(vector_rows.astype(np.int32), np.hstack([by_genre, by_era]).astype(np.float32))

    def take(self, movies: Ints) -> Floats:
        """The vectors of these movies. Shape: (movies, genres + eras)."""
        return self.vectors.take(self.vector_rows.take(movies), axis=0)

    def similarities(self, vector: Floats) -> Floats:
        """The product of this vector with every movie's. Shape: (movies,)."""
        products: Floats = self.vectors.dot(vector)
        return products.take(self.vector_rows)

    def of_cold(self, movies: Ints) -> "ContentVectors":
        """The vectors of only these cold movies, weighted by era and by how many share it."""
        distinct, vector_rows = np.unique(self.vector_rows[movies], return_inverse=True)
        vectors = self.vectors[distinct]
        by_era = vectors[:, -len(_ERAS) :]
        eras = np.where(by_era.any(axis=1), by_era.argmax(axis=1), len(_ERAS))
        weights = _COLD_WEIGHTS[eras] * np.bincount(eras[vector_rows])[eras] ** _CROWDING_POWER
        return ContentVectors(vector_rows, (vectors * weights[:, None]).astype(np.float32))


def _distinct_rows(flags: Mask, eras: Ints) -> tuple[Ints, Ints]:
    """The first movie with each distinct set of genres and era, and each movie's set's number."""
    bits = np.packbits(np.pad(flags, ((0, 0), (0, _MAX_GENRES - flags.shape[1]))), 1, "little")
    _, genre_sets = np.unique(bits.view("<u8")[:, 0], return_inverse=True)
    keys = genre_sets * (len(_ERAS) + 1) + eras
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, numbers


def _latest_year(catalogue: Catalogue) -> int:
    years = catalogue.years[catalogue.years != NO_YEAR]
    return int(np.quantile(years, _LATEST_QUANTILE, method="higher")) if len(years) else NO_YEAR
