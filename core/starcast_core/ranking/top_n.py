"""From a score for every movie to the best few, without sorting them all."""

import numpy as np

from starcast_core.arrays import Floats, Ints

_MIN_GROUPS = 512
"""Enough to keep the processor's vectors full while it finds each group's maximum."""

_GROUPS_PER_MOVIE = 4
"""With this many groups for each movie wanted, few of the best movies share a group."""


def top_n(scores: Floats, n: int) -> Ints:
    """The positions of the `n` highest scores, best first, and of equal ones the earlier first.

    A score of -inf is never chosen, so there may be fewer than `n`.
    """
    if n <= 0:
        return np.empty(0, np.intp)
    threshold = _threshold(scores, n)
    rows = (scores > threshold).nonzero()[0]
    rows = rows.take((-scores.take(rows)).argsort(kind="stable")[:n])
    if len(rows) < n and threshold > -np.inf:
        return np.concatenate([rows, (scores == threshold).nonzero()[0][: n - len(rows)]])
    return rows


def _threshold(scores: Floats, n: int) -> float:
    """A value that more than `n` scores reach, and few exceed.

    The scores are dealt into groups, and this is the highest but `n` of the groups' maxima.
    """
    if len(scores) <= n:
        return -np.inf
    groups = max(_MIN_GROUPS, _GROUPS_PER_MOVIE * n)
    if size := len(scores) // groups:
        maxima = np.maximum.reduce(scores[: size * groups].reshape(size, groups))
    else:
        maxima = scores.copy()
    maxima.partition(-n - 1)
    threshold: float = maxima.item(-n - 1)
    return threshold
