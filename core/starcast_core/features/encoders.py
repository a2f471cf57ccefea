"""Three ways to turn one field's values into features: for labels and text, numbers, and vectors.

Each gives a row the length 1, so that the product of two rows is a cosine. A value that is missing,
or of another type, gives no features.
"""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import Array, Floats, Ints, starts_of
from starcast_core.data.attributes import Value, is_date, seconds_of
from starcast_core.data.ids import hash_ids
from starcast_core.data.title_index import split_words

Values = Iterable[Value | None]
"""One field's value in each row. It is read once."""

MAX_TOKENS = 100_000
"""A field keeps only its commonest labels or words."""

MAX_TOKENS_IN_ROW = 64
"""A row keeps only those with the highest weights. Scoring takes time for each."""

_MAX_CHARACTERS = 5000
"""Of a text. The rest is not read."""

_BASES, _BASES_IN_ROW = 10, 4
"""How many features stand for a number, and how many of them one number has."""

_QUANTILES = 1000
MAX_DIRECTIONS = 64
_SAMPLED_VECTORS = 20_000


class Cells(NamedTuple):
    """The cells of a sparse matrix that are not zero, row by row. Each has the shape (cells,)."""

    rows: Ints
    columns: Ints
    values: Floats

    def take(self, which: Array) -> Cells:
        return Cells._make(array[which] for array in self)


def _with_unit_rows(rows: Array, columns: Array, values: Array) -> Cells:
    lengths = np.sqrt(np.bincount(rows, values**2))[rows] if len(rows) else 1
    scaled = values / np.maximum(lengths, 1e-12)
    return Cells(rows.astype(np.int32), columns.astype(np.int32), scaled.astype(np.float32))


@dataclass(frozen=True, eq=False)
class TfIdf:
    """A feature for each *token*: each label of a row or, with `of_words`, each word of its text.

    Its weight is `(1 + log(times in the row)) * idf`. Tokens are known by their sorted `hashes`.
    """

    of_words: bool
    hashes: Array
    idf: Floats

    @classmethod
    def fit(cls, values: Values, of_words: bool, fewest: int) -> tuple[TfIdf, Cells]:
        """Keep the tokens that `fewest` rows or more have, which leaves nothing of an id."""
        rows, hashes = _tokens(values, of_words)
        distinct, columns = np.unique(hashes, return_inverse=True)
        cells = np.unique(rows * len(distinct) + columns)
        counts = np.bincount(cells % max(len(distinct), 1), minlength=len(distinct))
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_TOKENS])
        kept = kept[counts[kept] >= fewest]
        idf = np.log(1 + len(np.unique(rows)) / counts[kept]).astype(np.float32)
        encoder = cls(of_words, distinct[kept], idf)
        return encoder, encoder._weigh(rows, hashes)

    @property
    def width(self) -> int:
        return len(self.hashes)

    def encode(self, values: Values) -> Cells:
        return self._weigh(*_tokens(values, self.of_words))

    def _weigh(self, rows: Ints, hashes: Array) -> Cells:
        columns = self.hashes.searchsorted(hashes)
        is_known = columns < self.width
        is_known[is_known] = self.hashes[columns[is_known]] == hashes[is_known]
        cells, times = np.unique((rows * self.width + columns)[is_known], return_counts=True)
        rows, columns = np.divmod(cells, max(self.width, 1))
        weights = (1 + np.log(times)) * self.idf[columns]
        counts = np.bincount(rows)
        if counts.max(initial=0) <= MAX_TOKENS_IN_ROW:
            return _with_unit_rows(rows, columns, weights)
        places = np.arange(len(rows)) - starts_of(counts)[rows]
        kept = np.sort(np.lexsort((-weights, rows))[places < MAX_TOKENS_IN_ROW])
        return _with_unit_rows(rows[kept], columns[kept], weights[kept])


