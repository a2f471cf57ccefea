"""Content-based scoring, from the feature matrix.

It finds similar movies, and scores the *cold* ones: those that nobody has rated or had an event on.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.data.catalogue import NO_YEAR, Catalogue
from starcast_core.features.encoders import Cells, Encoder
from starcast_core.features.matrix import GENRES, YEAR, FeatureMatrix, fields_of
from starcast_core.ranking.links import Links
from starcast_core.ranking.top_n import top_n

DEFAULT_WEIGHTS = {GENRES: 0.75, YEAR: 0.25}
"""Of fields, where there is too little feedback to learn them from."""

_SMALL_INDEX, _PROFILE_FEATURES = 30_000, 128
"""An index of up to so many cells is read whole. In a larger, so many features are looked up."""

_ERAS = np.array([0, 3, 8, 15, 25, 40, 60])
"""Where eras begin, in years before the catalogue's latest."""

_COLD_WEIGHTS = np.array([1.0, 0.8, 0.6, 0.5, 0.5, 0.5, 0.5, 0.8], np.float32)
"""By era, the last for no year. A recent movie has had no time to be rated; an old one has."""

_CROWDING_POWER = -0.3
"""An era's weight is multiplied by its count of cold movies to this power, lest they fill lists."""

_LATEST_QUANTILE = 0.998
"""The catalogue's latest year is taken at this quantile, since a few years may be mistyped."""

_NO_CELLS = Cells(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class ContentIndex:
    """Some movies' features, both ways round. Two rows' product is those movies' similarity."""

    by_movie: Links
    by_feature: Links
    cold_weights: Floats
    """What each movie's score is multiplied by, if it is cold. Shape: (movies,)."""

    @classmethod
    def of(cls, cells: Cells, width: int, eras: Ints) -> Self:
        """From the cells of a matrix of so many features, and each movie's era."""
        rows, columns, values = cells
        weights = _COLD_WEIGHTS[eras] * np.bincount(eras)[eras] ** _CROWDING_POWER
        return cls(
            Links.of_cells(rows, columns, values, len(eras)),
            Links.of_cells(columns, rows, values, width),
            weights.astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.cold_weights)

    def similarities(self, features: Ints, values: Floats) -> Floats:
        """Each movie's product with a row that has these features, up to 1. Shape: (movies,)."""
        products = np.zeros(len(self), np.float32)
        if len(features):
            self.by_feature.add_to(products, features, values)
        return np.minimum(products, 1, out=products)

    def products(self, movies: Ints, features: Ints, values: Floats) -> Floats:
        """The same for only these movies, and with no limit. Shape: (movies,)."""
        row = np.zeros(len(self.by_feature.spans), np.float32)
        row[features] = values
        own = map(self.by_movie.of_source, movies.tolist())
        return np.array([row[columns] @ weights for columns, weights in own], np.float32)

    def profile(self, movies: Ints, amounts: Floats) -> Floats:
        """The sum of these movies' rows, each times its amount. Shape: (features,)."""
        total = np.zeros(len(self.by_feature.spans), np.float32)
        self.by_movie.add_to(total, movies, amounts)
        return total

    def matches(self, profile: Floats) -> Floats:
        """`similarities` to a profile. In a large index, only its strongest features count."""
        if len(self.by_movie.weights) <= _SMALL_INDEX:
            return np.minimum(self.by_movie.times(profile), 1)
        features = profile.astype(np.bool_).nonzero()[0]
        features = features[top_n(np.abs(profile.take(features)), _PROFILE_FEATURES)]
        return self.similarities(features, profile.take(features))


@dataclass(frozen=True, eq=False)
class Content:
    """The blocks of the feature matrix that say which movies go together.

    Two movies' similarity is the sum of their cosine in each field, times that field's weight.
    """

    encoders: dict[str, Encoder]
    weights: dict[str, float]
    latest_year: int
    movies: ContentIndex
    cold: ContentIndex
    """Of the ranker's `cold_rows`, in that order."""

    @classmethod
    def of(
        cls, catalogue: Catalogue, matrix: FeatureMatrix, weights: Mapping[str, float], cold: Ints
    ) -> Self:
        """From the catalogue's matrix, the weights of fields, and the rows of the cold movies."""
        weights = {name: weight for name, weight in weights.items() if name in matrix.blocks}
        encoders = {name: matrix.blocks[name].encoder for name in weights}
        cells, width = _joined(
            {name: matrix.blocks[name].cells for name in weights}, encoders, weights
        )
        years = catalogue.years[catalogue.years != NO_YEAR]
        latest = int(np.quantile(years, _LATEST_QUANTILE, method="higher")) if len(years) else 0
        eras = _eras(catalogue.years, latest)
        of_cold = cells.take(np.isin(cells.rows, cold))
        of_cold = of_cold._replace(rows=cold.searchsorted(of_cold.rows))
        indexes = ContentIndex.of(cells, width, eras), ContentIndex.of(of_cold, width, eras[cold])
        return cls(encoders, weights, latest, *indexes)

    def index_of(self, movies: Catalogue) -> ContentIndex:
        """The index of movies that this was not made from, such as those added since."""
        fields = fields_of(movies, self.encoders)
        blocks = {name: self.encoders[name].encode(values) for name, values in fields.items()}
        cells, width = _joined(blocks, self.encoders, self.weights)
        return ContentIndex.of(cells, width, _eras(movies.years, self.latest_year))


def _joined(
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


NO_CONTENT = Content.of(Catalogue.of([]), FeatureMatrix(0, {}), {}, np.empty(0, np.intp))
