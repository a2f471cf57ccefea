"""Content-based scoring, from the feature matrix.

It finds similar movies, and scores the *cold* ones: those that nobody has rated or had an event on.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.features.encoders import Cells, Encoder
from starcast_core.features.matrix import GENRES, YEAR, FeatureMatrix, fields_of
from starcast_core.ranking.links import Links

DEFAULT_WEIGHTS = {GENRES: 0.75, YEAR: 0.25}
"""Of fields, where there is too little feedback to learn them from."""

_ERAS = np.array([0, 3, 8, 15, 25, 40, 60])
"""Where eras begin, in years before the catalogue's latest."""

_COLD_WEIGHTS = np.array([1.0, 0.8, 0.6, 0.5, 0.5, 0.5, 0.5, 0.8], np.float32)
"""By era, the last for no year. A recent movie has had no time to be rated; an old one has."""

_CROWDING_POWER = -0.3
"""An era's weight is multiplied by its count of cold movies to this power, lest they fill lists."""

_LATEST_QUANTILE = 0.998
"""The catalogue's latest year is taken at this quantile, since a few years may be mistyped."""

_NO_CELLS = Cells(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


class ContentIndex(NamedTuple):
    """Some movies' features, both ways round. Two rows' product is those movies' similarity."""

    by_movie: Links
    cold_by_feature: Links
    """To the cold movies that have each feature: its value, times their `cold_weights`."""
    cold_weights: Floats
    """What each movie's score is multiplied by, if it is cold. Shape: (movies,)."""

    @classmethod
    def of(cls, cells: Cells, width: int, eras: Ints, counts: Ints) -> ContentIndex:
        """From the cells of a matrix of so many features, each movie's era and count of users."""
        is_cold = counts == 0
        crowds = np.maximum(np.bincount(eras, is_cold), 1)
        weights = (_COLD_WEIGHTS[eras] * crowds[eras] ** _CROWDING_POWER).astype(np.float32)
        rows, columns, values = cells.take(is_cold[cells.rows])
        by_feature = Links.strongest_first(columns, rows, values * weights[rows], width)
        return cls(Links.of_cells(*cells, len(eras)), by_feature, weights)


@dataclass(frozen=True, eq=False)
class Content:
    """The blocks of the feature matrix that say which movies go together.

    Two movies' similarity is the sum of their cosine in each field, times that field's weight.
    """

    encoders: dict[str, Encoder]
    weights: dict[str, float]
    latest_year: int
    movies: ContentIndex
    warm_by_feature: Links
    """To the other movies that have each feature, beginning with those that have the most users."""

    @classmethod
    def of(
        cls, catalogue: Catalogue, matrix: FeatureMatrix, weights: Mapping[str, float], counts: Ints
    ) -> Self:
        """From the catalogue's matrix, the weights of fields, and each movie's count of users."""
        weights = {name: weight for name, weight in weights.items() if name in matrix.blocks}
        encoders = {name: matrix.blocks[name].encoder for name in weights}
        cells, _ = side_by_side(
            {name: matrix.blocks[name].cells for name in weights}, encoders, weights
        )
        return cls.of_cells(catalogue, encoders, weights, cells, counts)

    @classmethod
    def of_cells(
        cls,
        catalogue: Catalogue,
        encoders: dict[str, Encoder],
        weights: dict[str, float],
        cells: Cells,
        counts: Ints,
    ) -> Self:
        """The same, from the cells that `side_by_side` gives."""
        width = sum(encoder.width for encoder in encoders.values())
        years = catalogue.years[catalogue.years != NO_YEAR]
        latest = int(np.quantile(years, _LATEST_QUANTILE, method="higher")) if len(years) else 0
        index = ContentIndex.of(cells, width, _eras(catalogue.years, latest), counts)
        warm = cells.take(counts[cells.rows] > 0)
        rows, columns, values = warm.take(np.argsort(-counts[warm.rows], kind="stable"))
        return cls(encoders, weights, latest, index, Links.of_cells(columns, rows, values, width))

    def index_of(self, movies: Catalogue) -> ContentIndex:
        """The index of movies that this was not made from, such as those added since."""
        fields = fields_of(movies, self.encoders)
        blocks = {name: self.encoders[name].encode(values) for name, values in fields.items()}
        cells, width = side_by_side(blocks, self.encoders, self.weights)
        eras = _eras(movies.years, self.latest_year)
        return ContentIndex.of(cells, width, eras, np.zeros(len(movies), int))


def side_by_side(
    blocks: Mapping[str, Cells], encoders: Mapping[str, Encoder], weights: Mapping[str, float]
) -> tuple[Cells, int]:
    """The blocks side by side, each times the root of its weight, and their total width."""
    parts, width = [_NO_CELLS], 0
    for name, (rows, columns, values) in blocks.items():
        parts.append(Cells(rows, columns + width, values * weights[name] ** 0.5))
        width += encoders[name].width
    return Cells._make(map(np.concatenate, zip(*parts, strict=True))), width


def _eras(years: Ints, latest: int) -> Ints:
    eras = np.searchsorted(_ERAS, np.maximum(latest - years, 0), "right") - 1
    return np.where(years == NO_YEAR, len(_ERAS), eras)
