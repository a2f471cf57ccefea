"""Links between the head's movies, by ridge regression.

The weights are `B = (X'X + diag(lambda + share * diag(X'X)))^-1 X'Y`, as in EASE (Steck, 2019).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from starcast_core.arrays import Floats, Ints
from starcast_core.ranking.links import Links

_LINKS = 256
"""How many each movie keeps."""

_BLOCK_ROWS = 256
"""Rows whose strongest links are found at once, which bounds the memory that it takes."""


class NormalEquations(NamedTuple):
    """`X'X` and `X'Y` of a regression from movies to movies. Shapes: (head, head)."""

    gram: Floats
    cross: Floats


def solve(
    equations: NormalEquations, penalty: float, share: float, constrain_diagonal: bool
) -> Floats:
    """The matrix `B` above, with a zero diagonal. Shape: (head, head).

    With `constrain_diagonal`, each movie is regressed on only the others. Otherwise its link to
    itself is simply dropped afterwards.
    """
    system = equations.gram.T.copy("F")
    system[np.diag_indices_from(system)] += penalty + share * equations.gram.diagonal()
    cholesky, _ = lapack.spotrf(system, lower=1, overwrite_a=1)
    lower, _ = lapack.spotri(cholesky, lower=1, overwrite_c=1)
    inverse = lower + lower.T
    inverse[np.diag_indices_from(inverse)] /= 2
    del system, cholesky, lower
    weights: Floats = inverse @ equations.cross
    if constrain_diagonal:
        inverse *= weights.diagonal() / inverse.diagonal()
        weights -= inverse
    np.fill_diagonal(weights, 0)
    return weights


def strongest(weights: Floats, head: Ints, size: int) -> Links:
    """Each row's weights of the largest magnitude, as links between all `size` movies."""
    count, columns = min(_LINKS, len(head)), []
    for block in np.array_split(weights, len(head) // _BLOCK_ROWS + 1):
        weakness = -np.abs(block)
        best = np.argpartition(weakness, count - 1)[:, :count]
        columns.append(np.take_along_axis(best, np.take_along_axis(weakness, best, 1).argsort(), 1))
    best = np.vstack(columns)
    values = np.take_along_axis(weights, best, 1).ravel()
    cells = np.repeat(head, count), head[best].ravel(), values
    return Links.of_parts([[own[values != 0] for own in cells]], size)