def _tokens(values: Values, of_words: bool) -> tuple[Ints, Array]:
    """The row and the hash of each token. Case does not matter, and a number is no word."""
    counts: list[int] = []

    def tokens() -> Iterator[str]:
        for value in values:
            if of_words:
                words = split_words(value[:_MAX_CHARACTERS]) if isinstance(value, str) else []
                own = [word for word in words if not word.isdigit()]
            else:
                labels = value if isinstance(value, list) else [] if value is None else [value]
                own = [str(label).casefold() for label in labels]
            counts.append(len(own))
            yield from own

    hashes = hash_ids(tokens())
    return np.repeat(np.arange(len(counts)), counts), hashes


@dataclass(frozen=True, eq=False)
class Ranks:
    """Radial basis functions of a number's rank among `quantiles`. Near numbers are then alike,
    and neither their unit nor an outlier matters. A date counts as a number."""

    quantiles: Floats

    @classmethod
    def fit(cls, values: Values) -> tuple[Ranks, Cells]:
        numbers = _numbers(values)
        known = np.sort(numbers[~np.isnan(numbers)])
        encoder = cls(known[:: len(known) // _QUANTILES + 1].copy())
        return encoder, encoder._bases(numbers)

    @property
    def width(self) -> int:
        return _BASES if len(self.quantiles) else 0

    def encode(self, values: Values) -> Cells:
        return self._bases(_numbers(values))

    def _bases(self, numbers: Floats) -> Cells:
        rows = (~np.isnan(numbers)).nonzero()[0]
        ends = (self.quantiles.searchsorted(numbers[rows], side) for side in ("left", "right"))
        places = np.add(*ends)[:, None] * ((_BASES - 1) / max(2 * len(self.quantiles), 1))
        first = np.clip(places.astype(int) + 1 - _BASES_IN_ROW // 2, 0, _BASES - _BASES_IN_ROW)
        columns = first + np.arange(_BASES_IN_ROW)
        values = np.exp(-0.5 * (places - columns) ** 2)
        return _with_unit_rows(rows.repeat(_BASES_IN_ROW), columns.ravel(), values.ravel())


def _numbers(values: Values) -> Floats:
    def number(value: Value | None) -> float:
        if isinstance(value, int | float):
            return value
        return seconds_of(str(value)) if is_date(value) else np.nan

    return np.fromiter(map(number, values), np.float64)


@dataclass(frozen=True, eq=False)
class Directions:
    """A vector's direction from the `mean`, along the vectors' principal `axes`.

    Shapes: (length,) and (length, width). Only vectors of the commonest length count.
    """

    mean: Floats
    axes: Floats

    @classmethod
    def fit(cls, values: Values) -> tuple[Directions, Cells]:
        vectors = [_vector(value) for value in values]
        length = statistics.mode([len(vector) for vector in vectors if len(vector)] or [1])
        known = [vector for vector in vectors if len(vector) == length]
        sample = np.array(known[:: len(known) // _SAMPLED_VECTORS + 1], float).reshape(-1, length)
        mean = sample.sum(axis=0) / max(len(sample), 1)
        sample -= mean
        sample /= max(np.abs(sample).max(initial=0), 1e-30)
        variances, axes = np.linalg.eigh(sample.T @ sample)
        kept = (variances > 1e-9 * max(variances[-1], 1)).nonzero()[0][::-1][:MAX_DIRECTIONS]
        encoder = cls(mean.astype(np.float32), axes[:, kept].astype(np.float32))
        return encoder, encoder._project(vectors)

    @property
    def width(self) -> int:
        width: int = self.axes.shape[1]
        return width

    def encode(self, values: Values) -> Cells:
        return self._project([_vector(value) for value in values])

    def _project(self, vectors: list[Floats]) -> Cells:
        rows = [row for row, vector in enumerate(vectors) if len(vector) == len(self.mean)]
        along = np.array([(vectors[row] - self.mean) @ self.axes for row in rows], float).ravel()
        columns = np.tile(np.arange(self.width), len(rows))
        return _with_unit_rows(np.repeat(np.array(rows, int), self.width), columns, along)


def _vector(value: Value | None) -> Floats:
    is_vector = isinstance(value, list) and value and not isinstance(value[0], str)
    return np.array(value if is_vector else (), np.float32)


Encoder = TfIdf | Ranks | Directions
