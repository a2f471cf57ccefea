"""Three operations on some rows of a sparse matrix, by kernels that are private to SciPy.

Through its public API, selecting the rows takes longer than all the rest of a list. Nothing else
uses SciPy's private names, and a test compares these functions with the public way.

The matrix is in CSR form: int32 `columns` and float32 `values`. The rows are given by `spans`,
the int32 start and stop of each in those arrays. Shape: (rows, 2). The kernels check no index.
"""

import numpy as np
from scipy.sparse._sparsetools import csc_matvec, csr_matvec, csr_row_index

from starcast_core.arrays import Floats, Ints


def add_rows(spans: Ints, amounts: Floats, columns: Ints, values: Floats, out: Floats) -> None:
    """`out += amounts @ matrix[rows]`, all in float32. The spans must be in descending order.

    Laid end to end, the spans serve as an index pointer, so that nothing is copied. In that order
    each gap, from one's stop to the next one's start, runs backwards and so is empty.
    """
    pointer = spans.ravel()
    csc_matvec(len(out), len(pointer) - 1, pointer, columns, values, amounts.repeat(2), out)


def multiply_rows(spans: Ints, columns: Ints, values: Floats, vector: Floats) -> Floats:
    """`matrix[rows] @ vector`, in float32. The spans must follow each other with no gaps."""
    out = np.zeros(spans.size, np.float32)  # The odd places are for the empty gaps.
    csr_matvec(max(len(out) - 1, 0), len(vector), spans.ravel(), columns, values, vector, out)
    return out[::2]


def take_rows(spans: Ints, columns: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
    """`matrix[rows]`, for one row or more: where each row stops, its columns and its values."""
    stops = (spans[:, 1] - spans[:, 0]).cumsum()
    taken = np.empty(stops[-1], np.int32), np.empty(stops[-1], np.float32)
    rows = np.arange(0, spans.size, 2, dtype=np.int32)  # The odd ones are the gaps.
    csr_row_index(len(rows), rows, spans.ravel(), columns, values, *taken)
    return stops, *taken
