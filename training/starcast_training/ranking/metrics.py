"""NDCG, recall and coverage of lists drawn from the whole catalogue."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from starcast_core.arrays import UNKNOWN, Floats, Ints
from starcast_core.ranking.top_n import top_n
from starcast_training.ranking.history_splits import HeldOutUser

LIST_LENGTH = 10
"""Of the lists that `train` measures."""


class Quality(NamedTuple):
    """NDCG and recall for each user, and how many distinct movies were in any list."""

    ndcg: Floats
    recall: Floats
    listed: int


def measure(users: Sequence[HeldOutUser], lists: Ints) -> Quality:
    """Compare each user's list with their held-out `liked` movies.

    `lists` has the shape (users, length), with UNKNOWN past a list's end. A liked movie that the
    fit never saw counts as a miss.
    """
    ndcg, recall = np.zeros((2, len(users)))
    discounts = 1 / np.log2(np.arange(lists.shape[1]) + 2)
    for number, (user, movies) in enumerate(zip(users, lists.tolist(), strict=True)):
        liked = set(user.liked.tolist()) - {UNKNOWN}
        if hits := [rank for rank, movie in enumerate(movies) if movie in liked]:
            ndcg[number] = discounts[hits].sum() / discounts[: len(user.liked)].sum()
            recall[number] = len(hits) / len(user.liked)
    return Quality(ndcg, recall, len(np.unique(lists[lists != UNKNOWN])))


def lists_by(
    score: Callable[[HeldOutUser], Floats], users: Sequence[HeldOutUser], length: int = LIST_LENGTH
) -> Ints:
    """A baseline's lists. `score(user)` returns a new array of shape (movies,)."""
    lists = np.full((len(users), length), UNKNOWN)
    for movies, user in zip(lists, users, strict=True):
        scores = score(user)
        scores[user.had] = -np.inf
        best = top_n(scores, length)
        movies[: len(best)] = best
    return lists
