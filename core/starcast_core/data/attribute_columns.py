"""Movies' attributes as columns of numbers, which rules test all at once."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from starcast_core.arrays import Floats, Ints
from starcast_core.data.attribute_rows import Attributes
from starcast_core.data.attributes import AttributeType, Value, is_date, seconds_of


class Column(NamedTuple):
    """The `numbers_of` one attribute's values, each beside its movie's row.

    A movie with several labels comes several times. Rows are int32, and numbers float64.
    """

    rows: Ints
    numbers: Floats

    @classmethod
    def of(cls, kind: AttributeType, values: Iterable[tuple[int, Value]]) -> Column:
        """From rows and their values. A row that is given with no value gets a NaN."""
        rows, numbers = array("i"), array("d")
        for row, value in values:
            for number in numbers_of(value, kind) or [np.nan]:
                rows.append(row)
                numbers.append(number)
        return cls(np.array(rows, np.int32), np.array(numbers, np.float64))

    @classmethod
    def of_each(cls, numbers: Floats | Ints) -> Column:
        """From a number for every row."""
        return cls(np.arange(len(numbers), dtype=np.int32), numbers.astype(np.float64))

    def overlaid(self, later: Column) -> Column:
        """With the rows that `later` has replaced by those."""
        if not len(later.rows):
            return self
        is_kept = np.isin(self.rows, later.rows, invert=True, kind="table")
        return Column._make(
            np.concatenate([old[is_kept], new]) for old, new in zip(self, later, strict=True)
        )


EMPTY_COLUMN = Column.of("number", ())


def columns_of(attributes: Attributes) -> dict[str, Column]:
    """A column for each attribute but the vectors, in order of row."""
    types = {name: kind for name, kind in attributes.types.items() if kind != "vector"}
    return {
        name: Column.of(types[name], (cell for cell in enumerate(values) if cell[1] is not None))
        for name, values in attributes.columns(types, len(attributes.documents)).items()
    }


def numbers_of(value: Value, kind: AttributeType) -> list[float]:
    """A flag as 0 or 1, a date in seconds, and each distinct label as its `code_of_label`."""
    if isinstance(value, str):
        return [seconds_of(value) if kind == "date" and is_date(value) else code_of_label(value)]
    if isinstance(value, list | tuple):
        return list({code_of_label(label) for label in value if isinstance(label, str)})
    return [] if value is None else [float(value)]


def code_of_label(label: str) -> float:
    """A hash of the text, whatever its case and the spaces around it, that fits a float64."""
    return float(xxh3_64_intdigest(label.strip().casefold().encode()) >> 11)
