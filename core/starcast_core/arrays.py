"""Names for array types, and two conventions that hold everywhere.

Inside Starcast a user or a movie is a *row*: its number in a `Vocabulary`. Lists of unequal
length are stored end to end, with `starts` such that list `n` is at `starts[n] : starts[n + 1]`.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Rows = Ints | int
"""Row numbers, or a single one."""

UNKNOWN = -1
"""The row of an id that a fit never saw. Arrays of shape (rows + 1, ...) end with its row."""


def starts_of(counts: Array | list[int]) -> Ints:
    """The `starts` of lists that have these lengths. Shape: (lists + 1,)."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def most_frequent(counts: Array, most: int) -> Ints:
    """The positions of the `most` largest counts, largest first, less any that are zero.

    Of equal counts, the earlier comes first.
    """
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def positions_in(order: Ints, rows: Ints) -> Ints:
    """Where each of these distinct rows is, in another order of the same ones."""
    positions = np.empty(len(rows), np.intp)
    positions[rows.argsort()] = order.argsort()
    return positions


def with_unknown_row(matrix: Array) -> Array:
    """The matrix with a last row of zeros, for UNKNOWN."""
    return np.pad(matrix, ((0, 1), (0, 0)))


def read_only[T](value: T) -> T:
    """An array, or a named tuple of arrays and such tuples, as views that cannot be written.

    A mapped run's arrays are like that, and a kernel is compiled anew for any that is not.
    """
    if isinstance(value, tuple):
        return value._make(map(read_only, value))  # type: ignore[attr-defined, no-any-return]
    if isinstance(value, np.ndarray) and value.flags.writeable:
        view = np.ascontiguousarray(value).view()
        view.flags.writeable = False
        return cast("T", view)
    return value
