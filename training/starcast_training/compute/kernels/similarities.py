"""Each movie's nearest, by five cosines at once."""

import numpy as np

from starcast_core.arrays import Floats, Ints
from starcast_core.kernels.best import NO_KEY, key_of, place_of, replace_lowest, score_of
from starcast_core.kernels.compiling import kernel_of_steps, step

SEEN, DEVIATION, RESIDUAL, CONTENT, FACTORS = range(5)
"""The cosines. Those before FACTORS are sums over the rows of a sparse matrix."""

_CONTENT_WEIGHT, _FAINT = np.float32(2), np.float32(0.05)


@kernel_of_steps
def find_nearest(
    column_starts: Ints,
    rows: Ints,
    column_values: Floats,
    row_starts: Ints,
    columns: Ints,
    row_values: Floats,
    first: int,
    of_factors: Floats,
    totals: Floats,
    sums: Floats,
    heap: Ints,
    found: Ints,
    cosines: Floats,
) -> None:
    """For each source, the targets whose cosines have the highest sum: see `_add_up`.

    The first six are one matrix, by column and by row, with four values in each cell. Its columns
    are movies. Source `n` is the column `first + n`, and the targets are the first `len(totals)`.
    `of_factors` has the shape (sources, targets). `found`, of the shape (sources, most), and
    `cosines`, (sources, most, 5), keep their values in places that are left. `totals`, of the shape
    (targets, 4), must be zero; it and the next two are working space.
    """
    most, zero = found.shape[1], np.float32(0)
    for source in range(len(found)):
        for cell in range(column_starts[first + source], column_starts[first + source + 1]):
            a, b = column_values[cell, 0], column_values[cell, 1]
            c, d, row = column_values[cell, 2], column_values[cell, 3], rows[cell]
            for at in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
                own, values = totals[np.uint32(columns[at])], row_values[at]
                own[0], own[1], own[2], own[3] = (
                    own[0] + a * values[0],
                    own[1] + b * values[1],
                    own[2] + c * values[2],
                    own[3] + d * values[3],
                )
        _add_up(totals, of_factors[source], first + source, sums)
        for place in range(most):
            heap[place] = NO_KEY
        lowest = zero
        for target in range(len(sums)):
            if sums[target] > lowest and target != first + source:
                replace_lowest(heap, most, key_of(sums[target], target))
                lowest = zero if heap[0] == NO_KEY else np.float32(score_of(heap[0]))
        for place in range(most):
            if heap[place] != NO_KEY:
                target = found[source, place] = place_of(heap[place])
                for way in range(FACTORS):
                    cosines[source, place, way] = totals[target, way]
                cosines[source, place, FACTORS] = of_factors[source, target]
        for target in range(len(totals)):
            for way in range(4):
                totals[target, way] = 0


@step
def _add_up(totals: Floats, of_factors: Floats, own: int, sums: Floats) -> None:
    """No cosine counts below 0. CONTENT is taken as a share of its highest, and cubed."""
    zero = highest = np.float32(0)
    for at in range(len(sums)):
        highest = max(highest, totals[at, CONTENT] * (at != own))
    scale = np.float32(1) / (highest + _FAINT)
    for at in range(len(sums)):
        content = totals[at, CONTENT] * scale
        of_ratings = max(totals[at, DEVIATION], zero) + max(totals[at, RESIDUAL], zero)
        others = totals[at, SEEN] + max(of_factors[at], zero)
        sums[at] = of_ratings + others + _CONTENT_WEIGHT * content * content * content
