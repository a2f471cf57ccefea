"""The feature matrix of movies, or of users: a block of features for each of their fields."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from starcast_core.arrays import Mask
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.attributes import AttributeType, is_text
from starcast_core.data.catalogue import Catalogue
from starcast_core.features.encoders import Cells, Directions, Encoder, Ranks, TfIdf, Values

GENRES, YEAR, TITLE = "genres", "year", "title"
"""The fields of a movie that are not attributes. No attribute has such a name."""

_FEWEST_MOVIES, _FEWEST_USERS = 2, 5
"""A label or a word is a feature only if so many have it. A genre always is."""

_TALLY = re.compile(
    r"(?<![a-z])(rat(ing|ed)|review|vote|star|score|popular(ity)?|rank|view|play|like|sale|sold"
    r"|purchase|order|click)s?(?![a-z])"
)


_NO_TALLY = re.compile(r"price|cost|(?<![a-z])(age|content)(?![a-z])")


def is_tally(name: str, kind: AttributeType) -> bool:
    """Whether an attribute looks like a summary of feedback, such as `average_rating`.

    That is no feature: it may hold the very ratings that a model is tested on.
    """
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return kind == "number" and bool(_TALLY.search(words)) and not _NO_TALLY.search(words)


class Block(NamedTuple):
    """One field's features in every row, and the encoder that gives those of a new row."""

    encoder: Encoder
    cells: Cells


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """It has `height` rows, and `blocks` by their fields' names. Nothing in it comes from feedback,
    so each model decides for itself which blocks are of use."""

    height: int
    blocks: dict[str, Block]

    @classmethod
    def of_movies(cls, catalogue: Catalogue, names: Iterable[str] | None = None) -> Self:
        """From the fields of these names, or by default all."""
        types: dict[str, AttributeType] = {GENRES: "labels", YEAR: "number", TITLE: "text"}
        types |= catalogue.attributes.types
        columns = fields_of(catalogue, _usable(types) if names is None else names)
        return cls(len(catalogue), dict(_blocks(columns, types, _FEWEST_MOVIES)))

    @classmethod
    def of_users(cls, attributes: Attributes, height: int) -> Self:
        columns = attributes.columns(_usable(attributes.types), height)
        return cls(height, dict(_blocks(columns, attributes.types, _FEWEST_USERS)))

    def take(self, is_kept: Mask) -> FeatureMatrix:
        """Only the rows that this mask keeps."""
        if is_kept.all():
            return self
        new_rows, blocks = (is_kept.cumsum() - 1).astype(np.int32), {}
        for name, (encoder, cells) in self.blocks.items():
            kept = cells.take(is_kept[cells.rows])
            blocks[name] = Block(encoder, kept._replace(rows=new_rows[kept.rows]))
        return FeatureMatrix(int(is_kept.sum()), blocks)


def fields_of(catalogue: Catalogue, names: Iterable[str]) -> dict[str, Values]:
    """The values of these fields, which are GENRES, YEAR, TITLE or attributes."""

    def genres() -> Iterator[list[str]]:
        listed = [catalogue.genre_names[code] for code in catalogue.genre_codes.tolist()]
        yield from (listed[a:b] for a, b in pairwise(catalogue.genre_starts.tolist()))

    own: dict[str, Values] = {
        GENRES: genres(),
        YEAR: (year or None for year in catalogue.years.tolist()),
        TITLE: map(catalogue.titles.__getitem__, range(len(catalogue))),
    }
    names = list(names)
    own |= catalogue.attributes.columns((n for n in names if n not in own), len(catalogue))
    return {name: own[name] for name in names}


def _usable(types: Mapping[str, AttributeType]) -> list[str]:
    return [name for name, kind in types.items() if not is_tally(name, kind)]


def _blocks(
    columns: Mapping[str, Values], types: Mapping[str, AttributeType], fewest: int
) -> Iterator[tuple[str, Block]]:
    """The block of each field that gives any features."""
    for name, values in columns.items():
        kind = types[name]
        if kind == "vector":
            block = Block(*Directions.fit(values))
        elif kind in ("number", "date"):
            values = list(values)
            block = Block(*Ranks.fit([] if name != YEAR and _is_row_number(values) else values))
        else:
            if kind == "label":  # Its first value may have been short only by chance.
                values = list(values)
                texts = [is_text(value) for value in values if isinstance(value, str)]
                kind = "text" if 2 * sum(texts) > len(texts) else kind
            block = Block(*TfIdf.fit(values, kind == "text", 1 if name == GENRES else fewest))
        if len(block.cells.rows):
            yield name, block


def _is_row_number(values: Values) -> bool:
    """Whether these are distinct whole numbers with few gaps. Such an order often follows time."""
    known = [value for value in values if value is not None]
    are_distinct = len(set(known)) == len(known) >= 20 and set(map(type, known)) == {int}
    return are_distinct and max(known) - min(known) < 2 * len(known)
